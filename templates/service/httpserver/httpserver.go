// Package httpserver serves the API with a deadline and a body limit on every request, panic recovery, load shedding
// and graceful shutdown.
package httpserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/service/service"
)

const (
	responseTimeDivisor = 4  // a handler that has timed out gets 1/4 of REQUEST_TIMEOUT more to write its error
	idleTimeDivisor     = 20 // idle connections are closed after 1/20 of SHUTDOWN_GRACE with no traffic
)

// Attach makes the service serve handler on PORT.
func Attach(svc *service.Service, handler http.Handler) {
	svc.AddServer(service.API, svc.Settings().Port, New(svc.Settings(), handler, svc.Log()))
}

// Server is a service.Server for HTTP.
type Server struct {
	settings service.Settings
	handler  http.Handler
	log      *slog.Logger
	http     *http.Server

	//resgen:with observer.go
	observer Observer // nil without telemetry

	//resgen:with sharedlimit.go
	shared SharedLimit // nil if no other server counts towards MAX_IN_FLIGHT

	cancelRequests context.CancelFunc
	accepting      context.Context
	stopAccepting  context.CancelFunc
	draining       atomic.Bool
	connections    atomic.Int64
	acceptLoops    atomic.Int64  // running calls of Serve, each of which may be about to add a connection
	activity       chan struct{} // signaled after Drain, when a connection changes state or a request ends

	mu           sync.Mutex
	inFlight     map[*exchange]struct{}
	lastActivity time.Time
	refused      int // requests rejected since the last warning
	lastWarning  time.Time
}

// New returns a server for handler. It panics if the handler is nil or a limit is zero, since every request would fail.
func New(settings service.Settings, handler http.Handler, log *slog.Logger) *Server {
	if v := reflect.ValueOf(handler); handler == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil() {
		panic("httpserver: the handler is nil; return one from api.New, such as http.NewServeMux()")
	} else if settings.RequestTimeout <= 0 || settings.MaxInFlight <= 0 {
		panic("httpserver: REQUEST_TIMEOUT and MAX_IN_FLIGHT must be above zero; a project of kind worker has neither, so use kind service")
	}
	s := &Server{
		settings: settings, handler: handler, log: log,
		activity: make(chan struct{}, 1), inFlight: map[*exchange]struct{}{},
	}
	var requests context.Context // SIGTERM doesn't cancel it; only the end of SHUTDOWN_GRACE does
	requests, s.cancelRequests = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.serve(w, r, settings.RequestTimeout, settings.MaxRequestSize)
		}),
		ReadHeaderTimeout: settings.RequestTimeout,
		ReadTimeout:       settings.RequestTimeout,
		WriteTimeout:      settings.RequestTimeout + settings.RequestTimeout/responseTimeDivisor,
		IdleTimeout:       settings.IdleTimeout,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ConnState:         s.trackConn,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return s
}

// Serve accepts connections until Shutdown.
func (s *Server) Serve(listener net.Listener) error {
	s.acceptLoops.Add(1)
	defer s.wake()
	defer s.acceptLoops.Add(-1)
	defer context.AfterFunc(s.accepting, func() { _ = listener.Close() })() // makes the call below return
	err := s.http.Serve(listener)
	if s.accepting.Err() != nil {
		return nil
	}
	return err
}

// Drain makes each later response carry "Connection: close", so that clients reconnect. Idle connections stay open: closing one
// races with a request that is already on its way.
func (s *Server) Drain() {
	s.draining.Store(true)
	s.noteActivity()
}

// Shutdown stops accepting, and waits for the requests in flight. If ctx ends first it cancels them, and lists them in its error.
func (s *Server) Shutdown(ctx context.Context) error {
	if !s.draining.Load() {
		s.Drain()
	}
	s.stopAccepting()
	// http.Server.Shutdown drops a request that it has read but not yet handled, so it is called only once traffic has stopped.
	s.awaitQuiet(ctx)
	_ = s.http.Shutdown(ctx) // unfinished requests are listed next
	abandoned := s.describeInFlight()
	_ = s.http.Close() // before the cancellation, so that no partial response looks complete
	s.cancelRequests()
	if abandoned != "" {
		return errors.New("abandoned after SHUTDOWN_GRACE: " + abandoned)
	}
	return nil
}

// awaitQuiet returns when no request is in flight, and every connection has closed or has been idle long enough.
func (s *Server) awaitQuiet(ctx context.Context) {
	for {
		s.mu.Lock()
		busy := len(s.inFlight) > 0 || s.acceptLoops.Load() > 0
		remaining := s.settings.ShutdownGrace/idleTimeDivisor - time.Since(s.lastActivity)
		s.mu.Unlock()

		var quiet <-chan time.Time
		if !busy {
			if remaining <= 0 || s.connections.Load() == 0 {
				return
			}
			quiet = time.After(remaining)
		}
		select {
		case <-s.activity:
		case <-quiet:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) trackConn(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.connections.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.connections.Add(-1)
	}
	s.noteActivity()
}

func (s *Server) noteActivity() {
	if !s.draining.Load() {
		return
	}
	s.mu.Lock()
	s.lastActivity = time.Now()
	s.mu.Unlock()
	s.wake()
}

// wake makes awaitQuiet check again.
func (s *Server) wake() {
	select {
	case s.activity <- struct{}{}:
	default:
	}
}

func (s *Server) describeInFlight() string {
	counts := map[string]int{}
	s.mu.Lock()
	for e := range s.inFlight {
		counts[e.method+" "+e.path]++
	}
	s.mu.Unlock()
	requests := slices.Sorted(maps.Keys(counts))
	for i, request := range requests {
		if counts[request] > 1 {
			requests[i] = fmt.Sprintf("%s (%d requests)", request, counts[request])
		}
	}
	return strings.Join(requests, ", ")
}

// serve runs the handler under the timeout, body limit and MAX_IN_FLIGHT. It runs for every request, so it starts no goroutine and
// logs nothing unless something is wrong.
func (s *Server) serve(w http.ResponseWriter, r *http.Request, timeout time.Duration, maxSize int64) {
	e := &exchange{ResponseWriter: w, draining: &s.draining, method: r.Method, path: r.URL.Path}
	parent := r.Context()
	//resgen:with observer.go
	if s.observer != nil {
		var done func(Answer)
		parent, done = s.observer.Request(r)
		defer func() { done(e.summarize(r)) }() // by then r is the copy on which the router has set its pattern
	}
	if r.ContentLength > maxSize {
		e.Header().Set("Connection", "close") // so that net/http doesn't read the oversized body
		e.sendError(http.StatusRequestEntityTooLarge)
		return
	}
	if !s.admit(e) {
		//resgen:with observer.go
		e.shed = true
		e.sendError(http.StatusServiceUnavailable)
		return
	}
	defer s.release(e)

	e.ctx.request, e.ctx.deadline = parent, time.Now().Add(timeout)
	r = r.WithContext(&e.ctx)
	if r.ContentLength < 0 { // net/http limits any other body to its declared length
		e.body = &limitedBody{ReadCloser: http.MaxBytesReader(w, r.Body, maxSize)}
		r.Body = e.body
	}
	defer s.finish(e, r)
	s.handler.ServeHTTP(e, r)
}

// finish recovers from a panic, and sets the status if the handler wrote nothing, which net/http would send as 200.
func (s *Server) finish(e *exchange, r *http.Request) {
	if r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll() // net/http would, but it doesn't see this copy of the request
	}
	cause := recover()
	if cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
		s.log.ErrorContext(r.Context(), "handler panicked",
			"method", e.method, "path", e.path, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		if !e.begun {
			clear(e.Header()) // the handler's headers don't belong on the error response
			e.sendError(http.StatusInternalServerError)
			return
		}
	}
	switch {
	case cause != nil:
		//resgen:with observer.go
		e.aborted = true
		panic(http.ErrAbortHandler) // closes the connection, so that a partial response doesn't look complete
	case e.begun:
	case e.body.overflowed():
		e.sendError(http.StatusRequestEntityTooLarge)
	case e.ctx.ended():
		e.sendError(http.StatusGatewayTimeout)
	default:
		e.begin()
	}
}

// admit takes one of the MAX_IN_FLIGHT slots, if one is free.
func (s *Server) admit(e *exchange) bool {
	//resgen:with sharedlimit.go
	if s.shared != nil {
		return s.admitShared(e)
	}
	s.mu.Lock()
	if len(s.inFlight) < s.settings.MaxInFlight {
		s.inFlight[e] = struct{}{}
		s.mu.Unlock()
		return true
	}
	// One warning per request timeout: a line for each refusal would add to the overload.
	s.refused++
	refused, warn := s.refused, time.Since(s.lastWarning) >= s.settings.RequestTimeout
	if warn {
		s.refused, s.lastWarning = 0, time.Now()
	}
	s.mu.Unlock()
	if warn {
		s.log.Warn("refusing requests past MAX_IN_FLIGHT", "max_in_flight", s.settings.MaxInFlight, "refused", refused)
	}
	return false
}

func (s *Server) release(e *exchange) {
	//resgen:with sharedlimit.go
	if s.shared != nil {
		s.shared.Release()
	}
	s.mu.Lock()
	delete(s.inFlight, e)
	s.mu.Unlock()
	s.noteActivity()
}

// deadlineContext behaves like context.WithDeadline, but creates its timer only when Done or Err is first called,
// which saves the allocations for a handler that waits for nothing.
type deadlineContext struct {
	request  context.Context // net/http cancels it when the handler returns, which stops the timer
	deadline time.Time
	timed    atomic.Pointer[timerContext]
}

type timerContext struct {
	context.Context
	cancel context.CancelFunc
}

func (c *deadlineContext) withTimer() context.Context {
	if c.timed.Load() == nil {
		timed := new(timerContext)
		timed.Context, timed.cancel = context.WithDeadline(c.request, c.deadline)
		if !c.timed.CompareAndSwap(nil, timed) {
			timed.cancel()
		}
	}
	return c.timed.Load()
}

func (c *deadlineContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *deadlineContext) Done() <-chan struct{}       { return c.withTimer().Done() }
func (c *deadlineContext) Err() error                  { return c.withTimer().Err() }

// Value uses the context that has the timer, so that package context can link derived contexts to it without a goroutine.
func (c *deadlineContext) Value(key any) any {
	if timed := c.timed.Load(); timed != nil {
		return timed.Value(key)
	}
	return c.request.Value(key)
}

// ended reports whether Err would be non-nil, without creating the timer.
func (c *deadlineContext) ended() bool {
	return c.request.Err() != nil || !time.Now().Before(c.deadline)
}

// exchange is the http.ResponseWriter of one request. It records when the response begins, and keeps the features of
// net/http's own writer: flushing, hijacking, sendfile and http.ResponseController.
type exchange struct {
	http.ResponseWriter
	ctx          deadlineContext
	draining     *atomic.Bool
	method, path string
	body         *limitedBody // nil unless the request's length is unknown
	begun        bool

	//resgen:with observer.go adaptive.go streams.go
	shed   bool
	status int32 // zero unless the response began with WriteHeader

	//resgen:with observer.go
	aborted bool
}

// begin is called just before the headers are sent.
func (e *exchange) begin() {
	if !e.begun && e.draining.Load() {
		e.Header().Set("Connection", "close")
	}
	e.begun = true
}

func (e *exchange) sendError(code int) { http.Error(e, http.StatusText(code), code) }

func (e *exchange) WriteHeader(code int) {
	//resgen:with observer.go adaptive.go streams.go
	first := !e.begun
	switch {
	case code == http.StatusSwitchingProtocols:
		e.begun = true // its Connection header is the handler's
	case code >= http.StatusOK:
		e.begin()
	}
	if code >= http.StatusBadRequest && e.body.overflowed() {
		code = http.StatusRequestEntityTooLarge // the real cause, whichever error status the handler chose
	}
	//resgen:with observer.go adaptive.go streams.go
	if first && e.begun {
		e.status = int32(code)
	}
	e.ResponseWriter.WriteHeader(code)
}

func (e *exchange) Write(data []byte) (int, error) {
	e.begin()
	return e.ResponseWriter.Write(data)
}

func (e *exchange) WriteString(text string) (int, error) {
	e.begin()
	return io.WriteString(e.ResponseWriter, text)
}

func (e *exchange) ReadFrom(source io.Reader) (int64, error) {
	begun := e.begun
	e.begin()
	n, err := io.Copy(e.ResponseWriter, source)
	e.begun = begun || n > 0 // if source failed before its first byte, the response hasn't begun
	return n, err
}

func (e *exchange) Flush() { _ = e.FlushError() } // http.Flusher can't return the error

func (e *exchange) FlushError() error {
	e.begin()
	return http.NewResponseController(e.ResponseWriter).Flush()
}

func (e *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	e.begun = true
	return http.NewResponseController(e.ResponseWriter).Hijack()
}

func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

// limitedBody records that the body exceeded its limit.
type limitedBody struct {
	io.ReadCloser
	tooLarge atomic.Bool // atomic, because a reverse proxy reads the body in another goroutine
}

func (b *limitedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		b.tooLarge.Store(true)
	}
	return n, err
}

func (b *limitedBody) overflowed() bool { return b != nil && b.tooLarge.Load() }
