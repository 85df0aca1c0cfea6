//resgen:optional

package httpserver

import (
	"bufio"
	"context"
	"errors"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ErrDraining is the context.Cause of a stream's context once the process is shutting down. The client should reconnect.
var ErrDraining = errors.New("the server is draining")

// streamRoute serves long-lived requests, such as server-sent events and WebSockets. They have no deadline, and count towards the
// route's MAX_STREAMS instead of MAX_IN_FLIGHT.
type streamRoute struct {
	Route
	server *routedServer

	mu            sync.Mutex
	open, refused int
	lastWarning   time.Time
}

func (route *streamRoute) serve(w http.ResponseWriter, r *http.Request) {
	s := route.server
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	s.streamConns.Store(conn, nil)
	timed := &timeoutConn{Conn: conn, timeout: route.Settings.WriteTimeout}
	e := &exchange{ResponseWriter: streamWriter{w, timed}, draining: new(atomic.Bool), method: r.Method, path: r.URL.Path}
	e.draining.Store(true) // sends "Connection: close", so that the client reconnects through the load balancer
	parent := r.Context()
	if s.observer != nil {
		var done func(Answer)
		parent, done = s.observer.Request(r)
		defer func() { done(e.summarize(r)) }()
	}
	if e.shed = !route.admit(); e.shed {
		e.sendError(http.StatusServiceUnavailable)
		return
	}
	defer route.release()

	_ = conn.SetWriteDeadline(time.Time{}) // fails only on a closed connection, and then the first write fails too
	defer func() {
		_ = conn.SetWriteDeadline(time.Now().Add(timed.timeout)) // for the end of the response, which net/http writes
	}()
	e.ctx.request, e.ctx.deadline = context.WithValue(parent, routeKey{}, true), time.Now().Add(math.MaxInt64)
	ctx, cancel := context.WithCancelCause(e.ctx.request)
	defer cancel(nil)
	defer s.streams.add(&stream{cancel: cancel, timeout: timed.timeout, forceClose: func() {
		s.log.Warn("a stream was still open after its write timeout in the drain, and was closed; its handler should return when r.Context() ends",
			"route", route.Pattern)
		_ = conn.Close()
	}})()

	r = r.WithContext(ctx)
	if r.ContentLength != 0 {
		e.body = &limitedBody{ReadCloser: http.MaxBytesReader(w, r.Body, s.settings.MaxRequestSize)}
		r.Body = e.body
	}
	defer s.finish(e, r)
	s.handler.ServeHTTP(e, r)
}

// admit counts a new stream, or returns false if the route is at MAX_STREAMS. It logs at most one warning per REQUEST_TIMEOUT.
func (route *streamRoute) admit() bool {
	route.mu.Lock()
	defer route.mu.Unlock()
	if route.open < route.Settings.MaxStreams {
		route.open++
		return true
	}
	if route.refused++; time.Since(route.lastWarning) >= route.server.settings.RequestTimeout {
		route.server.log.Warn("refusing streams past "+route.Settings.EnvPrefix+"MAX_STREAMS",
			"route", route.Pattern, "max_streams", route.Settings.MaxStreams, "refused", route.refused)
		route.refused, route.lastWarning = 0, time.Now()
	}
	return false
}

func (route *streamRoute) release() {
	route.mu.Lock()
	defer route.mu.Unlock()
	route.open--
}

// streamSet holds the open streams of every route, so that shutdown can end them.
type streamSet struct {
	mu           sync.Mutex
	open         map[*stream]struct{}
	shuttingDown bool
}

type stream struct {
	cancel     context.CancelCauseFunc
	timeout    time.Duration
	forceClose func()

	drainOnce             sync.Once
	returned, forceClosed chan struct{}
}

func (set *streamSet) add(s *stream) (remove func()) {
	s.returned, s.forceClosed = make(chan struct{}), make(chan struct{})
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.open[s] = struct{}{}; set.shuttingDown {
		s.drain()
	}
	return func() {
		set.mu.Lock()
		defer set.mu.Unlock()
		delete(set.open, s)
		close(s.returned)
	}
}

// drain cancels the stream's context, and closes its connection if the handler hasn't returned within the timeout.
func (s *stream) drain() {
	s.drainOnce.Do(func() {
		s.cancel(ErrDraining)
		go func() {
			select {
			case <-s.returned:
			case <-time.After(s.timeout):
				s.forceClose()
				close(s.forceClosed)
			}
		}()
	})
}

// drain calls drain on each stream that is open now, and returns those streams.
func (set *streamSet) drain() []*stream {
	set.mu.Lock()
	defer set.mu.Unlock()
	for s := range set.open {
		s.drain()
	}
	return slices.Collect(maps.Keys(set.open))
}

// shutdown waits until every stream has ended or been closed, and reports whether a handler may still be running.
func (set *streamSet) shutdown(ctx context.Context) (stuck bool) {
	set.mu.Lock()
	set.shuttingDown = true
	set.mu.Unlock()
	for _, s := range set.drain() {
		select {
		case <-s.returned:
		case <-s.forceClosed:
			stuck = true
		case <-ctx.Done():
			return true
		}
	}
	return stuck
}

// timeoutConn closes itself if a write takes longer than the timeout, which happens when the client has stopped reading. It uses a
// timer instead of a write deadline, since WebSocket libraries set their own deadlines.
type timeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c *timeoutConn) startTimer() (stop func() bool) {
	return time.AfterFunc(c.timeout, func() { _ = c.Close() }).Stop // the write then fails
}

func (c *timeoutConn) Write(data []byte) (int, error) {
	defer c.startTimer()()
	return c.Conn.Write(data)
}

// streamWriter applies the timeout to every write, whether it goes through net/http or to a hijacked connection.
type streamWriter struct {
	http.ResponseWriter
	conn *timeoutConn
}

func (w streamWriter) Write(data []byte) (int, error) {
	defer w.conn.startTimer()()
	return w.ResponseWriter.Write(data)
}

func (w streamWriter) FlushError() error {
	defer w.conn.startTimer()()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w streamWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	_, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	return w.conn, bufio.NewReadWriter(buffers.Reader, bufio.NewWriter(w.conn)), nil
}

func (w streamWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
