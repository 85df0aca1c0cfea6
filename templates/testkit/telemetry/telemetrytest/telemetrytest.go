// Package telemetrytest checks the exporters that a project was generated with. It uses its own settings and collector.
package telemetrytest

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/service/telemetry"
	"github.com/resgen/resgen/templates/testkit/servicetest"
)

// These values are for tests only.
const (
	never        = time.Hour // so that only a shutdown exports, and only the shutdown's final deadline ends an export
	killDeadline = 6 * time.Second
)

// Run checks that a span and a measurement are exported, and that a collector which hangs blocks nothing.
func Run(t *testing.T, exporters ...telemetry.Exporter) {
	t.Run("work is reported", func(t *testing.T) { workIsExported(t, exporters) })
	t.Run("a hung collector blocks nothing", func(t *testing.T) { hungCollectorBlocksNothing(t, exporters) })
}

func start(t *testing.T, settings service.Settings, collector http.HandlerFunc, exporters []telemetry.Exporter) (*servicetest.Process, *telemetry.Telemetry) {
	server := httptest.NewServer(collector)
	t.Cleanup(server.Close)
	settings.Export = service.Export{URL: server.URL, Timeout: never, MetricInterval: never, TraceInterval: never, TraceOneIn: 1}
	svc := service.New("test", settings)
	observed, err := telemetry.New(svc, exporters...)
	if err != nil {
		t.Fatal(err)
	}
	return servicetest.Start(t, svc).AwaitReady(), observed
}

func recordSampleWork(p *servicetest.Process, observed *telemetry.Telemetry) trace.TraceID {
	ctx, span := observed.Begin(context.Background(), "sample span", trace.SpanKindInternal)
	defer span.End()
	counter, _ := observed.Meter.Int64Counter("sample.work") // the name is valid
	counter.Add(ctx, 1)
	p.Service.Log().InfoContext(ctx, "working")
	return span.SpanContext().TraceID()
}

func workIsExported(t *testing.T, exporters []telemetry.Exporter) {
	var received servicetest.Output
	p, observed := start(t, servicetest.Settings(), func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // half a body fails the test below
		_, _ = received.Write(body)
	}, exporters)
	id := recordSampleWork(p, observed)
	if !strings.Contains(p.Output(), `"trace_id":"`+id.String()) {
		t.Error("the log lacks the trace id")
	}
	if observed.Metrics != nil {
		if page := p.Get(service.Admin, "/metrics").Body; !strings.Contains(page, "\nsample_work_total 1\n") {
			t.Errorf("/metrics lacks the counter:\n%s", page)
		}
	}

	p.Terminate()
	p.WantExit(service.ExitOK)
	// Protobuf stores names and ids as plain bytes.
	if observed.Metrics == nil && !strings.Contains(received.String(), "sample.work") {
		t.Error("the counter wasn't flushed at shutdown")
	}
	if observed.Records() && !strings.Contains(received.String(), string(id[:])) {
		t.Error("the span wasn't flushed at shutdown")
	}
}

func hungCollectorBlocksNothing(t *testing.T, exporters []telemetry.Exporter) {
	settings := servicetest.Settings()
	settings.ShutdownGrace, settings.KillDeadline = killDeadline/6, killDeadline
	p, observed := start(t, settings, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }, exporters)
	for range 10_000 { // several times what the SDK's queue holds
		_, span := observed.Tracer.Start(context.Background(), "sample span")
		span.End()
	}
	recordSampleWork(p, observed)
	p.Terminate()
	p.WantExit(service.ExitOK)
}
