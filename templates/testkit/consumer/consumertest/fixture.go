package consumertest

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// Fixture runs consumers on one queue in a test.
type Fixture struct {
	T        *testing.T
	Spec     consumer.Spec
	Settings consumer.Settings
	Broker   broker.Broker
	Log      *Log
}

// Send publishes one message for each key. A key is the value by which the consumer recognizes duplicates.
func (f *Fixture) Send(keys ...string) {
	f.T.Helper()
	for _, key := range keys {
		f.Publish(f.Spec.Sample(key))
	}
}

// Publish publishes a message as it is.
func (f *Fixture) Publish(m broker.Message) {
	f.T.Helper()
	if err := f.Broker.Publish(f.T.Context(), consumer.Queue(f.Spec, f.Settings).Destination(), m); err != nil {
		f.T.Fatalf("publish: %v", err)
	}
}

// DeadLetters returns the queue's dead letters.
func (f *Fixture) DeadLetters() (dead []broker.DeadLetter) {
	f.T.Helper()
	err := f.Broker.DeadLetters(f.T.Context(), consumer.Queue(f.Spec, f.Settings), func(d broker.DeadLetter) (bool, error) {
		dead = append(dead, d)
		return false, nil
	})
	if err != nil {
		f.T.Fatalf("list the dead letters: %v", err)
	}
	return dead
}

// AwaitDeadLetters waits until there are n dead letters, and fails the test if there are more.
func (f *Fixture) AwaitDeadLetters(n int) (dead []broker.DeadLetter) {
	f.T.Helper()
	Eventually(f.T, "the dead letters", func() bool {
		dead = f.DeadLetters()
		return len(dead) >= n
	})
	if len(dead) != n {
		f.T.Fatalf("there are %d dead letters, want %d: %+v", len(dead), n, dead)
	}
	return dead
}

// Process is a running consumer that represents one replica.
type Process struct {
	// Signal simulates SIGTERM: the consumer takes no more messages. EndGrace simulates the end of the shutdown grace period: running
	// handlers are cancelled.
	Signal, EndGrace func()

	t    *testing.T
	done chan struct{}
	err  error
}

// Start runs a consumer until it is stopped or the test ends. It returns after the first try to subscribe.
func (f *Fixture) Start(mode consumer.Mode) *Process {
	f.T.Helper()
	return f.StartConsumer(consumer.New(f.Spec, f.Settings, f.Broker, mode, f.Log.Logger))
}

// StartConsumer is Start for a consumer that the test has built.
func (f *Fixture) StartConsumer(c *consumer.Consumer) *Process {
	f.T.Helper()
	work, endGrace := context.WithCancel(context.Background())
	intake, signal := context.WithCancel(work)
	p := &Process{Signal: signal, EndGrace: endGrace, t: f.T, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		if p.err = c.Run(intake, work); p.err != nil {
			f.Log.Error("the consumer ended", "error", p.err)
		}
	}()
	f.T.Cleanup(func() {
		endGrace()
		_ = p.Wait() // a test that needs the result has checked it already
	})
	Await(f.T, "the consumer to start", c.Started())
	return p
}

// Wait waits for the consumer to end, and returns the error from its Run.
func (p *Process) Wait() error {
	p.t.Helper()
	Await(p.t, "the consumer to end", p.done)
	return p.err
}

// Stop signals the consumer, and fails the test unless it ends without an error.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal()
	if err := p.Wait(); err != nil {
		p.t.Fatalf("the consumer ended with: %v", err)
	}
}

// Handler is a message handler that takes no transaction, as consumer.Natural expects.
type Handler = func(ctx context.Context, m consumer.Message) error

// Calls records the messages that handlers were called with. The zero value is ready to use.
type Calls struct {
	mu        sync.Mutex
	started   map[string][]consumer.Message
	succeeded map[string]int
}

// Record returns a handler that records each call and then calls handle. If handle is nil, every call succeeds.
func (c *Calls) Record(handle Handler) Handler {
	return func(ctx context.Context, m consumer.Message) (err error) {
		c.mu.Lock()
		if c.started == nil {
			c.started, c.succeeded = map[string][]consumer.Message{}, map[string]int{}
		}
		c.started[m.Key] = append(c.started[m.Key], m)
		c.mu.Unlock()
		if handle != nil {
			err = handle(ctx, m)
		}
		if err == nil {
			c.mu.Lock()
			c.succeeded[m.Key]++
			c.mu.Unlock()
		}
		return err
	}
}

// Of returns the message of each call that has started with the key.
func (c *Calls) Of(key string) []consumer.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.started[key])
}

// Successes counts the calls with the key that returned nil.
func (c *Calls) Successes(key string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.succeeded[key]
}

// AwaitStart waits for a call with the key.
func (c *Calls) AwaitStart(t *testing.T, key string) {
	t.Helper()
	Eventually(t, "a call for "+key, func() bool { return len(c.Of(key)) > 0 })
}

// AwaitSuccess waits until a call has succeeded for every key.
func (c *Calls) AwaitSuccess(t *testing.T, keys ...string) {
	t.Helper()
	for _, key := range keys {
		Eventually(t, key+" to be handled", func() bool { return c.Successes(key) > 0 })
	}
}

// Eventually polls until the condition holds.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(maxWait); !holds(); time.Sleep(short) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Await returns the channel's next value, and fails the test if none arrives in time.
func Await[T any](t *testing.T, what string, signal <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-signal:
	case <-time.After(maxWait):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// Log is a logger whose lines a test can read. A test that fails shows the last of them.
type Log struct {
	*slog.Logger
	mu    sync.Mutex
	lines bytes.Buffer
}

// NewLog returns an empty log.
func NewLog(t *testing.T) *Log {
	l := &Log{}
	l.Logger = slog.New(slog.NewTextHandler(l, nil))
	t.Cleanup(func() {
		if text := l.String(); t.Failed() {
			t.Logf("the log ended with:\n%s", text[max(0, len(text)-logTail):])
		}
	})
	return l
}

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.Write(line)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.String()
}
