// Package rabbitmq is the adapter for RabbitMQ, over AMQP 0-9-1.
//
// To redeliver a message, the adapter publishes a copy with its count in a header, and acknowledges the original only
// once the broker has confirmed the copy. So a crash can duplicate a message but not lose it, and the count means the
// same on every RabbitMQ version, although they differ in which requeues they count.
package rabbitmq

import (
	"context"
	"errors"
	"log/slog"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
)

// Settings are read from a RabbitMQ broker's environment variables. URL may be a comma-separated list of a cluster's nodes.
type Settings struct {
	broker.Settings
	broker.TLS
}

type client struct {
	settings Settings
	log      *slog.Logger
	redact   broker.Redactor
	// There are two connections because a broker short of memory or disk stops reading from those that
	// publish, and acks must still reach it.
	consuming, publishing *connector
}

// Open checks the settings, and leaves connecting to the first call.
func Open(name string, s Settings, log *slog.Logger) (broker.Broker, error) {
	d, err := newDialer(s)
	if err != nil {
		return nil, err
	}
	log = log.With("broker", name)
	return &client{
		settings: s, log: log, redact: d.redact,
		consuming:  &connector{dialer: d, name: name + " consuming", log: log, consumes: true},
		publishing: &connector{dialer: d, name: name + " publishing", log: log},
	}, nil
}

func (c *client) Settings() broker.Settings { return c.settings.Settings }

// withTimeout runs SDK calls, which take no context, and stops waiting for them after the timeout. They keep running
// until the broker answers or missed heartbeats close the connection.
func (c *client) withTimeout(ctx context.Context, calls func(context.Context) error) error {
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	return broker.Call(ctx, calls)
}

// cleanUp runs work even if ctx has ended, and stops waiting for it after the timeout.
func (c *client) cleanUp(ctx context.Context, work func()) error {
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	return broker.Await(ctx, work)
}

// roundTrip makes one request that may connect first.
func (c *client) roundTrip(ctx context.Context, on *connector, calls func(context.Context, *connection) error) error {
	return c.withTimeout(ctx, func(ctx context.Context) error {
		conn, err := on.connect(ctx)
		if err != nil {
			return err
		}
		stop := context.AfterFunc(ctx, conn.requestProbe)
		err = calls(ctx, conn)
		if ctx.Err() == nil {
			stop()
		}
		return c.redact.Error(err)
	})
}

// onChannel makes one round trip, on a channel of its own.
func (c *client) onChannel(ctx context.Context, request func(*amqp.Channel) error) error {
	return c.roundTrip(ctx, c.consuming, func(_ context.Context, conn *connection) error { return conn.onChannel(request) })
}

// openChannel returns a channel that is the caller's to close.
func (c *client) openChannel(ctx context.Context) (*amqp.Channel, error) {
	opened, result := make(chan *amqp.Channel, 1), make(chan error, 1)
	err := c.roundTrip(ctx, c.consuming, func(_ context.Context, conn *connection) error {
		channel, err := conn.Channel()
		if err == nil {
			opened <- channel
			go func() {
				if <-result != nil { // it opened too late
					_ = channel.Close()
				}
			}()
		}
		return err
	})
	if result <- err; err != nil {
		return nil, err
	}
	return <-opened, nil
}

func (c *client) Check(ctx context.Context) error {
	if err := c.onChannel(ctx, func(*amqp.Channel) error { return nil }); err != nil {
		return err
	}
	return c.publishing.blocked()
}

func (c *client) Close(ctx context.Context) error {
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	return errors.Join(c.consuming.close(ctx), c.publishing.close(ctx))
}

// refusal returns the broker's reason if it answered with the reply code.
func refusal(err error, code int) (reason string, refused bool) {
	if reply, ok := errors.AsType[*amqp.Error](err); ok && reply.Server && reply.Code == code {
		return reply.Reason, true
	}
	return "", false
}
