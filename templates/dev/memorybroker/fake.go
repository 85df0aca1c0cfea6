package memorybroker

import (
	"log/slog"
	"testing"

	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/worker/broker"
)

// StandIn returns the fake for a broker of any kind. Starting it replaces *open, the function that opens the real
// broker, so the service must be built from *open afterwards.
func StandIn[S interface{ Common() broker.Settings }](
	component, variable string, open *func(name string, s S, log *slog.Logger) (broker.Broker, error),
) dev.Fake {
	return dev.Fake{
		Component: component, Variable: variable,
		Label: "in-memory queue, not the real broker; its messages end with the process",
		Start: func(string) (string, func(), error) {
			server, original := New(), *open
			*open = func(_ string, s S, _ *slog.Logger) (broker.Broker, error) { return server.Open(s.Common()), nil }
			return "memory://fake.invalid", func() { *open = original }, nil
		},
	}
}

// Open returns a broker connected to a new, empty in-memory server. It has the signature that consumertest.Subject needs.
func Open(_ *testing.T, s broker.Settings, _ *slog.Logger) broker.Broker { return New().Open(s) }
