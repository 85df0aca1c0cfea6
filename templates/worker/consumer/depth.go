//resgen:optional

package consumer

import (
	"context"
	"errors"

	"github.com/resgen/resgen/templates/worker/broker"
)

// Depth asks the broker how many messages are waiting. The error is errors.ErrUnsupported if the broker can't report that,
// or if the consumer hasn't subscribed yet.
func (c *Consumer) Depth(ctx context.Context) (int64, error) {
	if subscription := c.latest.Load(); subscription != nil {
		if counter, ok := (*subscription).(broker.Counter); ok {
			return counter.Depth(ctx)
		}
	}
	return 0, errors.ErrUnsupported
}
