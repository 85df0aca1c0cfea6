//resgen:optional

package alertmetrics

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/resgen/resgen/templates/service/telemetry"
)

// outcomes counts successful and failed API requests. The alert rules compute the SLO's error budget from it.
type outcomes struct {
	requests   metric.Int64Counter
	ok, failed metric.AddOption
}

func newOutcomes(t *telemetry.Telemetry) outcomes {
	o := outcomes{
		requests: t.Counter("resilience.requests", "{request}", "Requests to the API, by whether they failed."),
		ok:       metric.WithAttributes(attribute.String("outcome", "ok")),
		failed:   metric.WithAttributes(attribute.String("outcome", "failed")),
	}
	o.requests.Add(context.Background(), 0, o.ok)
	o.requests.Add(context.Background(), 0, o.failed)
	return o
}

func (o outcomes) count(ctx context.Context, failed bool) {
	outcome := o.ok
	if failed {
		outcome = o.failed
	}
	o.requests.Add(ctx, 1, outcome)
}
