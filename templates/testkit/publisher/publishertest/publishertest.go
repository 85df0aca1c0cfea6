// Package publishertest tests a publisher's failure paths on a fake broker, with its own settings.
package publishertest

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/publisher"
)

// limits are for tests alone. Timeouts that shouldn't be reached are long, so that a busy machine can't reach them.
var limits = guard.Settings{
	AttemptTimeout: 20 * time.Second, TotalTimeout: 80 * time.Second,
	MaxRetries: 2, BackoffBase: time.Millisecond, BackoffMax: 4 * time.Millisecond, Jitter: 0.25,
	BreakerFailures: 5, BreakerOpen: time.Hour, BreakerProbes: 1, MaxConcurrent: 4,
}

// hangTimeout is an attempt-timeout that is meant to expire.
const hangTimeout = 20 * time.Millisecond

var errDropped = errors.New("the connection was dropped")

// Subject is the publisher under test.
type Subject struct {
	Spec publisher.Spec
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
		{"a lost reply is retried under one id", lostReply},
		{"a handler's id survives redelivery", redelivery},
		{"a hang times out", hang},
		{"a dead broker opens the breaker", deadBroker},
		{"a rejected message is not retried", rejected},
	} {
		t.Run(each.name, func(t *testing.T) {
			queue := "test-" + rand.Text()
			each.run(&fixture{
				Fixture: &consumertest.Fixture{
					T: t, Spec: consumer.Spec{Service: "test", Name: "reader", Key: "message-id"},
					Settings: consumertest.Settings(queue), Broker: b, Log: consumertest.NewLog(t),
				},
				spec: subject.Spec, settings: publisher.Settings{Settings: limits, Queue: queue, Declare: true},
			})
		})
	}
}

type fixture struct {
	*consumertest.Fixture
	spec     publisher.Spec
	settings publisher.Settings
}

// faultyBroker passes each publish to its fault function, which decides whether to send the message.
type faultyBroker struct {
	broker.Broker
	fault func(ctx context.Context, attempt int, send func() error) error

	mu  sync.Mutex
	ids []string
}

func (f *faultyBroker) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	f.mu.Lock()
	f.ids = append(f.ids, m.ID)
	attempt := len(f.ids)
	f.mu.Unlock()
	return f.fault(ctx, attempt, func() error { return f.Broker.Publish(ctx, to, m) })
}

func (c *fixture) publisher(fault func(ctx context.Context, attempt int, send func() error) error) (*publisher.Publisher, *faultyBroker) {
	b := &faultyBroker{Broker: c.Broker, fault: fault}
	return publisher.New(c.spec, c.settings, b, c.Log.Logger), b
}

func loseFirstReply(_ context.Context, attempt int, send func() error) error {
	if err := send(); err != nil || attempt > 1 {
		return err
	}
	return errDropped
}

// wantArrival checks that two attempts were made under one id, and that a consumer gets the message.
func (c *fixture) wantArrival(b *faultyBroker) {
	c.T.Helper()
	if len(b.ids) != 2 || b.ids[0] == "" || b.ids[0] != b.ids[1] {
		c.T.Fatalf("the attempts had the ids %q, want the same one twice", b.ids)
	}
	var calls consumertest.Calls
	p := c.Start(consumer.Natural(calls.Record(nil)))
	calls.AwaitSuccess(c.T, b.ids[0])
	p.Stop()
}

func lostReply(c *fixture) {
	p, b := c.publisher(loseFirstReply)
	if err := p.Publish(c.T.Context(), publisher.Message{Body: []byte("{}")}); err != nil {
		c.T.Fatal(err)
	}
	c.wantArrival(b)
}

func redelivery(c *fixture) {
	p, b := c.publisher(loseFirstReply)
	m := publisher.Message{Body: []byte("{}")}
	inHandler := guard.WithWork(c.T.Context(), guard.Work{Service: "test", Component: "upstream", Key: "order-1"})
	if err := p.Publish(inHandler, m); !errors.Is(err, guard.ErrNoKey) {
		c.T.Errorf("with no id and no operation, Publish returned %v, want ErrNoKey", err)
	}
	named := guard.WithOperation(inHandler, "announce")
	if first, second := p.Publish(named, m), p.Publish(named, m); !errors.Is(first, errDropped) || second != nil {
		c.T.Errorf("the two deliveries got %v and %v, want one attempt each", first, second)
	}
	c.wantArrival(b)
}

func hang(c *fixture) {
	c.settings.AttemptTimeout = hangTimeout
	p, b := c.publisher(func(ctx context.Context, _ int, _ func() error) error {
		<-ctx.Done()
		return ctx.Err()
	})
	if err := p.Publish(c.T.Context(), publisher.Message{}); !errors.Is(err, guard.ErrTimeout) || len(b.ids) != limits.MaxRetries+1 {
		c.T.Errorf("Publish returned %v after %d attempts, want a timeout after %d", err, len(b.ids), limits.MaxRetries+1)
	}
}

func deadBroker(c *fixture) {
	p, b := c.publisher(func(context.Context, int, func() error) error { return errDropped })
	var err error
	for range 2 * limits.BreakerFailures {
		err = p.Publish(c.T.Context(), publisher.Message{})
	}
	if !errors.Is(err, guard.ErrOpen) || len(b.ids) != limits.BreakerFailures || p.Check(c.T.Context()) == nil {
		c.T.Errorf("Publish returned %v after %d attempts, want an open breaker after %d, and Check to show it", err, len(b.ids), limits.BreakerFailures)
	}
}

func rejected(c *fixture) {
	p, b := c.publisher(func(context.Context, int, func() error) error { return broker.ErrRejected })
	calls := 2 * limits.BreakerFailures
	for range calls {
		if err := p.Publish(c.T.Context(), publisher.Message{}); !errors.Is(err, broker.ErrRejected) {
			c.T.Fatalf("Publish returned %v, want ErrRejected", err)
		}
	}
	if len(b.ids) != calls {
		c.T.Errorf("%d calls made %d attempts, want one each", calls, len(b.ids))
	}
}
