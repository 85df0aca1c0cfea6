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
	// Acquire waits for a permit, for at most maxWait, and never takes one that could only be used after the deadline. It
	// returns nil, or an error from RateLimited or Unavailable.
	Acquire(ctx context.Context, maxWait time.Duration, deadline time.Time) error
	// AcquireInBackground is Acquire for background work. It may wait until the deadline, and leaves permits for other calls.
	AcquireInBackground(ctx context.Context, deadline time.Time) error
}

// RateLimited returns the error with which a SharedLimit refuses a permit. wait is the time until one may be
// available, or zero if that is unknown.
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
func (r *callState) acquireShared(ctx context.Context) error {
	limit := r.guard.shared
	if limit == nil {
		return nil
	}
	var err error
	wait := r.sharedPermitWait(ctx)
	inBackground := !r.guard.neverQueues && wait > 0
	if inBackground {
		err = limit.AcquireInBackground(ctx, time.Now().Add(wait))
		if deadline, ok := ctx.Deadline(); ok && !r.call.Held { // total-timeout starts when the permit is granted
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
			return r.checkKillSwitch(ctx)
		}
		return nil
	}
	r.nextProbe = refusal.nextProbe
	// A consumer keeps a message and reruns its handler indefinitely while the errors have a RetryAfter. A handler that
	// has already had a permit may need more permits than one run can ever get, so its error has no RetryAfter.
	if refusal.notBefore.After(r.notBefore) && (keys == nil || !keys.hadPermit.Load()) {
		r.notBefore = refusal.notBefore
	}
	if r.cause == nil {
		r.cause = refusal.Cause
	}
	return cmp.Or(r.endReason(ctx), refusal.Reason)
}

// sharedPermitWait returns how long a message handler, job or saga step may wait for a permit. This waiting slows its worker down
// to the rate limit. The result is zero or less for any other caller, and for work with no time to spare. Those wait for max-wait.
//
// The wait leaves at least half of the remaining time, and a full attempt-timeout, because running out of time would count as a
// failure of the work. Work without a deadline is given total-timeout. The outbox relies on that bound when it locks a batch.
func (r *callState) sharedPermitWait(ctx context.Context) time.Duration {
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
