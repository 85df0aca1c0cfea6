//resgen:optional guard.ErrOverloaded MinConcurrent

package guard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/failsafe-go/failsafe-go/priority"

	"github.com/resgen/resgen/templates/client/overload"
)

// ErrOverloaded is the Error.Reason of a call that the adaptive concurrency limit rejected. It also matches ErrFull.
var ErrOverloaded = error(overloaded{})

type overloaded struct{}

func (overloaded) Error() string { return "shed by the adaptive concurrency limit" }
func (overloaded) Label() string { return "adaptive_limit" }
func (overloaded) Unwrap() error { return ErrFull }

// LimitAdaptively adds an adaptive concurrency limit, whose maximum is the size of the guard's bulkhead, and returns
// it. Call it before the guard's first call. It panics unless 0 < MinConcurrent <= MaxConcurrent and LatencyTarget > 0.
//
// Calls by a consumer, job or saga are background work, and are shed first. A failsafe-go priority in the context
// overrides that: priority.Low and below count as background work, and anything higher counts as an API request.
func (g *Guard) LimitAdaptively() *overload.Limiter {
	s := g.settings
	if s.MinConcurrent <= 0 || s.MinConcurrent > s.MaxConcurrent || s.LatencyTarget <= 0 {
		panic("guard: an adaptive limit needs a LatencyTarget, and a MinConcurrent from 1 to MaxConcurrent")
	}
	limiter := overload.New(overload.Settings{
		Min: s.MinConcurrent, Max: s.MaxConcurrent, LatencyTarget: s.LatencyTarget, ReportEvery: s.BreakerOpen,
	}, g.log)
	g.adaptive = limiter
	// The limiter logs its own summaries of shedding, so keep the guard from ever logging these rejections as errors.
	g.logLimiter.byReason[ErrOverloaded] = unloggedCalls{nextLog: time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)}
	return limiter
}

// AdaptiveLimit returns the result of LimitAdaptively, or nil if that wasn't called.
func (g *Guard) AdaptiveLimit() *overload.Limiter { return g.adaptive }

// adaptiveSlot is the slot that an attempt holds in the adaptive limit.
type adaptiveSlot struct {
	permit         *overload.Permit // nil if the attempt has none
	attemptsBefore int
}

// acquireAdaptive takes a slot under the adaptive limit, if there is one, or returns the reason for rejecting the attempt.
func (r *callState) acquireAdaptive(ctx context.Context) error {
	limiter := r.guard.adaptive
	if limiter == nil || ctx.Value(noAdaptiveLimitKey{}) != nil {
		return nil
	}
	var permit *overload.Permit
	background := isBackground(ctx)
	switch {
	case r.isHedge:
		permit = limiter.TryAcquireSpare()
	case background:
		permit = limiter.Acquire(ctx, overload.Background, max(r.maxWait(), r.backgroundWait()))
	default:
		permit = limiter.Acquire(ctx, overload.Request, r.maxWait())
	}
	r.adaptiveSlot = adaptiveSlot{permit: permit, attemptsBefore: r.attempts}
	switch {
	case permit != nil && background:
		return r.checkKillSwitch(ctx) // the kill switch may have been turned on during its long wait
	case permit != nil:
		return nil
	case background && !errors.Is(ctx.Err(), context.Canceled):
		// Report this as an outage, so that a consumer pauses and later probes. Otherwise it would fetch its whole backlog,
		// only to return each message to the broker.
		r.nextProbe = time.Now().Add(r.guard.settings.AttemptTimeout)
		return ErrOverloaded
	}
	return cmp.Or(r.endReason(ctx), ErrOverloaded)
}

func (r *callState) releaseAdaptive(ctx context.Context) {
	if permit := r.adaptiveSlot.permit; permit != nil {
		r.adaptiveSlot.permit = nil
		permit.Release(ctx, r.outcomeForLimit(ctx))
	}
}

func isBackground(ctx context.Context) bool {
	if given := priority.FromContext(ctx); given >= priority.VeryLow {
		return given <= priority.Low
	}
	work := scopeOf(ctx).work
	return work != nil && !work.Request || ctx.Value(backgroundKey{}) != nil
}

// backgroundWait returns the longest wait for a slot that still leaves a full attempt-timeout. If a deadline cut the
// attempt short, the message would use up one of its deliveries.
func (r *callState) backgroundWait() time.Duration {
	s := r.guard.settings
	left := s.TotalTimeout
	if !r.deadline.IsZero() {
		left = min(left, time.Until(r.deadline))
	}
	return left - s.AttemptTimeout
}

// outcomeForLimit returns what the latest attempt shows about the dependency's load.
func (r *callState) outcomeForLimit(ctx context.Context) overload.Outcome {
	switch {
	case r.attempts == r.adaptiveSlot.attemptsBefore, r.call.Held: // a Held call's duration depends on the caller's code
		return overload.Unmeasured
	case r.answered:
		return overload.Served
	case r.isHedge: // the call's first attempt reports any timeout or cancellation
		return overload.Unmeasured
	case errors.Is(r.reason, ErrThrottled):
		return overload.Overloaded
	case r.reason != nil && r.endReason(ctx) != nil: // the caller gave up, as opposed to the hedge having won
		return overload.Abandoned
	case errors.Is(r.reason, ErrTimeout):
		return overload.Overloaded
	}
	return overload.Unmeasured
}
