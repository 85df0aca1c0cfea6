// Package otlpstandin lets `make run` work without an OpenTelemetry collector.
package otlpstandin

import (
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/resgen/resgen/templates/dev/dev"
)

// StandIn returns a fake collector that accepts every export and discards it.
func StandIn(component, variable string) dev.Fake {
	return dev.Fake{
		Component: component, Variable: variable, Label: "a collector that discards everything",
		Start: func(string) (address string, stop func(), err error) {
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body) // fails only if the exporter has disconnected
			}))
			return server.URL, server.Close, nil
		},
	}
}
