package grpcclient

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/resgen/resgen/templates/client/guard"
)

// claimKey reserves the idempotency key that the caller put in this call, and fails if another call has used it. It
// returns nil for a call without a key. gRPC has no standard place for one, so the client never adds a key itself.
func (c *Client) claimKey(ctx context.Context, call call) (*guard.Claim, error) {
	if call.safety == read {
		return nil, nil
	}
	effect := guard.Effect{Key: keyInMetadata(ctx), Target: call.method, Opaque: true}
	request, isProto := call.request.(proto.Message)
	if effect.Key == "" && isProto {
		// The key is scoped to the method, since another method may take the same field in order to look up the first call's result.
		effect.Key, effect.Scope = keyInRequest(ctx, request.ProtoReflect()), call.method
	}
	if effect.Key == "" {
		return nil, nil
	}
	if isProto {
		body, err := proto.MarshalOptions{Deterministic: true}.Marshal(request) // otherwise maps are in random order
		effect.Body, effect.Opaque = body, err != nil
	}
	return c.guard.ClaimKey(ctx, effect)
}

func keyInMetadata(ctx context.Context) string {
	values, _ := metadata.FromOutgoingContext(ctx)
	if keys := slices.Concat(values["idempotency-key"], values["x-idempotency-key"]); len(keys) > 0 {
		return keys[0]
	}
	return ""
}

func keyInRequest(ctx context.Context, request protoreflect.Message) string {
	text := func(name protoreflect.Name) string {
		field := request.Descriptor().Fields().ByName(name)
		if field == nil || field.Kind() != protoreflect.StringKind || field.IsList() {
			return ""
		}
		return request.Get(field).String()
	}
	if key := text("idempotency_key"); key != "" {
		return key
	}
	// In Google's API guidelines request_id is the idempotency key, but elsewhere it is a trace id that many calls share.
	// So it counts as a key only if it came from package guard.
	if id := text("request_id"); id != "" {
		if own, _ := guard.Key(ctx); id == own || guard.IsDerivedKey(id) {
			return id
		}
	}
	return ""
}

// keyError gives guard.ErrKeyReused the code that gRPC uses for a request that the client can't send.
type keyError struct{ error }

func (e *keyError) Unwrap() error              { return e.error }
func (e *keyError) GRPCStatus() *status.Status { return status.New(codes.Internal, e.Error()) }
