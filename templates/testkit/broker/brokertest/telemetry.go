package brokertest

import (
	"time"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/broker"
)

// traceArrives uses W3C's header as a publisher sets it, since some SDKs give that name a meaning of their own.
func traceArrives(c *scenario) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	c.prepare()
	m := sample("traced")
	m.Headers["traceparent"] = parent
	c.Publish(m)
	p := c.replica(nil)
	c.calls.AwaitSuccess(c.T, m.ID)
	p.Stop()
	if got := c.calls.Of(m.ID)[0].Header("traceparent"); got != parent {
		c.T.Errorf("the traceparent is %q, want %q", got, parent)
	}
}

func depthIsCounted(c *scenario) {
	c.prepare()
	subscription := c.subscribe(c.Broker)
	counter, counts := subscription.(broker.Counter)
	if !counts {
		c.T.Skip("the broker can't say")
	}
	if err := subscription.Close(c.T.Context()); err != nil {
		c.T.Fatal(err)
	}
	await := func(want int64) {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(shortDelay) {
			got, err := counter.Depth(c.T.Context())
			if got == want && err == nil {
				return
			}
			if time.Now().After(deadline) {
				c.T.Fatalf("the depth is %d with %v, want %d", got, err, want)
			}
		}
	}
	await(0)
	keys := consumertest.Keys("key", 3)
	c.Send(keys...)
	await(3)
	p := c.replica(nil)
	c.calls.AwaitSuccess(c.T, keys...)
	p.Stop()
	await(0)
}
