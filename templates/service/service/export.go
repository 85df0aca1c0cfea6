//resgen:optional Export

package service

import "time"

// Export holds the settings for sending telemetry to an OpenTelemetry collector. It is zero in a service that sends none.
type Export struct {
	URL            string        `env:"OTLP_URL"`
	Headers        string        `env:"OTLP_HEADERS"`
	Timeout        time.Duration `env:"OTLP_TIMEOUT"`
	MetricInterval time.Duration `env:"METRIC_INTERVAL"`
	TraceInterval  time.Duration `env:"TRACE_INTERVAL"`
	TraceOneIn     int           `env:"TRACE_ONE_IN"`
}
