package brokertest

import (
	"strings"
	"testing"

	"github.com/resgen/resgen/templates/worker/broker"
)

// WantKeyWarning checks whether the adapter warns when an unordered publisher sends a message with an ordering key to the queue;
// want says whether it should. A message with no ordering key must never cause a warning.
func WantKeyWarning(t *testing.T, b broker.Broker, queue string, want bool) {
	t.Helper()
	warner, ok := b.(interface {
		OrderingKeyWarning(to broker.Destination, key string) string
	})
	if !ok {
		t.Fatalf("%T has no OrderingKeyWarning", b)
	}
	to := broker.Destination{Queue: queue}
	if got := warner.OrderingKeyWarning(to, "alice"); (got != "") != want || want && !strings.Contains(got, "ordered: true") {
		t.Errorf("a key on %q got the warning %q; want one with the remedy: %t", queue, got, want)
	}
	if got := warner.OrderingKeyWarning(to, ""); got != "" {
		t.Errorf("a message with no key got the warning %q", got)
	}
}
