// Package observegrpc records a span and metrics for each call to the gRPC server.
package observegrpc

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/metadata"

	"github.com/resgen/resgen/templates/service/grpcserver"
	"github.com/resgen/resgen/templates/service/telemetry"
)

type observer struct {
	*telemetry.Telemetry
	duration metric.Float64Histogram
	active   metric.Int64UpDownCounter
	shed     metric.Int64Counter
}

// New returns the observer for grpcserver.Server.Attach.
func New(t *telemetry.Telemetry) grpcserver.Observer {
	o := &observer{
		Telemetry: t,
		duration:  t.Seconds("rpc.server.call.duration", "Duration of calls to the gRPC server."),
		active:    t.Level("resilience.grpc.active_calls", "{call}", "Calls and streams that the gRPC server has open."),
		shed:      t.Counter("resilience.requests.shed", "{request}", "Requests refused by a concurrency limit."),
	}
	o.shed.Add(context.Background(), 0) // start at zero, so that the first shed call shows as an increase
	return o
}

func (o *observer) Call(ctx context.Context, method string) (context.Context, func(grpcserver.Answer)) {
	began := time.Now()
	header := func(name string) string { return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",") }
	labels := []attribute.KeyValue{semconv.RPCSystemNameGRPC, semconv.RPCMethod(method)}
	ctx, span := o.Begin(telemetry.Resume(ctx, header), method, trace.SpanKindServer, labels...)
	inFlight := metric.WithAttributes(labels...)
	o.active.Add(ctx, 1, inFlight)

	return ctx, func(a grpcserver.Answer) {
		o.active.Add(ctx, -1, inFlight)
		status := code.Code(a.Code).String()
		callType := "unary"
		if a.Stream {
			callType = "stream"
		}
		labels := append(labels, semconv.RPCStatusCode(status), attribute.String("call_type", callType))
		if a.Failed {
			labels = append(labels, semconv.ErrorTypeKey.String(status))
			telemetry.Fail(span, status, "")
		}
		if a.Shed {
			o.shed.Add(ctx, 1)
		}
		o.duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(labels...))
		span.SetAttributes(labels...)
		span.End()
	}
}
