// Package servicebus is the adapter for Azure Service Bus.
//
// The adapter creates no queues, topics or subscriptions: the deployment must. Service Bus can't delay a redelivery, so this
// process keeps a message locked during its backoff. Dead letters go to the queue's own dead-letter sub-queue.
package servicebus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/servicebus/servicebuslimits"
)

// Settings are read from environment variables. URL is the namespace's host, or the emulator's connection string.
type Settings struct {
	broker.Settings
	ClientID string `env:"CLIENT_ID"`   // optional: the identity to sign in as
	CAFile   string `env:"TLS_CA_FILE"` // optional: PEM; trusted in place of the system's roots
}

var errClosed = errors.New("the broker is closed")

type client struct {
	settings  Settings
	endpoint  endpoint
	redact    broker.Redactor
	log       *slog.Logger
	succeeded sync.Map // the set of purpose values (role and entity) for which a request has succeeded

	mu          sync.Mutex
	connections map[*connection]struct{} // those that are open; nil after Close
	senders     map[string]*sender       // by queue: the latest, which may be connecting or dead
}

// Open checks the settings, and leaves connecting and signing in to the first call.
func Open(name string, s Settings, log *slog.Logger) (broker.Broker, error) {
	e, err := newEndpoint(s)
	if err != nil {
		return nil, err
	}
	return &client{
		settings: s, endpoint: e, redact: broker.NewRedactor(s.URL, e.address), log: log.With("broker", name),
		connections: map[*connection]struct{}{}, senders: map[string]*sender{},
	}, nil
}

func (c *client) Settings() broker.Settings { return c.settings.Settings }

func checkName(queue string) error {
	return broker.BadName("queue", queue, servicebuslimits.CheckQueue(queue))
}

// hasReadLately reports whether an open connection has received data within the timeout.
func (c *client) hasReadLately() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for conn := range c.connections {
		if conn.ended.Err() == nil && conn.readSince(time.Now().Add(-c.settings.Timeout)) {
			return true
		}
	}
	return false
}

// Check passes if a connection has just received data. Otherwise it gets a token and makes a connection of its own, which
// needs no role and is not a billed operation.
func (c *client) Check(ctx context.Context) error {
	if c.hasReadLately() {
		return nil
	}
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	conn, err := c.dial(ctx, purpose{})
	if err != nil {
		return err
	}
	defer conn.abort()
	defer context.AfterFunc(ctx, conn.abort)()
	amqpConn, err := amqp.NewConn(ctx, conn, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous(), HostName: c.endpoint.host})
	if err != nil {
		return fmt.Errorf("connect: %w", c.redact.Error(err))
	}
	_ = amqpConn.Close() // it has answered
	return nil
}

func (c *client) Close(ctx context.Context) error {
	c.mu.Lock()
	connections := c.connections
	c.connections = nil
	c.mu.Unlock()
	var closing sync.WaitGroup
	for conn := range connections {
		closing.Go(func() { conn.closeGracefully(ctx) })
	}
	closing.Wait()
	return nil
}
