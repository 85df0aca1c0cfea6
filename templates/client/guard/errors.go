package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/resgen/resgen/templates/base/redact"
)

// These and context.Canceled are the values of Error.Reason. Test for them with errors.Is.
var (
	ErrFailed      = errors.New("call failed")
	ErrTimeout     = redact.WithText("timed out", context.DeadlineExceeded)
	ErrThrottled   = errors.New("asked to come back later")
	ErrOpen        = errors.New("circuit breaker is open")
	ErrFull        = errors.New("max-concurrent calls are already in flight")
	ErrRateLimited = errors.New("rate-limit is reached")
	ErrUnavailable = errors.New("not available yet")
	ErrSwitchedOff = errors.New("its kill switch is on")
)

// ErrOutcomeUnknown is matched, in addition to its Reason, by the Error of a failed write that may have taken effect anyway.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// Error is the failure of a call made through a Guard. errors.Is and errors.As see both its Reason and its Cause.
type Error struct {
	Dependency string
	Reason     error // one of the reasons above, or context.Canceled
	Cause      error // what the last attempt returned; nil if none was made
	Attempts   int   // zero means that nothing was sent

	notBefore time.Time
	nextProbe time.Time
	unknown   bool // see ErrOutcomeUnknown

	//resgen:with fallback.go
	answered bool // the dependency is healthy, and the problem is with this one call
}

func (e *Error) Error() string {
	text := e.Reason.Error()
	if e.Dependency != "" {
		text = e.Dependency + ": " + text
	}
	if e.Attempts > 1 {
		text += fmt.Sprintf(" after %d attempts", e.Attempts)
	}
	if e.Cause != nil && !errors.Is(e.Reason, e.Cause) {
		text += ": " + e.Cause.Error()
	}
	if e.unknown {
		text += "; " + ErrOutcomeUnknown.Error()
	}
	return text
}

func (e *Error) Unwrap() []error {
	if e.Cause == nil {
		return []error{e.Reason}
	}
	return []error{e.Reason, e.Cause}
}

// Is lets errors.Is find ErrOutcomeUnknown.
func (e *Error) Is(target error) bool { return e.unknown && target == ErrOutcomeUnknown }

// Timeout lets os.IsTimeout and url.Error recognize a timeout.
func (e *Error) Timeout() bool { return errors.Is(e.Reason, ErrTimeout) }

// IsFailure reports whether err wraps an *Error, which means that a call through a Guard failed, timed out or was
// rejected. It is false for an application error from a healthy dependency, such as a 404 or "no rows".
func IsFailure(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Unavailable reports an outage that the breaker doesn't know of, such as a store whose migrations haven't run.
// Return this error instead of calling Do. Do doesn't classify it.
func Unavailable(err error, nextProbe time.Duration) error {
	return &Error{Reason: ErrUnavailable, Cause: err, nextProbe: time.Now().Add(nextProbe)}
}

// Outage reports whether err shows that a dependency is down, as opposed to one call having failed: the breaker was open or
// had no probe permit left, or the attempt failed and the breaker is now open. nextProbe is how long to wait before calling
// again, and may be zero. If err wraps the errors of several calls, all are checked and the longest wait is returned.
func Outage(err error) (nextProbe time.Duration, ok bool) {
	return longestWait(err, func(e *Error) time.Time { return e.nextProbe })
}

// RetryAfter reports how much longer a dependency asked its caller to wait before repeating the work.
func RetryAfter(err error) (wait time.Duration, ok bool) {
	return longestWait(err, func(e *Error) time.Time { return e.notBefore })
}

func longestWait(err error, until func(*Error) time.Time) (wait time.Duration, ok bool) {
	if e, guarded := err.(*Error); guarded && !until(e).IsZero() { //nolint:errorlint // every level is visited
		wait, ok = max(0, time.Until(until(e))), true
	}
	for _, cause := range causes(err) {
		if inner, found := longestWait(cause, until); found {
			wait, ok = max(wait, inner), true
		}
	}
	return wait, ok
}

// HTTPStatus is the status with which to answer a request that failed with err: 504 for a timeout, 502 for a
// dependency's failure, 503 if the call was shed, throttled or cancelled, and 500 if err isn't a guarded call's failure.
func HTTPStatus(err error) int {
	e, guarded := errors.AsType[*Error](err)
	switch {
	case !guarded:
		return http.StatusInternalServerError
	case e.Timeout():
		return http.StatusGatewayTimeout
	case errors.Is(e.Reason, ErrFailed):
		return http.StatusBadGateway
	default:
		return http.StatusServiceUnavailable
	}
}

// Transient classifies err as a failure that a retry may fix, such as a dropped connection. It is retried if
// Call.Repeatable is set, and counts against the breaker.
func Transient(err error) error {
	return class{reason: ErrFailed, result: failure, retryable: true}.wrap(err)
}

// TimedOut is Transient for a timeout that isn't the guard's own, such as one that the dependency reports.
func TimedOut(err error) error {
	return class{reason: ErrTimeout, result: failure, retryable: true}.wrap(err)
}

// Throttled is Transient for a dependency that refused the call because it is overloaded. No retry is made before
// retryAfter, which is zero if the dependency didn't say when to retry.
func Throttled(err error, retryAfter time.Duration) error {
	return class{reason: ErrThrottled, result: failure, retryable: true, retryAfter: retryAfter, noEffect: true}.wrap(err)
}

// Broken classifies err as a failure that a retry won't fix, such as a bad certificate. It counts against the breaker.
func Broken(err error) error { return class{reason: ErrFailed, result: failure}.wrap(err) }

// InFlight classifies err as a healthy dependency's response that it is still working on an earlier attempt. It is
// retried, but not before retryAfter, and counts as a success for the breaker.
func InFlight(err error, retryAfter time.Duration) error {
	return class{reason: ErrThrottled, result: success, retryable: true, retryAfter: retryAfter}.wrap(err)
}

// Unusable classifies err as a healthy dependency's response that can't be used, such as one that is too large. The call fails
// with no retry. It counts as a success for the breaker, so that one bad resource doesn't block calls for all the others.
func Unusable(err error) error { return class{reason: ErrFailed, result: success}.wrap(err) }

// Neutral classifies err as saying nothing about the dependency's health. It is returned unchanged, not retried and not counted.
func Neutral(err error) error { return class{result: ignored}.wrap(err) }

// ByStatus classifies err by the HTTP status that came with it. It returns err unchanged for an application error,
// such as 404. retryAfter is zero if the dependency didn't say when to retry.
func ByStatus(err error, status int, retryAfter time.Duration) error {
	switch status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return Throttled(err, retryAfter)
	case http.StatusRequestTimeout, http.StatusBadGateway, http.StatusGatewayTimeout:
		c := class{reason: ErrFailed, result: failure, retryable: true, retryAfter: retryAfter, noEffect: status == http.StatusRequestTimeout}
		if retryAfter > 0 {
			c.reason = ErrThrottled
		}
		return c.wrap(err)
	}
	if status >= http.StatusInternalServerError {
		return Broken(err)
	}
	return err
}

// Classified reports whether err has been classified already, or is the failure of another guarded call.
func Classified(err error) bool {
	found, nested := findClass(err)
	return found != nil || nested
}

// class wraps an attempt's error with its classification: whether it is retried, and how it counts for the breaker.
type class struct {
	error
	reason     error
	result     result
	retryable  bool
	retryAfter time.Duration
	noEffect   bool // the dependency said that it didn't act on the call
}

func (c class) wrap(err error) error {
	if err == nil {
		return nil
	}
	c.error = err
	return &c
}

func (c *class) Unwrap() error { return c.error }

// handled wraps an error whose class this guard has acted on, so that an enclosing guard doesn't act on it too.
type handled struct{ error }

func (h handled) Unwrap() error { return h.error }

func withoutClass(err error) error {
	if c, ok := err.(*class); ok { //nolint:errorlint // only the outermost wrapper can be removed
		return c.error
	}
	return handled{err}
}

// findClass is errors.As, except that it doesn't look inside the failure of another guarded call: a failed HTTP call
// within a transaction is not the database's fault. nested reports whether err holds such a failure.
func findClass(err error) (found *class, nested bool) {
	switch err := err.(type) { //nolint:errorlint // every level is visited
	case *class:
		return err, false
	case *Error:
		return nil, true
	case handled:
		return nil, false
	}
	for _, cause := range causes(err) {
		found, inCause := findClass(cause)
		if found != nil {
			return found, false
		}
		nested = nested || inCause
	}
	return nil, nested
}

func causes(err error) []error {
	switch err := err.(type) { //nolint:errorlint // this unwraps one level
	case interface{ Unwrap() error }:
		return []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		return err.Unwrap()
	}
	return nil
}
