// Package telemetry gives a service its OpenTelemetry tracer and meter, and puts the trace id in its log.
//
// Each subpackage observes one kind of component or implements one exporter, so that a project links only those that it uses.
// Handling a request never waits for a collector.
package telemetry

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/resgen/resgen/templates/service/service"
)

// Telemetry is safe for concurrent use once the service runs.
type Telemetry struct {
	// Tracer and Meter are for your own spans and instruments. While the service runs, their providers are also
	// OpenTelemetry's global ones, which instrumentation libraries use.
	Tracer trace.Tracer
	Meter  metric.Meter
	// Metrics is the handler of /metrics, for a program that serves it itself. It is nil if metrics are pushed.
	Metrics http.Handler

	log               *slog.Logger
	checkTimeout      time.Duration
	meters            *sdkmetric.MeterProvider
	tracers           trace.TracerProvider
	recorder          *sdktrace.TracerProvider // nil if spans aren't exported
	polls             []poll
	errs              []error // from creating instruments before the start
	started, stopping atomic.Bool
}

// Pipeline collects the metric readers, /metrics handler and tracing options that the exporters add.
type Pipeline struct {
	Readers []sdkmetric.Reader
	Metrics http.Handler
	Tracing []sdktrace.TracerProviderOption // with none, no span is recorded
}

// Exporter adds its part to the pipeline. It does no network I/O.
type Exporter func(*service.Service, *Pipeline) error

var extraExporters []Exporter // see AddExporter

// New adds telemetry to the service. The service starts it, and flushes it after all work has ended. Call New before
// adding other components.
func New(svc *service.Service, exporters ...Exporter) (*Telemetry, error) {
	var pipeline Pipeline
	for _, add := range append(exporters, extraExporters...) {
		if err := add(svc, &pipeline); err != nil {
			return nil, err
		}
	}
	// Each process gets a random instance id, because replicas that push with the same one would overwrite each other's counters.
	identity, err := resource.New(context.Background(), resource.WithTelemetrySDK(),
		resource.WithAttributes(semconv.ServiceName(svc.Name()), semconv.ServiceInstanceID(rand.Text())), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w; write name=value pairs with commas between", err)
	}

	t := &Telemetry{Metrics: pipeline.Metrics, log: svc.Log(), checkTimeout: svc.Settings().CheckTimeout, tracers: noop.NewTracerProvider()}
	options := []sdkmetric.Option{sdkmetric.WithResource(identity)}
	for _, reader := range pipeline.Readers {
		options = append(options, sdkmetric.WithReader(reader))
	}
	t.meters = sdkmetric.NewMeterProvider(options...)
	if len(pipeline.Tracing) > 0 {
		t.recorder = sdktrace.NewTracerProvider(append(pipeline.Tracing, sdktrace.WithResource(identity))...)
		t.tracers = t.recorder
	}
	t.Tracer, t.Meter = t.tracers.Tracer(svc.Name()), t.meters.Meter(svc.Name())

	svc.AddWarnings(ignoredVariableWarnings()...)
	svc.AnnotateLog(logAttributes)
	svc.AddComponent("telemetry", service.Component{Start: t.start, Stop: t.stop})
	return t, nil
}

func (t *Telemetry) start(context.Context) error {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { t.log.Warn("telemetry was lost", "error", err) }))
	otel.SetTextMapPropagator(propagation.TraceContext{})
	otel.SetTracerProvider(t.tracers)
	otel.SetMeterProvider(t.meters)
	t.started.Store(true)
	return errors.Join(append(t.errs, t.registerPolls())...)
}

// stop flushes for at most half the time to ctx's deadline. It returns nil, since lost telemetry shouldn't change the exit code.
func (t *Telemetry) stop(ctx context.Context) error {
	t.stopping.Store(true)
	deadline, _ := ctx.Deadline() // the service always sets one
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()

	var flushing sync.WaitGroup
	flush := func(signal string, shutdown func(context.Context) error) {
		flushing.Go(func() {
			done := make(chan error, 1)
			go func() { done <- shutdown(ctx) }() // a metric callback in application code may ignore ctx
			var err error
			select {
			case err = <-done:
			case <-ctx.Done():
				err = ctx.Err()
			}
			if err != nil {
				t.log.Warn("telemetry was lost at shutdown", "signal", signal, "error", err)
			}
		})
	}
	flush("metrics", t.meters.Shutdown)
	if t.recorder != nil {
		flush("traces", t.recorder.Shutdown)
	}
	flushing.Wait()
	return nil
}
