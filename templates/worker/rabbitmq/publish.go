package rabbitmq

import (
	"context"
	"errors"
	"strings"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
)

func (c *client) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	if err := checkName(to.Queue); err != nil {
		return err
	}
	p, err := encode(m)
	if err != nil {
		return err
	}
	return c.store(ctx, to, broker.Queue{Name: to.Queue}.DeadLetterName(), p)
}

// store returns nil once the queue has the message. If it has to declare the queue, deadLetterTo is its dead-letter queue.
func (c *client) store(ctx context.Context, to broker.Destination, deadLetterTo string, p amqp.Publishing) error {
	err := c.send(ctx, to.Queue, p)
	if errors.Is(err, errQueueMissing) && to.Declare {
		if err := c.declare(ctx, to.Queue, deadLetterTo, to.EnvPrefix); err != nil && !errors.Is(err, errArgumentsDiffer) {
			return err
		}
		err = c.send(ctx, to.Queue, p)
	}
	if errors.Is(err, errQueueMissing) && !to.Declare {
		return missingQueue(to.Queue, to.EnvPrefix)
	}
	if reason, failed := refusal(err, amqp.PreconditionFailed); failed && strings.Contains(reason, "message size") {
		err = broker.Rejectedf("%w; send less, or raise max_message_size at the server", err)
	}
	return explainDenial("publish to", to.Queue, err)
}

func (c *client) send(ctx context.Context, queue string, p amqp.Publishing) error {
	if err := c.publishing.blocked(); err != nil {
		return err
	}
	return c.roundTrip(ctx, c.publishing, func(ctx context.Context, conn *connection) error {
		s, err := conn.senders.take(conn.Connection)
		if err != nil {
			return err
		}
		err = s.send(ctx, queue, p)
		if err == nil || errors.Is(err, errQueueMissing) {
			conn.senders.keep(s)
		} else {
			_ = s.channel.Close() // otherwise a late confirmation would be mistaken for the next message's
		}
		return err
	})
}

// sender is a channel that publishes one message at a time. Neither a basic.return nor a channel error says which message
// caused it, and an error fails every other message on its channel.
type sender struct {
	channel *amqp.Channel
	returns chan amqp.Return
	closing chan *amqp.Error
}

func (s *sender) send(ctx context.Context, queue string, p amqp.Publishing) error {
	const mandatory, immediate = true, false
	confirmation, err := s.channel.PublishWithDeferredConfirmWithContext(ctx, amqp.DefaultExchange, queue, mandatory, immediate, p)
	if err != nil {
		return s.whyClosed(err)
	}
	stored, err := confirmation.WaitContext(ctx)
	switch {
	case err != nil:
		return err
	case !stored:
		return s.whyClosed(errors.New("the broker did not store the message; the queue is full, or has lost its quorum"))
	case len(s.returns) > 0: // a message that reached no queue is returned, and then confirmed all the same
		<-s.returns
		return errQueueMissing
	}
	return nil
}

// whyClosed returns the broker's reason for closing the channel, if any. It says more than the SDK's "not open" error.
func (s *sender) whyClosed(otherwise error) error {
	if s.channel.IsClosed() {
		if cause := <-s.closing; cause != nil {
			return cause
		}
	}
	return otherwise
}

// senderPool holds a connection's idle senders. It grows to the most that were needed at once.
type senderPool struct {
	mu   sync.Mutex
	idle []*sender
}

func (p *senderPool) keep(s *sender) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
}

func (p *senderPool) take(conn *amqp.Connection) (*sender, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		s := p.idle[last]
		p.idle = p.idle[:last]
		return s, nil
	}
	p.mu.Unlock()

	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	s := &sender{channel, channel.NotifyReturn(make(chan amqp.Return, 1)), channel.NotifyClose(make(chan *amqp.Error, 1))}
	if err := channel.Confirm(false); err != nil {
		_ = channel.Close()
		return nil, err
	}
	return s, nil
}
