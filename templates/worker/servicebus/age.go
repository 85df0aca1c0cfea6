//resgen:optional

package servicebus

import (
	"context"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

// OldestAge peeks at the first message in the queue, and returns its age.
func (s *subscription) OldestAge(ctx context.Context) (time.Duration, error) {
	front, err := s.peek(ctx, 0, 1)
	if err != nil || len(front) == 0 || front[0].EnqueuedTime == nil {
		return 0, err
	}
	return max(time.Since(*front[0].EnqueuedTime), 0), nil
}

// OldestAge covers only the topic subscription, and not the queue that its dead letters are sent back to (see redriveQueueOf).
func (s *topicSubscription) OldestAge(ctx context.Context) (time.Duration, error) {
	return s.Subscription.(broker.AgeReporter).OldestAge(ctx)
}
