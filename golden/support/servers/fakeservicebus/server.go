// Package fakeservicebus is a fake for Azure Service Bus that the unmodified SDK talks to, over AMQP 1.0.
//
// It has queues and topics in memory, with locks that expire, renewal, abandon, delivery counts, duplicate detection, sessions, a
// dead-letter sub-queue and peek. It has no batches, scheduling, deferral, expiry, session state or partitions. It follows Azure's
// documentation, so tests on it show that the SDK is called as intended, but not how Azure really behaves.
package fakeservicebus

import (
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// From Service Bus's quotas, in bytes.
const (
	// MaxMessageSize is that of the Standard tier.
	MaxMessageSize = 256 << 10

	maxPropertySize   = 32 << 10
	maxPropertiesSize = 64 << 10
)

// Server is one namespace. Its methods may be called from any goroutine.
type Server struct {
	listener net.Listener
	running  sync.WaitGroup

	mu          sync.Mutex // guards all the state of the server and its connections
	entities    map[string]*entity
	connections map[*connection]bool
	accepted    int
	tokens      []string
	refused     map[string]bool
	busy        bool
	stopped     bool
}

// Queue holds the settings of a queue or a subscription.
type Queue struct {
	Lock             time.Duration
	MaxDeliveryCount int // zero for no limit
	DetectDuplicates bool
	Sessions         bool // if set, receivers must ask for a session, and messages must have a session id
}

// Start serves on a free loopback port until the test ends.
func Start(t testing.TB) *Server { return StartTLS(t, nil) }

// StartTLS is Start with TLS, as for a client that signs in with a token.
func StartTLS(t testing.TB, config *tls.Config) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{listener: listener, entities: map[string]*entity{}, connections: map[*connection]bool{}, refused: map[string]bool{}}
	s.running.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { s.serve(socket, config) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		s.locked(func() { s.stopped = true })
		s.Drop()
		s.running.Wait()
	})
	return s
}

func (s *Server) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// Address is the host and port. The server never sends it to a client, so a test can put a proxy in front.
func (s *Server) Address() string { return s.listener.Addr().String() }

// ConnectionString returns the value of a broker's URL setting, for a fake at a host and port.
func ConnectionString(address string) string {
	return "Endpoint=sb://" + address + ";SharedAccessKeyName=fake;SharedAccessKey=not-a-real-key;UseDevelopmentEmulator=true"
}

// CreateQueue makes a queue and its dead-letter sub-queue.
func (s *Server) CreateQueue(name string, q Queue) { s.locked(func() { s.create(name, q) }) }

// CreateSubscription makes a subscription, and its topic if that is absent.
func (s *Server) CreateSubscription(topic, name string, q Queue) {
	s.locked(func() {
		if s.find(topic) == nil {
			s.entities[strings.ToLower(topic)] = &entity{server: s}
		}
		parent := s.find(topic)
		parent.subscriptions = append(parent.subscriptions, s.create(topic+"/Subscriptions/"+name, q))
	})
}

func (s *Server) create(path string, q Queue) *entity {
	dead := &entity{server: s, Queue: Queue{Lock: q.Lock}}
	e := &entity{server: s, Queue: q, dead: dead, seen: map[any]bool{}, sessionLocks: map[string]*sessionLock{}}
	s.entities[strings.ToLower(path)], s.entities[strings.ToLower(path+"/$DeadLetterQueue")] = e, dead
	return e
}

func (s *Server) find(path string) *entity { return s.entities[strings.ToLower(path)] }

// Depth counts a queue's messages, locked or not, and its dead letters.
func (s *Server) Depth(name string) (active, dead int) {
	s.locked(func() { active, dead = s.find(name).depth(), s.find(name).dead.depth() })
	return active, dead
}

// Drop closes every connection, as a failover does. Messages stay, and their locks last until they expire.
func (s *Server) Drop() {
	s.locked(func() {
		for c := range s.connections {
			_ = c.socket.Close()
		}
	})
}

// DetachLinks ends every link to a queue or topic and leaves the connections open, as Azure does with idle ones.
func (s *Server) DetachLinks() {
	s.locked(func() {
		for c := range s.connections {
			c.eachLink(func(l *link) {
				if l.entity != nil {
					l.detach("amqp:link:detach-forced", "the link was idle")
				}
			})
		}
	})
}

// Refuse sets whether new links to a path fail as unauthorized.
func (s *Server) Refuse(path string, refused bool) {
	s.locked(func() { s.refused[strings.ToLower(path)] = refused })
}

// Throttle sets whether sends and settlements fail with server-busy.
func (s *Server) Throttle(busy bool) { s.locked(func() { s.busy = busy }) }

// Connections returns how many connections are open, and how many have been accepted in total.
func (s *Server) Connections() (open, ever int) {
	s.locked(func() { open, ever = len(s.connections), s.accepted })
	return open, ever
}

// Tokens lists the access tokens that clients have presented. The fake accepts any token.
func (s *Server) Tokens() (tokens []string) {
	s.locked(func() { tokens = append(tokens, s.tokens...) })
	return tokens
}
