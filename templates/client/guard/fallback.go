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

// The fallbacks.
const (
	Stale    Fallback = "stale"    // the last good answer to the same read
	Endpoint Fallback = "endpoint" // a second address
	Custom   Fallback = "custom"   // a function that the service supplies
)

// watch collects the degradations under one context.
type watch struct {
	outer *watch

	mu   sync.Mutex
	seen []Degradation
}

type (
	watchKey      struct{}
	noFallbackKey struct{}
)

// Watch returns a context for calls, and a function that lists the degraded answers that those calls got.
func Watch(ctx context.Context) (_ context.Context, degraded func() []Degradation) {
	w := new(watch)
	w.outer, _ = ctx.Value(watchKey{}).(*watch)
	return context.WithValue(ctx, watchKey{}, w), func() []Degradation {
		w.mu.Lock()
		defer w.mu.Unlock()
		return slices.Clone(w.seen)
	}
}

// WithoutFallback turns the fallback off, for calls that need the dependency's own answer or its failure.
func WithoutFallback(ctx context.Context) context.Context {
	return context.WithValue(ctx, noFallbackKey{}, true)
}

// FallBack calls answer if err, the result of Do, shows that the dependency failed or wasn't reached, and the caller
// is still waiting. Otherwise it returns err.
//
// To let the call fail, answer returns the failure, wrapped or not. Anything else that it returns is a degraded answer.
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
	// A fallback that calls this client again must not come back here.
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

var errDegraded = errors.New("degraded") // the logLimiter's key for degraded answers

func (g *Guard) fellBack(ctx context.Context, d Degradation) {
	for w, _ := ctx.Value(watchKey{}).(*watch); w != nil; w = w.outer {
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

// ForEndpoint returns the guard of a fallback endpoint, with its own breaker, bulkhead and rate limit.
// The call is late already, so it gets one attempt, of fallback-timeout, and never queues.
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

// MayMove reports whether the failed call may be sent to another endpoint, which knows nothing of the first one's
// work or keys. A call that isn't idempotent may move only if it can't have arrived. In a handler, or under the
// caller's own key, it may be repeating a call that did arrive.
func (e *Error) MayMove(ctx context.Context, idempotent bool) bool {
	return idempotent || e.Attempts == 0 && scopeOf(ctx).keys == nil
}

// OrEndpoint combines e with err, the result of the call to the fallback endpoint, for FallBack's answer to return.
// If both failed, errors.As first finds the one that sent something.
func (e *Error) OrEndpoint(err error) error {
	if !IsFailure(err) {
		return err
	}
	if e.Attempts == 0 {
		return fmt.Errorf("%w; before that, %w", err, e)
	}
	return fmt.Errorf("%w; then %w", e, err)
}
