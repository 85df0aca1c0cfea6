//resgen:optional guard.Attempt

package guard

import (
	"context"
	"errors"
	"time"
)

// Observer is told what a guard does, for metrics and traces. Its methods run on the path of a call, from many
// goroutines: they must be quick, and must not use the guard.
type Observer interface {
	// Attempt is called when an attempt starts. The attempt runs under the returned context, and then done is called.
	Attempt(ctx context.Context, a Attempt) (_ context.Context, done func(Outcome))
	// Inject calls set for each header that carries an attempt's trace context to the dependency.
	Inject(ctx context.Context, set func(name, value string))
	// Rejected reports an attempt that wasn't made. The reason is ErrOpen, ErrFull, ErrRateLimited, ErrSwitchedOff or
	// ErrRetryBudget, or ErrUnavailable while the store of a shared rate limit is down.
	Rejected(ctx context.Context, dependency string, reason error)
	// BreakerChanged gives the new state: "open", "half-open" or "closed". A breaker starts closed.
	BreakerChanged(dependency, state string)
	// FellBack reports that a call got its result from a fallback.
	FellBack(ctx context.Context, d Degradation)
}

// Attempt is one try of a call.
type Attempt struct {
	Dependency, Operation string
	Number                int  // from 1; any higher is a retry
	Peer                  Peer // may be nil
}

// Fallback says where a call's result comes from when the dependency fails. The zero value is no fallback.
type Fallback string

// Degradation describes a result that came from a fallback instead of the dependency.
type Degradation struct {
	Fallback Fallback
	Age      time.Duration // how old the cached response was, for the stale fallback
	Failure  *Error        // what the caller would have got without the fallback; it names the dependency
}

// Outcome is how an attempt ended.
type Outcome struct {
	// Reason is nil if the dependency responded normally, and otherwise ErrFailed, ErrTimeout, ErrThrottled or context.Canceled.
	Reason error
	// Cause is what the attempt returned. If Reason is nil, it is nil or an application error such as "no rows".
	Cause error
}

// SetObserver replaces the observer, for a fallback endpoint too. nil removes it.
func (g *Guard) SetObserver(o Observer) {
	if o == nil {
		g.observer.Store(nil)
		return
	}
	g.observer.Store(&o)
}

var errPanicked = errors.New("the attempt panicked")

// observe tells the observer that an attempt starts. If the attempt panics, r.cause stays errPanicked.
func (r *callState) observe(ctx context.Context, o Observer) (_ context.Context, done func(Outcome)) {
	r.cause = errPanicked
	return o.Attempt(ctx, Attempt{Dependency: r.guard.name, Operation: r.call.Operation, Number: r.attempts + 1, Peer: r.call.Peer})
}

func (r *callState) outcome() Outcome {
	if errors.Is(r.cause, errPanicked) {
		return Outcome{Reason: ErrFailed, Cause: r.cause}
	}
	return Outcome{Reason: r.reason, Cause: r.cause}
}

func (r *callState) rejected(ctx context.Context, reason error) {
	callerEnded := errors.Is(reason, context.Canceled) || errors.Is(reason, ErrTimeout)
	if observer := r.guard.observer.Load(); observer != nil && !callerEnded && !r.isHedge {
		(*observer).Rejected(ctx, r.guard.name, reason)
	}
}
