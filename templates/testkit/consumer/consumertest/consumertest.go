// Package consumertest tests a consumer's failure paths on a fake broker.
//
// Run uses the consumer's real deduplication key and idempotency mode. It brings its own handlers, timeouts and limits, so the
// result doesn't depend on the project's.
package consumertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// Opener returns a broker that is connected to a fake or an embedded server.
type Opener func(t *testing.T, s broker.Settings, log *slog.Logger) broker.Broker

// ForTest opens the broker, and closes it when the test ends.
func (open Opener) ForTest(t *testing.T) broker.Broker {
	t.Helper()
	b := open(t, BrokerSettings(), NewLog(t).Logger)
	t.Cleanup(func() {
		if err := b.Close(context.Background()); err != nil {
			t.Errorf("close the broker: %v", err)
		}
	})
	return b
}

// Subject is the consumer under test.
type Subject struct {
	Spec consumer.Spec
	Open Opener
	// Mode wraps a test handler in an idempotency mode that skips duplicates. It is called once for each case, and no two cases share
	// a message key. Leave it nil for the natural mode, in which the handler itself must be safe to repeat.
	Mode func(t *testing.T, spec consumer.Spec, s consumer.Settings, handle Handler, log *slog.Logger) consumer.Mode
}

// Run runs every case as a subtest.
func Run(t *testing.T, subject Subject) {
	t.Helper()
	b := subject.Open.ForTest(t)
	for _, each := range []struct {
		name string
		run  func(*scenario)
	}{
		{"duplicates", duplicates},
		{"failure then redelivery", failureThenRedelivery},
		{"timeout", timeout},
		{"poison to dead letters", poison},
		{"unusable key", unusableKey},
		{"outage", outage},
		{"SIGTERM during work that finishes", signalThenFinish},
		{"SIGTERM during work that does not", signalThenAbandon},
	} {
		t.Run(each.name, func(t *testing.T) {
			id := rand.Text()
			fixture := &Fixture{T: t, Spec: subject.Spec, Settings: Settings("test-" + id), Broker: b, Log: NewLog(t)}
			each.run(&scenario{Fixture: fixture, subject: subject, first: "first-" + id, second: "second-" + id})
		})
	}
}

type scenario struct {
	*Fixture
	subject       Subject
	calls         Calls
	first, second string // the keys of two messages
}

func (c *scenario) mode(handle Handler) consumer.Mode {
	if c.subject.Mode == nil {
		return consumer.Natural(c.calls.Record(handle))
	}
	return c.subject.Mode(c.T, c.Spec, c.Settings, c.calls.Record(handle), c.Log.Logger)
}

// finish stops the consumer once the keys are handled, and checks that each took effect once and none was dead-lettered.
func (c *scenario) finish(p *Process, keys ...string) {
	c.T.Helper()
	c.calls.AwaitSuccess(c.T, keys...)
	p.Stop()
	for _, key := range keys {
		if n := c.calls.Successes(key); n != 1 {
			c.T.Errorf("%s took effect %d times, want once", key, n)
		}
	}
	c.AwaitDeadLetters(0)
}

// duplicates repeats the delivery as well as the publish, since a broker may drop a repeated id by itself.
func duplicates(c *scenario) {
	mode := c.mode(nil)
	var repeated atomic.Bool
	p := c.Start(consumer.Natural(func(ctx context.Context, m consumer.Message) error {
		if err := mode.Handle(ctx, m); err != nil {
			return err
		}
		if m.Delivery == 1 {
			return errors.New("the ack was lost")
		}
		repeated.Store(true)
		return nil
	}))
	c.Send(c.first, c.first)
	Eventually(c.T, "the duplicate", repeated.Load)
	if c.subject.Mode != nil {
		c.finish(p, c.first)
		return
	}
	p.Stop()
	if n := c.calls.Successes(c.first); n < 2 {
		c.T.Errorf("a natural handler got the key %d times, want it again with each duplicate", n)
	}
}

func failureThenRedelivery(c *scenario) {
	p := c.Start(c.mode(func(_ context.Context, m consumer.Message) error {
		if m.Delivery == 1 {
			return errors.New("not this time")
		}
		return nil
	}))
	c.Send(c.first)
	c.finish(p, c.first)
	if n := len(c.calls.Of(c.first)); n != 2 {
		c.T.Errorf("the handler ran %d times, want twice", n)
	}
}

func timeout(c *scenario) {
	c.Settings.HandlerTimeout, c.Settings.MaxDeliveries = expiringTimeout, 1
	p := c.Start(c.mode(func(ctx context.Context, _ consumer.Message) error {
		<-ctx.Done()
		return ctx.Err()
	}))
	c.Send(c.first)
	if reason := c.AwaitDeadLetters(1)[0].Reason; !strings.Contains(reason, "handler-timeout") {
		c.T.Errorf("the reason is %q, want it to name handler-timeout", reason)
	}
	p.Stop()
}

func poison(c *scenario) {
	p := c.Start(c.mode(func(_ context.Context, m consumer.Message) error {
		if m.Key == c.first {
			panic("poison")
		}
		return nil
	}))
	c.Send(c.first, c.second)
	dead := c.AwaitDeadLetters(1)[0]
	c.calls.AwaitSuccess(c.T, c.second)
	p.Stop()
	if key, _ := c.Spec.KeyOf(dead.Message); key != c.first || !strings.Contains(dead.Reason, "poison") {
		c.T.Errorf("the dead letter has the key %q and the reason %q, want those of the poison message", key, dead.Reason)
	}
	if n := len(c.calls.Of(c.first)); n != maxDeliveries {
		c.T.Errorf("the poison message was tried %d times, want %d", n, maxDeliveries)
	}
}

func unusableKey(c *scenario) {
	p := c.Start(c.mode(nil))
	c.Publish(broker.Message{Body: []byte("no key here")})
	c.Send(c.first)
	if dead := c.AwaitDeadLetters(1)[0]; !strings.Contains(dead.Reason, "unusable key") {
		c.T.Errorf("the reason is %q, want it to name the key", dead.Reason)
	}
	c.calls.AwaitSuccess(c.T, c.first)
	p.Stop()
}

func outage(c *scenario) {
	c.Settings.MaxDeliveries = 1
	var probes atomic.Int64
	p := c.Start(c.mode(func(context.Context, consumer.Message) error {
		if probes.Add(1) <= backlog {
			return consumer.Unavailable(errors.New("the dependency is down"), short)
		}
		return nil
	}))
	keys := Keys(c.first, backlog)
	c.Send(keys...)
	c.finish(p, keys...)
}

func signalThenFinish(c *scenario) {
	proceed := make(chan struct{})
	p := c.Start(c.mode(func(ctx context.Context, _ consumer.Message) error {
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return ctx.Err()
	}))
	c.Send(c.first)
	c.calls.AwaitStart(c.T, c.first)
	p.Signal()
	c.Send(c.second)
	close(proceed)
	c.finish(p, c.first)
	if len(c.calls.Of(c.second)) > 0 {
		c.T.Error("a message was taken after the signal")
	}
}

func signalThenAbandon(c *scenario) {
	c.Settings.MaxDeliveries = 1
	var restarted atomic.Bool
	mode := c.mode(func(ctx context.Context, _ consumer.Message) error {
		if !restarted.Swap(true) {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	returned := make(chan error, 1)
	p := c.Start(consumer.Natural(func(ctx context.Context, m consumer.Message) error {
		err := mode.Handle(ctx, m)
		returned <- err
		return err
	}))
	c.Send(c.first)
	Eventually(c.T, "the handler to start", restarted.Load)
	p.EndGrace()
	if err := p.Wait(); err == nil || !strings.Contains(err.Error(), c.first) {
		c.T.Errorf("the consumer ended with %v, want an error that names %s", err, c.first)
	}
	// The consumer doesn't wait for an abandoned handler, but until the handler returns, the idempotency mode may keep its claim on
	// the message's key.
	if Await(c.T, "the abandoned handler to return", returned) == nil {
		c.T.Error("the mode reported success for a handler that was cancelled")
	}
	c.finish(c.Start(mode), c.first)
}

// Keys returns n keys that start with prefix.
func Keys(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s-%d", prefix, i)
	}
	return keys
}
