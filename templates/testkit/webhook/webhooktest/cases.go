// Package webhooktest tests a webhook with forged, late and repeated requests, failing handlers, a dead replica and
// a database that is down.
package webhooktest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/dev/webhook/webhookdev"
	"github.com/resgen/resgen/templates/service/webhook"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/deadletters"
)

// Run tests a webhook with the spec's signature scheme and source of event ids. It uses a temporary SQLite file, and its own
// handlers, timeouts and limits.
func Run(t *testing.T, spec webhook.Spec) { RunOn(t, sqlstoretest.SQLiteOnTestClock(), spec) }

// RunOn is Run on another database.
func RunOn(t *testing.T, db sqlstoretest.Database, spec webhook.Spec) {
	db.Run(t, sqlstoretest.Bare, sqlstoretest.WithSetup(cases, func(t *testing.T, f *sqlstoretest.Fixture) *replica {
		return newReplica(t, f, spec)
	}))
}

var cases = map[string]func(*testing.T, *replica){
	"an event is stored before the answer, and handled later": func(t *testing.T, r *replica) {
		event := r.event("a")
		event.Body = append(event.Body, " \r\n"...) // lost if the body were parsed and written again
		event.Headers = map[string]string{"Authorization": "Basic c2VjcmV0", "X-Event": "paid"}
		r.wantAnswer(r.signed(event), http.StatusOK, webhook.Stored)
		r.WantRows("resgen_webhooks", 1)

		got := make(chan consumer.Message, 1)
		r.another().consume(func(m consumer.Message) error { got <- m; return nil })
		r.awaitHandled(1)
		if m := <-got; m.Key != "a" || !bytes.Equal(m.Body, event.Body) || m.Header("x-event") != "paid" ||
			m.Header("Authorization")+m.Header(r.spec.Signature.HeaderName()) != "" {
			t.Errorf("the handler got %+v", m)
		}
	},
	"a request that the provider didn't sign is refused": func(_ *testing.T, r *replica) {
		r.wantAnswer(r.request(r.event("a"), webhookdev.NewSecret(), time.Now()), http.StatusUnauthorized, "")
		changed := r.signed(r.event("a"))
		changed.Body = io.NopCloser(bytes.NewReader(append(r.event("a").Body, ' ')))
		r.wantAnswer(changed, http.StatusUnauthorized, "")
		unsigned := r.signed(r.event("a"))
		unsigned.Header.Del(r.spec.Signature.HeaderName())
		r.wantAnswer(unsigned, http.StatusUnauthorized, "")
		r.WantRows("resgen_webhooks", 0)
	},
	"both secrets are accepted during a rotation": func(_ *testing.T, r *replica) {
		r.wantAnswer(r.request(r.event("a"), r.settings.PreviousSecret, time.Now()), http.StatusOK, webhook.Stored)
		r.send("b")
	},
	"a signed time must be within the tolerance": func(t *testing.T, r *replica) {
		sample := r.signed(r.event("a"))
		if timestamp, _ := r.spec.Signature.Verify(r.settings.Secret, sample.Header, r.event("a").Body); timestamp == "" {
			t.Log("this provider signs no time")
			return
		}
		for _, off := range []time.Duration{tolerance, -tolerance} {
			r.wantAnswer(r.request(r.event("a"), r.settings.Secret, time.Now().Add(2*off)), http.StatusUnauthorized, "")
			r.wantAnswer(r.request(r.event(off.String()), r.settings.Secret, time.Now().Add(off/2)), http.StatusOK, webhook.Stored)
		}
	},
	"a duplicate is dropped, even with another body": func(_ *testing.T, r *replica) {
		again := r.event("a")
		again.Body = append(again.Body, '\n')
		r.send("a")
		r.wantAnswer(r.signed(again), http.StatusOK, webhook.Duplicate)
		r.consume(succeed)
		r.awaitHandled(1)
		r.wantAnswer(r.signed(again), http.StatusOK, webhook.Duplicate)
		r.WantRows("effects", 1)
	},
	"two replicas that both get every event handle each once": func(_ *testing.T, r *replica) {
		const events = 20
		var sending sync.WaitGroup
		for _, each := range []*replica{r, r.another()} {
			each.consume(succeed)
			sending.Go(func() {
				for i := range events {
					each.Eventually(func() error { return each.trySend(strconv.Itoa(i)) })
				}
			})
		}
		sending.Wait()
		r.awaitHandled(events)
		r.WantRows("effects", events)
	},
	"an event that could not be stored is not acknowledged": func(_ *testing.T, r *replica) {
		r.Link.Cut()
		r.wantAnswer(r.signed(r.event("a")), http.StatusServiceUnavailable, "")
		r.Link.Heal()
		r.consume(succeed)
		r.Eventually(func() error { return r.trySend("a") })
		r.awaitHandled(1)
	},
	"a failing event is retried, dead-lettered and redriven": func(t *testing.T, r *replica) {
		var calls atomic.Int64
		r.consume(func(consumer.Message) error {
			if calls.Add(1) <= maxDeliveries {
				return errors.New("not yet")
			}
			return nil
		})
		r.send("a")
		r.awaitRows("dead_at IS NOT NULL", 1)
		r.WantRows("effects", 0)
		command := deadletters.Command(deadletters.Consumer{Spec: r.spec.Consumer(), Settings: r.settings.Consumer(r.spec), Broker: r.hook.Queue()})
		var output strings.Builder
		err := errors.Join(command(t.Context(), []string{"list", r.spec.Name}, &output), command(t.Context(), []string{"redrive", r.spec.Name}, &output))
		if err != nil || !strings.Contains(output.String(), "not yet") {
			t.Fatalf("got %v and the output %q", err, &output)
		}
		r.awaitHandled(1)
		r.WantRows("effects", 1)
	},
	"an outage of a dependency costs no delivery": func(_ *testing.T, r *replica) {
		var calls atomic.Int64
		r.consume(func(consumer.Message) error {
			if calls.Add(1) <= 2*maxDeliveries {
				return consumer.Unavailable(errors.New("down"), time.Millisecond)
			}
			return nil
		})
		r.send("a")
		r.awaitRows("handled_at IS NOT NULL AND deliveries = 1", 1)
	},
	"a dead replica's event is taken over when its lease ends": func(t *testing.T, r *replica) {
		r.send("a")
		var held broker.Delivery
		subscription, err := r.hook.Queue().Subscribe(t.Context(), broker.Queue{})
		if err = errors.Join(err, subscription.Fetch(t.Context(), 1, func(d broker.Delivery) { held = d })); err != nil || held == nil {
			t.Fatal("nothing was fetched:", err)
		}
		r.awaitRows("due_at > "+r.Dialect().NowMillis, 1)
		r.Must("UPDATE resgen_webhooks SET due_at = due_at - $1", subscription.Lease().Milliseconds())
		r.another().consume(succeed)
		r.awaitHandled(1)
		if err := held.Retry(t.Context(), 0); !errors.Is(err, broker.ErrLost) {
			t.Errorf("the old holder could still settle the event: %v", err)
		}
		r.WantRows("effects", 1)
	},
	"only the ids of handled events expire": func(_ *testing.T, r *replica) {
		r.consume(func(m consumer.Message) error {
			if m.Key == "dead" {
				return consumer.Permanent(errors.New("poison"))
			}
			return nil
		})
		for _, id := range []string{"old", "recent", "dead"} {
			r.send(id)
		}
		r.awaitRows("due_at IS NULL", 3)
		r.Must("UPDATE resgen_webhooks SET recorded_at = 1, handled_at = handled_at - $1, dead_at = dead_at - $1 WHERE event_id <> 'recent'",
			2*r.settings.DedupRetention.Milliseconds())
		r.StartProcess(r.hook.Run)
		r.awaitRows("event_id = 'old'", 0)
		r.WantRows("resgen_webhooks", 2)
	},
}
