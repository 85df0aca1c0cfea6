package servicebus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// connection serves one sender or receiver, with an SDK client that can't open another connection.
//
// Turning the SDK's retries off is not enough. Completing, abandoning or dead-lettering a message retries and reconnects
// whatever the options say, a token refresh redials with no pause, and a sender stays on its dead connection. So the SDK is
// given a socket that is already open, and when that closes, this adapter makes a new connection.
type connection struct {
	net.Conn
	client  *client
	purpose purpose
	sdk     *azservicebus.Client

	ended      context.Context
	end        context.CancelFunc
	givenToSDK atomic.Bool
	lastRead   atomic.Pointer[time.Time]
}

// purpose is what a connection is used for: the Azure role that it needs, and its queue, topic or subscription.
type purpose struct {
	role, entity string
	prefix       string // prefix of the consumer's environment variables
	sessions     bool
}

const (
	receiverRole = "Azure Service Bus Data Receiver"
	senderRole   = "Azure Service Bus Data Sender"
)

// connectionEndedError has the NonRetriable method that stops each of the SDK's retry loops.
type connectionEndedError struct{}

func (connectionEndedError) Error() string { return "the connection has ended" }
func (connectionEndedError) NonRetriable() {}

// connect returns a connection on which attach has succeeded.
func (c *client) connect(ctx context.Context, use purpose, attach func(context.Context, *azservicebus.Client) error) (*connection, error) {
	dialling, cancel := c.settings.Bound(ctx)
	defer cancel()
	conn, err := c.dial(dialling, use)
	if err != nil {
		return nil, err
	}
	ctx, cancel = c.settings.Bound(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, conn.abort)() // the handshake ignores cancellation, and sees only the padded deadline
	if err := conn.roundTrip(ctx, func(ctx context.Context) error { return attach(ctx, conn.sdk) }); err != nil {
		conn.abort()
		return nil, err
	}
	return conn, nil
}

func (c *client) dial(ctx context.Context, use purpose) (*connection, error) {
	socket, err := c.endpoint.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect: %w", c.explain(use, err))
	}
	conn := &connection{Conn: socket, client: c, purpose: use}
	conn.ended, conn.end = context.WithCancel(context.Background())
	conn.sdk, err = c.endpoint.newClient(&azservicebus.ClientOptions{
		RetryOptions: azservicebus.RetryOptions{MaxRetries: noRetries},
		// Despite its name, this takes any stream, and speaks plain AMQP on it.
		NewWebSocketConn: func(context.Context, azservicebus.NewWebSocketConnArgs) (net.Conn, error) {
			if conn.givenToSDK.Swap(true) {
				return nil, connectionEndedError{}
			}
			return conn, nil
		},
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && c.connections == nil {
		err = errClosed
	}
	if err != nil {
		_ = conn.Close()
		return nil, c.redact.Error(err)
	}
	c.connections[conn] = struct{}{}
	context.AfterFunc(conn.ended, func() {
		_ = conn.sdk.Close(conn.ended) // stops its token refreshers
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.connections, conn)
	})
	return conn, nil
}

func (conn *connection) Read(data []byte) (int, error) {
	n, err := conn.Conn.Read(data)
	if n > 0 {
		conn.lastRead.Store(new(time.Now()))
	}
	return n, err
}

// Close is also how the SDK reports that the connection has failed.
func (conn *connection) Close() error {
	conn.end()
	return conn.Conn.Close()
}

func (conn *connection) abort() { _ = conn.Close() }

// closeGracefully closes the AMQP connection if the namespace answers in time, and the socket in any case.
func (conn *connection) closeGracefully(ctx context.Context) {
	defer conn.abort()
	ctx, cancel := conn.client.settings.Bound(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, conn.abort)()
	if conn.ended.Err() == nil {
		_ = conn.sdk.Close(ctx) // the socket is closed anyway
	}
}

func (conn *connection) readSince(moment time.Time) bool {
	last := conn.lastRead.Load()
	return last != nil && last.After(moment)
}

// roundTrip makes one request within the broker's timeout. A connection that receives nothing in that time is closed.
func (conn *connection) roundTrip(ctx context.Context, request func(context.Context) error) error {
	began := time.Now()
	ctx, cancel := conn.client.settings.Bound(ctx)
	defer cancel()
	err := conn.call(paddedDeadline{ctx}, request)
	if errors.Is(err, context.DeadlineExceeded) && !conn.readSince(began) {
		conn.abort()
	}
	return err
}

// paddedDeadline ends with its context, but reports a later deadline when less than two seconds are left.
//
// On a peek or a renewal, the SDK tells the server to answer a second before the deadline, so a timeout of a second
// would allow it no time at all. With the padding, the server gets at least half of the time that is left.
type paddedDeadline struct{ context.Context }

func (p paddedDeadline) Deadline() (time.Time, bool) {
	const sdkMargin = time.Second // azservicebus's serverTimeoutBuffer
	deadline, ok := p.Context.Deadline()
	return deadline.Add(max(sdkMargin-time.Until(deadline)/2, 0)), ok
}

// call runs a request until ctx or the connection ends.
func (conn *connection) call(ctx context.Context, request func(context.Context) error) (err error) {
	if conn.ended.Err() != nil {
		return connectionEndedError{}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(conn.ended, cancel)()
	defer func() {
		// The SDK panics on a message whose DeadLetterReason or DeadLetterErrorDescription isn't a string.
		if value := recover(); value != nil {
			conn.abort()
			err = fmt.Errorf("the SDK can't read a message of %q; remove it with another tool: %v", conn.purpose.entity, value)
		}
	}()

	switch err = request(ctx); {
	case err == nil:
		conn.client.succeeded.LoadOrStore(conn.purpose, true)
		return nil
	case errors.Is(err, context.Canceled) && conn.ended.Err() != nil:
		return connectionEndedError{}
	case !leavesLinkOpen(err):
		conn.abort()
	}
	return conn.client.explain(conn.purpose, err)
}
