package grpcclient

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/stale"
)

// FallbackFunc fills in the reply of a unary call when the dependency has failed. To let the call fail, it returns failure.
type FallbackFunc func(ctx context.Context, method string, request, reply any, failure *guard.Error) error

// SetFallback sets the fallback function of a client that has fallback: custom in resgen.yaml. Call it before the
// first call. On any other client it logs an error, since the function would never be called.
func (c *Client) SetFallback(f FallbackFunc) {
	if c.guard.AcceptsCustomFallback(c.spec.Fallback) {
		c.custom = f
	}
}

// applyFallback returns the error for the caller, given err, the call's result. If the dependency failed it tries the
// fallback, and otherwise it updates the stale cache.
func (c *Client) applyFallback(ctx context.Context, call call, claim *guard.Claim, err error) error {
	failure, failed := errors.AsType[*guard.Error](err)
	if !failed {
		c.updateStale(ctx, call, err)
		return err
	}
	if status.Code(failure.Cause) == codes.ResourceExhausted { // like HTTP 429, this gets no fallback
		return err
	}
	return c.guard.FallBack(ctx, err, c.spec.Fallback, func(ctx context.Context, failure *guard.Error) (time.Duration, error) {
		switch {
		// A call with an idempotency key isn't sent to the fallback endpoint, which may not know the key.
		case c.endpoint != nil && claim == nil && failure.MayMove(ctx, call.safety >= idempotent):
			send := func(ctx context.Context) error { return c.endpoint.doGuarded(ctx, call, nil) }
			//resgen:with oauth2.go
			send = c.endpoint.withToken(nil, send)
			return 0, failure.OrEndpoint(send(ctx))
		case c.spec.Fallback == guard.Custom && c.custom != nil:
			if reply, ok := call.reply.(proto.Message); ok {
				proto.Reset(reply) // a failed attempt may have filled in part of the reply
			}
			return 0, c.custom(ctx, call.method, call.request, call.reply, failure)
		}
		if key, reply, ok := c.staleKey(ctx, call); ok {
			if kept, age, found := c.stale.Recall(ctx, key); found && proto.Unmarshal(kept, reply) == nil {
				return age, nil
			}
		}
		return 0, failure
	})
}

// updateStale caches the reply to a read. If the server returned an error such as NotFound, it removes the cached reply instead.
func (c *Client) updateStale(ctx context.Context, call call, refusal error) {
	key, reply, ok := c.staleKey(ctx, call)
	if !ok {
		return
	}
	if encoded, err := proto.Marshal(reply); refusal == nil && err == nil {
		c.stale.Keep(key, encoded)
	} else {
		c.stale.Forget(key)
	}
}

// staleKey returns the call's key in the stale cache. It reports false for a call that is never served from the
// cache, such as one with per-call credentials, which can't be made part of the key.
func (c *Client) staleKey(ctx context.Context, call call) (_ stale.Key, reply proto.Message, ok bool) {
	request, isProto := call.request.(proto.Message)
	reply, ok = call.reply.(proto.Message)
	if c.stale == nil || call.safety != read || !isProto || !ok || slices.ContainsFunc(call.options, is[grpc.PerRPCCredsCallOption]) {
		return stale.Key{}, nil, false
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	sent, _ := metadata.FromOutgoingContext(c.outgoing(ctx, nil))
	parts := []string{call.method, string(encoded)}
	for _, option := range call.options {
		if override, ok := option.(grpc.AuthorityOverrideCallOption); ok {
			parts = append(parts, override.Authority)
		}
	}
	return c.stale.Key(sent, parts...), reply, err == nil
}
