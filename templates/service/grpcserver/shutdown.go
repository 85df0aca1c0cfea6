package grpcserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
)

const (
	streamEndDivisor    = 20 // streams are ended 1/20 of SHUTDOWN_GRACE after GOAWAY, so that clients read GOAWAY first
	responseTimeDivisor = 4  // the last responses get 1/4 of REQUEST_TIMEOUT to reach their callers
)

// Serve accepts connections until Shutdown.
func (s *Server) Serve(listener net.Listener) error {
	go s.health.poll(s.serving)
	if err := s.grpc.Serve(trackingListener{listener, s.pending}); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Drain makes the health service answer NOT_SERVING. It sends no GOAWAY yet, because until DRAIN_DELAY has passed a load balancer
// may route a reconnecting client back to this replica.
func (s *Server) Drain() { s.health.Shutdown() }

// Shutdown stops accepting connections, sends GOAWAY, ends the long-lived streams, and waits for the handlers. If ctx ends first it
// cancels them, and lists them in its error. The handler of a stream that Shutdown ended gets REQUEST_TIMEOUT to return. If it
// takes longer, that is logged but isn't an error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.stopServing()
	s.Drain()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.grpc.GracefulStop()
	}()
	defer time.AfterFunc(s.settings.ShutdownGrace/streamEndDivisor, func() {
		s.pending.closeAll()
		s.endStreams()
	}).Stop()

	s.awaitHandlers(ctx, closed, time.Now().Add(s.settings.ShutdownGrace/streamEndDivisor))
	abandoned, stuck := s.describeRunning(false), s.describeRunning(true)
	s.pending.closeAll()
	s.grpc.Stop()
	if stuck != "" {
		s.log.Warn("a stream's handler was still running after the drain had ended the stream; it should return when stream.Context() ends", "methods", stuck)
	}
	if abandoned != "" {
		return errors.New("abandoned after SHUTDOWN_GRACE: " + abandoned)
	}
	return nil
}

// awaitHandlers returns when no call is running, and every stream's handler and every connection has ended or used up its time.
// Connections need a time limit, because one stays open for as long as its client leaves a stream's messages unread.
func (s *Server) awaitHandlers(ctx context.Context, closed <-chan struct{}, streamsEnd time.Time) {
	for {
		s.mu.Lock()
		var hasCalls, hasStreams bool
		for key := range s.running {
			hasCalls, hasStreams = hasCalls || !key.endsInDrain, hasStreams || key.endsInDrain
		}
		quietFor := min(time.Since(s.lastCall), time.Since(streamsEnd))
		s.mu.Unlock()

		var quiet <-chan time.Time
		if !hasCalls {
			var remaining time.Duration
			if closed != nil {
				remaining = s.settings.RequestTimeout/responseTimeDivisor - quietFor
			}
			if hasStreams {
				remaining = max(remaining, s.settings.RequestTimeout-time.Since(streamsEnd))
			}
			if remaining <= 0 {
				return
			}
			quiet = time.After(remaining)
		}
		select {
		case <-closed:
			closed = nil
		case <-s.changed:
		case <-quiet:
		case <-ctx.Done():
			return
		}
	}
}

// handlerKey is the key by which running handlers are counted.
type handlerKey struct {
	method      string
	endsInDrain bool // true for a long-lived stream, which shutdown ends instead of waiting for it to finish
}

func (s *Server) begin(key handlerKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[key]++
}

func (s *Server) end(key handlerKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[key]--; s.running[key] == 0 {
		delete(s.running, key)
	}
	s.lastCall = time.Now()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *Server) describeRunning(endsInDrain bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var methods []string
	for key, count := range s.running {
		switch {
		case key.endsInDrain != endsInDrain:
		case count > 1:
			methods = append(methods, fmt.Sprintf("%s (%d calls)", key.method, count))
		default:
			methods = append(methods, key.method)
		}
	}
	slices.Sort(methods)
	return strings.Join(methods, ", ")
}
