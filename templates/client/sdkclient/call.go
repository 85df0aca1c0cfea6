package sdkclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// Read runs call, an SDK call that is safe to retry: a read, or an idempotent write. operation, such as "geocode",
// names the call in metrics and traces, and to the fallback.
//
// call's context ends when call returns, so it must finish its I/O first. If call is still running when the context
// ends, Read stops waiting for it, but it keeps its bulkhead slot until it returns. So it must return its results,
// and not assign them to outer variables.
func Read[T any](ctx context.Context, c *Client, operation string, call func(context.Context) (T, error)) (T, error) {
	return run(ctx, c, guard.Call{Operation: operation, Repeatable: true}, call)
}

// Write is Read for a call that is made at most once.
func Write[T any](ctx context.Context, c *Client, operation string, call func(context.Context) (T, error)) (T, error) {
	return run(ctx, c, guard.Call{Operation: operation, Write: true}, call)
}

// Keyed is Read for a write that the dependency deduplicates by idempotency key. Every attempt gets the same key. In
// a message handler every redelivery does too, and ctx must name the write with guard.WithOperation.
//
// Keyed can't see what call sends. So once a call has succeeded, any other with the same key fails with guard.ErrKeyReused.
func Keyed[T any](ctx context.Context, c *Client, operation string, call func(ctx context.Context, key string) (T, error)) (T, error) {
	claim, err := c.guard.ClaimKey(ctx, guard.Effect{Target: operation, Opaque: true})
	if err != nil {
		return *new(T), fmt.Errorf("%s: %s: %w", c.spec.Name, operation, err)
	}
	callInfo := guard.Call{Operation: operation, Repeatable: true, Write: true, Claim: claim}
	return run(ctx, c, callInfo, func(ctx context.Context) (T, error) { return call(ctx, claim.Key) })
}

func run[T any](ctx context.Context, c *Client, callInfo guard.Call, call func(context.Context) (T, error)) (T, error) {
	var result T
	err := c.guard.DoAsync(ctx, callInfo, func(ctx context.Context, finished func()) (err error) {
		if result, err = await(ctx, c.log, call, finished); err == nil || guard.Classified(err) {
			return err
		}
		err = cmp.Or(c.spec.Classify(err), err) // a classifier can't turn a failure into a success
		if found, ok := err.(*conflict); ok {   //nolint:errorlint // only the outermost wrapper can be removed
			return callInfo.Claim.Conflict(found.error, found.retryAfter)
		}
		return err
	})
	if err != nil {
		callInfo.Claim.Release()
	}
	if err == nil || c.custom == nil || isClientError(err) {
		return result, err
	}
	err = c.guard.FallBack(ctx, err, guard.Custom, func(ctx context.Context, failure *guard.Error) (time.Duration, error) {
		result = *new(T)
		return 0, c.custom(ctx, callInfo.Operation, &result, failure)
	})
	return result, err
}

var errNoReturn = errors.New("the SDK's call panicked or ended its goroutine")

// await runs the call on a separate goroutine, since a library that ignores its context can't be interrupted.
func await[T any](ctx context.Context, log *slog.Logger, call func(context.Context) (T, error), finished func()) (T, error) {
	type outcome struct {
		result   T
		err      error
		panicked error
	}
	done := make(chan outcome)
	go func() {
		o := outcome{panicked: errNoReturn}
		defer func() {
			if o.panicked != nil {
				o.panicked = fmt.Errorf("%w: %v\n%s", errNoReturn, recover(), debug.Stack())
			}
			finished()
			select {
			case done <- o:
			case <-ctx.Done():
				if o.panicked != nil {
					log.ErrorContext(ctx, "abandoned call panicked", "error", o.panicked)
				}
			}
		}()
		o.result, o.err = call(ctx)
		o.panicked = nil
	}()
	select {
	case o := <-done:
		if o.panicked != nil {
			panic(o.panicked) // on the caller's goroutine, so that the caller can recover
		}
		return o.result, o.err
	case <-ctx.Done():
		return *new(T), guard.Transient(ctx.Err())
	}
}
