//resgen:optional

package guard

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// SharedLimit is a rate limit that all replicas share. Package fleetlimit implements it.
type SharedLimit interface {
	// Acquire waits for a permit, for at most maxWait, and never takes one that is due after the deadline.
	// It returns nil, or an error from RateLimited or Unavailable.
	Acquire(ctx context.Context, maxWait time.Duration, deadline time.Time) error
	// AcquireInBackground is Acquire for work that waits until the deadline, and leaves room for other calls.
	AcquireInBackground(ctx context.Context, deadline time.Time) error
}

// RateLimited is a SharedLimit's refusal. No permit can be had for the time given, which is zero if it is unknown.
func RateLimited(wait time.Duration) error {
	return &Error{Reason: ErrRateLimited, notBefore: time.Now().Add(wait)}
}

// ShareRateLimit replaces this process's rate limit, and that of a fallback endpoint, with what limitOf returns
// for each of their guards. Call it before the first call.
func (g *Guard) ShareRateLimit(limitOf func(*Guard) SharedLimit) {
	g.limiter, g.shared = nil, limitOf(g)
	if second := g.endpoint; second != nil {
		second.limiter, second.shared, second.neverQueues = nil, limitOf(second), true
	}
}

// acquireShared takes a permit of the shared limit, if there is one, or returns the reason for rejecting the attempt.
func (r *run) acquireShared(ctx context.Context) error {
	limit := r.guard.shared
	if limit == nil {
		return nil
	}
	var err error
	wait := r.waitForPermit(ctx)
	inBackground := !r.guard.neverQueues && wait > 0
	if inBackground {
		err = limit.AcquireInBackground(ctx, time.Now().Add(wait))
		if deadline, ok := ctx.Deadline(); ok && !r.call.Held { // total-timeout starts with the permit
			r.deadline = earlier(deadline, time.Now().Add(r.guard.settings.TotalTimeout))
		}
	} else {
		err = limit.Acquire(ctx, r.maxWait(), r.deadline)
	}
	refusal, refused := errors.AsType[*Error](err)
	keys := scopeOf(ctx).keys
	if !refused {
		if keys != nil {
			keys.hadPermit.Store(true)
		}
		if inBackground { // the kill switch may have been turned on during its long wait
			return r.switchedOff(ctx)
		}
		return nil
	}
	r.nextProbe = refusal.nextProbe
	// A consumer holds a message without limit while its errors have a RetryAfter. A handler that has already had a
	// permit may need more than any run can get, so its error has none.
	if refusal.notBefore.After(r.notBefore) && (keys == nil || !keys.hadPermit.Load()) {
		r.notBefore = refusal.notBefore
	}
	if r.cause == nil {
		r.cause = refusal.Cause
	}
	return cmp.Or(r.endReason(ctx), refusal.Reason)
}

// waitForPermit is how long a handler, job or saga step waits, which is what slows its worker down to the limit. It isn't
// positive for any other caller, or for work that has no time to spare. Those wait for max-wait.
//
// Work keeps half of its time, and a whole attempt-timeout, because running out of time would count as its own failure.
// Work with no deadline has the call's total-timeout, which the outbox's claim on a batch relies on.
func (r *run) waitForPermit(ctx context.Context) time.Duration {
	if work := scopeOf(ctx).work; work == nil || work.Request {
		return 0
	}
	left := r.guard.settings.TotalTimeout
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	if r.call.Held { // attempt-timeout doesn't apply
		return left / 2
	}
	return min(left/2, left-r.guard.settings.AttemptTimeout)
}
