package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

var errStalled = errors.New("no data was transferred for attempt-timeout")

// Stream is Do for bodies too large to hold: neither is kept in memory, and max-response-size doesn't apply to a 2xx.
// The transfer may take as long as the request's context allows, but no wait for the dependency may exceed
// attempt-timeout. The call keeps its bulkhead slot until the response's body is closed or read to its end.
//
// A request with no body is retried until a response begins; one with a body is sent once. Nothing is retried
// midway, and there is no fallback. Any status but 2xx is an error in which errors.As finds a *StatusError.
func (c *Client) Stream(req *http.Request) (*http.Response, error) {
	uploads, sent := req.Body != nil && req.Body != http.NoBody, false
	call, err := c.newCall(req)
	if err == nil {
		err = call.claimKey(req.Context(), uploads)
	}
	if err != nil {
		closeBody(req)
		return nil, err
	}
	callInfo := call.guardCall()
	callInfo.Repeatable, callInfo.Held = callInfo.Repeatable && !uploads, uploads
	open := func(stream guard.Stream) error {
		watch := &watchdog{client: c, end: stream.End}
		watch.timer = time.AfterFunc(c.settings.AttemptTimeout, watch.expire)
		defer watch.opened()
		if uploads {
			sent = true // net/http now closes the body
			call.request.Body, call.request.ContentLength = &upload{req.Body, watch}, req.ContentLength
		}
		return call.open(stream, watch)
	}
	send := func(ctx context.Context) error { return c.guard.Open(ctx, callInfo, open) }
	//resgen:with oauth2.go
	send = call.withToken(true, send)
	if err = send(req.Context()); err != nil {
		call.claim.Release()
		if !sent {
			closeBody(req)
		}
		return nil, err
	}
	call.response.Request = req
	return call.response, nil
}

func (c *call) open(stream guard.Stream, watch *watchdog) error {
	//resgen:with guard/observer.go
	c.traceHeaders = stream.Headers
	err := c.follow(stream.Context)
	if err == nil && c.statusError() == nil {
		c.response.Body = &download{c.response.Body, watch}
		return nil
	}
	if err == nil {
		if err = cmp.Or(c.receive(), c.classifyStatus(c.statusError())); err == nil { // a business outcome, such as 404
			return fmt.Errorf("%s: %w", c.client.spec.Name, c.statusError())
		}
	}
	if source := watch.sourceFailed.Load(); source != nil {
		return guard.Neutral(fmt.Errorf("%s: reading the request's body: %w", c.client.spec.Name, *source))
	}
	if watch.expired.Load() {
		return guard.TimedOut(c.describe(errStalled))
	}
	return err
}

// watchdog ends a stream when the dependency stalls. Time spent in the caller's reader or writer doesn't count.
type watchdog struct {
	client *Client
	end    func()
	timer  *time.Timer

	expired      atomic.Bool
	sourceFailed atomic.Pointer[error]

	mu     sync.Mutex // an upload may still be read after the response has begun
	isOpen bool
}

func (w *watchdog) expire() {
	w.expired.Store(true)
	w.end()
}

// opened is called when opening has ended. From then on only the response's body uses the timer, and not the request's.
func (w *watchdog) opened() {
	w.untilOpened(func() { w.isOpen = true; w.timer.Stop() })
}

func (w *watchdog) untilOpened(useTimer func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.isOpen {
		useTimer()
	}
}

type upload struct {
	io.ReadCloser
	watch *watchdog
}

func (u *upload) Read(p []byte) (int, error) {
	w := u.watch
	w.untilOpened(func() { w.timer.Stop() })
	n, err := u.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.sourceFailed.Store(&err)
	}
	w.untilOpened(func() { w.timer.Reset(w.client.settings.AttemptTimeout) })
	return n, err
}

type download struct {
	body  io.ReadCloser
	watch *watchdog
}

func (d *download) Read(p []byte) (int, error) {
	w := d.watch
	w.timer.Reset(w.client.settings.AttemptTimeout)
	n, err := d.body.Read(p)
	w.timer.Stop()
	if err == nil {
		return n, nil
	}
	defer w.end()
	failure := &guard.Error{Dependency: w.client.spec.Name, Reason: guard.ErrFailed, Cause: withoutAddress(err), Attempts: 1}
	switch {
	case err == io.EOF: // a wrapped io.EOF means that the connection was cut
		return n, err
	case w.expired.Load():
		failure.Reason, failure.Cause = guard.ErrTimeout, errStalled
	case errors.Is(err, context.DeadlineExceeded):
		failure.Reason = guard.ErrTimeout
	case errors.Is(err, context.Canceled):
		failure.Reason = context.Canceled
	}
	return n, failure
}

func (d *download) Close() error {
	defer d.watch.end()
	return d.body.Close()
}
