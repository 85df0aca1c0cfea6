package servicebus

import (
	"context"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/resgen/resgen/templates/worker/broker"
)

// sender is a connection to one queue or topic. Its other fields are set before ready is closed.
type sender struct {
	ready      chan struct{}
	connection *connection
	sdk        *azservicebus.Sender
	err        error
}

func (s *sender) dead() bool {
	select {
	case <-s.ready:
		return s.err != nil || s.connection.ended.Err() != nil
	default:
		return false
	}
}

func (c *client) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	if err := checkName(to.Queue); err != nil {
		return err
	}
	encoded, err := encode(m)
	if err != nil {
		return err
	}
	if err := c.send(ctx, to.Queue, encoded); err != nil {
		return fmt.Errorf("publish to %q: %w", to.Queue, err)
	}
	return nil
}

func (c *client) send(ctx context.Context, queue string, m *azservicebus.AMQPAnnotatedMessage) error {
	// Callers share one attempt to connect, which continues if they stop waiting.
	c.mu.Lock()
	s := c.senders[queue]
	if s == nil || s.dead() {
		s = &sender{ready: make(chan struct{})}
		c.senders[queue] = s
		go c.connectSender(s, queue)
	}
	c.mu.Unlock()

	select {
	case <-s.ready:
	case <-ctx.Done():
		return fmt.Errorf("connect: %w", ctx.Err())
	}
	if s.err != nil {
		return s.err
	}
	return s.connection.roundTrip(ctx, func(ctx context.Context) error { return s.sdk.SendAMQPAnnotatedMessage(ctx, m, nil) })
}

func (c *client) connectSender(s *sender, queue string) {
	defer close(s.ready)
	s.connection, s.err = c.connect(context.Background(), purpose{role: senderRole, entity: queue}, func(ctx context.Context, sdk *azservicebus.Client) (err error) {
		if s.sdk, err = sdk.NewSender(queue, nil); err != nil {
			return err
		}
		_, err = s.sdk.NewMessageBatch(ctx, nil) // attaches the link, and sends nothing
		return err
	})
}
