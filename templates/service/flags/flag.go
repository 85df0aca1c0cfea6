// Package flags reads typed feature flags through OpenFeature.
//
// A Source polls one backend for all of its flags and keeps the last valid definition of each, so reading a flag never fails. Each
// Source has its own instance of the OpenFeature API, and doesn't touch the SDK's global one.
package flags

import (
	"context"
	"slices"

	"github.com/open-feature/go-sdk/openfeature"
)

// Value is what a flag can hold.
type Value interface {
	bool | string | int64 | float64
}

// Settings are read from one flag's environment variables.
type Settings[T Value] struct {
	Default T `env:"DEFAULT"`
}

// Flag is one typed flag. It is safe for concurrent use.
type Flag[T Value] struct {
	client   *openfeature.Client // nil for a flag made by Fixed
	key      string
	fallback T
}

// New declares a flag under its key in the source. A flag declared after the source has started has its default
// until the next refresh.
func New[T Value](source *Source, key string, settings Settings[T]) *Flag[T] {
	source.declare(Declared{Key: key, Type: typeOf(settings.Default)})
	return &Flag[T]{client: source.client, key: key, fallback: settings.Default}
}

// Fixed returns a flag that always has this value, for tests of code that reads it.
func Fixed[T Value](value T) *Flag[T] { return &Flag[T]{fallback: value} }

// Value returns the flag's value for the user or tenant that WithTarget put in ctx, or its default if the source has no value. Call
// it each time you need the value: a copy taken in a constructor never changes.
func (f *Flag[T]) Value(ctx context.Context) T {
	value, _ := f.Details(ctx)
	return value
}

// Details is Value with the variant and the reason. If the flag is missing or invalid, the detail has an ErrorCode.
func (f *Flag[T]) Details(ctx context.Context) (T, openfeature.ResolutionDetail) {
	if f.client == nil {
		return f.fallback, openfeature.ResolutionDetail{Reason: openfeature.StaticReason}
	}
	var fromCtx openfeature.EvaluationContext // empty, since the client merges in the one that ctx carries
	switch fallback := any(f.fallback).(type) {
	case bool:
		return unpack[T](f.client.BooleanValueDetails(ctx, f.key, fallback, fromCtx))
	case int64:
		return unpack[T](f.client.IntValueDetails(ctx, f.key, fallback, fromCtx))
	case float64:
		return unpack[T](f.client.FloatValueDetails(ctx, f.key, fallback, fromCtx))
	default:
		return unpack[T](f.client.StringValueDetails(ctx, f.key, fallback.(string), fromCtx))
	}
}

// unpack drops the error, which is also in the details. V and T are always the same type, but the compiler can't tell.
func unpack[T, V Value](details openfeature.GenericEvaluationDetails[V], _ error) (T, openfeature.ResolutionDetail) {
	return any(details.Value).(T), details.ResolutionDetail
}

// WithTarget returns a context under which flags are read for one user, tenant or the like. The attributes may be nil.
func WithTarget(ctx context.Context, key string, attributes map[string]any) context.Context {
	return openfeature.WithTransactionContext(ctx, openfeature.NewEvaluationContext(key, attributes))
}

// KillSwitch returns a function that reports whether any of the flags is true. It ignores any WithTarget in the context, so it
// never waits on the network.
func KillSwitch(switches ...*Flag[bool]) func(context.Context) bool {
	return func(ctx context.Context) bool {
		ctx = openfeature.WithTransactionContext(ctx, openfeature.EvaluationContext{})
		return slices.ContainsFunc(switches, func(f *Flag[bool]) bool { return f.Value(ctx) })
	}
}
