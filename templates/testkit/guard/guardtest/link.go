package guardtest

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Link is a TCP proxy to a server on loopback, whose connections a test can cut.
type Link struct {
	// Address is the host and port to connect to.
	Address string

	t        testing.TB
	upstream string
	wire     *Wire
	running  sync.WaitGroup
	silenced atomic.Int64 // connections are numbered as they open; those up to this number forward no data
	opened   atomic.Int64

	mu       sync.Mutex
	listener net.Listener
	current  context.Context // cancelling it closes the open connections
	sever    context.CancelFunc
}

// Wire makes a Link inject a script's faults for a real server, which must answer each request before it reads the next.
// Every request still reaches the server: it counts as arrived when the reply comes back, and the fault is applied to the reply.
type Wire struct {
	Script *Script
	// Marker is text that identifies the requests to count and inject faults into. It must not occur in the connection's handshake.
	Marker string
	// Replies holds what the faults Throttle and Decline send instead of the server's reply.
	Replies map[Fault]string
}

// NewLink starts a link to upstream, a host and port, and closes it when the test ends. wire may be nil.
func NewLink(t testing.TB, upstream string, wire *Wire) *Link {
	l := &Link{Address: "127.0.0.1:0", t: t, upstream: upstream, wire: wire}
	l.current, l.sever = context.WithCancel(context.Background())
	l.Accept()
	l.Address = l.listener.Addr().String()
	t.Cleanup(func() {
		l.Refuse()
		l.running.Wait()
	})
	return l
}

// Sever closes every connection.
func (l *Link) Sever() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sever()
	l.current, l.sever = context.WithCancel(context.Background())
}

// Silence leaves the connections open but drops their data, as when a machine disappears. New connections work.
func (l *Link) Silence() { l.silenced.Store(l.opened.Load()) }

// Refuse closes the port and every connection.
func (l *Link) Refuse() {
	l.mu.Lock()
	_ = l.listener.Close() // it may be closed already
	l.sever()
	l.mu.Unlock()
	l.running.Wait()
}

// Accept opens the port again.
func (l *Link) Accept() {
	listener, err := net.Listen("tcp", l.Address)
	if err != nil {
		l.t.Fatal(err)
	}
	l.Sever()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listener = listener
	l.running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			l.running.Go(func() { l.proxy(client) })
		}
	})
}

func (l *Link) proxy(client net.Conn) {
	l.mu.Lock()
	ctx, disconnect := context.WithCancel(l.current)
	l.mu.Unlock()
	defer disconnect()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	server, err := new(net.Dialer).DialContext(ctx, "tcp", l.upstream)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })

	c := &connection{link: l, ctx: ctx, number: l.opened.Add(1), client: client, server: server}
	l.running.Go(func() {
		defer disconnect()
		_, _ = io.Copy(writerFunc(c.request), client) // ends when either side does
	})
	_, _ = io.Copy(writerFunc(c.reply), server)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

type connection struct {
	link           *Link
	ctx            context.Context // ends just before the connection is closed
	number         int64
	client, server net.Conn
	awaitingReply  atomic.Bool // a request with Wire.Marker has been forwarded, and its reply hasn't come yet
	hung           bool
}

func (c *connection) silent() bool { return c.ctx.Err() != nil || c.number <= c.link.silenced.Load() }

func (c *connection) request(p []byte) (int, error) {
	if c.silent() {
		return len(p), nil
	}
	if wire := c.link.wire; wire != nil && bytes.Contains(p, []byte(wire.Marker)) {
		c.awaitingReply.Store(true)
	}
	return c.server.Write(p)
}

func (c *connection) reply(p []byte) (int, error) {
	if c.awaitingReply.Swap(false) {
		switch fault := c.link.wire.Script.Next(); fault {
		case Answer:
		case Hang:
			c.hung = true
		case Drop:
			return 0, net.ErrClosed
		case Throttle, Decline:
			_, err := io.WriteString(c.client, c.link.wire.Replies[fault])
			return len(p), err
		}
	}
	if c.hung || c.silent() {
		return len(p), nil
	}
	return c.client.Write(p)
}
