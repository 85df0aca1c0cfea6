//resgen:optional

package servicebus

import (
	"context"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

// OldestAge peeks at the front of the queue.
func (s *subscription) OldestAge(ctx context.Context) (time.Duration, error) {
	front, err := s.peek(ctx, 0, 1)
	if err != nil || len(front) == 0 || front[0].EnqueuedTime == nil {
		return 0, err
	}
	return max(time.Since(*front[0].EnqueuedTime), 0), nil
}

// OldestAge leaves out the redrive queue.
func (s *topicSubscription) OldestAge(ctx context.Context) (time.Duration, error) {
	return s.Subscription.(broker.AgeReporter).OldestAge(ctx)
}
