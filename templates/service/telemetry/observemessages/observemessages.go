// Package observemessages records spans and metrics for publishers and consumers, and propagates traces in message headers.
package observemessages

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/telemetry"
	"github.com/resgen/resgen/templates/service/telemetry/observecalls"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

const (
	consumerKey   = attribute.Key("consumer")
	settlementKey = attribute.Key("settlement")
)

// systems holds the brokers whose name in OpenTelemetry's semantic conventions differs from their kind in resgen.yaml.
var systems = map[string]attribute.KeyValue{
	"sqs": semconv.MessagingSystemNameAWSSQS, "servicebus": semconv.MessagingSystemNameAzureServiceBus,
	"eventhubs": semconv.MessagingSystemNameAzureEventHubs,
}

// Queue identifies the queue that a component reads or writes.
type Queue struct {
	Broker string // the broker's kind in resgen.yaml, such as "sqs"
	Name   string
}

func (q Queue) attributes(operation string) []attribute.KeyValue {
	system, renamed := systems[q.Broker]
	if !renamed {
		system = semconv.MessagingSystemNameKey.String(q.Broker)
	}
	return []attribute.KeyValue{
		system, semconv.MessagingDestinationName(q.Name),
		semconv.MessagingOperationName(operation), semconv.MessagingOperationTypeKey.String(operation),
	}
}

// Publisher records spans and metrics for what a publisher or an outbox sends. g is its guard, which runs each send attempt.
func Publisher(t *telemetry.Telemetry, g *guard.Guard, q Queue) {
	observecalls.Observe(t, g, observecalls.Protocol{
		Kind:     trace.SpanKindProducer,
		Describe: func(guard.Attempt) (string, []attribute.KeyValue) { return "send " + q.Name, q.attributes("send") },
	})
}

// Resume continues the trace that a message's headers name.
func Resume(ctx context.Context, m broker.Message) context.Context {
	return telemetry.Resume(ctx, func(name string) string {
		value, _ := m.Header(name)
		return value
	})
}

type observer struct {
	*telemetry.Telemetry
	span       string
	labels     []attribute.KeyValue
	byConsumer metric.MeasurementOption

	duration                          metric.Float64Histogram
	consumed, duplicates, deadLetters metric.Int64Counter
}

// Consumer records spans and metrics for a consumer, and returns it. Call it before the consumer runs.
func Consumer(t *telemetry.Telemetry, name string, q Queue, c *consumer.Consumer) *consumer.Consumer {
	o := &observer{
		Telemetry: t, span: "process " + q.Name,
		labels:      slices.Clip(append(q.attributes("process"), consumerKey.String(name))),
		byConsumer:  metric.WithAttributes(consumerKey.String(name)),
		duration:    t.Seconds("messaging.process.duration", "Duration of processing operation."),
		consumed:    t.Counter("messaging.client.consumed.messages", "{message}", "Number of messages that were delivered to the application."),
		duplicates:  t.Counter("resilience.duplicates", "{message}", "Deliveries whose key had been handled already."),
		deadLetters: t.Counter("resilience.dead_letters", "{message}", "Messages that this process dead-lettered."),
	}
	// A series that starts at zero shows its first event as an increase.
	o.duplicates.Add(context.Background(), 0, o.byConsumer)
	o.deadLetters.Add(context.Background(), 0, o.byConsumer)
	t.Poll(telemetry.Count(c.Depth), o.byConsumer, t.Gauge("resilience.queue.depth", "{message}", "Messages that wait at the broker, for all replicas."))
	c.SetObserver(o)
	return c
}

func (o *observer) Delivery(ctx context.Context, m broker.Message) (context.Context, func(consumer.Result)) {
	began := time.Now()
	ctx, span := o.Begin(Resume(ctx, m), o.span, trace.SpanKindConsumer, o.labels...)
	if m.ID != "" && span.IsRecording() {
		span.SetAttributes(semconv.MessagingMessageID(telemetry.Clean(m.ID)))
	}
	return ctx, func(result consumer.Result) {
		settlement := settlementKey.String(string(result.Settlement))
		labels := append(o.labels, settlement)
		if result.Settlement != consumer.Acknowledged && (result.Err != nil || result.Settlement != consumer.Released) {
			labels = append(labels, semconv.ErrorTypeKey.String(string(result.Settlement)))
			telemetry.Fail(span, string(result.Settlement), cmp.Or(result.Reason, textOf(result.Err)))
		}
		if result.Duplicate {
			o.duplicates.Add(ctx, 1, o.byConsumer)
		}
		if result.Settlement == consumer.DeadLettered {
			o.deadLetters.Add(ctx, 1, o.byConsumer)
		}
		measured := metric.WithAttributes(labels...)
		o.consumed.Add(ctx, 1, measured)
		o.duration.Record(ctx, time.Since(began).Seconds(), measured)
		span.SetAttributes(settlement, attribute.Bool("duplicate", result.Duplicate))
		span.End()
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
