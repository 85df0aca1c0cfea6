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
	// Accept, which may be nil, gives the caller what a successful Send received. Calls to it never overlap, and none
	// follows one that reports used. It reports false only if it failed and left the caller's memory unchanged.
	Accept func() (used bool, err error)
}

// HedgeOutcome says what became of a hedge that was due.
type HedgeOutcome string

// The outcomes of a hedge.
const (
	HedgeWon      HedgeOutcome = "won"      // it answered first
	HedgeLost     HedgeOutcome = "lost"     // it was sent, and failed or was too late
	HedgeWithheld HedgeOutcome = "withheld" // the retry budget, the breaker or a limit kept it from being sent
)

// OnHedge makes the guard call report once for each hedge that is due. It must be quick.
func (g *Guard) OnHedge(report func(context.Context, HedgeOutcome)) { g.onHedge.Store(&report) }

// DoHedged is Do for a read. If the first attempt has had no answer after HedgeDelay, it also sends the hedge that
// newHedge returns, takes the first answer, and cancels the other attempt. Both have ended when it returns.
// fromHedge says that the result is the hedge's. Retries use first, and aren't hedged.
//
// A write, a held call and a call under WithWork, such as a handler's, are never hedged.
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

// hedgedTry is a call's first attempt and its hedge. Each passes the guard's policies on its own copy of the run.
type hedgedTry struct {
	guard        *Guard
	first, hedge hedgedAttempt
	newHedge     func() Sender

	firstSent chan struct{} // closed once the first attempt is sent or rejected
	running   sync.WaitGroup

	mu       sync.Mutex
	due      bool           // the hedge's delay passed while the first attempt was in flight
	winner   *hedgedAttempt // the one that answered or panicked first
	panicked any
}

type hedgedAttempt struct {
	Sender
	state    run
	deadline time.Time // zero until it is sent
	ended    bool
}

// run keeps ctx from the executor, which would return at its end and leave both attempts running. The first attempt
// gets ctx itself and not the executor's, so that if it loses, no other policy takes that for a caller who has left.
func (h *hedgedTry) run(ctx context.Context) (_ run, fromHedge bool) {
	policy := hedgepolicy.NewBuilderWithDelayFunc(func(failsafe.ExecutionAttempt[bool]) time.Duration {
		<-h.firstSent // time in this process's own queue doesn't show a slow dependency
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

// admitHedge takes the hedge from the retry budget, if it is still wanted.
func (h *hedgedTry) admitHedge() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.first.ended || h.winner != nil {
		return false
	}
	h.due = true
	// A cancelled probe counts as a failure, so a hedge's loser would open a half-open breaker again.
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
	// It ends with the first attempt's deadline, so that a call's worst case is the same with and without hedging.
	h.hedge.state.deadline, h.hedge.state.attempts, h.hedge.state.isHedge = h.first.deadline, 1, true
	h.running.Add(1)
	return true
}

// try runs on a goroutine of the policy's. It reports whether the other attempt is no longer needed.
func (h *hedgedTry) try(ctx, needed context.Context, a *hedgedAttempt) (final bool) {
	defer h.running.Done()
	defer func() {
		panicked := recover()
		if panicked != nil { // run panics again on the caller's goroutine, whose stack doesn't show the place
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

// accept makes the first attempt with an answer the winner. A business outcome, such as "not found", is an answer.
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
	// A failure before the hedge is due goes to the retry policy and its backoff. hedgepolicy would wait for the delay to pass.
	return h.winner == a || !h.due
}

// result is the winner's. If both failed it is the first attempt's, unless the hedge's failure rules out a retry.
func (h *hedgedTry) result() (r run, fromHedge bool) {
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
