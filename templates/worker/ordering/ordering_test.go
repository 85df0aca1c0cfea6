package ordering

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

func TestABrokerThatCannotKeepOrderIsRefused(t *testing.T) {
	b := Keep(struct{ broker.Broker }{})
	_, err := b.Subscribe(t.Context(), broker.Queue{Name: "entries"})
	for _, err := range []error{err, b.Publish(t.Context(), broker.Destination{Queue: "entries"}, broker.Message{})} {
		if !errors.Is(err, broker.ErrMisconfigured) || !strings.Contains(err.Error(), "remove ordered") {
			t.Errorf("got %v, want ErrMisconfigured with the remedy", err)
		}
	}
}

func TestAnyKeySurvivesItsHeader(t *testing.T) {
	for _, key := range []string{"alice", " padded ", "a\r\nb", "100%", "%41", "Zoë/7+1", "\xff\x00"} {
		sent := broker.Message{OrderingKey: key, Headers: map[string]string{"Tenant": "7"}}
		headers := WithKeyHeader(sent).Headers
		got := keyFromHeader(broker.Message{Headers: headers})
		if got.OrderingKey != key || len(got.Headers) != 1 || len(sent.Headers) != 1 || strings.ContainsAny(headers[HeaderKey], " \r\n") {
			t.Errorf("%q travelled as %q, and arrived as %+v", key, headers[HeaderKey], got)
		}
	}
	if got := keyFromHeader(broker.Message{Headers: map[string]string{"ordering-key": "100%"}}); got.OrderingKey != "100%" {
		t.Errorf("another producer's key arrived as %+v", got)
	}
}

// The hashes are FNV-1a's published test vectors.
func TestAKeysPartitionNeverChanges(t *testing.T) {
	for key, hash := range map[string]uint32{"": 0x811c9dc5, "a": 0xe40c292c, "foobar": 0xbf9cf968} {
		if got, want := partitionOf(key, 1000), int(hash%1000); got != want {
			t.Errorf("%q is in partition %d, want %d", key, got, want)
		}
	}
}

type renewer struct {
	broker.Delivery
	renew func(context.Context) error
}

func (r renewer) Renew(ctx context.Context) error { return r.renew(ctx) }

func TestAFenceGivesUpBeforeTheLeaseEnds(t *testing.T) {
	const lease = 30 * time.Second
	errDown := errors.New("down")
	calls := 0
	for name, c := range map[string]struct {
		renew func(context.Context) error
		lost  bool
	}{
		"renewals succeed":  {func(context.Context) error { return nil }, false},
		"every other fails": {func(context.Context) error { calls++; return []error{nil, errDown}[calls%2] }, false},
		"renewals fail":     {func(context.Context) error { return errDown }, true},
		"renewals hang":     {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, d, lost := time.Now(), Fence(renewer{renew: c.renew}, lease), false
			for ticks := time.Tick(lease / broker.RenewalsPerLease); !lost && time.Since(began) < 3*lease; {
				<-ticks
				lost = errors.Is(d.Renew(t.Context()), broker.ErrLost)
			}
			if lost != c.lost || lost && time.Since(began) >= lease {
				t.Errorf("%s: lost is %t after %s", name, lost, time.Since(began))
			}
		})
	}
}
