//resgen:optional

package observecalls

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/resgen/resgen/templates/client/overload"
	"github.com/resgen/resgen/templates/service/telemetry"
)

// AdaptiveLimit adds metrics for the adaptive concurrency limit of a client or of the API. name becomes the "limiter" label.
func AdaptiveLimit(t *telemetry.Telemetry, name string, limiter *overload.Limiter) error {
	limit := t.Gauge("resilience.adaptive.limit", "{slot}", "The adaptive concurrency limit.")
	inFlight := t.Gauge("resilience.adaptive.in_flight", "{slot}", "Slots of the adaptive limit that are in use.")
	collapsed := t.Gauge("resilience.adaptive.collapsed", "{limiter}", "1 while more admitted work is wasted than served.")
	shed, shedErr := t.Meter.Int64ObservableCounter("resilience.adaptive.shed",
		metric.WithUnit("{call}"), metric.WithDescription("Work that the adaptive limit refused or held back."))
	abandoned, abandonedErr := t.Meter.Int64ObservableCounter("resilience.adaptive.abandoned",
		metric.WithUnit("{call}"), metric.WithDescription("Admitted work whose caller left after waiting longer than an answer usually takes."))

	nameLabel := attribute.String("limiter", name)
	labels := metric.WithAttributes(nameLabel)
	_, err := t.Meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		status, isCollapsed := limiter.Status(), 0.0
		if status.Collapsed {
			isCollapsed = 1
		}
		o.ObserveFloat64(limit, float64(status.Limit), labels)
		o.ObserveFloat64(inFlight, float64(status.InFlight), labels)
		o.ObserveFloat64(collapsed, isCollapsed, labels)
		o.ObserveInt64(shed, status.ShedRequests, metric.WithAttributes(nameLabel, attribute.String("priority", "request")))
		o.ObserveInt64(shed, status.ShedBackground, metric.WithAttributes(nameLabel, attribute.String("priority", "background")))
		o.ObserveInt64(abandoned, status.Abandoned, labels)
		return nil
	}, limit, inFlight, collapsed, shed, abandoned)
	return errors.Join(shedErr, abandonedErr, err)
}
