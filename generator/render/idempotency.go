package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func (r *renderer) idempotency(c *spec.Component) part {
	code, self := c.Kind().Code, fromDeps(field(c))
	f := r.newComponentFile(c, "idempotency_gen.go", "says whose idempotency keys d."+field(c)+" keeps. That goes in caller.go.")
	r.declareSpec(f, c, code.Package)
	r.saveGo(f)

	deadlineOwner := fromDeps("Config").Dot(field(r.spec.Process))
	if c.Setting(setting.KeyRequestTimeout) != nil {
		deadlineOwner = settingsOf(c)
	}
	build := r.platform(code.Package, "New").Call(storeOf(c), r.inComponent(c, "Spec"), settingsOf(c),
		r.longestRequest(deadlineOwner.Dot("RequestTimeout")), r.inComponent(c, "Caller").Call(jen.Id("d")), fromDeps("Log"))
	return part{
		settingsType: r.platform(code.Package, "Settings"),
		depsType:     pointer(r.platform(packageForDriver(c, code.Package), "Keys")),
		yours:        r.addStub(c, r.componentFolder(c)+"/caller.go", code.Stub),
		connect: []jen.Code{
			self.Clone().Op("=").Add(r.wrapForDriver(c, code.Package, "New", build)),
			onService("AddWorker", jen.Lit(c.Name), self),
		},
		test: r.testOfSpec(c),
	}
}

// declareSpec writes the names under which a component keeps its rows.
func (r *renderer) declareSpec(f goFile, c *spec.Component, runtime string, more ...jen.Code) {
	fields := append([]jen.Code{r.serviceName(), keyed("Name", jen.Lit(c.Name))}, more...)
	f.Add(comment("Spec has the names that are part of every stored and derived key.")).
		Var().Id("Spec").Op("=").Add(r.platform(runtime, "Spec")).Values(fields...)
}

func (r *renderer) testOfSpec(c *spec.Component) []jen.Code {
	return []jen.Code{r.runKit(c.Kind().Code.TestKit, "Run", r.inComponent(c, "Spec"))}
}

func storeOf(c *spec.Component) jen.Code {
	return fromDeps(field(c.Linked(setting.KeyStore))).Dot("Store")
}
