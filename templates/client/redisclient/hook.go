package redisclient

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/resgen/resgen/templates/client/guard"
)

// FallbackFunc supplies the result of one command when the server has failed: it sets cmd's value, or returns
// redis.Nil for a miss. To let the command fail, it returns failure.
type FallbackFunc func(ctx context.Context, cmd redis.Cmder, failure *guard.Error) error

// SetFallback sets the fallback for single commands. Pipelines have none. Call it before the first command.
func (c *Client) SetFallback(f FallbackFunc) { c.custom = f }

// HasFallback reports whether a fallback function is set.
func (c *Client) HasFallback() bool { return c.custom != nil }

// unguardedKey marks a context whose commands skip the guard, such as that of an attempt already inside it. A new
// connection's handshake passes through the hook with that context, and must not wait for a second bulkhead slot.
type unguardedKey struct{ client *Client }

func (c *Client) unguarded(ctx context.Context) context.Context {
	return context.WithValue(ctx, unguardedKey{c}, true)
}

// hook sends each command and pipeline through the guard, which applies the timeouts, retries, limits and breaker.
type hook struct{ *Client }

func (hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if ctx.Value(unguardedKey{h.Client}) != nil {
			return next(ctx, cmd)
		}
		err := h.guard.Do(ctx, h.guardCall(ctx, cmd.Name(), cmd), func(ctx context.Context) error {
			return classify(next(h.unguarded(ctx), cmd))
		})
		if err == nil || h.custom == nil {
			return err
		}
		return h.guard.FallBack(ctx, err, guard.Custom, func(ctx context.Context, failure *guard.Error) (time.Duration, error) {
			return 0, h.custom(ctx, cmd, failure)
		})
	}
}

// ProcessPipelineHook treats a pipeline or a transaction as one call, which is retried only if all its commands may be.
func (h hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if ctx.Value(unguardedKey{h.Client}) != nil {
			return next(ctx, cmds)
		}
		err := h.guard.Do(ctx, h.guardCall(ctx, "pipeline", cmds...), func(ctx context.Context) error {
			for _, cmd := range cmds {
				cmd.SetErr(nil) // left by an earlier attempt
			}
			// go-redis returns the first command's error, and a miss there would hide a later failure.
			first := next(h.unguarded(ctx), cmds)
			if at := slices.IndexFunc(cmds, func(cmd redis.Cmder) bool { return isFailure(cmd.Err()) }); at >= 0 && !isFailure(first) {
				return classify(cmds[at].Err())
			}
			return classify(first)
		})
		if failure, failed := errors.AsType[*guard.Error](err); failed {
			for _, cmd := range cmds {
				if failure.Attempts == 0 || isFailure(cmd.Err()) {
					cmd.SetErr(err)
				}
			}
		}
		return err
	}
}
