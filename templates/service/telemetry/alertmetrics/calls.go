//resgen:optional

package alertmetrics

import (
	"context"

	"github.com/resgen/resgen/templates/service/grpcserver"
	"github.com/resgen/resgen/templates/service/telemetry"
)

type callCounter struct {
	grpcserver.Observer
	outcomes
}

// CountCalls wraps a gRPC observer so that it counts successful and failed calls. It uses the same counter as CountRequests does
// for HTTP, so both count towards one error budget.
func CountCalls(t *telemetry.Telemetry, observer grpcserver.Observer) grpcserver.Observer {
	return &callCounter{observer, newOutcomes(t)}
}

func (c *callCounter) Call(ctx context.Context, method string) (context.Context, func(grpcserver.Answer)) {
	ctx, done := c.Observer.Call(ctx, method)
	return ctx, func(a grpcserver.Answer) {
		c.count(ctx, a.Failed)
		done(a)
	}
}
