package brokertest

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

func poisonIsDeadLettered(c *scenario) {
	c.prepare()
	p := c.replica(func(_ context.Context, m consumer.Message) error {
		if m.Key == "poison" {
			clear(m.Body) // a handler that changes the body in place must not change what is redelivered or dead-lettered
			return errors.New("naïve \"poison\"\r\nInjected: header\x00" + strings.Repeat("é", 5000))
		}
		return nil
	})
	c.Publish(sample("poison"))
	dead := c.AwaitDeadLetters(1)[0]
	c.drain()
	p.Stop()
	c.wantCalls("poison", c.Settings.MaxDeliveries)
	c.wantSample("poison", dead.Message)
	if !strings.HasPrefix(dead.Reason, `naïve "poison" Injected: header éé`) {
		c.T.Errorf("the reason is %q, want the handler's error", dead.Reason)
	}
	if dead.Deliveries != c.Settings.MaxDeliveries || dead.DeadAt.IsZero() {
		c.T.Errorf("the dead letter shows %d deliveries and the time %s", dead.Deliveries, dead.DeadAt)
	}
	if !strings.Contains(c.Log.String(), " id=poison reason=") {
		c.T.Error("the log doesn't give the reason with the message's id")
	}
	c.AwaitDeadLetters(1) // listing the dead letters must not remove them
}

func missingID(c *scenario) {
	c.prepare()
	c.replica(nil)
	c.Publish(sample(""))
	dead := c.AwaitDeadLetters(1)[0]
	c.drain()
	c.wantSample("", dead.Message)
	if dead.Deliveries != 1 || !strings.Contains(dead.Reason, "unusable key") {
		c.T.Errorf("dead-lettered on delivery %d for %q, want at once for its key", dead.Deliveries, dead.Reason)
	}
}

// redriveKeepsMessage redrives twice, well inside any window in which the broker drops a repeated id.
func redriveKeepsMessage(c *scenario) {
	c.prepare()
	var fixed atomic.Bool
	p := c.replica(func(context.Context, consumer.Message) error {
		if !fixed.Load() {
			return consumer.Permanent(errFailed)
		}
		return nil
	})
	c.Publish(sample("chosen"))
	c.Publish(sample("left"))
	redrive := func() {
		c.AwaitDeadLetters(2)
		visits := 0
		err := c.Broker.DeadLetters(c.T.Context(), c.queue(), func(d broker.DeadLetter) (bool, error) {
			visits++
			return d.ID == "chosen", nil
		})
		if err != nil || visits != 2 {
			c.T.Fatalf("the redrive visited %d and returned %v, want 2 and nil", visits, err)
		}
	}
	redrive()
	c.AwaitDeadLetters(2)
	fixed.Store(true)
	redrive()
	c.calls.AwaitSuccess(c.T, "chosen")
	p.Stop()

	c.wantSample("left", c.AwaitDeadLetters(1)[0].Message)
	c.wantCalls("left", 1)
	c.wantCalls("chosen", 3)
	for _, m := range c.calls.Of("chosen") {
		c.wantSample("chosen", toBrokerMessage(m))
		if m.Delivery != 1 {
			c.T.Errorf("a redriven message arrived as delivery %d, want a fresh count", m.Delivery)
		}
	}
}

func scanStops(c *scenario) {
	c.prepare()
	c.AwaitDeadLetters(0)
	c.replica(func(context.Context, consumer.Message) error { return consumer.Permanent(errFailed) })
	c.Send("one", "two")
	c.AwaitDeadLetters(2)
	visits, enough := 0, errors.New("enough")
	err := c.Broker.DeadLetters(c.T.Context(), c.queue(), func(broker.DeadLetter) (bool, error) {
		visits++
		return false, enough
	})
	if !errors.Is(err, enough) || visits != 1 {
		c.T.Errorf("the scan visited %d and returned %v, want 1 and the visitor's error", visits, err)
	}
	c.AwaitDeadLetters(2)
}
