//resgen:optional

package natsbroker

import "context"

// Depth counts the durable consumer's unacknowledged messages, delivered or not.
func (s *subscription) Depth(ctx context.Context) (int64, error) {
	known := s.durable.CachedInfo()
	return roundTrip(ctx, s.client, func(ctx context.Context, conn *connection) (int64, error) {
		// Get a new handle, since Info would write to the one that Fetch is using.
		durable, err := conn.js.Consumer(ctx, known.Stream, known.Name)
		if err != nil {
			return 0, err
		}
		now := durable.CachedInfo()
		return int64(now.NumPending) + int64(now.NumAckPending), nil
	})
}
