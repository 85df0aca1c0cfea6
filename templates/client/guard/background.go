//resgen:optional

package guard

import "context"

type (
	backgroundKey      struct{}
	noAdaptiveLimitKey struct{}
)

// AsBackground marks the calls under the returned context, such as a poll for work, as ones that the adaptive
// concurrency limit should shed before API requests.
func AsBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// WithoutAdaptiveLimit exempts the calls under the returned context from the adaptive concurrency limit. Use it for
// calls that record finished work or renew a lease, since shedding one would cause the work to be repeated.
func WithoutAdaptiveLimit(ctx context.Context) context.Context {
	return context.WithValue(ctx, noAdaptiveLimitKey{}, true)
}
