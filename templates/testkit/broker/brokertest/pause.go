package brokertest

import (
	"context"
	"slices"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// pausableReplica starts a consumer as replica does, and also returns the Control that pauses it.
func (c *scenario) pausableReplica(handle consumertest.Handler) (*consumertest.Process, *consumer.Control) {
	c.T.Helper()
	replica := c.newConsumer(handle)
	control := consumer.ControlOf(replica) // must be called before the consumer runs
	return c.StartConsumer(replica), control
}

// pausedWhileBusy returns a replica that was paused with a backlog, and has since finished the one message that it held.
func pausedWhileBusy(c *scenario) (p *consumertest.Process, control *consumer.Control, waiting []string) {
	c.prepare()
	keys := consumertest.Keys("key", 5)
	c.Send(keys...)
	handle, finish := blockingHandler()
	held := make(chan string, 2*len(keys))
	p, control = c.pausableReplica(func(ctx context.Context, m consumer.Message) error {
		held <- m.Key
		return handle(ctx, m)
	})
	taken := consumertest.Await(c.T, "the replica to take a message", held)
	control.Pause(c.T.Context())
	finish()
	consumertest.Eventually(c.T, "the message that was held to be settled", func() bool { return control.Snapshot().InFlight == 0 })
	return p, control, slices.DeleteFunc(keys, func(key string) bool { return key == taken })
}

func (c *scenario) wantFirstDeliveries(keys []string) {
	c.T.Helper()
	c.calls.AwaitSuccess(c.T, keys...)
	for _, key := range keys {
		if calls := c.calls.Of(key); len(calls) != 1 || calls[0].Delivery != 1 {
			c.T.Errorf("%s was handled %d times, first on delivery %d; want once, on its first", key, len(calls), calls[0].Delivery)
		}
	}
}

func pauseSpendsNothing(c *scenario) {
	p, control, waiting := pausedWhileBusy(c)
	c.AwaitDeadLetters(0) // these broker round trips give a consumer that failed to pause the time to take a message
	for _, key := range waiting {
		c.wantCalls(key, 0)
	}
	control.Resume()
	c.wantFirstDeliveries(waiting)
	p.Stop()
}

// pauseUnderLoad pauses while acks and deliveries are both in transit.
func pauseUnderLoad(c *scenario) {
	c.Settings.Concurrency = 4
	c.prepare()
	keys := consumertest.Keys("key", 60)
	c.Send(keys...)
	handled := make(chan struct{}, 2*len(keys))
	p, control := c.pausableReplica(func(context.Context, consumer.Message) error {
		handled <- struct{}{}
		return nil
	})
	// The loop ends while there is still a backlog, since a pause waits for a fetch from an empty queue.
	for seen := 0; seen < len(keys)/2; seen++ {
		if consumertest.Await(c.T, "a message", handled); len(handled) == 0 {
			control.Pause(c.T.Context())
			consumertest.Eventually(c.T, "the workers to finish", func() bool { return control.Snapshot().InFlight == 0 })
			control.Resume()
		}
	}
	c.wantFirstDeliveries(keys)
	p.Stop()
}

// pausedReplicaHoldsNothing checks that another replica gets the waiting messages. On a partitioned broker it stops the paused
// replica first, because a partition stays assigned to its replica until that replica stops.
func pausedReplicaHoldsNothing(c *scenario) {
	paused, _, waiting := pausedWhileBusy(c)
	if c.harness.Ordered {
		paused.Stop()
	}
	c.replica(nil)
	c.wantFirstDeliveries(waiting)
	paused.Stop()
}
