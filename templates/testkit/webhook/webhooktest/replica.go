package webhooktest

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/dev/webhook/webhookdev"
	"github.com/resgen/resgen/templates/service/webhook"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/inbox"
)

const (
	maxDeliveries = 3
	tolerance     = 30 * time.Minute // not the 5 minutes that the Standard Webhooks library would enforce by itself
)

// replica is one process's webhook, with its own database connection pool.
type replica struct {
	*sqlstoretest.Fixture
	t        *testing.T
	spec     webhook.Spec
	settings webhook.Settings
	hook     *webhook.Webhook
}

func newReplica(t *testing.T, f *sqlstoretest.Fixture, spec webhook.Spec) *replica {
	first := replica{t: t, spec: spec, settings: webhook.Settings{
		Secret: webhookdev.NewSecret(), PreviousSecret: webhookdev.NewSecret(), Tolerance: tolerance, PollInterval: 50 * time.Millisecond,
		Settings: consumer.Settings{
			Concurrency: 1, HandlerTimeout: time.Minute, MaxDeliveries: maxDeliveries, BackoffBase: time.Millisecond, BackoffMax: time.Millisecond,
			RedriveWindow: time.Hour, DedupRetention: 2 * time.Hour, SweepInterval: time.Hour, SweepBatch: 10,
		},
	}}.on(f)
	first.Must("CREATE TABLE effects (event TEXT NOT NULL)") // with no unique key, so that work done twice shows
	return first
}

func (r replica) on(f *sqlstoretest.Fixture) *replica {
	var err error
	if r.hook, err = webhook.New(f.Store, r.spec, r.settings, f.Log); err != nil {
		r.t.Fatal(err)
	}
	f.UseTable(sqlstore.InboxTable)
	f.AwaitHealthy()
	r.Fixture = f
	return &r
}

func (r *replica) another() *replica { return r.on(r.Replica()) }

func succeed(consumer.Message) error { return nil }

// consume runs the consumer until the test ends. Each delivery writes a row to the table effects, which an error rolls back.
func (r *replica) consume(handle func(consumer.Message) error) {
	spec, settings := r.spec.Consumer(), r.settings.Consumer(r.spec)
	mode := inbox.New(r.Store, spec, settings, func(ctx context.Context, tx *sql.Tx, m consumer.Message) error {
		if _, err := tx.ExecContext(ctx, "INSERT INTO effects (event) VALUES ($1)", m.Key); err != nil {
			return err
		}
		return handle(m)
	}, r.Log)
	var running sync.WaitGroup
	r.t.Cleanup(running.Wait)
	running.Go(func() {
		if err := consumer.New(spec, settings, r.hook.Queue(), mode, r.Log).Run(r.t.Context(), context.Background()); err != nil {
			r.t.Error(err)
		}
	})
}

func (r *replica) event(id string) broker.Message {
	return broker.Message{ID: id, Body: webhookdev.Sample(r.spec, id).Body}
}

func (r *replica) request(event broker.Message, secret string, at time.Time) *http.Request {
	request, err := webhookdev.Request(r.t.Context(), r.spec, secret, event, at)
	if err != nil {
		r.t.Error(err)
	}
	return request
}

// signed is the request that the provider would send now.
func (r *replica) signed(event broker.Message) *http.Request {
	return r.request(event, r.settings.Secret, time.Now())
}

func (r *replica) post(request *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	r.hook.Mount(http.NotFoundHandler()).ServeHTTP(answer, request)
	return answer
}

// wantAnswer posts the request, and checks the answer's status, and its body unless that is "".
func (r *replica) wantAnswer(request *http.Request, status int, body string) {
	r.t.Helper()
	if answer := r.post(request); answer.Code != status || body != "" && answer.Body.String() != body {
		r.t.Fatalf("got %d %q, want %d %q", answer.Code, answer.Body, status, body)
	}
}

func (r *replica) trySend(id string) error {
	if answer := r.post(r.signed(r.event(id))); answer.Code != http.StatusOK {
		return fmt.Errorf("got %d %q", answer.Code, answer.Body)
	}
	return nil
}

func (r *replica) send(id string) {
	r.t.Helper()
	if err := r.trySend(id); err != nil {
		r.t.Fatal(err)
	}
}

func (r *replica) awaitHandled(want int) {
	r.t.Helper()
	r.awaitRows("handled_at IS NOT NULL AND length(body) = 0", want)
}

func (r *replica) awaitRows(condition string, want int) {
	r.t.Helper()
	r.Eventually(func() error {
		var got int
		if err := r.QueryRow(r.t.Context(), "SELECT count(*) FROM resgen_webhooks WHERE "+condition).Scan(&got); err != nil || got == want {
			return err
		}
		return fmt.Errorf("%d events have %s, want %d", got, condition, want)
	})
}
