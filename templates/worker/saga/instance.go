package saga

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/lease"
)

var (
	errUnknownStep = errors.New("this release has no such step; list it under retired-steps until the sagas that started with it have ended")
	errUnrecorded  = errors.New("the step succeeded, and the store may not have recorded that")
)

// instance is one saga, for as long as this process holds its lease.
type instance struct {
	position
	worker *Worker
	claim  lease.Claim
	held   *lease.Lease

	id, data             string
	tries                lease.Tries
	stepInDoubt, failure string
	returnedNil          bool // the step's function returned nil, and the attempt failed afterwards
}

// run runs steps until the saga ends or has to wait. It returns nil or lease.ErrAbandoned.
func (in *instance) run(intake, work context.Context) error {
	in.held = lease.Keep(work, in.claim, in.worker.saga.log.With("id", in.id))
	var err error
	if intake.Err() != nil {
		in.held.Release(lease.Columns{"tries": in.tries.Begun - 1})
	} else {
		for more := true; more; {
			more, err = in.attempt(intake, work)
		}
	}
	graceOver := work.Err() != nil
	if err != nil {
		in.handleFailure(work, err)
	}
	if stuck := in.held.End(); stuck != nil || err != nil && graceOver {
		return lease.ErrAbandoned
	}
	return nil
}

func (in *instance) log() *slog.Logger {
	return in.worker.saga.log.With("id", in.id, "state", in.state, "step", in.step, "attempt", in.tries.Attempt())
}

// work returns the value from which a step's idempotency keys derive. A saga can span deployments, so this encoding must not change.
func (in *instance) work(direction State) guard.Work {
	spec := in.worker.saga.spec
	return guard.Work{Service: spec.Service, Component: spec.Name, Key: fmt.Sprintf("%s:%s:%s", direction, in.step, in.id), Repeated: in.tries.Begun > 1}
}

// attempt tries the current step and records a success. It reports whether the lease is kept for the next step.
func (in *instance) attempt(intake, work context.Context) (more bool, err error) {
	settings := in.worker.saga.settings
	definition, known := in.worker.steps[in.step]
	switch {
	case !known:
		return false, errUnknownStep
	case settings.KeepsCrashing(in.tries):
		return false, lease.ErrKeepsCrashing
	}
	act, observed := definition.do, in.step
	if in.state == Compensating {
		act, observed = definition.undo, "undo "+in.step
	}
	step := &Step{ID: in.id, Attempt: in.tries.Attempt(), Failure: in.failure, InDoubt: in.stepInDoubt == in.step, forward: in.work(Running)}
	stored := []byte(in.data)
	var encode func() ([]byte, error)
	var stepCtx context.Context
	err = in.held.Try(in.worker.saga.observer, observed, in.work(in.state), settings.StepTimeout, func(ctx context.Context) (err error) {
		stepCtx = ctx
		encode, err = act(ctx, step, stored)
		return err
	})
	if err != nil {
		return false, err
	}

	next := in.next()
	more = !next.state.Ended() && intake.Err() == nil
	// OnCommit functions share the step's idempotency keys, so that a reused key is detected. They don't share its deadline.
	ctx, cancel := context.WithCancel(guard.WithoutAdaptiveLimit(context.WithoutCancel(stepCtx)))
	defer cancel()
	defer context.AfterFunc(work, cancel)()
	if err := in.record(ctx, step, encode, next, more); err != nil {
		in.returnedNil = true
		return false, err
	}
	in.log().Debug("the step succeeded")
	in.position, in.tries = next, lease.Tries{Begun: 1}
	in.logEnd()
	return more, nil
}

// record commits a step's success, its OnCommit functions' writes and its changes to the data in one transaction.
func (in *instance) record(work context.Context, step *Step, encode func() ([]byte, error), next position, keepLease bool) error {
	changes := next.columns()
	if keepLease {
		changes = changes.With(lease.Columns{"holder": in.claim.Holder, "wake_at": lease.FromNow(in.claim.Period), "tries": 1})
	}
	var data []byte
	err := in.held.Tx(work, func(ctx context.Context, tx *sql.Tx) (_ lease.Columns, err error) {
		defer in.held.Recover(&err)
		for i := 0; i < len(step.onCommit); i++ { // one of them may add more
			if err := step.onCommit[i](ctx, tx); err != nil {
				return nil, err
			}
		}
		data, err = encode()
		return changes.With(lease.Columns{"data": string(data)}), err
	})
	switch {
	case err == nil:
		in.data = string(data)
	case work.Err() != nil, errors.Is(err, sqlstore.ErrOutcomeUnknown), in.claim.Store.Fault(err) != sqlstore.Refused:
		return fmt.Errorf("%w: %w", errUnrecorded, err)
	}
	return err
}

// handleFailure gives up the lease after an attempt that didn't end in a recorded success. Depending on err, the step is
// retried, compensation starts, or the saga is parked until an operator resumes it.
func (in *instance) handleFailure(work context.Context, err error) {
	log := in.log().With("error", err)
	switch {
	case errors.Is(err, errUnrecorded), errors.Is(err, lease.ErrLost):
		// The row may be at this step or the next, so only the lease is touched.
		log.Warn("the attempt was interrupted; the saga continues from its stored state")
		in.held.Release(lease.Released(in.claim.Store.NextTry(err)))
		return
	case errors.Is(err, lease.ErrAbandoned):
		log.Warn("the shutdown grace is over; releasing the saga for another replica")
		in.held.Release(in.tries.Uncounted())
		return
	case errors.Is(err, ErrUnwritten), errors.Is(err, errUndecodableData):
		in.park(work, err)
		return
	}

	rejected := errors.Is(err, errRejected)
	switch retry, wait := in.worker.saga.settings.Retry(in.tries, err); {
	case retry != nil && !rejected:
		log.Warn("the step failed, and will be tried again", "wait", wait)
		in.held.Release(retry)
	case in.state == Compensating, errors.Is(err, errUnknownStep):
		in.park(work, err)
	default:
		in.startCompensating(err, !rejected || in.mayHaveActed(err))
	}
}

// mayHaveActed reports whether a step that returned Reject may still have had an effect. It may if there was an
// earlier attempt, if the step succeeded and an OnCommit function rejected it, if a call timed out or failed after it
// was sent, or if Reject was given nil.
func (in *instance) mayHaveActed(rejection error) bool {
	call, failed := errors.AsType[*guard.Error](rejection)
	return errors.Is(rejection, errRejectedNil) || in.tries.Begun > 1 || in.returnedNil || failed && call.Attempts > 0 || errors.Is(rejection, context.DeadlineExceeded)
}

func (in *instance) startCompensating(cause error, inDoubt bool) {
	next := in.afterFailure(inDoubt)
	changes := next.columns().With(lease.Columns{"failure": in.step + ": " + lease.Reason(cause)})
	if inDoubt {
		changes["doubted"] = in.step
	}
	if in.held.Release(changes) {
		in.log().Warn("the step failed permanently, so the saga is compensated", "error", cause, "in_doubt", inDoubt)
		in.position = next
		in.logEnd()
	}
}

func (in *instance) park(ctx context.Context, cause error) {
	if in.held.Release(lease.Columns{"wake_at": nil, "parked_at": lease.FromNow(0), "last_error": lease.Reason(cause)}) {
		level := slog.LevelError
		if errors.Is(cause, ErrUnwritten) {
			level = slog.LevelWarn
		}
		in.log().Log(ctx, level, "the saga is parked until an operator resumes it; see the command "+CommandName, "error", cause)
		in.worker.countParked(ctx)
	}
}

func (in *instance) logEnd() {
	if in.state.Ended() {
		in.worker.saga.log.Info("the saga ended", "id", in.id, "state", in.state)
	}
}
