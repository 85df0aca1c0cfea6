//resgen:optional

package guard

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
)

// Sender makes an attempt of a hedged call. Two of them may run at once.
type Sender struct {
	// Peer describes the other end to an Observer, and may be nil.
	Peer Peer
	// Send is the attempt, as for Do. It writes only to memory that the other Sender doesn't use.
	Send func(context.Context) error
	// Accept, which may be nil, copies what a successful Send received to the caller. Calls to it never overlap, and there is no
	// further call once one has returned used as true. It returns false only if it failed and left the caller's memory unchanged.
	Accept func() (used bool, err error)
}

// HedgeOutcome says what happened to a hedge after HedgeDelay had passed.
type HedgeOutcome string

// The outcomes of a hedge.
const (
	HedgeWon      HedgeOutcome = "won"      // it got a response before the first attempt did
	HedgeLost     HedgeOutcome = "lost"     // it was sent, and failed or was too late
	HedgeWithheld HedgeOutcome = "withheld" // the retry budget, the breaker or a limit kept it from being sent
)

// OnHedge makes the guard call report once each time that a hedge is sent or withheld. report must be quick.
func (g *Guard) OnHedge(report func(context.Context, HedgeOutcome)) { g.onHedge.Store(&report) }

// DoHedged is Do for a read. If the first attempt has had no response after HedgeDelay, it also sends the hedge that
// newHedge returns, uses whichever response comes first, and cancels the other attempt. Both have ended when it
// returns. fromHedge says that the result is the hedge's. Retries use the Sender first, and aren't hedged.
//
// A call with Write or Held set is never hedged, and neither is a call under WithWork, such as a message handler's.
func (g *Guard) DoHedged(ctx context.Context, call Call, first Sender, newHedge func() Sender) (fromHedge bool, err error) {
	call.Peer = first.Peer
	unhedged := func(ctx context.Context) error {
		err := first.Send(ctx)
		if err == nil && first.Accept != nil {
			_, err = first.Accept()
		}
		return err
	}
	r := g.beginCall(ctx, call)
	if g.settings.HedgeDelay > 0 && call.Repeatable && !call.Write && !call.Held && !InWork(ctx) {
		h := &hedgedTry{
			guard: g, first: hedgedAttempt{Sender: first, state: r}, hedge: hedgedAttempt{state: r},
			newHedge: newHedge, firstSent: make(chan struct{}),
		}
		r, fromHedge = h.run(ctx)
	} else {
		r.try(ctx, unhedged)
	}
	return fromHedge, g.finish(ctx, r, unhedged)
}

// hedgedTry is a call's first attempt and its hedge. Each goes through the guard's policies with its own copy of the callState.
type hedgedTry struct {
	guard        *Guard
	first, hedge hedgedAttempt
	newHedge     func() Sender

	firstSent chan struct{} // closed once the first attempt is sent or rejected
	running   sync.WaitGroup

	mu       sync.Mutex
	due      bool           // the hedge's delay passed while the first attempt was in flight
	winner   *hedgedAttempt // the attempt that got a response or panicked first
	panicked any
}

type hedgedAttempt struct {
	Sender
	state    callState
	deadline time.Time // zero until it is sent
	ended    bool
}

// run runs both attempts. It doesn't give ctx to failsafe-go's executor, which would return when ctx ended and leave
// both attempts running. The first attempt gets ctx instead of the executor's context, so that if it loses, the other
// policies don't mistake its cancellation for the caller giving up.
func (h *hedgedTry) run(ctx context.Context) (_ callState, fromHedge bool) {
	policy := hedgepolicy.NewBuilderWithDelayFunc(func(failsafe.ExecutionAttempt[bool]) time.Duration {
		<-h.firstSent // start the delay only now, since waiting for a local permit doesn't show a slow dependency
		return h.guard.settings.HedgeDelay
	}).CancelIf(func(final bool, _ error) bool { return final }).Build() // by default, even a failure would win

	h.running.Add(1)
	_, _ = failsafe.With(policy).GetWithExecution(func(execution failsafe.Execution[bool]) (final bool, _ error) {
		if !execution.IsHedge() {
			return h.try(ctx, execution.Context(), &h.first), nil
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(execution.Context(), cancel)() // it may still be waiting for a rate-limit-store
		return h.admitHedge() && h.try(ctx, execution.Context(), &h.hedge), nil
	})
	h.running.Wait() // the policy doesn't wait for the loser, which may still be reading the caller's request
	if h.panicked != nil {
		panic(h.panicked)
	}
	if h.due {
		h.report(ctx)
	}
	return h.result()
}

// admitHedge reports whether the hedge is still needed and may be sent, and if so charges it to the retry budget.
func (h *hedgedTry) admitHedge() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.first.ended || h.winner != nil {
		return false
	}
	h.due = true
	// A cancelled probe counts as a failure, so cancelling the slower attempt would reopen a half-open breaker.
	if !h.guard.breaker.circuit.IsClosed() {
		h.hedge.state.reason = ErrOpen
		return false
	}
	// Hedges stop at half of the budget, as gRPC's do (gRFC A6). The other half is left for retries, so a dependency
	// that has become slow for every call doesn't lose them to hedges. Without a budget there is no hedge.
	if b := &h.guard.budget; b.perCall == 0 || !b.spendUpTo(b.size/2) {
		h.hedge.state.reason = ErrRetryBudget
		return false
	}
	// The hedge has the first attempt's deadline, so that a call's worst-case duration is the same with and without hedging.
	h.hedge.state.deadline, h.hedge.state.attempts, h.hedge.state.isHedge = h.first.deadline, 1, true
	h.running.Add(1)
	return true
}

// try makes one attempt, on a goroutine that the hedge policy started. It reports whether the other attempt is no longer needed.
func (h *hedgedTry) try(ctx, needed context.Context, a *hedgedAttempt) (final bool) {
	defer h.running.Done()
	defer func() {
		panicked := recover()
		if panicked != nil { // run panics again on the caller's goroutine, so log the original stack here
			h.guard.log.ErrorContext(ctx, "attempt panicked", "stack", string(debug.Stack()))
		}
		final = h.end(a, panicked)
	}()
	if a == &h.hedge {
		a.Sender = h.newHedge()
		a.state.call.Peer = a.Peer
	}
	a.state.try(ctx, func(ctx context.Context) error {
		a.deadline, _ = ctx.Deadline()
		if a == &h.first {
			close(h.firstSent)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(needed, cancel)()
		return h.accept(ctx, a, a.Send(ctx))
	})
	return false
}

var errSuperseded = errors.New("the call's other attempt answered first")

// accept makes a the winner if it is the first attempt to get a response. An application error, such as "not found", counts as one.
func (h *hedgedTry) accept(ctx context.Context, a *hedgedAttempt, err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.winner != nil {
		return class{reason: context.Canceled, result: ignored}.wrap(errSuperseded)
	}
	won := err == nil || !Classified(err) && ctx.Err() == nil
	if err == nil && a.Accept != nil {
		won, err = a.Accept()
	}
	if won {
		h.winner = a
	}
	return err
}

func (h *hedgedTry) end(a *hedgedAttempt, panicked any) (final bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a.ended = true
	if panicked != nil && h.panicked == nil {
		h.winner, h.panicked = a, panicked
	}
	switch sent := !a.deadline.IsZero(); {
	case sent:
	case a == &h.first:
		close(h.firstSent)
	default:
		h.guard.budget.refund()
	}
	// If the first attempt fails before HedgeDelay, end now so that the retry policy takes over. Otherwise hedgepolicy
	// would wait for the delay to pass.
	return h.winner == a || !h.due
}

// result returns the winner's state. If both failed it returns the first attempt's, unless the hedge's failure rules out a retry.
func (h *hedgedTry) result() (r callState, fromHedge bool) {
	first, hedge := h.first.state, h.hedge.state
	if h.hedge.deadline.IsZero() {
		return first, false
	}
	fromHedge = h.winner == &h.hedge || h.winner == nil && first.retryable && !hedge.retryable && errors.Is(hedge.reason, ErrFailed)
	r = first
	if fromHedge {
		r = hedge
	}
	r.attempts, r.hedges = first.attempts+1, 1
	if h.winner == nil && hedge.notBefore.After(r.notBefore) {
		r.notBefore = hedge.notBefore
	}
	return r, fromHedge
}

var errHedgeWithheld = errors.New("hedge withheld") // the logLimiter's key

func (h *hedgedTry) report(ctx context.Context) {
	g, outcome := h.guard, HedgeLost
	switch reason := h.hedge.state.reason; {
	case h.winner == &h.hedge:
		outcome = HedgeWon
	case !h.hedge.deadline.IsZero():
	case errors.Is(reason, context.Canceled), errors.Is(reason, ErrTimeout):
		return // the call had ended
	default:
		outcome = HedgeWithheld
		if hedges := g.logLimiter.count(errHedgeWithheld); hedges > 0 {
			g.log.WarnContext(ctx, "hedges withheld", "hedges", hedges, "error", reason)
		}
	}
	if report := g.onHedge.Load(); report != nil && *report != nil {
		(*report)(ctx, outcome)
	}
}

func (b *retryBudget) refund() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = max(0, b.spent-1)
}
