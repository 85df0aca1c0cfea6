//resgen:optional

package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

// OldestAge asks the broker how long the oldest message has waited. The age keeps growing while the consumer is paused or
// stuck. The error is errors.ErrUnsupported if the broker can't report it, or if the consumer hasn't subscribed yet.
func (c *Consumer) OldestAge(ctx context.Context) (time.Duration, error) {
	if subscription := c.latest.Load(); subscription != nil {
		if reporter, ok := (*subscription).(broker.AgeReporter); ok {
			return reporter.OldestAge(ctx)
		}
	}
	return 0, errors.ErrUnsupported
}
