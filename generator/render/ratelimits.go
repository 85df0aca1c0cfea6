package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

const fleetPackage = "fleetlimit"

func (r *renderer) sharedLimitOptions(c *spec.Component) jen.Code {
	store, method := c.RateLimitStore(), "RateLimitStore"
	if store.Kind().Store {
		method = "RateLimitTable"
	}
	fields := []jen.Code{r.serviceName(), keyed("Store", fromDeps(field(store)).Dot(method).Call()), keyed("Log", fromDeps("Log"))}
	if r.hasTelemetry() {
		fields = append(fields, keyed("Observe", r.platform(telemetryPackage+"/observelimits", "New").Call(telemetry())))
	}
	return r.platform(fleetPackage, "Options").Add(multiline(fields...))
}

// declareSharedLimits comes once every component is built, so that a store may be declared after those that use it.
func (r *renderer) declareSharedLimits(body *jen.Group) {
	for _, p := range r.parts {
		if p.RateLimitStore() != nil && p.Section != catalog.Consumers {
			addParagraph(body, r.platform(fleetPackage, "Share").Call(guardOf(p.Component), r.sharedLimitOptions(p.Component)))
		}
	}
}

// sharingIntake wraps the expression that builds a consumer.
func (r *renderer) sharingIntake(c *spec.Component, build jen.Code) jen.Code {
	if c.RateLimitStore() == nil {
		return build
	}
	return r.platform(consumerPackage, "ShareIntakeLimit").Call(build, r.sharedLimitOptions(c))
}

func (r *renderer) writeRateLimitTest() {
	var stores []jen.Code
	const kit = fleetPackage + "/fleetlimittest"
	seen := map[*catalog.Kind]bool{}
	for _, p := range r.parts {
		if store := p.RateLimitStore(); store != nil && !seen[store.Kind()] {
			seen[store.Kind()] = true
			backend := r.platform(kit+"/redislimittest", "Start")
			if store.Kind().Store {
				backend = r.platform(kit, "InMemory")
			}
			stores = append(stores, r.runKit(kit, "Run", backend))
		}
	}
	r.writeFeatureTest("ratelimits", "TestSharedRateLimits", "runs several replicas under one limit, on a fake store that it then takes down.", stores...)
}
