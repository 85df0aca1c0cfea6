// Package memorybroker is an in-process fake, for brokers that have no embedded server.
//
// It has leases, redelivery delays, delivery counts and dead letters, so a consumer runs as it would in production. It doesn't test
// the real broker or its adapter, and its messages are lost when the process exits.
package memorybroker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

var errDown = errors.New("the in-memory broker is down")

// Server holds the queues. Brokers opened on one Server compete for messages, as replicas do. A queue is created on first use, even
// if broker.Queue.Declare is false, since there is no deployment to create it.
type Server struct {
	mu      sync.Mutex
	changed chan struct{} // closed and replaced on every change
	down    bool
	queues  map[string][]*entry
	dead    map[string][]*broker.DeadLetter // by the name of the queue that they came from
}

type entry struct {
	message broker.Message
	sentAt  time.Time
	count   int
	due     time.Time // when it can next be delivered: the end of its retry delay or lease
	holder  *delivery
}

// New returns an empty server.
func New() *Server {
	return &Server{changed: make(chan struct{}), queues: map[string][]*entry{}, dead: map[string][]*broker.DeadLetter{}}
}

// Open returns a client of the server.
func (s *Server) Open(settings broker.Settings) broker.Broker { return &client{s, settings} }

// Interrupt simulates a broker restart: every call fails until restore is called. Messages survive, but deliveries in progress can
// no longer be acknowledged, and their messages are delivered again.
func (s *Server) Interrupt() (restore func()) {
	s.update(func() {
		s.down = true
		s.requeueHeld(func(*delivery) bool { return true })
	})
	return func() { s.update(func() { s.down = false }) }
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// call applies a client's request under the lock, as update does. It fails while the server is down.
func (s *Server) call(ctx context.Context, change func() error) (err error) {
	s.update(func() {
		if err = s.reachable(ctx); err == nil {
			err = change()
		}
	})
	return err
}

func (s *Server) reachable(ctx context.Context) error {
	if s.down {
		return errDown
	}
	return ctx.Err()
}

func (s *Server) requeueHeld(matches func(*delivery) bool) {
	for _, queue := range s.queues {
		for _, e := range queue {
			if e.holder != nil && matches(e.holder) {
				e.holder, e.due = nil, time.Time{}
			}
		}
	}
}

func (s *Server) enqueue(queue string, m broker.Message) {
	s.queues[queue] = append(s.queues[queue], &entry{message: clone(m), sentAt: time.Now()})
}

func clone(m broker.Message) broker.Message {
	m.Headers, m.Body = maps.Clone(m.Headers), bytes.Clone(m.Body)
	return m
}

type client struct {
	server   *Server
	settings broker.Settings
}

func (c *client) Settings() broker.Settings   { return c.settings }
func (c *client) Close(context.Context) error { return nil }

func (c *client) Check(ctx context.Context) error {
	return c.server.call(ctx, func() error { return nil })
}

func (c *client) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	if err := c.Check(ctx); err != nil {
		return nil, err
	}
	return &subscription{client: c, queue: q}, nil
}

func (c *client) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	return c.server.call(ctx, func() error {
		c.server.enqueue(to.Queue, m)
		return nil
	})
}

func (c *client) DeadLetters(ctx context.Context, q broker.Queue, visit func(broker.DeadLetter) (bool, error)) error {
	s := c.server
	var deadLetters []*broker.DeadLetter
	err := s.call(ctx, func() error {
		deadLetters = slices.Clone(s.dead[q.Name])
		return nil
	})
	if err != nil {
		return err
	}
	for _, dead := range deadLetters {
		shown := *dead
		shown.Message = clone(dead.Message)
		redrive, err := visit(shown)
		if err != nil {
			return err
		}
		if !redrive {
			continue
		}
		err = s.call(ctx, func() error {
			if at := slices.Index(s.dead[q.Name], dead); at >= 0 {
				s.dead[q.Name] = slices.Delete(s.dead[q.Name], at, at+1)
				s.enqueue(q.Name, dead.Message)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("redrive: %w", err)
		}
	}
	return nil
}
