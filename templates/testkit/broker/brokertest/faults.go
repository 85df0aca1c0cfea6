package brokertest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// outage simulates a dependency outage that fails each message, on average, more often than MaxDeliveries or DeliveryLimit allows.
// It uses two replicas, so that neither can correct the broker's delivery count from its own record of the messages that it
// returned to the queue.
func outage(c *scenario, deliveryLimit int) {
	c.Settings.Concurrency, c.Settings.MaxDeliveries, c.Settings.DeliveryLimit = 2, 2, deliveryLimit
	c.prepare()
	keys := consumertest.Keys("key", 3)
	c.Send(keys...)
	var probes atomic.Int64
	handle := func(context.Context, consumer.Message) error {
		if probes.Add(1) <= 6*int64(len(keys)) {
			return consumer.Unavailable(errors.New("the store is down"), 10*time.Millisecond)
		}
		return nil
	}
	one, two := c.replica(handle), c.replica(handle)
	c.calls.AwaitSuccess(c.T, keys...)
	one.Stop()
	two.Stop()
	c.AwaitDeadLetters(0)
}

func ackAfterSignal(c *scenario) {
	c.useShortLease()
	c.prepare()
	handle, finish := blockingHandler()
	p := c.replica(handle)
	c.Send("during")
	c.calls.AwaitStart(c.T, "during")
	p.Signal()
	c.Send("after")
	finish()
	p.Stop()
	c.wantCalls("after", 0)

	c.replica(nil)
	c.calls.AwaitSuccess(c.T, "after")
	c.outlastLease()
	c.drain()
	c.wantCalls("during", 1)
}

func unfinishedIsReleased(c *scenario) {
	c.Settings.MaxDeliveries = 1
	if !c.harness.NoLease {
		c.Settings.Lease = 4 * time.Minute // longer than the suite waits, so only a release brings the message back
	}
	c.prepare()
	handle, _ := blockingHandler()
	p := c.replica(handle)
	c.Publish(sample("unfinished"))
	c.calls.AwaitStart(c.T, "unfinished")
	p.EndGrace()
	if err := p.Wait(); err == nil || !strings.Contains(err.Error(), `"unfinished"`) {
		c.T.Errorf("the consumer ended with %v, want an error that names the message", err)
	}
	c.replica(nil)
	c.calls.AwaitSuccess(c.T, "unfinished")
	c.wantSample("unfinished", toBrokerMessage(c.calls.Of("unfinished")[1]))
	c.AwaitDeadLetters(0)
}

// takeFirst returns a subscription that holds a delivery, and never renews its lease, acks it or returns it.
func (c *scenario) takeFirst(b broker.Broker) (subscription broker.Subscription, first broker.Delivery) {
	c.T.Helper()
	subscription = c.subscribe(b)
	consumertest.Eventually(c.T, "a delivery", func() bool {
		return subscription.Fetch(c.T.Context(), 1, func(d broker.Delivery) { first = d }) == nil && first != nil
	})
	return subscription, first
}

// releasedIsFlagged checks that a message that was returned to the queue is marked as redelivered. The next replica then knows that
// an earlier handler's call with the same idempotency key may still be in flight.
func releasedIsFlagged(c *scenario) {
	c.prepare()
	c.Send("released")
	for _, again := range []bool{false, true} {
		subscription, d := c.takeFirst(c.open())
		flagged, hasFlag := d.(interface{ Redelivered() bool })
		if again && d.Count() == 1 && (!hasFlag || !flagged.Redelivered()) {
			c.T.Error("the second delivery looks like a first one")
		}
		if err := errors.Join(subscription.Pause(c.T.Context()), d.Release(c.T.Context(), 0), subscription.Close(c.T.Context())); err != nil {
			c.T.Fatal(err)
		}
	}
}

// crashLosesNothing fetches messages and disconnects without acking or returning any, before anything was ever acknowledged.
func crashLosesNothing(c *scenario) {
	c.useShortLease()
	c.Settings.Concurrency = 2
	c.prepare()
	keys := consumertest.Keys("key", 5)
	c.Send(keys...)
	crashing := c.open()
	subscription, taken := c.subscribe(crashing), 0
	consumertest.Eventually(c.T, "a delivery", func() bool {
		if err := subscription.Fetch(c.T.Context(), c.Settings.Concurrency, func(broker.Delivery) { taken++ }); err != nil {
			c.T.Fatalf("fetch: %v", err)
		}
		return taken > 0
	})
	if taken > c.Settings.Concurrency {
		c.T.Errorf("a fetch of %d gave %d", c.Settings.Concurrency, taken)
	}
	if err := errors.Join(subscription.Close(c.T.Context()), crashing.Close(c.T.Context())); err != nil {
		c.T.Errorf("close: %v", err)
	}
	c.replica(nil)
	c.calls.AwaitSuccess(c.T, keys...)
}

func absentQueue(c *scenario) {
	c.Settings.Declare = false
	if err := c.replica(nil).Wait(); !errors.Is(err, broker.ErrMisconfigured) || !strings.Contains(err.Error(), c.Settings.Queue) {
		c.T.Errorf("the consumer ended with %v, want ErrMisconfigured naming the queue", err)
	}
	if err := c.open().Publish(c.T.Context(), c.queue().Destination(), sample("lost")); !errors.Is(err, broker.ErrMisconfigured) {
		c.T.Errorf("Publish returned %v, want ErrMisconfigured", err)
	}
}

func (c *scenario) interrupt() (restore func()) {
	restore = sync.OnceFunc(c.harness.Interrupt(c.T))
	c.T.Cleanup(restore)
	return restore
}

// restartDuringHandlers interrupts the broker, lets the handlers finish, and restores it once a consumer has logged a warning.
func (c *scenario) restartDuringHandlers(finish func()) {
	c.T.Helper()
	restore := c.interrupt()
	finish()
	consumertest.Eventually(c.T, "the consumer to notice", func() bool { return strings.Contains(c.Log.String(), "level=WARN") })
	restore()
}

// sendAfterRecovery publishes on a connection that has to recover first.
func (c *scenario) sendAfterRecovery(key string) {
	c.T.Helper()
	consumertest.Eventually(c.T, "a publish to succeed", func() bool {
		return c.Broker.Publish(c.T.Context(), c.queue().Destination(), sample(key)) == nil
	})
}

func downAtStartup(c *scenario) {
	c.prepare()
	restore := c.interrupt()
	p := c.replica(nil)
	for action, err := range map[string]error{
		"Check":   c.Broker.Check(c.T.Context()),
		"Publish": c.Broker.Publish(c.T.Context(), c.queue().Destination(), sample("unsure")),
	} {
		if err == nil || errors.Is(err, broker.ErrMisconfigured) || errors.Is(err, broker.ErrRejected) {
			c.T.Fatalf("%s returned %v while the broker was down, want a plain error", action, err)
		}
		c.Log.Info(action, "error", err)
	}
	restore()
	c.sendAfterRecovery("one")
	c.calls.AwaitSuccess(c.T, "one")
	consumertest.Eventually(c.T, "Check to pass", func() bool { return c.Broker.Check(c.T.Context()) == nil })
	p.Stop()
	if log := c.Log.String(); strings.Contains(log, "127.0.0.1") || strings.Contains(log, c.Broker.Settings().URL) {
		c.T.Error("the broker's address reached an error or the log")
	}
}

func restartMidHandler(c *scenario) {
	c.useShortLease()
	c.prepare()
	handle, finish := blockingHandler()
	p := c.replica(handle)
	c.Send("during", "queued")
	consumertest.Eventually(c.T, "a handler to start", func() bool { return len(c.calls.Of("during"))+len(c.calls.Of("queued")) > 0 })
	c.restartDuringHandlers(finish)
	c.sendAfterRecovery("after")
	c.calls.AwaitSuccess(c.T, "during", "queued", "after")
	p.Stop()
	c.AwaitDeadLetters(0)
}
