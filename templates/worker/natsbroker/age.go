//resgen:optional

package natsbroker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// OldestAge returns the age of the subject's first message above the durable consumer's ack floor. Every message up to
// that floor has been acknowledged.
func (s *subscription) OldestAge(ctx context.Context) (time.Duration, error) {
	known := s.durable.CachedInfo()
	return roundTrip(ctx, s.client, func(ctx context.Context, conn *connection) (time.Duration, error) {
		durable, err := conn.js.Consumer(ctx, known.Stream, known.Name) // a new handle, since Info would modify the one that Fetch uses
		if err != nil {
			return 0, err
		}
		now := durable.CachedInfo()
		if now.NumPending == 0 && now.NumAckPending == 0 {
			return 0, nil
		}
		settled := now.AckFloor.Stream
		if now.NumAckPending == 0 { // a durable that starts later than its stream has no floor until its first ack
			settled = max(settled, now.Delivered.Stream)
		}
		stream, err := conn.js.Stream(ctx, known.Stream)
		if err != nil {
			return 0, err
		}
		oldest, err := stream.GetMsg(ctx, settled+1, jetstream.WithGetMsgSubject(s.queue.Name))
		if errors.Is(err, jetstream.ErrMsgNotFound) { // it was acknowledged meanwhile
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		return max(time.Since(oldest.Time), 0), nil
	})
}
