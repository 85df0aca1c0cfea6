package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// ErrAbandoned means that the shutdown grace period ended before the work did.
var ErrAbandoned = errors.New("still running after SHUTDOWN_GRACE")

var errStuck = errors.New("it ignored its context and is still running")

// Observer is called for each attempt, for metrics and traces. The attempt runs under the context returned, and then done
// is called. The step is empty for a job.
type Observer func(ctx context.Context, step string) (_ context.Context, done func(error))

// Try calls the user's code once. Calls through generated clients inside it aren't retried, and derive their idempotency
// keys from work. A panic becomes an error. A failure after the lease or the shutdown grace period has ended is returned as
// ErrLost or ErrAbandoned, since the code didn't cause it. The observer may be nil.
func (l *Lease) Try(observer Observer, step string, work guard.Work, timeout time.Duration, code func(context.Context) error) (err error) {
	held := l.held
	if observer != nil {
		var done func(error)
		held, done = observer(held, step)
		defer func() { done(err) }()
	}
	ctx, cancel := context.WithTimeout(guard.WithWork(held, work), timeout)
	defer cancel()

	returned := make(chan struct{})
	l.returned = returned
	result := errors.New("it ended its goroutine without returning")
	go func() {
		defer close(returned)
		defer l.Recover(&result)
		result = cmp.Or(code(ctx), guard.KeyError(ctx))
	}()

	// Code whose context has ended gets the store's attempt-timeout to return, since even a late success counts.
	waiting, stopWaiting := context.WithTimeout(l.work, timeout+l.Store.Settings().AttemptTimeout)
	defer stopWaiting()
	err = errStuck
	if await(waiting, returned) {
		err = result
	} else if l.work.Err() == nil {
		l.log.Error("the work is ignoring its context, and holds its worker until it returns; pass ctx to everything that it waits on")
	}
	switch {
	case err == nil:
		return nil
	case l.work.Err() != nil:
		return ErrAbandoned
	case l.held.Err() != nil:
		return ErrLost
	case ctx.Err() != nil:
		return fmt.Errorf("its timeout (%s) passed: %w", timeout, err)
	}
	return err
}

// Recover is deferred around the user's code, to turn a panic into its error.
func (l *Lease) Recover(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic: %v", value)
		l.log.Error("the work panicked", "error", *err, "stack", string(debug.Stack()))
	}
}

// await waits for done or for ctx, and reports whether done is closed.
func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}
