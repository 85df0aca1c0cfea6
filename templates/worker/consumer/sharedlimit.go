//resgen:optional

package consumer

import (
	"context"
	"time"

	"github.com/resgen/resgen/templates/client/fleetlimit"
	"github.com/resgen/resgen/templates/client/guard"
)

// ShareIntakeLimit makes the consumer's rate limit apply to all replicas together, and returns the consumer. Call it before Run.
func ShareIntakeLimit(c *Consumer, o fleetlimit.Options) *Consumer {
	s := fleetlimit.Settings{Rate: c.settings.RateLimit, Fallback: c.settings.RateFallback}
	c.limiter = sharedLimiter{c, fleetlimit.New(c.spec.Name, s, o)}
	return c
}

type sharedLimiter struct {
	consumer *Consumer
	limit    *fleetlimit.Limit
}

// AcquirePermit fails only when ctx ends. While the store that holds the shared limit is down, nothing is fetched, so no
// message's delivery count rises.
func (s sharedLimiter) AcquirePermit(ctx context.Context) error {
	for ctx.Err() == nil {
		err := s.limit.AcquireInBackground(ctx, time.Time{})
		if err == nil {
			return nil
		}
		if nextProbe, down := guard.Outage(err); down {
			s.consumer.pauseSubscription(ctx)
			sleep(ctx, nextProbe)
		}
	}
	return ctx.Err()
}

// TryAcquirePermit takes nothing: a permit that this replica doesn't use would be lost to all the others.
func (sharedLimiter) TryAcquirePermit() bool { return false }
