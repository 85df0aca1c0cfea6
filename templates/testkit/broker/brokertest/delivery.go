package brokertest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

var errFailed = errors.New("the handler failed")

func sample(id string) broker.Message {
	return broker.Message{
		ID: id, Headers: map[string]string{"Tenant": "café: 7", "trace-id": "a=b; c"},
		Body: []byte("{\"name\": \"Zoë \\\"Z\\\" <&>\",\r\n\"n\": 9007199254740993}"),
	}
}

func (c *scenario) wantSample(id string, got broker.Message) {
	c.T.Helper()
	want := sample(id)
	if got.ID != want.ID || !bytes.Equal(got.Body, want.Body) {
		c.T.Errorf("got the id %q and the body %q, want %q and %q", got.ID, got.Body, want.ID, want.Body)
	}
	for name, value := range want.Headers {
		if got.Headers[name] != value {
			c.T.Errorf("the header %s is %q, want %q", name, got.Headers[name], value)
		}
	}
	for _, name := range []string{broker.HeaderReason, broker.HeaderDetails} {
		if value, found := got.Header(name); found {
			c.T.Errorf("the message shows the adapter's header %s: %s", name, value)
		}
	}
}

func toBrokerMessage(m consumer.Message) broker.Message {
	return broker.Message{ID: m.ID, Headers: m.Headers, Body: m.Body}
}

func arrivesIntact(c *scenario) {
	c.prepare()
	p := c.replica(nil)
	if err := c.Broker.Check(c.T.Context()); err != nil {
		c.T.Errorf("Check: %v", err)
	}
	c.Publish(sample("one"))
	c.calls.AwaitSuccess(c.T, "one")
	p.Stop()
	got := c.calls.Of("one")[0]
	c.wantSample("one", toBrokerMessage(got))
	if got.Delivery != 1 {
		c.T.Errorf("the first delivery is numbered %d", got.Delivery)
	}
}

func backlogWaits(c *scenario) {
	c.Settings.Concurrency = 4
	c.prepare()
	keys := consumertest.Keys("key", 30)
	c.Send(keys...)
	p := c.replica(nil)
	c.calls.AwaitSuccess(c.T, keys...)
	p.Stop()
	for _, key := range keys {
		c.wantCalls(key, 1)
	}
}

func idleFetchWaits(c *scenario) {
	c.prepare()
	subscription, began := c.subscribe(c.Broker), time.Now()
	err := subscription.Fetch(c.T.Context(), 1, func(d broker.Delivery) { c.T.Errorf("an empty queue gave %+v", d.Message()) })
	if waited := time.Since(began); err != nil || waited < timeout/2 {
		c.T.Errorf("Fetch returned %v after %s, want nil after about %s", err, waited, timeout)
	}
	if lease := subscription.Lease(); (lease == 0) != c.harness.NoLease {
		c.T.Errorf("the lease is %s, though NoLease is %t", lease, c.harness.NoLease)
	}
}

// outlastLease sleeps until a message's lease (its ack deadline) has expired. Sleeping is the only way to check that a message is
// not redelivered.
func (c *scenario) outlastLease() { time.Sleep(c.Settings.Lease + c.Settings.Lease/4) }

func ackIsFinal(c *scenario) {
	c.useShortLease()
	c.prepare()
	p := c.replica(nil)
	c.Send("one")
	c.calls.AwaitSuccess(c.T, "one")
	p.Stop()
	c.replica(nil)
	c.outlastLease()
	c.drain()
	c.wantCalls("one", 1)
}

func failureBacksOff(c *scenario) {
	c.prepare()
	var mu sync.Mutex
	var times []time.Time
	p := c.replica(func(_ context.Context, m consumer.Message) error {
		mu.Lock()
		defer mu.Unlock()
		if times = append(times, time.Now()); len(times) < c.Settings.MaxDeliveries {
			return errFailed
		}
		return nil
	})
	c.Publish(sample("one"))
	c.calls.AwaitSuccess(c.T, "one")
	p.Stop()
	least := time.Duration(float64(c.Settings.BackoffBase) * (1 - c.Settings.Jitter))
	for i, m := range c.calls.Of("one") {
		c.wantSample("one", toBrokerMessage(m))
		if m.Delivery != i+1 {
			c.T.Errorf("delivery %d is numbered %d", i+1, m.Delivery)
		}
		if i > 0 && times[i].Sub(times[i-1]) < least<<(i-1) {
			c.T.Errorf("delivery %d came after %s, want at least %s", i+1, times[i].Sub(times[i-1]), least<<(i-1))
		}
	}
	c.AwaitDeadLetters(0)
}

func backoffHoldsNothing(c *scenario) {
	c.Settings.BackoffBase, c.Settings.BackoffMax = 3*time.Minute, 3*time.Minute
	c.prepare()
	p := c.replica(func(_ context.Context, m consumer.Message) error {
		if m.Key == "failing" {
			return errFailed
		}
		return nil
	})
	c.Send("failing")
	c.calls.AwaitStart(c.T, "failing")
	c.drain()
	p.Stop()
	c.wantCalls("failing", 1)
}

func orderSurvives(c *scenario) {
	c.Settings.Concurrency = 4
	c.prepare()
	c.Send("a", "b", "c")
	var mu sync.Mutex
	var order []string
	p := c.replica(func(_ context.Context, m consumer.Message) error {
		mu.Lock()
		defer mu.Unlock()
		if order = append(order, m.Key); m.Key == "b" && m.Delivery == 1 {
			return errFailed
		}
		return nil
	})
	c.calls.AwaitSuccess(c.T, "a", "b", "c")
	p.Stop()
	if want := []string{"a", "b", "b", "c"}; !slices.Equal(order, want) {
		c.T.Errorf("the order was %q, want %q", order, want)
	}
}

func workersOverlap(c *scenario) {
	c.Settings.Concurrency = 4
	c.prepare()
	handle, finish := blockingHandler()
	p := c.replica(handle)
	keys := consumertest.Keys("key", c.Settings.Concurrency)
	for _, key := range keys { // one by one: a fetch mustn't hold a message back to fill its batch
		c.Send(key)
		c.calls.AwaitStart(c.T, key)
	}
	finish()
	c.calls.AwaitSuccess(c.T, keys...)
	p.Stop()
}

func nothingPrefetched(c *scenario) {
	c.prepare()
	keys := consumertest.Keys("key", 10)
	c.Send(keys...)
	handle, finish := blockingHandler()
	held := make(chan string, len(keys))
	busy := c.replica(func(ctx context.Context, m consumer.Message) error {
		held <- m.Key
		return handle(ctx, m)
	})
	taken := consumertest.Await(c.T, "the first replica to take a message", held)
	c.replica(nil)
	for _, key := range slices.DeleteFunc(keys, func(key string) bool { return key == taken }) {
		c.calls.AwaitSuccess(c.T, key)
		if n := c.calls.Of(key)[0].Delivery; n != 1 {
			c.T.Errorf("%s first reached a handler on delivery %d, so it had been sitting in a buffer", key, n)
		}
	}
	finish()
	busy.Stop()
}

func replicasShare(c *scenario) {
	c.Settings.Concurrency = 2
	c.prepare()
	one, two := c.replica(nil), c.replica(nil)
	keys := consumertest.Keys("key", 30)
	c.Send(keys...)
	c.calls.AwaitSuccess(c.T, keys...)
	one.Stop()
	two.Stop()
	if !c.harness.Ordered {
		for _, key := range keys {
			c.wantCalls(key, 1)
		}
	}
}

func leaseIsRenewed(c *scenario) {
	c.useShortLease()
	c.Settings.Concurrency = 2 // the free worker would get the message if its lease ended
	c.prepare()
	handle, finish := blockingHandler()
	p := c.replica(handle)
	c.Send("slow")
	c.calls.AwaitStart(c.T, "slow")
	c.outlastLease()
	finish()
	c.drain()
	p.Stop()
	c.wantCalls("slow", 1)
}

func oversized(c *scenario) {
	c.prepare()
	large := broker.Message{ID: "large", Body: bytes.Repeat([]byte("x"), c.harness.TooLarge)}
	if err := c.Broker.Publish(c.T.Context(), c.queue().Destination(), large); !errors.Is(err, broker.ErrRejected) {
		c.T.Errorf("Publish returned %v, want ErrRejected", err)
	}
	c.replica(nil)
	c.drain()
}
