//resgen:optional

package alertmetrics

import (
	"context"
	"net/http"

	"github.com/resgen/resgen/templates/service/httpserver"
	"github.com/resgen/resgen/templates/service/telemetry"
)

type requestCounter struct {
	httpserver.Observer
	outcomes
}

// CountRequests wraps an observer so that it counts successful and failed requests, for the SLO's error budget. The request
// duration histogram can't be used for that: it has no series for a route and status until the first such response, so rate()
// misses the first failures.
func CountRequests(t *telemetry.Telemetry, observer httpserver.Observer) httpserver.Observer {
	return &requestCounter{observer, newOutcomes(t)}
}

func (c *requestCounter) Request(r *http.Request) (context.Context, func(httpserver.Answer)) {
	ctx, done := c.Observer.Request(r)
	return ctx, func(a httpserver.Answer) {
		c.count(ctx, a.Aborted || a.Status >= http.StatusInternalServerError)
		done(a)
	}
}
