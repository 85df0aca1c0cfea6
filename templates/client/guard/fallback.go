//resgen:optional

package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// The kinds of fallback, which supply a result when the dependency fails.
const (
	Stale    Fallback = "stale"    // the last successful response to the same read
	Endpoint Fallback = "endpoint" // a second address
	Custom   Fallback = "custom"   // a function that the service supplies
)

// degradationLog collects the fallback results that calls under one context received.
type degradationLog struct {
	outer *degradationLog

	mu   sync.Mutex
	seen []Degradation
}

type (
	watchKey      struct{}
	noFallbackKey struct{}
)

// Watch returns a context, and a function that lists each time that a call under that context got its result from a fallback.
func Watch(ctx context.Context) (_ context.Context, degraded func() []Degradation) {
	w := new(degradationLog)
	w.outer, _ = ctx.Value(watchKey{}).(*degradationLog)
	return context.WithValue(ctx, watchKey{}, w), func() []Degradation {
		w.mu.Lock()
		defer w.mu.Unlock()
		return slices.Clone(w.seen)
	}
}

// WithoutFallback turns the fallback off for calls under the returned context, so they get the dependency's own result or error.
func WithoutFallback(ctx context.Context) context.Context {
	return context.WithValue(ctx, noFallbackKey{}, true)
}

// FallBack runs the fallback function answer if err, the result of Do, shows that the dependency failed or wasn't
// reached, and ctx hasn't ended. Otherwise it returns err.
//
// To let the call fail, answer returns failure, wrapped or not. Any other result is logged and reported as a Degradation.
func (g *Guard) FallBack(ctx context.Context, err error, kind Fallback,
	answer func(ctx context.Context, failure *Error) (age time.Duration, err error),
) error {
	failure, failed := err.(*Error) //nolint:errorlint // a wrapped one is another dependency's
	if !failed || failure.Dependency != g.name || failure.answered || ctx.Err() != nil || ctx.Value(noFallbackKey{}) != nil {
		return err
	}
	if kind != Endpoint && g.settings.FallbackTimeout > 0 { // an endpoint's own guard has this deadline
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, g.settings.FallbackTimeout)
		defer cancel()
	}
	// If the fallback calls this client again, that call must not run the fallback too.
	age, err := answer(WithoutFallback(ctx), failure)
	if !errors.Is(err, failure) {
		g.fellBack(ctx, Degradation{Fallback: kind, Age: age, Failure: failure})
	}
	return err
}

// AcceptsCustomFallback reports whether a client with the given fallback would call a function passed to its
// SetFallback. If not, it logs an error that gives the fix.
func (g *Guard) AcceptsCustomFallback(configured Fallback) bool {
	if configured != Custom {
		g.log.Error("the function passed to SetFallback is never called; run resgen set clients." + g.name + ".fallback=custom")
	}
	return configured == Custom
}

var errDegraded = errors.New("degraded") // the logLimiter's key for results that came from a fallback

func (g *Guard) fellBack(ctx context.Context, d Degradation) {
	for w, _ := ctx.Value(watchKey{}).(*degradationLog); w != nil; w = w.outer {
		w.mu.Lock()
		w.seen = append(w.seen, d)
		w.mu.Unlock()
	}
	if observer := g.observer.Load(); observer != nil {
		(*observer).FellBack(ctx, d)
	}
	if calls := g.logLimiter.count(errDegraded); calls > 0 {
		g.log.WarnContext(ctx, "answers degraded", "calls", calls, "fallback", string(d.Fallback), "error", d.Failure)
	}
}

// ForEndpoint returns the guard for a fallback endpoint, with its own breaker, bulkhead and rate limit. A call that
// gets there is already late, so it has one attempt, limited to fallback-timeout, and never waits for a permit.
func (g *Guard) ForEndpoint() *Guard {
	s := g.settings
	s.AttemptTimeout, s.TotalTimeout = s.FallbackTimeout, s.FallbackTimeout+s.TotalTimeout
	s.MaxRetries, s.MaxWait = 0, 0
	//resgen:with hedge.go
	s.HedgeDelay = 0
	second := New(g.name+" fallback", s, g.baseLog)
	second.observer, g.endpoint = g.observer, second
	return second
}

// MayMove reports whether the failed call may be sent to the fallback endpoint, which doesn't know the first
// endpoint's calls or idempotency keys. An idempotent call always may. Any other may only if nothing was sent, and
// ctx isn't from WithWork or WithKey: under those, the call may be a repeat of an earlier one that did arrive.
func (e *Error) MayMove(ctx context.Context, idempotent bool) bool {
	return idempotent || e.Attempts == 0 && scopeOf(ctx).keys == nil
}

// OrEndpoint returns the error for FallBack's answer function to return, given err, the result of calling the fallback
// endpoint. If that call failed too, the result wraps both failures, and errors.As finds e first unless e made no attempt.
func (e *Error) OrEndpoint(err error) error {
	if !IsFailure(err) {
		return err
	}
	if e.Attempts == 0 {
		return fmt.Errorf("%w; before that, %w", err, e)
	}
	return fmt.Errorf("%w; then %w", e, err)
}
