package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

const fleetLimitPackage = "fleetlimit"

func (r *renderer) sharedLimitOptions(c *spec.Component) jen.Code {
	store, method := c.RateLimitStore(), "RateLimitStore"
	if store.Kind().Store {
		method = "RateLimitTable"
	}
	fields := []jen.Code{r.serviceName(), keyed("Store", fromDeps(fieldName(store)).Dot(method).Call()), keyed("Log", fromDeps("Log"))}
	if r.hasTelemetry() {
		fields = append(fields, keyed("Observe", r.runtimeSymbol(telemetryPackage+"/observelimits", "New").Call(telemetry())))
	}
	return r.runtimeSymbol(fleetLimitPackage, "Options").Add(multiline(fields...))
}

// declareSharedLimits adds the statements that make rate limits apply across all replicas. They go after every component is
// built, so that the store which holds a limit may be declared after the components that use it.
func (r *renderer) declareSharedLimits(body *jen.Group) {
	for _, p := range r.parts {
		if p.RateLimitStore() != nil && p.Section != catalog.Consumers {
			addParagraph(body, r.runtimeSymbol(fleetLimitPackage, "Share").Call(guardOf(p.Component), r.sharedLimitOptions(p.Component)))
		}
	}
}

// withSharedRateLimit wraps the expression that builds a consumer, so that its rate limit applies across all replicas.
func (r *renderer) withSharedRateLimit(c *spec.Component, build jen.Code) jen.Code {
	if c.RateLimitStore() == nil {
		return build
	}
	return r.runtimeSymbol(consumerPackage, "ShareIntakeLimit").Call(build, r.sharedLimitOptions(c))
}

func (r *renderer) writeRateLimitTest() {
	var stores []jen.Code
	const testSuite = fleetLimitPackage + "/fleetlimittest"
	seen := map[*catalog.Kind]bool{}
	for _, p := range r.parts {
		if store := p.RateLimitStore(); store != nil && !seen[store.Kind()] {
			seen[store.Kind()] = true
			backend := r.runtimeSymbol(testSuite+"/redislimittest", "Start")
			if store.Kind().Store {
				backend = r.runtimeSymbol(testSuite, "InMemory")
			}
			stores = append(stores, r.callTestSuite(testSuite, "Run", backend))
		}
	}
	r.writeFeatureTest("ratelimits", "TestSharedRateLimits", "runs several replicas that share one rate limit through a fake store, and then makes the store fail.", stores...)
}
