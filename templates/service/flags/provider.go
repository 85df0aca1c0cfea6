package flags

import (
	"context"

	"github.com/open-feature/go-sdk/openfeature"
)

// provider implements OpenFeature's provider interface with the flags that a Source has loaded.
type provider struct {
	name   string
	source *Source
}

func (p *provider) Metadata() openfeature.Metadata { return openfeature.Metadata{Name: p.name} }

func (p *provider) Hooks() []openfeature.Hook { return nil }

func (p *provider) BooleanEvaluation(ctx context.Context, key string, fallback bool, target Target) openfeature.BoolResolutionDetail {
	return resolve(ctx, p.source, key, fallback, target)
}

func (p *provider) StringEvaluation(ctx context.Context, key, fallback string, target Target) openfeature.StringResolutionDetail {
	return resolve(ctx, p.source, key, fallback, target)
}

func (p *provider) IntEvaluation(ctx context.Context, key string, fallback int64, target Target) openfeature.IntResolutionDetail {
	return resolve(ctx, p.source, key, fallback, target)
}

func (p *provider) FloatEvaluation(ctx context.Context, key string, fallback float64, target Target) openfeature.FloatResolutionDetail {
	return resolve(ctx, p.source, key, fallback, target)
}

func (p *provider) ObjectEvaluation(_ context.Context, _ string, fallback any, _ Target) openfeature.InterfaceResolutionDetail {
	return failed(fallback, openfeature.NewTypeMismatchResolutionError("a flag is a bool, a string, an int or a float"))
}

func resolve[T Value](ctx context.Context, source *Source, key string, fallback T, target Target) openfeature.GenericResolutionDetail[T] {
	definitions := source.definitionsFor(ctx, target)
	definition, exists := definitions[Declared{Key: key, Type: typeOf(fallback)}]
	switch {
	case definitions == nil:
		return failed(fallback, openfeature.NewProviderNotReadyResolutionError(errNotLoaded.Error()))
	case !exists:
		return failed(fallback, openfeature.NewFlagNotFoundResolutionError(errMissing.Error()))
	case definition.Err != nil:
		return failed(fallback, openfeature.NewParseErrorResolutionError(definition.Err.Error()))
	}
	answer := definition.Evaluate(target)
	value, given := answer.Value.(T)
	if !given {
		value = fallback
	}
	return openfeature.GenericResolutionDetail[T]{
		Value: value, ProviderResolutionDetail: openfeature.ProviderResolutionDetail{Reason: answer.Reason, Variant: answer.Variant},
	}
}

func failed[T any](fallback T, cause openfeature.ResolutionError) openfeature.GenericResolutionDetail[T] {
	return openfeature.GenericResolutionDetail[T]{
		Value: fallback, ProviderResolutionDetail: openfeature.ProviderResolutionDetail{Reason: openfeature.ErrorReason, ResolutionError: cause},
	}
}
