// Package otlp sends traces and metrics to a collector, as protobuf over HTTP.
//
// Exports run in the background, and aren't retried. Spans are dropped if the SDK's queue is full. Metrics are cumulative, so the
// next export makes up for one that failed.
package otlp

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/service/telemetry"
)

// The paths beneath a collector's address, from the OTLP/HTTP specification.
const (
	tracesPath  = "/v1/traces"
	metricsPath = "/v1/metrics"
)

// grpcPort is the default port of OTLP over gRPC, from the OTLP specification.
const grpcPort = "4317"

// Traces is a telemetry.Exporter that sends spans. A trace that an upstream service began keeps that service's sampling decision.
func Traces(svc *service.Service, pipeline *telemetry.Pipeline) error {
	s := svc.Settings().Export
	address, headers, err := collector(s, tracesPath)
	if err != nil {
		return err
	}
	if base, _ := url.Parse(s.URL); base.Port() == grpcPort { // the call to collector has validated the URL
		svc.AddWarnings("OTLP_URL has port " + grpcPort + ", which is usually OTLP over gRPC, and this service sends OTLP over HTTP; " +
			"use the port of the collector's HTTP receiver, usually 4318")
	}
	exporter, err := otlptracehttp.New(context.Background(), otlptracehttp.WithEndpointURL(address), otlptracehttp.WithHeaders(headers),
		otlptracehttp.WithTimeout(s.Timeout), otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: false}))
	if err != nil {
		return err
	}
	pipeline.Tracing = append(pipeline.Tracing,
		sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(s.TraceInterval), sdktrace.WithExportTimeout(s.Timeout)),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(1/float64(s.TraceOneIn)))))
	return nil
}

// Metrics is a telemetry.Exporter that pushes metrics once per METRIC_INTERVAL.
func Metrics(svc *service.Service, pipeline *telemetry.Pipeline) error {
	s := svc.Settings().Export
	address, headers, err := collector(s, metricsPath)
	if err != nil {
		return err
	}
	exporter, err := otlpmetrichttp.New(context.Background(), otlpmetrichttp.WithEndpointURL(address), otlpmetrichttp.WithHeaders(headers),
		otlpmetrichttp.WithTimeout(s.Timeout), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{Enabled: false}))
	if err != nil {
		return err
	}
	// The reader's deadline covers reading the gauges as well as sending.
	pipeline.Readers = append(pipeline.Readers, sdkmetric.NewPeriodicReader(exporter,
		sdkmetric.WithInterval(s.MetricInterval), sdkmetric.WithTimeout(svc.Settings().CheckTimeout+s.Timeout)))
	return nil
}

// collector returns the URL and headers to export with. It validates the URL, because the SDK ignores an invalid one and sends to
// localhost. Its errors quote no value, which could be a secret.
func collector(s service.Export, path string) (address string, headers map[string]string, err error) {
	base, err := url.Parse(s.URL)
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return "", nil, errors.New("OTLP_URL: is not an address of OTLP over HTTP; write http://HOST:PORT or https://HOST")
	case base.User != nil || base.RawQuery != "":
		return "", nil, errors.New("OTLP_URL: has a user or a query, which wouldn't be sent; put credentials in OTLP_HEADERS")
	}
	// Vendors often give a URL that already ends in /v1/traces or /v1/metrics.
	base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), tracesPath), metricsPath) + path
	headers, err = parseHeaders(s.Headers)
	return base.String(), headers, err
}

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$") // RFC 9110's token

// parseHeaders parses the format of OTEL_EXPORTER_OTLP_HEADERS, which vendors use for their API keys.
func parseHeaders(text string) (map[string]string, error) {
	headers := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !headerName.MatchString(name) || strings.ContainsAny(value, "\r\n\x00") {
			return nil, errors.New("OTLP_HEADERS: is not a list of headers; write name=value with commas between, and %2C or %25 for a comma or % in a value")
		}
		redact.Add(value)
		headers[name] = value
	}
	return headers, nil
}
