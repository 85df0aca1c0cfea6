package catalog

import "github.com/resgen/resgen/templates/base/setting"

// TelemetryKey is the process's setting that turns telemetry on.
const TelemetryKey = "telemetry"

// The values of the telemetry setting.
const (
	Prometheus = "prometheus"
	OTLP       = "otlp"
	Both       = "both"
)

// These conditions report what the process's telemetry setting turns on.
var (
	HasTelemetry  = hasValue(TelemetryKey, Prometheus, OTLP, Both)
	ServesMetrics = hasValue(TelemetryKey, Prometheus, Both)
	PushesMetrics = hasValue(TelemetryKey, OTLP)
	PushesTraces  = hasValue(TelemetryKey, OTLP, Both)
)

var telemetrySettings = []*Setting{
	{
		Key: TelemetryKey, Type: setting.Text, Place: Structure, Optional: true,
		Help: "metrics and traces, on OpenTelemetry",
		Choices: []Choice{
			{"none", "only the log, and none of OpenTelemetry's modules"},
			{Prometheus, "metrics at /metrics on the admin port; traces are passed on, and not recorded"},
			{OTLP, "metrics and traces go to a collector, by OTLP over HTTP"},
			{Both, "metrics at /metrics, and traces to a collector"},
		},
	},
	{
		Key: setting.KeyTraceOneIn, Type: setting.Count, Group: Telemetry, Applies: PushesTraces,
		Help: "one in this many new traces is recorded; 1 records them all", Advice: "1 if you can store every trace; raise it to store fewer",
		Offers: []Offer{{Value: "1", Source: "OpenTelemetry's default sampler, parentbased_always_on", Library: true}},
	},
	{
		Key: setting.KeyTraceInterval, Type: setting.Duration, Group: Telemetry, Applies: PushesTraces,
		Help: "the longest that a span waits to be sent", Advice: "how long you can wait to see a trace; a full batch goes sooner",
		Offers: []Offer{{Value: "5s", Source: "OpenTelemetry's default OTEL_BSP_SCHEDULE_DELAY", Library: true}},
	},
	{
		Key: setting.KeyMetricInterval, Type: setting.Duration, Group: Telemetry, Applies: PushesMetrics,
		Help: "how often metrics are sent", Advice: "at most half the shortest window that you alert on",
		Offers: []Offer{{Value: "1m", Source: "OpenTelemetry's default OTEL_METRIC_EXPORT_INTERVAL", Library: true}},
	},
	{
		Key: setting.KeyOTLPTimeout, Type: setting.Duration, Group: Telemetry, Applies: PushesTraces,
		Help: "the deadline of each export to the collector", Advice: "above the collector's slowest answer; no request waits for it",
		Offers: []Offer{{Value: "10s", Source: "OpenTelemetry's default OTEL_EXPORTER_OTLP_TIMEOUT", Library: true}},
	},
	requiredSecret(setting.KeyOTLPURL, "the collector's address for OTLP over HTTP, usually on port 4318").
		withAddressForm(webAddress).when(PushesTraces),
	optionalEnvVar(setting.KeyOTLPHeaders, setting.Secret, "headers for the collector, as name=value with commas between").when(PushesTraces),
}
