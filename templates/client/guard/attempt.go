package guard

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
)

// callState is the state of one call, as of its latest attempt.
type callState struct {
	guard    *Guard
	call     Call
	deadline time.Time // the earlier of the caller's deadline and total-timeout; zero for a Held call with no deadline

	attempts  int
	hedges    int   // how many of the attempts were hedges
	reason    error // becomes Error.Reason; nil for a success or an application error, such as "no rows"
	cause     error // what the last attempt returned; a later rejection leaves it in place
	retryable bool
	unknown   bool      // some attempt of this write may have taken effect
	notBefore time.Time // from the dependency's Retry-After
	nextProbe time.Time // set if the call failed because of an outage

	//resgen:with adaptive.go fallback.go
	answered bool // the last attempt found the dependency healthy

	//resgen:with hedge.go adaptive.go observer.go
	isHedge bool // a hedge never waits for a permit, and its rejection doesn't fail the call

	//resgen:with adaptive.go
	adaptiveSlot adaptiveSlot // of the attempt in progress
}

// try makes one attempt, if the limiter, the bulkhead and the breaker admit it.
func (r *callState) try(ctx context.Context, attempt func(context.Context) error) {
	g := r.guard
	r.retryable, r.nextProbe = false, time.Time{}
	//resgen:with adaptive.go
	if g.adaptive != nil {
		defer r.releaseAdaptive(ctx)
	}
	if r.reason = r.admit(ctx); r.reason != nil {
		//resgen:with observer.go
		r.rejected(ctx, r.reason)
		return
	}

	// The breaker is asked last, so that a half-open breaker's probe permit is never held while waiting for a bulkhead slot.
	permit, admitted := g.breaker.acquire()
	if !admitted {
		g.bulkhead.ReleasePermit()
		r.reason, r.nextProbe = ErrOpen, g.breaker.nextProbe()
		//resgen:with observer.go
		r.rejected(ctx, r.reason)
		return
	}
	if !r.call.async {
		defer g.bulkhead.ReleasePermit()
	}
	result := ignored // if the attempt panics
	defer func() { r.nextProbe = g.breaker.record(permit, result, r.cause) }()
	//resgen:with observer.go
	if observer := g.observer.Load(); observer != nil {
		var done func(Outcome)
		ctx, done = r.observe(ctx, *observer)
		defer func() { done(r.outcome()) }()
	}
	result = r.send(ctx, attempt)
	//resgen:with adaptive.go fallback.go
	r.answered = result == success
	if r.reason != nil && r.call.Write && mayHaveTakenEffect(r.cause) {
		r.unknown = true
		if r.call.Claim != nil {
			r.call.Claim.use.unknown.Store(true)
		}
	}
}

func mayHaveTakenEffect(err error) bool {
	class, _ := findClass(err)
	op, _ := errors.AsType[*net.OpError](err)
	return (class == nil || !class.noEffect) && (op == nil || op.Op != "dial")
}

// admit takes a rate permit and a bulkhead slot, or returns the reason for rejecting the attempt.
func (r *callState) admit(ctx context.Context) error {
	g := r.guard
	if reason := r.endReason(ctx); reason != nil {
		return reason
	}
	if reason := r.checkKillSwitch(ctx); reason != nil {
		return reason
	}
	if g.breaker.isOpen() {
		r.nextProbe = g.breaker.nextProbe()
		return ErrOpen
	}
	//resgen:with throttle.go
	if g.breaker.sheds() {
		r.nextProbe = g.breaker.nextProbe()
		return ErrClientThrottled
	}
	//resgen:with sharedlimit.go
	if reason := r.acquireShared(ctx); reason != nil {
		return reason
	}
	if g.limiter != nil && !g.limiter.TryAcquirePermit() && g.limiter.AcquirePermitWithMaxWait(ctx, r.maxWait()) != nil {
		return cmp.Or(r.endReason(ctx), ErrRateLimited)
	}
	//resgen:with adaptive.go
	if reason := r.acquireAdaptive(ctx); reason != nil {
		return reason
	}
	if !g.bulkhead.TryAcquirePermit() && g.bulkhead.AcquirePermitWithMaxWait(ctx, r.maxWait()) != nil {
		return cmp.Or(r.endReason(ctx), ErrFull)
	}
	return nil
}

func (r *callState) checkKillSwitch(ctx context.Context) error {
	if off := r.guard.killSwitch.Load(); off != nil && *off != nil && (*off)(ctx) {
		r.nextProbe = r.guard.breaker.nextProbe() // report an outage, so that consumers pause instead of dead-lettering
		return ErrSwitchedOff
	}
	return nil
}

// maxWait is how long the call may wait for one permit.
func (r *callState) maxWait() time.Duration {
	//resgen:with hedge.go
	if r.isHedge {
		return 0
	}
	if r.deadline.IsZero() {
		return r.guard.settings.MaxWait
	}
	return max(0, min(r.guard.settings.MaxWait, time.Until(r.deadline)))
}

// endReason is context.Canceled if the caller has cancelled, ErrTimeout if the call's time is up, and otherwise nil.
// It reads the clock too, because a socket's copy of a deadline can fire before the context's own timer does.
func (r *callState) endReason(ctx context.Context) error {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return context.Canceled
	case ctx.Err() != nil || !r.hasTimeAfter(0):
		return ErrTimeout
	}
	return nil
}

// hasTimeAfter reports whether the call would still have time left after the wait.
func (r *callState) hasTimeAfter(wait time.Duration) bool {
	return r.deadline.IsZero() || wait < time.Until(r.deadline)
}

// send runs the attempt under its deadline, records the outcome in r, and returns the result for the breaker.
func (r *callState) send(ctx context.Context, attempt func(context.Context) error) result {
	attemptCtx, deadline := ctx, r.deadline
	if !r.call.Held {
		deadline = earlier(r.deadline, time.Now().Add(r.guard.settings.AttemptTimeout))
		var cancel context.CancelFunc
		attemptCtx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	r.attempts++
	err := attempt(attemptCtx)
	r.cause, r.notBefore = err, time.Time{}
	if err == nil {
		return success
	}

	// Only an attempt that had the full attempt-timeout shows that the dependency hangs, not one that an outer deadline cut short.
	timedOut := deadline.Before(r.deadline) && !time.Now().Before(deadline) && !errors.Is(attemptCtx.Err(), context.Canceled)
	class, nested := findClass(err)
	if class != nil && class.retryAfter > 0 {
		r.notBefore = time.Now().Add(class.retryAfter)
	}
	switch ended := r.endReason(ctx); {
	case timedOut && class == nil && nested:
		r.reason = ErrTimeout // another dependency used up the time
		return ignored
	case timedOut && (class == nil || class.result == failure):
		r.reason, r.retryable = ErrTimeout, class == nil || class.retryable
		return failure
	case ended != nil:
		r.reason = ended
		return ignored
	case class == nil:
		return success
	case class.reason == nil:
		r.cause = withoutClass(err)
	}
	r.reason, r.retryable = class.reason, class.retryable
	return class.result
}

// ErrRetryBudget tells an Observer why a retry wasn't made. The call itself fails with its last attempt's reason.
var ErrRetryBudget = errors.New("retry-budget is spent")

// retry continues a call whose first attempt failed. The result is read from r instead of failsafe-go's executor,
// which drops the last error, and even a late success, once its context has ended.
func retry(ctx context.Context, r callState, attempt func(context.Context) error) callState {
	g := r.guard

	// Cancelling the executor's context is the only way to interrupt its backoff. Attempts don't run under that context,
	// so a breaker that opens stops the waiting but doesn't cancel attempts in flight.
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	opened := g.breaker.opened()
	defer context.AfterFunc(opened, stopWaiting)()

	var resumeAt time.Time
	inBackoff := false
	policy := retrypolicy.NewBuilder[any]().
		WithMaxRetries(g.settings.MaxRetries).
		WithBackoff(g.settings.BackoffBase, g.settings.BackoffMax).
		WithJitterFactor(g.settings.Jitter).
		OnRetryScheduled(func(event failsafe.ExecutionScheduledEvent[any]) {
			wait := max(event.Delay, r.retryAfterWait())
			if !r.hasTimeAfter(wait) || !r.spendRetry(ctx) {
				stopWaiting()
				return
			}
			inBackoff, resumeAt = true, time.Now().Add(wait)
			g.log.WarnContext(ctx, "call will be retried", "attempt", r.attempts, "wait", wait.String(), "error", r.cause)
		}).
		Build()

	_ = failsafe.With(policy).WithContext(waiting).Run(func() error {
		if inBackoff { // false the first time, which stands for the attempt that was already made
			select {
			case <-time.After(time.Until(resumeAt)): // wait for any part of Retry-After that exceeds the backoff
			case <-waiting.Done():
				return nil
			}
			inBackoff = false
			r.try(ctx, attempt)
		}
		if r.retryable && r.nextProbe.IsZero() {
			return r.reason
		}
		return nil
	})

	if r.retryable && r.nextProbe.IsZero() {
		switch ended := r.endReason(ctx); {
		case ended != nil && r.attempts-r.hedges <= g.settings.MaxRetries:
			r.reason = ended
		case inBackoff || opened.Err() != nil:
			r.reason, r.nextProbe = ErrOpen, g.breaker.nextProbe()
		}
	}
	return r
}

// retryAfterWait is what remains of the dependency's Retry-After, plus jitter that stays within the deadline.
// The policy's own jitter can't be used here: it would shorten half of the waits.
func (r *callState) retryAfterWait() time.Duration {
	wait := time.Until(r.notBefore)
	if wait <= 0 {
		return 0
	}
	room := wait
	if !r.deadline.IsZero() {
		room = max(0, min(wait, r.deadline.Sub(r.notBefore)))
	}
	return wait + time.Duration(rand.Float64()*r.guard.settings.Jitter*float64(room))
}

// retryBudget limits retries to a fraction of calls, for a dependency that fails often but never often enough in a row
// to open the breaker. failsafe-go's budget limits only the retries that overlap in time.
type retryBudget struct {
	perCall, size float64 // perCall is zero if there is no budget

	mu    sync.Mutex
	spent float64
}

func (b *retryBudget) creditCall() {
	if b.perCall > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.spent = max(0, b.spent-b.perCall)
	}
}

func (b *retryBudget) spendUpTo(limit float64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spent+1 > limit {
		return false
	}
	b.spent++
	return true
}

func (r *callState) spendRetry(ctx context.Context) bool {
	g := r.guard
	if g.budget.perCall == 0 || g.budget.spendUpTo(g.budget.size) {
		return true
	}
	//resgen:with observer.go
	r.rejected(ctx, ErrRetryBudget)
	if retries := g.logLimiter.count(ErrRetryBudget); retries > 0 {
		g.log.WarnContext(ctx, "retries withheld", "retries", retries, "error", ErrRetryBudget)
	}
	return false
}
