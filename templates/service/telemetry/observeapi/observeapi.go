// Package observeapi records a span and metrics for each request to the HTTP API.
package observeapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/resgen/resgen/templates/service/httpserver"
	"github.com/resgen/resgen/templates/service/telemetry"
)

// otherMethod replaces any non-standard method, to bound the number of label values.
const otherMethod = "_OTHER"

var knownMethods = []string{
	http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
	http.MethodHead, http.MethodOptions, http.MethodConnect, http.MethodTrace, "QUERY",
}

type observer struct {
	*telemetry.Telemetry
	duration metric.Float64Histogram
	active   metric.Int64UpDownCounter
	shed     metric.Int64Counter
}

// New returns the observer for httpserver.AttachObserved.
func New(t *telemetry.Telemetry) httpserver.Observer {
	o := &observer{
		Telemetry: t,
		duration:  t.Seconds("http.server.request.duration", "Duration of HTTP server requests."),
		active:    t.Level("http.server.active_requests", "{request}", "Number of active HTTP server requests."),
		shed:      t.Counter("resilience.requests.shed", "{request}", "Requests refused by a concurrency limit."),
	}
	o.shed.Add(context.Background(), 0) // start at zero, so that the first shed request shows as an increase
	return o
}

type routeKey struct{}

// SetRoute sets the route in a request's span and metrics. Use it if the server can't see Request.Pattern: behind middleware that
// copies the request, or with a router that doesn't set it. Pass a pattern, never the path.
func SetRoute(ctx context.Context, pattern string) {
	if route, ok := ctx.Value(routeKey{}).(*atomic.Value); ok {
		route.Store(pattern)
	}
}

// Routed wraps a mux, and calls SetRoute with the pattern that it matched. Put any middleware outside the result.
func Routed(mux http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { SetRoute(r.Context(), r.Pattern) }()
		mux.ServeHTTP(w, r)
	})
}

func (o *observer) Request(r *http.Request) (context.Context, func(httpserver.Answer)) {
	began, method, name := time.Now(), r.Method, r.Method
	if !slices.Contains(knownMethods, method) {
		method, name = otherMethod, "HTTP"
	}
	labels := []attribute.KeyValue{semconv.HTTPRequestMethodKey.String(method), semconv.URLScheme("http")}
	ctx, span := o.Begin(telemetry.Resume(r.Context(), r.Header.Get), name, trace.SpanKindServer, labels...)
	if span.IsRecording() {
		span.SetAttributes(semconv.URLPath(telemetry.Clean(r.URL.EscapedPath())))
	}
	inFlight := metric.WithAttributes(labels...)
	o.active.Add(ctx, 1, inFlight)

	var named atomic.Value
	return context.WithValue(ctx, routeKey{}, &named), func(a httpserver.Answer) {
		o.active.Add(ctx, -1, inFlight)
		labels := append(labels, semconv.HTTPResponseStatusCode(a.Status))
		pattern, _ := named.Load().(string)
		// When a ServeMux redirects a CONNECT, it gives the caller's path as the pattern.
		isPath := method == http.MethodConnect && a.Status == http.StatusTemporaryRedirect
		if route := routeOf(cmp.Or(pattern, a.Pattern)); route != "" && !isPath {
			labels = append(labels, semconv.HTTPRoute(route))
			span.SetName(name + " " + route)
		}
		if failure := errorTypeOf(a); failure != "" {
			labels = append(labels, semconv.ErrorTypeKey.String(failure))
			telemetry.Fail(span, failure, "")
		}
		if a.Shed {
			o.shed.Add(ctx, 1)
		}
		o.duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(labels...))
		span.SetAttributes(labels...)
		span.End()
	}
}

// routeOf drops the method and the host from a ServeMux's pattern.
func routeOf(pattern string) string {
	if path := strings.IndexByte(pattern, '/'); path >= 0 {
		return pattern[path:]
	}
	return pattern
}

func errorTypeOf(a httpserver.Answer) string {
	switch {
	case a.Aborted:
		return "aborted"
	case a.Status >= http.StatusInternalServerError:
		return strconv.Itoa(a.Status)
	}
	return ""
}
