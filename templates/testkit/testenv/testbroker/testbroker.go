// Package testbroker is a broker that a test controls. It delivers a message to the service's real consumer when the
// test says so, and never by itself, so a test doesn't wait for backoff or race with a redelivery.
package testbroker

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/testkit/testenv"
	"github.com/resgen/resgen/templates/worker/broker"
)

// Broker records what is published, and feeds the consumers that ConsumerOf returns.
type Broker struct {
	env       *testenv.Env
	settings  broker.Settings
	queues    map[string]chan broker.Delivery // by consumer's name; not written to once the service runs
	mu        sync.Mutex
	published map[string][]broker.Message // by queue
}

// Replace makes *open, the function that opens a real broker, return a fake. variable names the real broker's URL variable.
func Replace[S interface{ Common() broker.Settings }](env *testenv.Env, variable string, open *func(string, S, *slog.Logger) (broker.Broker, error)) *Broker {
	if env.Variables[variable] != "" {
		env.Fatalf("%s is set, but a test delivers messages itself and uses no real broker; leave the variable blank", variable)
	}
	b := &Broker{env: env, queues: map[string]chan broker.Delivery{}, published: map[string][]broker.Message{}}
	env.Variables[variable] = "fake://broker.invalid"
	*open = func(_ string, s S, _ *slog.Logger) (broker.Broker, error) {
		b.settings = s.Common()
		return connection{b}, nil
	}
	return b
}

// Published returns the messages that the service has sent to a queue, in order. They reach no consumer.
func (b *Broker) Published(queue string) []broker.Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.published[queue])
}

// connection is the broker as the service sees it.
type connection struct{ *Broker }

func (c connection) Publish(_ context.Context, to broker.Destination, m broker.Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.published[to.Queue] = append(c.published[to.Queue], m)
	return nil
}

func (c connection) Subscribe(_ context.Context, q broker.Queue) (broker.Subscription, error) {
	return subscription{c.queues[q.Consumer], c.settings.Timeout}, nil
}

func (connection) DeadLetters(context.Context, broker.Queue, func(broker.DeadLetter) (bool, error)) error {
	return nil
}
func (connection) Check(context.Context) error { return nil }
func (connection) Close(context.Context) error { return nil }
func (c connection) Settings() broker.Settings { return c.settings }

type subscription struct {
	deliveries chan broker.Delivery
	timeout    time.Duration
}

func (s subscription) Fetch(ctx context.Context, _ int, take func(broker.Delivery)) error {
	select {
	case d := <-s.deliveries:
		take(d)
	case <-time.After(s.timeout):
	case <-ctx.Done():
	}
	return nil
}

func (subscription) Pause(context.Context) error { return nil }
func (subscription) Close(context.Context) error { return nil }
func (subscription) Lease() time.Duration        { return 0 }

type delivery struct {
	message broker.Message
	count   int
}

func (d delivery) Message() broker.Message                    { return d.message }
func (d delivery) Count() int                                 { return d.count }
func (delivery) Ack(context.Context) error                    { return nil }
func (delivery) Retry(context.Context, time.Duration) error   { return nil }
func (delivery) Release(context.Context, time.Duration) error { return nil }
func (delivery) DeadLetter(context.Context, string) error     { return nil }
func (delivery) Renew(context.Context) error                  { return nil }
