// Package alertmetrics adds the metrics that only the generated alert rules need.
package alertmetrics

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/resgen/resgen/templates/service/telemetry"
)

// Process adds a gauge of the process's uptime. The alert rules use it to see that a replica exists, even if metrics are pushed and
// not scraped. It also tells them which counters were created during a query's time range, since Prometheus doesn't count a series'
// first sample as an increase.
func Process(t *telemetry.Telemetry) {
	began := time.Now()
	uptime := func(context.Context) (time.Duration, error) { return time.Since(began), nil }
	t.Poll(inSeconds(uptime), metric.WithAttributes(), t.Gauge("resilience.uptime", "s", "Time since this process started."))
}

// Job adds gauges of how overdue a scheduled job is, and of whether it has never succeeded.
func Job(t *telemetry.Telemetry, name string, lateness func(context.Context) (overdue time.Duration, neverSucceeded bool, err error)) {
	read := func(ctx context.Context) ([]float64, error) {
		overdue, never, err := lateness(ctx)
		values := []float64{overdue.Seconds(), 0}
		if never {
			values[1] = 1
		}
		return values, err
	}
	t.Poll(read, metric.WithAttributes(attribute.String("job_name", name)),
		t.Gauge("resilience.job.overdue", "s", "Time since the first run that was due after the last success."),
		t.Gauge("resilience.job.never_succeeded", "{job}", "1 if a run has been due and none has ever succeeded."))
}

// Saga adds a gauge of the age of a saga's oldest running instance.
func Saga(t *telemetry.Telemetry, name string, oldest func(context.Context) (time.Duration, error)) {
	t.Poll(inSeconds(oldest), metric.WithAttributes(attribute.String("saga", name)),
		t.Gauge("resilience.sagas.age", "s", "Time since the start of the oldest saga that has neither ended nor been parked."))
}

func inSeconds(read func(context.Context) (time.Duration, error)) func(context.Context) ([]float64, error) {
	return func(ctx context.Context) ([]float64, error) {
		duration, err := read(ctx)
		return []float64{duration.Seconds()}, err
	}
}
