//resgen:optional

package natsstandin

import (
	"log/slog"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/natsbroker"
)

// Open starts a NATS server that lasts as long as the test, and returns a broker connected to it, as consumertest.Subject needs.
func Open(t *testing.T, s broker.Settings, log *slog.Logger) broker.Broker {
	t.Helper()
	address, stop, err := Start(&server.Options{StoreDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	s.URL = address
	b, err := natsbroker.Open("fake", natsbroker.Settings{Settings: s, Replicas: 1}, log)
	if err != nil {
		t.Fatal(err)
	}
	return b
}
