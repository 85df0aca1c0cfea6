package idempotency

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/claim"
)

// errErrorStatus rolls back the transaction of a handler that responded with a status of 400 or above.
var errErrorStatus = errors.New("the handler refused the request")

// exchange holds the state of one request that has an idempotency key.
type exchange struct {
	*Keys
	identity
	claim *claim.Claim
	w     http.ResponseWriter
	r     *http.Request
	// detached is never cancelled, so that the result is always recorded. The store's own timeouts still apply.
	detached context.Context
	// finished is set once the response is stored, the key is released, or a repeat of the request has taken the key over.
	finished bool
}

func (k *Keys) serve(w http.ResponseWriter, r *http.Request, handle func(*exchange)) {
	id, body, refusal := k.identify(r)
	if refusal != nil {
		refusal.send(w)
		return
	}
	// The handler keeps running if the client disconnects, so that a repeat of the request finds a stored response
	// and not half-finished work.
	deadline := time.Now().Add(k.requestTimeout)
	if sooner, ok := r.Context().Deadline(); ok && sooner.Before(deadline) {
		deadline = sooner
	}
	e := &exchange{Keys: k, identity: id, w: w, detached: k.store.WithoutTx(guard.WithoutAdaptiveLimit(context.WithoutCancel(r.Context())))}
	e.claim = claim.New(k.store, table.Name, keyColumns, k.spec.Service, k.spec.Name, id.caller, id.key)
	ctx, cancel := context.WithDeadline(context.WithValue(context.WithoutCancel(r.Context()), heldKey{k}, id.key), deadline)
	defer cancel()
	e.r = r.WithContext(guard.WithWork(ctx, guard.Work{Service: k.spec.Service, Component: k.spec.Name, Key: id.caller + id.fingerprint + id.key, Request: true}))
	e.r.Body = body
	defer func() {
		if form := e.r.MultipartForm; form != nil {
			_ = form.RemoveAll() // the server would, but it doesn't see this copy of the request
		}
	}()

	switch other, err := e.take(k.store.WithoutTx(ctx)); {
	case err != nil:
		if errors.Is(err, sqlstore.ErrOutcomeUnknown) {
			e.releaseKey(false)
		}
		e.unavailable(err)
	case other != nil:
		e.respondFromRecord(other)
	default:
		defer e.releaseKey(true) // if the handler panics
		handle(e)
	}
}

func (e *exchange) logger() *slog.Logger { return e.log.With("key", e.key) }

func (e *exchange) handle(next http.Handler) {
	rec := newRecorder(e.settings.MaxAnswerSize, e.w)
	next.ServeHTTP(rec, e.r)
	if err := guard.KeyError(e.r.Context()); err != nil && rec.status < http.StatusBadRequest && !rec.overflow {
		e.fail(err) // the handler ignored an error about a reused outgoing idempotency key, and would report success
		return
	}
	e.defaultStatus(rec)
	e.storeOrRelease(rec)
	if !rec.overflow {
		rec.send(e.w)
	}
}

func (e *exchange) handleInTx(handle TxHandler) {
	rec := newRecorder(e.settings.MaxAnswerSize, nil)
	var handlerErr error
	err := e.store.Hold(e.r.Context(), func(ctx context.Context, tx *sql.Tx) error {
		e.r = e.r.WithContext(ctx)
		if handlerErr = handle(rec, e.r, tx); handlerErr != nil {
			return handlerErr
		}
		switch e.defaultStatus(rec); {
		case rec.overflow:
			return errTooLarge
		case rec.status >= http.StatusBadRequest:
			return errErrorStatus
		}
		if handlerErr = guard.KeyError(ctx); handlerErr != nil {
			return handlerErr
		}
		return e.complete(ctx, rec)
	})
	storeFailed := e.store.Fault(err) != sqlstore.Refused || errors.Is(err, sqlstore.ErrOutcomeUnknown)
	switch {
	case err == nil:
		e.finished = true
		rec.send(e.w)
	case errors.Is(err, errTakenOver):
		e.finished = true
		if other, err := e.winner(e.detached); err != nil {
			e.unavailable(err)
		} else {
			e.respondFromRecord(other)
		}
	case errors.Is(err, errErrorStatus) && !storeFailed: // if the store failed, that may be why the handler sent an error status
		e.storeOrRelease(rec)
		rec.send(e.w)
	case storeFailed, handlerErr == nil && !rec.overflow && guard.IsFailure(err):
		e.releaseKey(true) // does nothing if the commit succeeded after all
		e.unavailable(err)
	default:
		e.fail(err)
	}
}

// fail releases the key, and responds with the HTTP status for err instead of what the handler wrote.
func (e *exchange) fail(err error) {
	e.releaseKey(true)
	e.logger().ErrorContext(e.detached, "the request failed", "method", e.r.Method, "path", e.r.URL.Path, "error", err)
	status := guard.HTTPStatus(err)
	if e.r.Context().Err() != nil {
		status = http.StatusGatewayTimeout
	}
	wait, _ := guard.RetryAfter(err)
	problem{Status: status, Detail: "the request failed, and may be repeated with the same key", retryAfter: wait}.send(e.w)
}

// defaultStatus sets the status for a handler that set none, as the server would.
func (e *exchange) defaultStatus(rec *recorder) {
	if e.r.Context().Err() != nil {
		rec.WriteHeader(http.StatusGatewayTimeout)
	}
	rec.WriteHeader(http.StatusOK)
}

// storeOrRelease stores the response for repeats of the request. If its status may be transient, it releases the key instead, so
// that a repeat runs the handler again. The client gets the response either way.
func (e *exchange) storeOrRelease(rec *recorder) {
	if !rec.final() {
		e.releaseKey(rec.status >= http.StatusInternalServerError || rec.status == http.StatusConflict)
		return
	}
	e.finished = true // keep the key even if storing fails: releasing it would only let the handler run again sooner
	if err := e.complete(e.detached, rec); err != nil {
		e.logger().WarnContext(e.detached, "the response could not be stored, so a repeat may run the handler again", "error", err)
	} else if rec.overflow {
		e.logger().WarnContext(e.detached, "a repeat will get 410 in place of this response", "error", errTooLarge)
	}
}

// unavailable responds with 503, because without the store there is no way to tell whether the request is a repeat.
func (e *exchange) unavailable(err error) {
	e.logger().WarnContext(e.detached, "a keyed request was refused because its store failed", "error", err)
	nextProbe, _ := guard.Outage(err)
	problem{
		Status: http.StatusServiceUnavailable, Detail: "the request's key could not be recorded; repeat it with the same key",
		retryAfter: max(nextProbe, e.settings.RetryAfter),
	}.send(e.w)
}
