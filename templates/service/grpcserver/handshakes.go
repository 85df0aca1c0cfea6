package grpcserver

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/stats"
)

// handshakes holds the connections that haven't finished the HTTP/2 handshake, so that shutdown can close them. grpc-go waits for
// them before it sends GOAWAY on any other connection, so one silent client would delay the shutdown.
type handshakes struct {
	timeout time.Duration // after which grpc-go has closed the connection itself
	conns   sync.Map      // from the remote address to the net.Conn
}

type trackingListener struct {
	net.Listener
	pending *handshakes
}

func (l trackingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		peer := conn.RemoteAddr().String()
		l.pending.conns.Store(peer, conn)
		time.AfterFunc(l.pending.timeout, func() { l.pending.conns.CompareAndDelete(peer, conn) })
	}
	return conn, err
}

func (h *handshakes) closeAll() {
	for _, conn := range h.conns.Range {
		_ = conn.(net.Conn).Close() // it has carried no call
	}
}

// TagConn is called once a connection's handshake is done.
func (h *handshakes) TagConn(ctx context.Context, info *stats.ConnTagInfo) context.Context {
	h.conns.Delete(info.RemoteAddr.String())
	return ctx
}

func (*handshakes) HandleConn(context.Context, stats.ConnStats) {}
