package telemetry

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/resgen/resgen/templates/base/redact"
)

// Records reports whether spans are recorded and exported. If not, a caller's trace passes through the service unchanged.
func (t *Telemetry) Records() bool { return t.recorder != nil }

// Begin starts the span of a request, a message delivery, a job's run or a saga's step. The context has a trace id even if no span
// is recorded, so that log lines can be correlated.
func (t *Telemetry) Begin(ctx context.Context, name string, kind trace.SpanKind, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	if !t.Records() && !trace.SpanContextFromContext(ctx).IsValid() {
		var ids trace.SpanContextConfig
		_, _ = rand.Read(ids.TraceID[:]) // it never fails
		_, _ = rand.Read(ids.SpanID[:])
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(ids))
	}
	return t.Tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
}

// Resume continues the trace that W3C's traceparent and tracestate headers name, if they are there and well formed.
func Resume(ctx context.Context, header func(name string) string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, carrier{get: header})
}

// Inject sets the traceparent and tracestate headers. It omits baggage, since a dependency may belong to another company.
func Inject(ctx context.Context, set func(name, value string)) {
	propagation.TraceContext{}.Inject(ctx, carrier{set: set})
}

type carrier struct {
	get func(name string) string
	set func(name, value string)
}

func (c carrier) Get(name string) string { return c.get(name) }
func (c carrier) Set(name, value string) { c.set(name, value) }
func (carrier) Keys() []string           { return nil }

// Fail marks a span as failed. The kind becomes error.type, so it must have low cardinality.
// The description may be any text.
func Fail(span trace.Span, kind, description string) {
	if span.IsRecording() {
		span.SetAttributes(semconv.ErrorTypeKey.String(kind))
		span.SetStatus(codes.Error, Clean(description))
	}
}

// Clean masks secrets, and replaces invalid UTF-8, for which OTLP's encoder would refuse a whole batch of spans.
func Clean(text string) string { return strings.ToValidUTF8(redact.String(text), "\uFFFD") }

func logAttributes(ctx context.Context) []slog.Attr {
	span := trace.SpanContextFromContext(ctx)
	if !span.IsValid() {
		return nil
	}
	return []slog.Attr{slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String())}
}
