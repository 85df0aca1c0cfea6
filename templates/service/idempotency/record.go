package idempotency

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/worker/claim"
)

const thisKey = `service = $1 AND component = $2 AND caller = $3 AND request_key = $4`

var errTakenOver = errors.New("the key was taken over by a repeat of the request")

var keyColumns = []string{"service", "component", "caller", "request_key"}

// take claims an idempotency key that is new, or whose earlier request failed or crashed, and returns nil. If another request holds
// the key or has completed, it returns that request's record.
func (e *exchange) take(ctx context.Context) (other *record, err error) {
	// Read first, so that repeats don't queue for a write lock. On SQLite, the first request's transaction holds that lock.
	if other, err = e.read(ctx); err != nil || other != nil && !other.expired {
		return other, err
	}
	switch taken, err := e.claim.Take(ctx, e.claimPeriod(), e.fingerprint); {
	case err != nil, taken == claim.First:
		return nil, err
	case taken == claim.TakenOver:
		guard.MarkRepeated(e.r.Context())
		return nil, nil
	}
	return e.winner(ctx)
}

// winner returns the record of the other request that claimed the key first. If that request has since failed and released the key,
// it is still reported as in flight.
func (e *exchange) winner(ctx context.Context) (*record, error) {
	other, err := e.read(ctx)
	if other == nil {
		other = &record{fingerprint: e.fingerprint}
	}
	return other, err
}

// complete stores the response, or only its status if it is too large.
func (e *exchange) complete(ctx context.Context, rec *recorder) error {
	header := sql.NullString{String: rec.storedHeader(), Valid: !rec.overflow}
	completed, err := e.claim.Exec(ctx, `UPDATE resgen_requests SET takeover_at = NULL, status = $6, headers = $7, body = $8,
			recorded_at = `+e.now+` WHERE `+thisKey+` AND attempt = $5`, rec.status, header, rec.body)
	if err == nil && !completed {
		return errTakenOver
	}
	return err
}

// releaseKey lets a repeat of the request run at once. It does nothing if e.finished is set. If one of the handler's outgoing calls
// may still be in flight, the row is expired instead of deleted, so that the repeat knows that there was an earlier run.
func (e *exchange) releaseKey(callsInFlight bool) {
	if e.finished {
		return
	}
	e.finished = true
	release := e.claim.Free
	if callsInFlight {
		release = e.claim.Expire
	}
	if err := release(e.detached); err != nil {
		e.logger().WarnContext(e.detached, "a failed request's key stays claimed until the claim expires", "takeover", e.claimPeriod(), "error", err)
	}
}

// record is the stored row for an idempotency key.
type record struct {
	fingerprint string
	expired     bool // the request's claim ran out before it stored a response, so a repeat may take the key over
	status      int  // zero while it is in flight
	header      sql.NullString
	body        []byte
}

// read returns the key's record, or nil if it has none.
func (e *exchange) read(ctx context.Context) (*record, error) {
	var r record
	err := e.store.QueryRow(ctx, `SELECT fingerprint, coalesce(takeover_at <= `+e.now+`, FALSE), coalesce(status, 0), headers, body
			FROM resgen_requests WHERE `+thisKey, e.spec.Service, e.spec.Name, e.caller, e.key).Scan(&r.fingerprint, &r.expired, &r.status, &r.header, &r.body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err == nil && r.status != 0 && e.store.Dialect().SkipLocked != "" {
		// On PostgreSQL, the stored response may not be replicated yet. Taking a row lock makes this statement's commit wait until
		// a synchronous standby has the response too.
		_, err = e.store.Exec(ctx, `SELECT FROM resgen_requests WHERE `+thisKey+` FOR KEY SHARE`, e.spec.Service, e.spec.Name, e.caller, e.key)
	}
	return &r, err
}

// respondFromRecord responds to a request whose key is held, or was used, by another request.
func (e *exchange) respondFromRecord(other *record) {
	switch {
	case other.fingerprint != e.fingerprint:
		problem{Status: http.StatusUnprocessableEntity, Detail: "this key was used for a request with another method, target or body; use a new key"}.send(e.w)
	case other.status == 0:
		problem{Status: http.StatusConflict, Detail: "a request with this key is still being handled", retryAfter: e.settings.RetryAfter}.send(e.w)
	case !other.header.Valid:
		detail := fmt.Sprintf("the request was handled with status %d, and its response was too large to keep; don't send it again under a new key", other.status)
		problem{Status: http.StatusGone, Detail: detail}.send(e.w)
	default:
		stored := response{status: other.status, body: other.body}
		if err := json.Unmarshal([]byte(other.header.String), &stored.header); err != nil {
			e.unavailable(err)
			return
		}
		e.w.Header().Set(ReplayedHeader, "true")
		stored.send(e.w)
	}
}
