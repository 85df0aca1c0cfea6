// Package observecalls records metrics for outgoing calls, and a span for each attempt. It observes a dependency's guard.Guard,
// which applies the timeouts, retries, circuit breaker and limits.
package observecalls

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/telemetry"
)

const (
	dependencyKey = attribute.Key("dependency")
	operationKey  = attribute.Key("operation")
	outcomeKey    = attribute.Key("outcome")
	reasonKey     = attribute.Key("reason")
	fallbackKey   = attribute.Key("fallback")
	stateKey      = attribute.Key("state")
	attemptKey    = attribute.Key("attempt")
)

const closed, open = "closed", "open"

// Protocol says how to describe a call in a span, following OpenTelemetry's semantic conventions.
type Protocol struct {
	Kind trace.SpanKind
	// Describe gives the span's name and attributes.
	Describe func(guard.Attempt) (string, []attribute.KeyValue)
	// finish, which may be nil, records the peer's status code on the span.
	finish func(span trace.Span, status string)
}

// Client records metrics and spans for a client or a store. kind is its kind in resgen.yaml, such as "http" or "postgres".
func Client(t *telemetry.Telemetry, g *guard.Guard, kind string) {
	Observe(t, g, Protocol{Kind: trace.SpanKindClient, finish: recordStatus[kind], Describe: func(a guard.Attempt) (string, []attribute.KeyValue) {
		operation := strings.TrimPrefix(a.Operation, "/") // a gRPC method starts with a slash
		name := strings.TrimSpace(operation + " " + a.Dependency)
		switch kind {
		case "http":
			return name, []attribute.KeyValue{semconv.HTTPRequestMethodKey.String(operation), semconv.HTTPRequestResendCount(a.Number - 1)}
		case "grpc":
			return operation, []attribute.KeyValue{semconv.RPCSystemNameGRPC, semconv.RPCMethod(operation)}
		case "redis":
			return name, []attribute.KeyValue{semconv.DBSystemNameRedis, semconv.DBOperationName(operation)}
		case "postgres":
			return name, []attribute.KeyValue{semconv.DBSystemNamePostgreSQL}
		case "sqlite":
			return name, []attribute.KeyValue{semconv.DBSystemNameSQLite}
		}
		return name, nil
	}})
}

var recordStatus = map[string]func(trace.Span, string){
	"http": func(span trace.Span, status string) {
		code, _ := strconv.Atoi(status)
		span.SetAttributes(semconv.HTTPResponseStatusCode(code))
		if code >= http.StatusBadRequest { // on a client's span, the conventions count a 4xx as an error too
			telemetry.Fail(span, status, "")
		}
	},
	"grpc": func(span trace.Span, status string) {
		span.SetAttributes(semconv.RPCStatusCode(status))
		if status != "OK" {
			telemetry.Fail(span, status, "")
		}
	},
}

func peerAttributes(peer guard.Peer) []attribute.KeyValue {
	if peer == nil {
		return nil
	}
	u := peer.URL()
	attributes := []attribute.KeyValue{semconv.ServerAddress(u.Hostname())}
	if port, err := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])); err == nil {
		attributes = append(attributes, semconv.ServerPort(port))
	}
	if u.Scheme != "" {
		// Mask secrets in the path only. The query is masked already, and masking the whole URL would hide the base
		// URL, which is registered as a secret.
		full := u.Scheme + "://" + u.Host + telemetry.Clean(u.EscapedPath()) + "?" + u.RawQuery
		attributes = append(attributes, semconv.URLFull(strings.TrimSuffix(full, "?")))
	}
	return attributes
}

type observer struct {
	*telemetry.Telemetry
	protocol Protocol

	duration                                           metric.Float64Histogram
	attempts, retries, rejections, fallbacks, openings metric.Int64Counter
	breaker                                            metric.Int64UpDownCounter

	mu     sync.Mutex
	states map[string]string // breaker states by dependency name; a fallback endpoint has its own breaker
}

// Observe sets the guard's observer to one that records metrics and spans.
func Observe(t *telemetry.Telemetry, g *guard.Guard, protocol Protocol) {
	o := &observer{
		Telemetry: t, protocol: protocol, states: map[string]string{},
		duration:   t.Seconds("resilience.attempt.duration", "Duration of attempts at a dependency."),
		attempts:   t.Counter("resilience.attempts", "{attempt}", "Attempts at a dependency, retries included."),
		retries:    t.Counter("resilience.retries", "{attempt}", "Attempts after a call's first."),
		rejections: t.Counter("resilience.rejections", "{attempt}", "Attempts that this process refused to make."),
		fallbacks:  t.Counter("resilience.fallbacks", "{call}", "Calls that a fallback answered."),
		openings:   t.Counter("resilience.breaker.openings", "{opening}", "Times that a circuit breaker opened."),
		breaker:    t.Level("resilience.breaker.state", "{breaker}", "1 for the state that a circuit breaker is in, and 0 for the others."),
	}
	// A series that starts at zero shows its first event as an increase.
	nameLabel := metric.WithAttributes(dependencyKey.String(g.Name()))
	o.retries.Add(context.Background(), 0, nameLabel)
	if g.Settings().BreakerFailures > 0 {
		o.openings.Add(context.Background(), 0, nameLabel)
		o.BreakerChanged(g.Name(), closed)
	}
	g.SetObserver(o)
}

func (o *observer) Attempt(ctx context.Context, a guard.Attempt) (context.Context, func(guard.Outcome)) {
	began, dependency := time.Now(), dependencyKey.String(a.Dependency)
	if a.Number > 1 {
		o.retries.Add(ctx, 1, metric.WithAttributes(dependency))
	}
	// A call outside any trace doesn't start one. Otherwise every background poll of a database table would create a trace.
	span := trace.SpanFromContext(context.Background())
	if o.Records() && trace.SpanContextFromContext(ctx).IsSampled() {
		name, attributes := o.protocol.Describe(a)
		attributes = append(attributes, peerAttributes(a.Peer)...)
		ctx, span = o.Tracer.Start(ctx, name, trace.WithSpanKind(o.protocol.Kind),
			trace.WithAttributes(append(attributes, dependency, attemptKey.Int(a.Number))...))
	}
	return ctx, func(ended guard.Outcome) {
		outcome := outcomeOf(ended)
		labels := metric.WithAttributes(dependency, operationKey.String(a.Operation), outcomeKey.String(outcome))
		o.attempts.Add(ctx, 1, labels)
		o.duration.Record(ctx, time.Since(began).Seconds(), labels)
		span.SetAttributes(outcomeKey.String(outcome))
		if span.IsRecording() && o.protocol.finish != nil && a.Peer != nil && a.Peer.Status() != "" {
			o.protocol.finish(span, a.Peer.Status())
		}
		if ended.Reason != nil && span.IsRecording() {
			telemetry.Fail(span, outcome, cmp.Or(ended.Cause, ended.Reason).Error())
		}
		span.End()
	}
}

func outcomeOf(ended guard.Outcome) string {
	switch {
	case ended.Reason == nil && ended.Cause == nil:
		return "ok"
	case ended.Reason == nil:
		return "declined"
	case errors.Is(ended.Reason, guard.ErrTimeout):
		return "timeout"
	case errors.Is(ended.Reason, guard.ErrThrottled):
		return "throttled"
	case errors.Is(ended.Reason, context.Canceled):
		return "canceled"
	}
	return "failed"
}

func (o *observer) Inject(ctx context.Context, set func(name, value string)) {
	// With tracing off, a trace id may have been generated only for the log. Sending it, unsampled, would tell the
	// dependency not to record its own trace.
	if o.Records() || o.protocol.Kind == trace.SpanKindProducer || trace.SpanContextFromContext(ctx).IsSampled() {
		telemetry.Inject(ctx, set)
	}
}

var reasons = map[error]string{
	guard.ErrOpen: "breaker_open", guard.ErrFull: "max_concurrent", guard.ErrRateLimited: "rate_limit",
	guard.ErrSwitchedOff: "kill_switch", guard.ErrRetryBudget: "retry_budget", guard.ErrUnavailable: "rate_limit_store",
}

func (o *observer) Rejected(ctx context.Context, dependency string, reason error) {
	label := cmp.Or(reasons[reason], "other")
	if own, ok := reason.(interface{ Label() string }); ok { // naming the error would copy its optional file into every project
		label = own.Label()
	}
	recordEvent(ctx, o.rejections, "rejected", dependencyKey.String(dependency), reasonKey.String(label))
}

func (o *observer) FellBack(ctx context.Context, d guard.Degradation) {
	recordEvent(ctx, o.fallbacks, "fell back", dependencyKey.String(d.Failure.Dependency), fallbackKey.String(string(d.Fallback)))
}

// recordEvent counts something that has no span of its own, and adds it as an event to the span in ctx.
func recordEvent(ctx context.Context, counter metric.Int64Counter, event string, labels ...attribute.KeyValue) {
	counter.Add(ctx, 1, metric.WithAttributes(labels...))
	trace.SpanFromContext(ctx).AddEvent(event, trace.WithAttributes(labels...))
}

func (o *observer) BreakerChanged(dependency, state string) {
	ctx, nameLabel := context.Background(), dependencyKey.String(dependency)
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, each := range []string{closed, open, "half-open"} {
		var change int64
		if each == state {
			change++
		}
		if each == o.states[dependency] {
			change--
		}
		o.breaker.Add(ctx, change, metric.WithAttributes(nameLabel, stateKey.String(each)))
	}
	o.states[dependency] = state
	if state == open {
		o.openings.Add(ctx, 1, metric.WithAttributes(nameLabel))
	}
}
