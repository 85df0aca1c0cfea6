//resgen:optional

package testbroker

import (
	"context"
	"errors"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/testenv"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// Consumer delivers messages to one of the service's consumers, one at a time.
type Consumer struct {
	env        *testenv.Env
	spec       consumer.Spec
	deliveries chan broker.Delivery
	results    observer
	failures   map[string]int // failed deliveries so far, by message key
	last       consumer.Result
}

// ConsumerOf returns the Consumer for spec, or nil if the ROLE variable excludes it. Call it before the service runs.
func (b *Broker) ConsumerOf(svc *service.Service, spec consumer.Spec) *Consumer {
	worker, isInRole := svc.RemoveWorker(spec.Name).(*consumer.Consumer)
	if !isInRole {
		return nil
	}
	c := &Consumer{env: b.env, spec: spec, deliveries: make(chan broker.Delivery, 1), results: make(observer, 1), failures: map[string]int{}}
	b.queues[spec.Name] = c.deliveries
	worker.SetObserver(c.results)
	svc.AddWorker(spec.Name, worker)
	return c
}

// Deliver is DeliverMessage for a message with this id and body. If the deduplication key is a header, it is set to id too.
func (c *Consumer) Deliver(id, body string) consumer.Result {
	c.env.Helper()
	return c.DeliverMessage(broker.Message{ID: id, Headers: c.spec.Sample(id).Headers, Body: []byte(body)})
}

// DeliverMessage delivers a message once, and returns how that ended. Result.Err is nil only if it was acknowledged.
// To deliver a duplicate, or to redeliver a message that failed, call it again.
func (c *Consumer) DeliverMessage(m broker.Message) consumer.Result {
	c.env.Helper()
	if errors.Is(c.last.Err, consumer.ErrUnwritten) {
		return c.last // the consumer takes no more messages
	}
	key, _ := c.spec.KeyOf(m) // the consumer dead-letters a message with no usable key
	c.deliveries <- delivery{message: m, count: c.failures[key] + 1}
	c.env.Await("the consumer "+c.spec.Name+" to finish the message", func() bool { return len(c.results) > 0 })
	c.last = <-c.results
	switch c.last.Settlement {
	case consumer.Retried:
		c.failures[key]++
	case consumer.Acknowledged, consumer.DeadLettered:
		delete(c.failures, key)
	}
	if c.last.Err == nil && c.last.Settlement != consumer.Acknowledged {
		c.last.Err = errors.New(string(c.last.Settlement) + " before the handler ran: " + c.last.Reason)
	}
	if errors.Is(c.last.Err, guard.ErrNoKey) { // a call had no idempotency key, which no retry can fix, so always fail the test
		c.env.Fatal("the handler would fail in production:", c.last.Err)
	}
	return c.last
}

type observer chan consumer.Result

func (o observer) Delivery(ctx context.Context, _ broker.Message) (context.Context, func(consumer.Result)) {
	return ctx, func(result consumer.Result) { o <- result }
}
