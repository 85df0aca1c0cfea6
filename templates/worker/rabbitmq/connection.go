package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
)

var errClosed = errors.New("the broker is closed")

// connector holds one connection, and dials a new one on demand after that has closed.
type connector struct {
	dialer   *dialer
	name     string // shown in the broker's list of connections
	log      *slog.Logger
	consumes bool

	mu     sync.Mutex
	latest *connection // may be dialling or dead
	closed bool
}

// connection is the result of one dial. Its first three fields are set by the time dialled is closed.
type connection struct {
	*amqp.Connection
	socket  net.Conn
	err     error
	dialled chan struct{}

	alarm         atomic.Pointer[amqp.Blocking]
	senders       senderPool
	probeRequests chan struct{} // see watchQuorum
}

// connect returns a live connection. Callers share one dial, which continues if they stop waiting.
func (c *connector) connect(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return nil, errClosed
	}
	conn := c.latest
	if conn == nil || conn.err != nil || conn.Connection != nil && conn.IsClosed() {
		conn = &connection{dialled: make(chan struct{}), probeRequests: make(chan struct{}, 1)}
		c.latest = conn
		go c.dial(conn)
	}
	c.mu.Unlock()

	select {
	case <-conn.dialled:
		return conn, conn.err
	case <-ctx.Done():
		return nil, fmt.Errorf("connect: %w", ctx.Err())
	}
}

func (c *connector) dial(conn *connection) {
	defer close(conn.dialled)
	to, leave := c.dialer.current()
	sdk, socket, err := c.dialer.dial(to, c.name)
	if err != nil {
		leave()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && c.closed {
		_, err = socket.Close(), errClosed
	}
	if conn.err = err; err != nil {
		return
	}
	conn.Connection, conn.socket = sdk, socket
	if len(c.dialer.nodes) > 1 {
		go c.watchQuorum(conn, leave)
	}
	alarms := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() {
		for alarm := range alarms {
			conn.alarm.Store(&alarm)
		}
		conn.alarm.Store(nil)
	}()
}

// onChannel runs a request on a new channel, since the broker closes a channel when it refuses a request on it.
func (conn *connection) onChannel(request func(*amqp.Channel) error) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	defer func() { _ = channel.Close() }() // only the request's result matters
	return request(channel)
}

// blocked reports a resource alarm that the broker has announced on this connection.
func (c *connector) blocked() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil {
		return nil
	}
	if alarm := c.latest.alarm.Load(); alarm != nil && alarm.Active {
		return fmt.Errorf("the broker takes no messages until its alarm clears: %s", alarm.Reason)
	}
	return nil
}

func (c *connector) close(ctx context.Context) error {
	blocked := c.blocked() != nil
	c.mu.Lock()
	conn := c.latest
	open := !c.closed && conn != nil && conn.Connection != nil // a dial in progress closes its own connection
	c.closed = true
	c.mu.Unlock()
	if !open {
		return nil
	}
	defer func() { _ = conn.socket.Close() }()
	if blocked {
		return nil
	}
	return broker.Await(ctx, func() { _ = conn.Close() }) // it fails only on a connection that has ended
}
