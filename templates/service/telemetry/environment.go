package telemetry

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// ignoredVariables are OpenTelemetry's standard variables that have no effect here. Each pattern matches NAME=value.
var ignoredVariables = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?i)^OTEL_EXPORTER_OTLP_(TRACES_|METRICS_)?PROTOCOL=\s*grpc`), grpcAdvice},
	{regexp.MustCompile(`(?i)^OTEL_EXPORTER_OTLP_(METRICS_)?PROTOCOL=\s*http/json`), "metrics are always sent as http/protobuf"},
	{regexp.MustCompile(`^OTEL_EXPORTER_OTLP_(TRACES_|METRICS_)?(ENDPOINT|INSECURE)=.`), "the collector's address and scheme come from OTLP_URL"},
	{regexp.MustCompile(`^OTEL_EXPORTER_OTLP_(TRACES_|METRICS_)?HEADERS=.`), "set OTLP_HEADERS instead"},
	{regexp.MustCompile(`^OTEL_(EXPORTER_OTLP_(TRACES_|METRICS_)?|BSP_EXPORT_|METRIC_EXPORT_)TIMEOUT=.`), "set OTLP_TIMEOUT instead"},
	{regexp.MustCompile(`^OTEL_BSP_SCHEDULE_DELAY=.`), "set TRACE_INTERVAL instead"},
	{regexp.MustCompile(`^OTEL_METRIC_EXPORT_INTERVAL=.`), "set METRIC_INTERVAL instead"},
	{regexp.MustCompile(`^OTEL_TRACES_SAMPLER(_ARG)?=.`), "set TRACE_ONE_IN instead"},
	{regexp.MustCompile(`^OTEL_((TRACES|METRICS|LOGS)_EXPORTER=.|SDK_DISABLED=(?i:true))`), "process.telemetry in resgen.yaml selects what is exported"},
	{regexp.MustCompile(`^OTEL_PROPAGATORS=.`), "only W3C trace context is propagated"},
}

const grpcAdvice = "this service sends OTLP over HTTP and not gRPC; " +
	"enable the collector's HTTP receiver, usually on port 4318, or put an OpenTelemetry Collector in front of it"

// ignoredVariableWarnings returns a warning for each ignored variable that is set. It reads os.Environ, as the SDK does. These
// aren't errors, because platforms set such variables for every container. They quote no value, since headers are secrets.
func ignoredVariableWarnings() (warnings []string) {
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		for _, ignored := range ignoredVariables {
			if name, _, _ := strings.Cut(entry, "="); ignored.pattern.MatchString(entry) {
				warnings = append(warnings, fmt.Sprintf("%s is ignored: %s", name, ignored.advice))
			}
		}
	}
	return warnings
}
