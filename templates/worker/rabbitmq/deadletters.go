package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/rabbitmq/rabbitmqlimits"
)

// deadLetterCopy copies raw for a dead-letter queue. It adds the reason, details and origin headers only if they fit, since
// the broker drops a connection that sends headers larger than a frame.
func deadLetterCopy(raw *amqp.Delivery, details broker.DeadLetter, origin string) (p amqp.Publishing, hasReason bool) {
	p = withoutReason(raw)
	if headersSize(p.Headers) > maxHeaders {
		return p, false
	}
	details.Message = broker.Message{}
	for name, value := range details.Encode().Headers {
		p.Headers[name] = value
	}
	p.Headers[headerOrigin] = origin
	return p, true
}

func withoutReason(raw *amqp.Delivery) amqp.Publishing {
	p := copyOf(raw)
	delete(p.Headers, broker.HeaderReason)
	delete(p.Headers, broker.HeaderDetails)
	return p
}

// readDeadLetter decodes a dead letter, including one that RabbitMQ dead-lettered itself, under a policy or because it expired.
func readDeadLetter(raw *amqp.Delivery) (dead broker.DeadLetter, origin string) {
	dead, origin = broker.DecodeDeadLetter(decode(raw)), text(raw.Headers[headerOrigin])
	if deaths, _ := raw.Headers["x-death"].([]any); len(deaths) > 0 {
		latest, _ := deaths[0].(amqp.Table)
		dead.Reason = "RabbitMQ dead-lettered it: " + text(latest["reason"])
		dead.DeadAt, _ = latest["time"].(time.Time)
		dead.SentAt, origin = raw.Timestamp, text(latest["queue"])
	}
	return dead, origin
}

// deadLetterScan is one pass over a dead-letter queue. AMQP can't browse, so it gets each message, and requeues those
// that stay.
type deadLetterScan struct {
	*client
	queue     broker.Queue
	channel   *amqp.Channel
	taken     []uint64 // delivery tags of the messages to requeue at the end
	replacing bool
}

func (c *client) DeadLetters(ctx context.Context, q broker.Queue, visit func(broker.DeadLetter) (bool, error)) error {
	if err := broker.CheckQueueNames(q, checkName); err != nil {
		return err
	}
	switch err := c.find(ctx, q.DeadLetterName()); {
	case errors.Is(err, errQueueMissing) && q.Declare: // the consumer has never run
		return nil
	case errors.Is(err, errQueueMissing):
		return missingQueue(q.DeadLetterName(), q.EnvPrefix)
	case err != nil:
		return err
	}
	channel, err := c.openChannel(ctx)
	if err != nil {
		return err
	}
	s := &deadLetterScan{client: c, queue: q, channel: channel}
	defer s.end(ctx)

	for seen, total := 0, 1; seen < total; seen++ {
		raw, err := s.next(ctx)
		if raw == nil {
			return err
		}
		if seen == 0 {
			total += int(raw.MessageCount)
		}
		dead, origin := readDeadLetter(raw)
		redrive := false
		if cmp.Or(origin, q.Name) == q.Name || rabbitmqlimits.IsPartitionOf(q.Name, origin) { // several queues can share one dead-letter queue
			redrive, err = visit(dead)
		}
		if redrive && err == nil {
			err = s.redrive(ctx, raw)
		} else {
			s.keep(ctx, raw)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// next returns nil at the end of the queue.
func (s *deadLetterScan) next(ctx context.Context) (*amqp.Delivery, error) {
	var raw amqp.Delivery
	var found bool
	err := s.withTimeout(ctx, func(context.Context) (err error) {
		raw, found, err = s.channel.Get(s.queue.DeadLetterName(), false)
		return s.redact.Error(err)
	})
	if err != nil || !found {
		return nil, explainDenial("read the queue", s.queue.DeadLetterName(), err)
	}
	return &raw, nil
}

func (s *deadLetterScan) ack(ctx context.Context, raw *amqp.Delivery) error {
	return s.withTimeout(ctx, func(context.Context) error { return s.redact.Error(raw.Ack(false)) })
}

func (s *deadLetterScan) redrive(ctx context.Context, raw *amqp.Delivery) error {
	if err := s.store(ctx, broker.Destination{Queue: s.queue.Name, EnvPrefix: s.queue.EnvPrefix}, "", withoutReason(raw)); err != nil {
		return fmt.Errorf("redrive: %w", err)
	}
	if err := s.ack(ctx, raw); err != nil {
		return fmt.Errorf("the message is back on the queue, but is also still a dead letter: %w", err)
	}
	return nil
}

// keep leaves a message in the dead-letter queue. A requeue counts as a delivery, so under a delivery limit, which the
// adapter can't see, enough listings would drop the message. A message that has been requeued before is therefore replaced
// by a fresh copy, and so are all later messages, to keep their order.
func (s *deadLetterScan) keep(ctx context.Context, raw *amqp.Delivery) {
	if s.replacing = s.replacing || counter(raw, headerDeliveryCount) > 0; s.replacing {
		dead, origin := readDeadLetter(raw)
		fresh, _ := deadLetterCopy(raw, dead, origin)
		if s.store(ctx, broker.Destination{Queue: s.queue.DeadLetterName()}, "", fresh) == nil {
			_ = s.ack(ctx, raw) // if the channel has ended, the next read says so
			return
		}
	}
	s.taken = append(s.taken, raw.DeliveryTag)
}

// end requeues the messages one by one, since closing the channel alone would reorder them.
func (s *deadLetterScan) end(ctx context.Context) {
	_ = s.cleanUp(ctx, func() {
		for _, tag := range s.taken {
			_ = s.channel.Nack(tag, false, true) // a closed channel has requeued them already
		}
		_ = s.channel.Close()
	})
}
