// Package consumer runs a handler over a queue, on any broker.
//
// It fetches no more messages than it has free workers, renews leases, redelivers failures with backoff and dead-letters
// messages that keep failing. In a dependency's outage or a shutdown, a message is released: returned to the queue without using
// up a delivery. During an outage fetching pauses, and then the consumer probes the dependency with one message at a time.
package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go/ratelimiter"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/worker/broker"
)

// Consumer is one queue's loop in this process. It runs once.
type Consumer struct {
	spec     Spec
	settings Settings
	broker   broker.Broker
	mode     Mode
	log      *slog.Logger
	observer Observer // may be nil

	//resgen:with age.go control.go depth.go
	latest atomic.Pointer[broker.Subscription] // the latest subscription, for other goroutines

	//resgen:with control.go
	control *Control // nil unless an operator can pause the consumer

	flow            *flowControl
	uncounted       uncountedDeliveries
	tasks, handlers workerPool
	started         chan struct{}
	working         sync.WaitGroup

	// Only the goroutine that fetches uses these.
	subscription broker.Subscription // nil between a failure and the next Subscribe
	limiter      limiter             // nil without a rate limit
	hasPermit    bool

	mu        sync.Mutex
	abandoned []string // the quoted keys of messages that were unfinished at shutdown
}

type limiter interface {
	AcquirePermit(context.Context) error
	TryAcquirePermit() bool
}

// New returns a consumer that does nothing until it is run.
func New(spec Spec, s Settings, b broker.Broker, mode Mode, log *slog.Logger) *Consumer {
	c := &Consumer{
		spec: spec, settings: s, broker: b, mode: mode, log: log.With("consumer", spec.Name),
		flow:      &flowControl{workers: s.Concurrency, changed: make(chan struct{})},
		uncounted: uncountedDeliveries{byKey: map[string]history{}},
		tasks:     make(workerPool), handlers: make(workerPool), started: make(chan struct{}),
	}
	if s.RateLimit.Count > 0 {
		c.limiter = ratelimiter.NewSmooth[any](uint(s.RateLimit.Count), s.RateLimit.Per)
	}
	return c
}

// Started is closed after the first attempt to subscribe, even if the broker was down.
func (c *Consumer) Started() <-chan struct{} { return c.started }

// runContexts are the contexts of a run, which end in this order.
type runContexts struct {
	intake context.Context // for fetching
	work   context.Context // for handlers
	settle context.Context // for acks and releases; it ends one broker timeout after work
}

// Run fetches until the intake context ends, and then lets handlers finish until the work context ends. Unfinished messages are
// then returned to the queue, and the error lists their keys. Run returns earlier only for an error that needs an operator.
func (c *Consumer) Run(intake, work context.Context) error {
	markStarted := sync.OnceFunc(func() { close(c.started) })
	defer markStarted()
	err := errors.Join(c.spec.checkKey(), c.settings.check())
	if err == nil {
		err = c.consume(intake, work, markStarted)
	}
	if err != nil {
		return fmt.Errorf("consumer %s: %w", c.spec.Name, err)
	}
	return nil
}

func (c *Consumer) consume(intake, work context.Context, markStarted func()) error {
	intake, endIntake := context.WithCancel(intake)
	defer endIntake()
	work, endWork := context.WithCancel(work)
	defer endWork()
	settle, endSettle := context.WithCancel(context.WithoutCancel(work))
	defer endSettle()
	defer context.AfterFunc(work, func() {
		endIntake()
		sleep(settle, c.broker.Settings().Timeout)
		endSettle()
	})()
	maintenance, endMaintenance := context.WithCancel(settle) // shutdown waits for Maintain, but only until settle ends
	go func() {
		defer endMaintenance()
		if mode, ok := c.mode.(interface{ Maintain(context.Context) }); ok {
			mode.Maintain(intake)
		}
	}()

	err := c.fetchUntilStopped(runContexts{intake, work, settle}, markStarted)
	if err != nil {
		endWork()
	}
	c.pauseSubscription(settle)
	c.working.Wait()
	close(c.tasks)
	close(c.handlers)
	c.closeSubscription(settle)
	<-maintenance.Done()
	if slices.Sort(c.abandoned); len(c.abandoned) > 0 {
		err = errors.Join(err, fmt.Errorf("abandoned %d unfinished, with keys %s", len(c.abandoned), strings.Join(c.abandoned, ", ")))
	}
	return err
}

func (c *Consumer) fetchUntilStopped(run runContexts, markStarted func()) error {
	for run.intake.Err() == nil {
		err := c.broker.Settings().Reconnect(run.intake, c.log, func() error {
			err := c.subscribe(run.intake)
			if !errors.Is(err, broker.ErrMisconfigured) { // a process that is about to exit shouldn't become ready
				markStarted()
			}
			if err != nil {
				return err
			}
			if err = c.fetch(run); err != nil && run.intake.Err() == nil {
				c.closeSubscription(run.settle)
			}
			return err
		})
		if errors.Is(err, broker.ErrMisconfigured) {
			return err
		}
	}
	return nil
}

func (c *Consumer) subscribe(ctx context.Context) error {
	if c.subscription != nil {
		return nil
	}
	subscription, err := c.broker.Subscribe(ctx, Queue(c.spec, c.settings))
	if err == nil {
		c.subscription = subscription
		//resgen:with age.go control.go depth.go
		c.latest.Store(&subscription)
		c.log.Info("consuming", "queue", c.settings.Queue)
	}
	return err
}

// fetch waits for the rate limit and a free worker before it asks the broker, so that no lease runs during the wait.
func (c *Consumer) fetch(run runContexts) error {
	//resgen:with guard/yield.go
	guard.Yield(run.intake)
	if c.limiter != nil && !c.hasPermit {
		if err := c.limiter.AcquirePermit(run.intake); err != nil {
			return err
		}
		c.hasPermit = true
	}
	free, err := c.flow.waitForSlots(run.intake, func() { c.pauseSubscription(run.intake) })
	if err != nil {
		return err
	}
	if c.limiter != nil {
		free = 1
	}
	//resgen:with control.go
	if c.control != nil {
		if !c.control.beginFetch(run.intake) {
			return nil
		}
		defer c.control.endFetch()
	}

	began, lease, empty := time.Now(), c.subscription.Lease(), true
	err = c.subscription.Fetch(run.intake, free, func(d broker.Delivery) {
		empty = false
		c.start(run, d, lease)
	})
	switch {
	case empty && err == nil:
		c.flow.recordEmptyFetch()
		c.uncounted.forgetDueBefore(began)
	case !empty && c.limiter != nil:
		// The permit may have been acquired before an idle period. Taking another now delays the next message by a full interval.
		c.limiter.TryAcquirePermit()
		c.hasPermit = false
	}
	return err
}

func (c *Consumer) pauseSubscription(ctx context.Context) {
	if c.subscription == nil {
		return
	}
	if err := c.subscription.Pause(ctx); err != nil && ctx.Err() == nil {
		c.log.Warn("could not pause the subscription", "error", err)
	}
}

func (c *Consumer) closeSubscription(ctx context.Context) {
	if c.subscription == nil {
		return
	}
	if err := c.subscription.Close(ctx); err != nil {
		c.log.Warn("could not close the subscription", "error", err)
	}
	c.subscription = nil
}

func (c *Consumer) abandon(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.abandoned = append(c.abandoned, strconv.Quote(key))
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// Spec holds the values that are fixed in generated code: the consumer's names, and where a message's deduplication key is.
type Spec struct {
	Service, Name string
	Key           string // message-id, header:NAME or json:PATH
}

// Settings are read from environment variables. Fields that don't apply to the consumer's broker or idempotency mode are zero.
type Settings struct {
	EnvPrefix  string // prefix of the environment variables, such as ORDER_PLACED_, for error messages
	Queue      string `env:"QUEUE"`
	Stream     string `env:"STREAM"`
	Group      string `env:"GROUP"`
	DeadLetter string `env:"DEAD_LETTER"`
	Declare    bool   `env:"DECLARE"`

	Concurrency    int           `env:"CONCURRENCY"`
	Partitions     int           `env:"PARTITIONS"`
	HandlerTimeout time.Duration `env:"HANDLER_TIMEOUT"`
	Lease          time.Duration `env:"LEASE"`
	SessionTimeout time.Duration `env:"SESSION_TIMEOUT"` // Kafka's name for its lease
	MaxDeliveries  int           `env:"MAX_DELIVERIES"`
	DeliveryLimit  int           `env:"DELIVERY_LIMIT"`
	BackoffBase    time.Duration `env:"BACKOFF_BASE"`
	BackoffMax     time.Duration `env:"BACKOFF_MAX"`
	Jitter         float64       `env:"JITTER"`
	RateLimit      setting.Rate  `env:"RATE_LIMIT"`

	//resgen:with sharedlimit.go RateFallback
	RateFallback setting.Rate `env:"RATE_LIMIT_FALLBACK"`

	RedriveWindow  time.Duration `env:"REDRIVE_WINDOW"`
	DedupRetention time.Duration `env:"DEDUP_RETENTION"`
	SweepInterval  time.Duration `env:"SWEEP_INTERVAL"`
	SweepBatch     int           `env:"SWEEP_BATCH"`
}

// check validates Settings that were built in code. Settings from the environment have been validated already.
func (s Settings) check() error {
	if s.Concurrency <= 0 || s.HandlerTimeout <= 0 {
		return errors.New("it can handle no message; set Concurrency and HandlerTimeout above zero")
	}
	return nil
}

// Queue describes to a broker what the consumer reads.
func Queue(spec Spec, s Settings) broker.Queue {
	return broker.Queue{
		Service: spec.Service, Consumer: spec.Name, EnvPrefix: s.EnvPrefix,
		Name: s.Queue, Stream: s.Stream, Group: s.Group, DeadLetter: s.DeadLetter, Declare: s.Declare,
		Concurrency: s.Concurrency, HandlerTimeout: s.HandlerTimeout, Lease: cmp.Or(s.Lease, s.SessionTimeout),
		MaxDeliveries: s.MaxDeliveries, DeliveryLimit: s.DeliveryLimit, Partitions: s.Partitions,
		BackoffBase: s.BackoffBase, BackoffMax: s.BackoffMax, Jitter: s.Jitter,
	}
}

func (s Settings) redeliveryDelay(delivery int) time.Duration {
	return budget.Backoff{Base: s.BackoffBase, Max: s.BackoffMax, Jitter: s.Jitter}.Delay(delivery)
}
