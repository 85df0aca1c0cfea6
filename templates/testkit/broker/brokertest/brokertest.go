// Package brokertest is the conformance suite that every broker adapter passes. It drives the adapter through the real
// consumer loop, with timeouts and limits that are only for tests.
package brokertest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

const (
	timeout    = 5 * time.Second // the broker's timeout, which is also how long an idle fetch waits
	shortLease = 4 * time.Second // long enough that a renewal can be over two seconds late
	shortDelay = 50 * time.Millisecond
)

// Harness connects the suite to one server. Cases run in parallel, each on its own queue.
type Harness struct {
	// Open returns a new client, as another replica would have, after filling in s.URL. The suite closes it.
	Open func(t *testing.T, s broker.Settings, log *slog.Logger) broker.Broker
	// Provision is optional. It runs before a queue's first use, to create the broker resources that the adapter doesn't create
	// itself, and to register their cleanup. It may change the names in s, and s.Declare (whether the adapter creates the queue).
	Provision func(t *testing.T, spec consumer.Spec, s *consumer.Settings)
	// Interrupt makes the server unreachable, and drops its connections, until restore is called. Queued messages must survive. The
	// cases that use it don't run in parallel. Proxy.Interrupt implements it for any TCP server.
	Interrupt func(t *testing.T) (restore func())

	MinLease time.Duration // the shortest lease that the broker allows, if it has a limit
	MinDelay time.Duration // the shortest redelivery delay that the broker can honor, if it has a limit
	TooLarge int           // a body size that the broker rejects; zero if there is none

	NoLease    bool // a delivery has no ack deadline, and is held for as long as the connection lasts
	Ordered    bool // a test queue is one partition, handled in order, and a rebalance may repeat a message
	InventsIDs bool // a message sent with no ID arrives with one
	// MakesAnyQueue means that the broker creates any queue on first use, even if Settings.Declare is false.
	MakesAnyQueue bool
	// ReleaseReachesLimit means that returning a message to the queue during an outage counts towards Queue.DeliveryLimit, and so can
	// exceed it. If you set it, say so in the broker's documentation.
	ReleaseReachesLimit bool
}

type testCase struct {
	name    string
	run     func(*scenario)
	applies bool
}

// Run runs the cases that apply to the broker.
func Run(t *testing.T, h Harness) {
	h.runTogether(t, []testCase{
		{"a message arrives intact", arrivesIntact, true},
		{"a backlog waits for its consumer", backlogWaits, true},
		{"a trace header arrives", traceArrives, true},
		{"the depth is counted", depthIsCounted, true},
		{"an idle fetch waits", idleFetchWaits, true},
		{"an ack is final", ackIsFinal, true},
		{"a failure comes back after its delay", failureBacksOff, true},
		{"a message in backoff holds up no other", backoffHoldsNothing, !h.Ordered},
		{"order survives a failure", orderSurvives, h.Ordered},
		{"workers run side by side", workersOverlap, !h.Ordered},
		{"a busy replica prefetches nothing", nothingPrefetched, !h.Ordered},
		{"replicas share a queue", replicasShare, true},
		{"a slow handler keeps its lease", leaseIsRenewed, !h.NoLease},
		{"poison is dead-lettered", poisonIsDeadLettered, true},
		{"no id is dead-lettered", missingID, !h.InventsIDs},
		{"redrive keeps the message", redriveKeepsMessage, true},
		{"a scan of the dead letters can stop", scanStops, true},
		{"an outage dead-letters nothing", func(c *scenario) { outage(c, 0) }, true},
		{"an outage stays under the delivery limit", func(c *scenario) { outage(c, 3) }, !h.ReleaseReachesLimit},
		{"a pause spends no delivery", pauseSpendsNothing, true},
		{"a pause under load spends none either", pauseUnderLoad, true},
		{"a paused replica holds no message back", pausedReplicaHoldsNothing, true},
		{"an ack lands after the signal", ackAfterSignal, true},
		{"unfinished work is released", unfinishedIsReleased, true},
		{"a released message is flagged as redelivered", releasedIsFlagged, true},
		{"a crash loses nothing", crashLosesNothing, true},
		{"an absent queue is fatal", absentQueue, !h.MakesAnyQueue},
		{"an oversized message is rejected", oversized, h.TooLarge > 0},
	})
	h.run(t, testCase{"the broker is down at startup", downAtStartup, true})
	h.run(t, testCase{"the broker restarts mid-handler", restartMidHandler, true})
}

func (h Harness) runTogether(t *testing.T, cases []testCase) {
	var together sync.WaitGroup
	for _, each := range cases {
		together.Go(func() { h.run(t, each) })
	}
	together.Wait()
}

func (h Harness) run(t *testing.T, each testCase) {
	if !each.applies {
		return
	}
	t.Run(each.name, func(t *testing.T) {
		s := consumertest.Settings("conformance-" + strings.ToLower(rand.Text()))
		s.BackoffBase = max(shortDelay, h.MinDelay)
		s.BackoffMax = 2 * s.BackoffBase
		s.Lease = max(s.Lease, h.MinLease)
		if h.NoLease {
			s.Lease = 0
		}
		spec := consumer.Spec{Service: "conformance", Name: s.Queue, Key: "message-id"}
		each.run(&scenario{Fixture: &consumertest.Fixture{T: t, Spec: spec, Settings: s, Log: consumertest.NewLog(t)}, harness: h})
	})
}

type scenario struct {
	*consumertest.Fixture // its Broker is the connection that the test publishes on
	harness               Harness
	calls                 consumertest.Calls
}

// prepare makes the queue, once a case has chosen its settings.
func (c *scenario) prepare() {
	c.T.Helper()
	if c.harness.Provision != nil {
		c.harness.Provision(c.T, c.Spec, &c.Settings)
	}
	c.Broker = c.open()
	if err := c.subscribe(c.Broker).Close(c.T.Context()); err != nil {
		c.T.Fatalf("close the subscription: %v", err)
	}
}

// useShortLease is for a case that waits for a lease to end.
func (c *scenario) useShortLease() {
	if !c.harness.NoLease {
		c.Settings.Lease = max(shortLease, c.harness.MinLease)
	}
}

func (c *scenario) open() broker.Broker {
	s := consumertest.BrokerSettings()
	s.Timeout = timeout
	b := c.harness.Open(c.T, s, c.Log.Logger)
	c.T.Cleanup(func() {
		ctx, cancel := s.Bound(context.Background())
		defer cancel()
		if err := b.Close(ctx); err != nil {
			c.T.Errorf("close the broker: %v", err)
		}
	})
	return b
}

func (c *scenario) queue() broker.Queue { return consumer.Queue(c.Spec, c.Settings) }

func (c *scenario) subscribe(b broker.Broker) broker.Subscription {
	c.T.Helper()
	subscription, err := b.Subscribe(c.T.Context(), c.queue())
	if err != nil {
		c.T.Fatalf("subscribe: %v", err)
	}
	c.T.Cleanup(func() { _ = subscription.Close(context.Background()) }) // a second Close, unless the case failed
	return subscription
}

// replica starts a consumer on a connection of its own.
func (c *scenario) replica(handle consumertest.Handler) *consumertest.Process {
	c.T.Helper()
	return c.StartConsumer(c.newConsumer(handle))
}

func (c *scenario) newConsumer(handle consumertest.Handler) *consumer.Consumer {
	return consumer.New(c.Spec, c.Settings, c.open(), consumer.Natural(c.calls.Record(handle)), c.Log.Logger)
}

// drain publishes a marker message and waits until it is handled, which shows that no older message is waiting.
func (c *scenario) drain() {
	c.T.Helper()
	marker := rand.Text()
	c.Send(marker)
	c.calls.AwaitSuccess(c.T, marker)
}

func (c *scenario) wantCalls(key string, want int) {
	c.T.Helper()
	if got := len(c.calls.Of(key)); got != want {
		c.T.Errorf("%s was handled %d times, want %d", key, got, want)
	}
}

// blockingHandler returns a handler that blocks until finish is called or its context ends.
func blockingHandler() (handle consumertest.Handler, finish func()) {
	proceed := make(chan struct{})
	return func(ctx context.Context, _ consumer.Message) error {
		select {
		case <-proceed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}, sync.OnceFunc(func() { close(proceed) })
}
