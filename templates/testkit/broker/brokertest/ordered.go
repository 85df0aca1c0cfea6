//resgen:optional

package brokertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/ordering"
)

const partitions = 3

// RunInOrder runs the cases for a broker that can deliver messages in order (an ordering.Keeper). h.Provision is called with
// Partitions set, and should create a queue that can keep order.
func RunInOrder(t *testing.T, h Harness) {
	open, provision := h.Open, h.Provision
	h.Open = func(t *testing.T, s broker.Settings, log *slog.Logger) broker.Broker {
		return ordering.Keep(open(t, s, log))
	}
	h.Provision = func(t *testing.T, spec consumer.Spec, s *consumer.Settings) {
		if s.Partitions == 0 {
			s.Partitions = partitions
		}
		if provision != nil {
			provision(t, spec, s)
		}
	}
	h.runTogether(t, []testCase{
		{"a message arrives intact", arrivesIntact, true},
		{"the depth is counted", depthIsCounted, true},
		{"a failure comes back after its delay", failureBacksOff, true},
		{"a slow handler keeps its lease", leaseIsRenewed, !h.NoLease},
		{"poison is dead-lettered", poisonIsDeadLettered, true},
		{"unfinished work is released", unfinishedIsReleased, true},
		{"a released message is flagged as redelivered", releasedIsFlagged, true},
		{"replicas keep order through failures", func(c *scenario) { replicasKeepOrder(c, partitions) }, true},
		{"so they do with one partition", func(c *scenario) { replicasKeepOrder(c, 1) }, true},
		{"a backoff holds up its key and not all", backoffHoldsItsKey, true},
		{"a dead letter lets its successors go", deadLetterLetsSuccessorsGo, true},
		{"a crash keeps order", crashKeepsOrder, true},
		{"a frozen replica keeps order", frozenReplicaKeepsOrder, !h.NoLease && !h.Ordered},
	})
	h.run(t, testCase{"a restart keeps order", restartKeepsOrder, true})
}

// sendSeries publishes count messages for each ordering key in turn, and returns their ids, which are KEY/POSITION.
func (c *scenario) sendSeries(count int, keys ...string) (ids []string) {
	c.T.Helper()
	for position := range count {
		for _, key := range keys {
			ids = append(ids, fmt.Sprintf("%s/%d", key, position))
			c.Publish(broker.Message{ID: ids[len(ids)-1], OrderingKey: key, Body: []byte("{}")})
		}
	}
	return ids
}

// inOrder fails the test if a handler starts while another is running for the same ordering key, or before that key's previous
// message has succeeded. A message may be redelivered after later ones, since delivery is at least once.
func (c *scenario) inOrder(handle consumertest.Handler) consumertest.Handler {
	var mu sync.Mutex
	running, next := map[string]bool{}, map[string]int{}
	return func(ctx context.Context, m consumer.Message) (err error) {
		var position int
		key := m.OrderingKey
		if _, err := fmt.Sscanf(m.ID, key+"/%d", &position); err != nil {
			c.T.Errorf("%s arrived with the ordering key %q", m.ID, key)
		}
		mu.Lock()
		if running[key] || position > next[key] {
			c.T.Errorf("%s started with %d of its key finished; beside another handler: %t", m.ID, next[key], running[key])
		}
		running[key] = true
		mu.Unlock()
		if handle != nil {
			err = handle(ctx, m)
		}
		mu.Lock()
		defer mu.Unlock()
		if running[key] = false; err == nil {
			next[key] = max(next[key], position+1)
		}
		return err
	}
}

// replicasKeepOrder sends messages back to the queue with each kind of handler error, while one replica stops and another starts.
func replicasKeepOrder(c *scenario, partitions int) {
	c.Settings.Concurrency, c.Settings.MaxDeliveries, c.Settings.Partitions = 4, 10, partitions
	c.useShortLease()
	c.prepare()
	wait, begin := blockingHandler() // without the wait, the first replica could finish the backlog alone
	failures := map[string]error{
		"a/0": errFailed, "b/1": consumer.Postpone(errFailed, 0), "c/2": consumer.Unavailable(errFailed, shortDelay),
		"d/3": errFailed, "a/4": consumer.Unavailable(errFailed, shortDelay),
	}
	handle := c.inOrder(func(ctx context.Context, m consumer.Message) error {
		if err := wait(ctx, m); err != nil {
			return err
		}
		time.Sleep(shortDelay / 10) // long enough for a second handler to overlap
		if len(c.calls.Of(m.ID)) == 1 {
			return failures[m.ID]
		}
		return nil
	})
	leaving := c.replica(handle)
	c.replica(handle)
	ids := c.sendSeries(6, "a", "b", "c", "d")
	begin()
	c.calls.AwaitSuccess(c.T, "b/0")
	c.replica(handle)
	leaving.Stop()
	c.calls.AwaitSuccess(c.T, ids...)
	c.AwaitDeadLetters(0)
}

func backoffHoldsItsKey(c *scenario) {
	c.Settings.BackoffBase, c.Settings.BackoffMax = 3*time.Minute, 3*time.Minute
	c.prepare()
	var others atomic.Int64
	p := c.replica(c.inOrder(func(_ context.Context, m consumer.Message) error {
		if m.OrderingKey == "failing" {
			return errFailed
		}
		others.Add(1)
		return nil
	}))
	c.sendSeries(2, "failing")
	c.calls.AwaitStart(c.T, "failing/0")
	c.sendSeries(1, consumertest.Keys("other", 8)...) // some may share its partition
	consumertest.Eventually(c.T, "another key to be handled", func() bool { return others.Load() > 0 })
	p.Stop()
	c.wantCalls("failing/0", 1)
	c.wantCalls("failing/1", 0)
}

func deadLetterLetsSuccessorsGo(c *scenario) {
	c.Settings.Concurrency = 2
	c.prepare()
	c.sendSeries(3, "a")
	var mu sync.Mutex
	var order []string
	resume := make(chan struct{})
	p := c.replica(func(_ context.Context, m consumer.Message) error {
		if m.ID == "a/1" {
			<-resume
		}
		mu.Lock()
		defer mu.Unlock()
		if order = append(order, strings.Replace(m.ID, m.OrderingKey+"/", "", 1)); len(order) <= c.Settings.MaxDeliveries {
			return errFailed
		}
		return nil
	})
	release := sync.OnceFunc(func() { close(resume) })
	defer release()
	if dead := c.AwaitDeadLetters(1)[0]; dead.ID != "a/0" || dead.OrderingKey != "a" {
		c.T.Errorf("the dead letter is %s, with the ordering key %q", dead.ID, dead.OrderingKey)
	}
	if err := c.Broker.DeadLetters(c.T.Context(), c.queue(), func(broker.DeadLetter) (bool, error) { return true, nil }); err != nil {
		c.T.Fatal(err)
	}
	release()
	c.calls.AwaitSuccess(c.T, "a/0", "a/1", "a/2")
	p.Stop()
	if want := []string{"0", "0", "0", "1", "2", "0"}; !slices.Equal(order, want) {
		c.T.Errorf("the order was %q, want %q", order, want)
	}
}

func crashKeepsOrder(c *scenario) {
	c.Settings.Concurrency = 2
	c.useShortLease()
	c.prepare()
	ids, crashing := c.sendSeries(3, "a"), c.open()
	subscription, _ := c.takeFirst(crashing)
	c.replica(c.inOrder(nil))
	if err := errors.Join(subscription.Close(c.T.Context()), crashing.Close(c.T.Context())); err != nil {
		c.T.Errorf("close: %v", err)
	}
	c.calls.AwaitSuccess(c.T, ids...)
}

func frozenReplicaKeepsOrder(c *scenario) {
	c.Settings.Concurrency = 2
	c.useShortLease()
	c.prepare()
	ids := c.sendSeries(3, "a")
	_, stale := c.takeFirst(c.open())
	c.replica(c.inOrder(nil))
	c.calls.AwaitSuccess(c.T, ids...)
	if err := stale.Renew(c.T.Context()); !errors.Is(err, broker.ErrLost) {
		c.T.Errorf("on waking, Renew returned %v, want ErrLost so that the handler is stopped", err)
	}
}

func restartKeepsOrder(c *scenario) {
	c.Settings.Concurrency, c.Settings.MaxDeliveries = 2, 10
	c.useShortLease()
	c.prepare()
	ids := c.sendSeries(4, "a", "b")
	wait, finish := blockingHandler()
	handle := c.inOrder(wait)
	c.replica(handle)
	c.replica(handle)
	c.calls.AwaitStart(c.T, "a/0")
	c.restartDuringHandlers(finish)
	c.calls.AwaitSuccess(c.T, ids...)
}
