package telemetry

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/metric"
)

// secondsBuckets are the histogram buckets that OpenTelemetry's semantic conventions advise for http.server.request.duration and
// messaging.process.duration.
var secondsBuckets = []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10}

// reportInvalid makes an instrument's error stop the service from starting. Once it has started, the error is logged.
func (t *Telemetry) reportInvalid(err error) {
	if err != nil && t.started.Load() {
		t.log.Error("an instrument is invalid", "error", err)
	} else if err != nil {
		t.errs = append(t.errs, err)
	}
}

// Counter returns a counter. As with the other constructors here, an invalid name stops the service from starting.
func (t *Telemetry) Counter(name, unit, description string) metric.Int64Counter {
	counter, err := t.Meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	t.reportInvalid(err)
	return counter
}

// Level returns an up-down counter, for a quantity such as the number of requests in flight.
func (t *Telemetry) Level(name, unit, description string) metric.Int64UpDownCounter {
	level, err := t.Meter.Int64UpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	t.reportInvalid(err)
	return level
}

// Seconds returns a histogram of durations.
func (t *Telemetry) Seconds(name, description string) metric.Float64Histogram {
	histogram, err := t.Meter.Float64Histogram(name,
		metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(secondsBuckets...))
	t.reportInvalid(err)
	return histogram
}

// Gauge returns an observable gauge. Pass it to Poll, which supplies its values.
func (t *Telemetry) Gauge(name, unit, description string) metric.Float64Observable {
	gauge, err := t.Meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	t.reportInvalid(err)
	return gauge
}

type poll struct {
	read   func(context.Context) ([]float64, error)
	labels metric.ObserveOption
	gauges []metric.Float64Observable
}

// Poll calls read at each scrape or export; read returns one value for each gauge. Polls run concurrently under
// CHECK_TIMEOUT. If one fails its gauges are omitted, since an old value or a zero would look healthy.
// Poll panics once the service has started.
func (t *Telemetry) Poll(read func(context.Context) ([]float64, error), labels metric.ObserveOption, gauges ...metric.Float64Observable) {
	if t.started.Load() {
		panic("telemetry: Poll was called after the service started, so its gauges would never be read; call it in a constructor")
	}
	t.polls = append(t.polls, poll{read, labels, gauges})
}

// Count converts a function that returns one count into a read function for Poll.
func Count(count func(context.Context) (int64, error)) func(context.Context) ([]float64, error) {
	return func(ctx context.Context) ([]float64, error) {
		n, err := count(ctx)
		return []float64{float64(n)}, err
	}
}

// registerPolls registers all polls as one callback, because the SDK runs callbacks one after another, and exports
// nothing if one fails.
func (t *Telemetry) registerPolls() error {
	var gauges []metric.Observable
	for _, p := range t.polls {
		for _, gauge := range p.gauges {
			gauges = append(gauges, gauge)
		}
	}
	_, err := t.Meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		for i, values := range t.readPolls(ctx) {
			for j, value := range values {
				observer.ObserveFloat64(t.polls[i].gauges[j], value, t.polls[i].labels)
			}
		}
		return nil
	}, gauges...)
	return err
}

func (t *Telemetry) readPolls(ctx context.Context) [][]float64 {
	if t.stopping.Load() { // at shutdown, keep the remaining time for the last export
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.checkTimeout)
	defer cancel()
	readings := make([][]float64, len(t.polls))
	var reading sync.WaitGroup
	for i, p := range t.polls {
		reading.Go(func() {
			switch values, err := p.read(ctx); {
			case err == nil && len(values) > len(p.gauges):
				t.log.Error("a poll returned more values than it has gauges", "values", len(values), "gauges", len(p.gauges))
			case err == nil:
				readings[i] = values
			case !errors.Is(err, errors.ErrUnsupported):
				t.log.Debug("a gauge could not be read", "error", err)
			}
		})
	}
	reading.Wait()
	return readings
}
