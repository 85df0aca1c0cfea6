// Package observeoutbox measures an outbox's backlog, and continues the trace of each stored message when the relay sends it.
package observeoutbox

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/resgen/resgen/templates/service/telemetry"
	"github.com/resgen/resgen/templates/service/telemetry/observemessages"
	"github.com/resgen/resgen/templates/worker/outbox"
)

// Outbox adds spans and metrics to an outbox. Call it before the relay runs. The backlog is reported even by a process whose ROLE
// variable excludes the relay, since the backlog matters most when no relay is running.
func Outbox(t *telemetry.Telemetry, o *outbox.Outbox, q observemessages.Queue) {
	observemessages.Publisher(t, o.Guard(), q)
	o.SetResume(observemessages.Resume)
	read := func(ctx context.Context) ([]float64, error) {
		backlog, err := o.Backlog(ctx)
		return []float64{float64(backlog.Waiting), float64(backlog.Rejected), backlog.Oldest.Seconds()}, err
	}
	t.Poll(read, metric.WithAttributes(attribute.String("publisher", o.Guard().Name())),
		t.Gauge("resilience.outbox.waiting", "{message}", "Messages that have not been sent yet."),
		t.Gauge("resilience.outbox.rejected", "{message}", "Waiting messages that the broker says it can never take."),
		t.Gauge("resilience.outbox.age", "s", "How long the oldest unsent message has waited."))
}
