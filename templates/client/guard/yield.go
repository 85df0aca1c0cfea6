//resgen:optional

package guard

import "context"

// YieldKey is the context key of the func(context.Context) that Yield calls. An API server with an adaptive limit sets it.
type YieldKey struct{}

// Yield blocks a background worker while this process's API is shedding requests under its adaptive concurrency
// limit. A worker calls it before it fetches more work. intake is the context under which the worker fetches.
func Yield(intake context.Context) {
	if wait, ok := intake.Value(YieldKey{}).(func(context.Context)); ok {
		wait(intake)
	}
}
