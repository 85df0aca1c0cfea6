package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// idempotency writes the package of a component that handles Idempotency-Key headers on incoming requests.
// It returns the code that the component adds to the files that all components share.
func (r *renderer) idempotency(c *spec.Component) part {
	code, depsField := c.Kind().Code, fromDeps(fieldName(c))
	f := r.newComponentFile(c, "idempotency_gen.go", "identifies callers for d."+fieldName(c)+", which keeps each caller's idempotency keys apart. Your code goes in caller.go.")
	r.declareSpec(f, c, code.Package)
	r.saveGo(f)

	timeoutSettings := fromDeps("Config").Dot(fieldName(r.spec.Process))
	if c.Setting(setting.KeyRequestTimeout) != nil {
		timeoutSettings = settingsOf(c)
	}
	build := r.runtimeSymbol(code.Package, "New").Call(storeOf(c), r.componentSymbol(c, "Spec"), settingsOf(c),
		r.longestRequest(timeoutSettings.Dot("RequestTimeout")), r.componentSymbol(c, "Caller").Call(jen.Id("d")), fromDeps("Log"))
	return part{
		settingsType: r.runtimeSymbol(code.Package, "Settings"),
		depsType:     pointer(r.runtimeSymbol(packageForDriver(c, code.Package), "Keys")),
		userFile:     r.addStub(c, r.componentFolder(c)+"/caller.go", code.Stub),
		connect: []jen.Code{
			depsField.Clone().Op("=").Add(r.wrapForDriver(c, code.Package, "New", build)),
			onService("AddWorker", jen.Lit(c.Name), depsField),
		},
		faultTest: r.faultTestWithSpec(c),
	}
}

// declareSpec declares the variable Spec, with the service and component names under which a component stores its rows.
func (r *renderer) declareSpec(f goFile, c *spec.Component, pkg string, more ...jen.Code) {
	fields := append([]jen.Code{r.serviceName(), keyed("Name", jen.Lit(c.Name))}, more...)
	f.Add(comment("Spec holds the service and component names, which are part of stored keys and outgoing idempotency keys.")).
		Var().Id("Spec").Op("=").Add(r.runtimeSymbol(pkg, "Spec")).Values(fields...)
}

func (r *renderer) faultTestWithSpec(c *spec.Component) []jen.Code {
	return []jen.Code{r.callTestSuite(c.Kind().Code.TestKit, "Run", r.componentSymbol(c, "Spec"))}
}

func storeOf(c *spec.Component) jen.Code {
	return fromDeps(fieldName(c.Linked(setting.KeyStore))).Dot("Store")
}
