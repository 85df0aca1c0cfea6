// Package outboxtest tests an outbox's failure paths on a fake broker and a temporary SQLite file, with
// settings of its own.
package outboxtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/outbox"
	"github.com/resgen/resgen/templates/worker/publisher"
)

// These settings are for tests only. Limits that shouldn't be reached are long, so that a busy machine can't reach them.
var testSettings = outbox.Settings{
	Settings: publisher.Settings{Declare: true, Settings: guard.Settings{
		AttemptTimeout: 20 * time.Second, TotalTimeout: 40 * time.Second,
		BreakerFailures: 3, BreakerOpen: 20 * time.Millisecond, BreakerProbes: 1, MaxConcurrent: 4,
	}},
	PollInterval: 10 * time.Millisecond, BatchSize: 4,
}

var errDropped = errors.New("the connection was dropped")

// Subject is the outbox under test.
type Subject struct {
	Spec outbox.Spec
	Open consumertest.Opener
}

// Run runs every case as a subtest.
func Run(t *testing.T, subject Subject) {
	t.Helper()
	b := subject.Open.ForTest(t)
	for _, each := range []struct {
		name string
		run  func(*fixture)
	}{
		{"only what commits is sent", onlyCommitted},
		{"a lost reply is sent again under one id", lostReply},
		{"messages are sent after an outage", outage},
		{"SIGTERM during a send", signalDuringSend},
	} {
		t.Run(each.name, func(t *testing.T) {
			settings, log := testSettings, consumertest.NewLog(t)
			settings.Queue = "test-" + rand.Text()
			c := &fixture{store: sqlstoretest.Temp(t, log.Logger), faulty: faultyBroker{Broker: b}, Fixture: &consumertest.Fixture{
				T: t, Spec: consumer.Spec{Service: "test", Name: "reader", Key: "message-id"},
				Settings: consumertest.Settings(settings.Queue), Broker: b, Log: log,
			}}
			c.outbox = outbox.New(c.store, subject.Spec, settings, &c.faulty, log.Logger)
			each.run(c)
		})
	}
}

type fixture struct {
	*consumertest.Fixture
	store  *sqlstore.Store
	outbox *outbox.Outbox
	faulty faultyBroker
}

// faultyBroker passes each publish to its fault function, if that is set. The function decides whether to send the message.
type faultyBroker struct {
	broker.Broker
	fault    func(attempt int, send func() error) error
	attempts atomic.Int64
}

func (f *faultyBroker) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	attempt, send := int(f.attempts.Add(1)), func() error { return f.Broker.Publish(ctx, to, m) }
	if f.fault == nil {
		return send()
	}
	return f.fault(attempt, send)
}

// dropFirst fails that many attempts without sending them, and sends the rest.
func dropFirst(attempts int) func(attempt int, send func() error) error {
	return func(attempt int, send func() error) error {
		if attempt <= attempts {
			return errDropped
		}
		return send()
	}
}

// enqueue writes a message in a transaction, and returns the message's id. The transaction commits if outcome is nil, and otherwise
// rolls back.
func (c *fixture) enqueue(outcome error) (id string) {
	c.T.Helper()
	id = rand.Text()
	err := c.store.Tx(c.T.Context(), func(ctx context.Context, tx *sql.Tx) error {
		return errors.Join(c.outbox.Enqueue(ctx, tx, outbox.Message{ID: id, Body: []byte("{}")}), outcome)
	})
	if !errors.Is(err, outcome) {
		c.T.Fatalf("the transaction ended with %v, want %v", err, outcome)
	}
	return id
}

// relay starts the worker that sends the outbox's messages. signal simulates SIGTERM, and stop also waits for the worker to end.
func (c *fixture) relay() (signal, stop func()) {
	intake, signal := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- c.outbox.Run(intake, context.Background()) }()
	stop = sync.OnceFunc(func() {
		signal()
		if err := consumertest.Await(c.T, "the relay to end", ended); err != nil {
			c.T.Errorf("the relay ended with: %v", err)
		}
	})
	c.T.Cleanup(stop)
	return signal, stop
}

// wantSent waits until the outbox is empty and a consumer has had each message.
func (c *fixture) wantSent(ids ...string) {
	c.T.Helper()
	consumertest.Eventually(c.T, "the outbox to empty", func() bool {
		backlog, err := c.outbox.Backlog(c.T.Context())
		return err == nil && backlog.Waiting == 0
	})
	var calls consumertest.Calls
	p := c.Start(consumer.Natural(calls.Record(nil)))
	calls.AwaitSuccess(c.T, ids...)
	p.Stop()
}

func (c *fixture) wantAttempts(want int64) {
	c.T.Helper()
	if got := c.faulty.attempts.Load(); got != want {
		c.T.Errorf("the relay published %d times, want %d", got, want)
	}
}

func onlyCommitted(c *fixture) {
	c.enqueue(errors.New("rolled back"))
	committed := c.enqueue(nil)
	c.relay()
	c.wantSent(committed)
	c.wantAttempts(1)
}

// lostReply drops the first attempt, so the id that the consumer receives is that of the second attempt.
func lostReply(c *fixture) {
	c.faulty.fault = dropFirst(1)
	id := c.enqueue(nil)
	c.relay()
	c.wantSent(id)
	c.wantAttempts(2)
}

func outage(c *fixture) {
	c.faulty.fault = dropFirst(3 * testSettings.BreakerFailures)
	var ids []string
	for range 2 * testSettings.BatchSize {
		ids = append(ids, c.enqueue(nil))
	}
	c.relay()
	c.wantSent(ids...)
}

func signalDuringSend(c *fixture) {
	signalled := make(chan struct{})
	c.faulty.fault = func(_ int, send func() error) error {
		<-signalled
		return send()
	}
	id := c.enqueue(nil)
	signal, stop := c.relay()
	consumertest.Eventually(c.T, "the send to start", func() bool { return c.faulty.attempts.Load() > 0 })
	signal()
	close(signalled)
	stop()
	c.wantSent(id)
	c.wantAttempts(1)
}
