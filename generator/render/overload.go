package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

const overloadTests = "overload/overloadtest"

// limitClientAdaptively returns the statement that turns on a client's adaptive concurrency limit, if it has one.
// The statement goes after the one that builds the client.
func (r *renderer) limitClientAdaptively(c *spec.Component) []jen.Code {
	if !catalog.HasAdaptiveLimit(c) {
		return nil
	}
	limiter := guardOf(c).Dot("LimitAdaptively").Call()
	if r.hasTelemetry() {
		limiter = r.observeLimit(c.Name, limiter)
	}
	return []jen.Code{limiter}
}

// limitAPIAdaptively returns the statements that wrap the API's handler in an adaptive concurrency limit, if it has one.
// They go after the handler is built and before it is served.
func (r *renderer) limitAPIAdaptively() jen.Code {
	if !catalog.HasAdaptiveLimit(r.spec.Process) {
		return jen.Null()
	}
	limit := r.runtimeSymbol(serverPackage, "LimitAdaptively").Call(fromDeps("Service"), jen.Id("handler"))
	if !r.hasTelemetry() && r.servesGRPC() {
		return jen.List(jen.Id("handler"), jen.Id("limiter")).Op(":=").Add(limit)
	} else if !r.hasTelemetry() {
		return jen.List(jen.Id("handler"), jen.Id("_")).Op("=").Add(limit)
	}
	return jen.List(jen.Id("handler"), jen.Id("limiter")).Op(":=").Add(limit).Line().Add(r.observeLimit("api", jen.Id("limiter")))
}

func (r *renderer) observeLimit(name string, limiter jen.Code) *jen.Statement {
	return orReturn(r.runtimeSymbol(telemetryPackage+"/observecalls", "AdaptiveLimit").Call(telemetry(), jen.Lit(name), limiter))
}

func (r *renderer) writeOverloadTests() {
	var body []jen.Code
	subtest := func(name string, call jen.Code) {
		body = append(body, jen.Id("t").Dot("Run").Call(jen.Lit(name), jen.Func().Params(testParam()).Values(call)))
	}
	for _, c := range r.spec.In(catalog.Clients) {
		if !catalog.HasAdaptiveLimit(c) {
			continue
		}
		if body == nil {
			body = append(body, jen.Id("d").Op(":=").Add(r.projectSymbol("apptest", "Start")).Call(jen.Id("t")).Dot("Deps"))
		}
		subtest(c.Name, r.callTestSuite(overloadTests, "Client", guardOf(c)))
	}
	if r.hasAPI() && catalog.HasAdaptiveLimit(r.spec.Process) {
		subtest("api", r.callTestSuite(overloadTests, "API"))
	}
	r.writeFeatureTest("overload", "TestOverload", "overloads each adaptive concurrency limit, and checks which calls it rejects.", body...)
}
