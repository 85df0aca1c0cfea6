// Package observework records a trace and a duration for each attempt to run a scheduled job or a saga's step.
package observework

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/resgen/resgen/templates/service/telemetry"
	"github.com/resgen/resgen/templates/worker/lease"
)

// Job returns the observer of a job. An error that matches paused counts as an interruption, not a failure.
func Job(t *telemetry.Telemetry, name string, paused error) lease.Observer {
	duration := t.Seconds("resilience.job.duration", "Duration of attempts at a job's run.")
	return observe(t, duration, attribute.String("job_name", name), paused) // Prometheus reserves the label "job"
}

// Saga returns the observer of a saga, and adds a gauge of its parked instances: those that wait for an operator.
func Saga(t *telemetry.Telemetry, name string, parked func(context.Context) (int64, error)) lease.Observer {
	nameLabel := attribute.String("saga", name)
	t.Poll(telemetry.Count(parked), metric.WithAttributes(nameLabel), t.Gauge("resilience.sagas.parked", "{saga}", "Sagas that wait for an operator."))
	return observe(t, t.Seconds("resilience.saga.step.duration", "Duration of attempts at a saga's step."), nameLabel, lease.ErrAbandoned)
}

func observe(t *telemetry.Telemetry, duration metric.Float64Histogram, nameLabel attribute.KeyValue, paused error) lease.Observer {
	return func(ctx context.Context, step string) (context.Context, func(error)) {
		began, labels := time.Now(), []attribute.KeyValue{nameLabel}
		if step != "" {
			labels = append(labels, attribute.String("step", step))
		}
		ctx, span := t.Begin(ctx, strings.TrimSpace(nameLabel.Value.AsString()+" "+step), trace.SpanKindInternal, labels...)
		return ctx, func(err error) {
			outcome := "ok"
			switch {
			case errors.Is(err, lease.ErrAbandoned), errors.Is(err, lease.ErrLost), errors.Is(err, paused):
				outcome = "interrupted"
			case err != nil:
				outcome = "failed"
				telemetry.Fail(span, outcome, err.Error())
			}
			duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(append(labels, attribute.String("outcome", outcome))...))
			span.End()
		}
	}
}
