package grpcclient

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"
)

// sockets tracks when each connection last received data. A timeout ends only its own stream, so every later call
// would use a connection that has stopped responding. gRPC's solution is keepalive pings, but by default servers
// disconnect a client that sends them more often than every five minutes.
type sockets struct {
	credentials.TransportCredentials
	open sync.Map // of *socket
}

func (s *sockets) Clone() credentials.TransportCredentials { return s }

func (s *sockets) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := s.TransportCredentials.ClientHandshake(ctx, authority, raw)
	if err != nil {
		return nil, nil, err
	}
	watched := &socket{Conn: secured, raw: raw, owner: s, opened: time.Now()}
	s.open.Store(watched, nil)
	return watched, info, nil
}

// closeSilent makes gRPC replace each connection that has received nothing for the period.
func (s *sockets) closeSilent(period time.Duration) {
	for key := range s.open.Range {
		if watched := key.(*socket); time.Since(watched.opened)-time.Duration(watched.lastRead.Load()) >= period {
			_ = watched.raw.Close() // without TLS's close_notify, which could block
		}
	}
}

type socket struct {
	net.Conn
	raw      net.Conn
	owner    *sockets
	opened   time.Time
	lastRead atomic.Int64 // when the last read returned, as a duration since opened
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.lastRead.Store(int64(time.Since(s.opened)))
	return n, err
}

func (s *socket) Close() error {
	s.owner.open.Delete(s)
	return s.Conn.Close()
}
