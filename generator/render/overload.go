package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

const overloadTests = "overload/overloadtest"

// limitClient follows the statement that builds a client.
func (r *renderer) limitClient(c *spec.Component) []jen.Code {
	if !catalog.HasAdaptiveLimit(c) {
		return nil
	}
	limiter := guardOf(c).Dot("LimitAdaptively").Call()
	if r.hasTelemetry() {
		limiter = r.observeLimit(c.Name, limiter)
	}
	return []jen.Code{limiter}
}

// limitAPI comes between building the handler and serving it.
func (r *renderer) limitAPI() jen.Code {
	if !catalog.HasAdaptiveLimit(r.spec.Process) {
		return jen.Null()
	}
	limit := r.platform(serverPackage, "LimitAdaptively").Call(fromDeps("Service"), jen.Id("handler"))
	if !r.hasTelemetry() && r.servesGRPC() {
		return jen.List(jen.Id("handler"), jen.Id("limiter")).Op(":=").Add(limit)
	} else if !r.hasTelemetry() {
		return jen.List(jen.Id("handler"), jen.Id("_")).Op("=").Add(limit)
	}
	return jen.List(jen.Id("handler"), jen.Id("limiter")).Op(":=").Add(limit).Line().Add(r.observeLimit("api", jen.Id("limiter")))
}

func (r *renderer) observeLimit(name string, limiter jen.Code) *jen.Statement {
	return orReturn(r.platform(telemetryPackage+"/observecalls", "AdaptiveLimit").Call(telemetry(), jen.Lit(name), limiter))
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
			body = append(body, jen.Id("d").Op(":=").Add(r.own("apptest", "Start")).Call(jen.Id("t")).Dot("Deps"))
		}
		subtest(c.Name, r.runKit(overloadTests, "Client", guardOf(c)))
	}
	if r.hasAPI() && catalog.HasAdaptiveLimit(r.spec.Process) {
		subtest("api", r.runKit(overloadTests, "API"))
	}
	r.writeFeatureTest("overload", "TestOverload", "offers each adaptive limit more work than can be served, and checks what it sheds.", body...)
}
