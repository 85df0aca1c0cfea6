package render

import (
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func (r *renderer) saga(c *spec.Component) part {
	code, self := c.Kind().Code, fromDeps(field(c))
	r.writeSteps(c)
	build := r.platform(code.Package, "New").Call(storeOf(c), r.inComponent(c, "Spec"), settingsOf(c), fromDeps("Log"))
	return part{
		settingsType: r.platform(code.Package, "Settings"),
		depsType:     pointer(r.platform(packageForDriver(c, code.Package), "Saga")),
		yours:        r.addStub(c, r.componentFolder(c)+"/handler.go", code.Stub),
		connect: append([]jen.Code{self.Clone().Op("=").Add(r.wrapForDriver(c, code.Package, "New", build))},
			r.sectionCommand(c, code.Package)...),
		role: c.Name,
		start: r.startLeaseHolder(c,
			jen.Id("worker").Op(":=").Add(self).Dot("Worker").Call(r.inComponent(c, "Steps").Call(jen.Id("handler")).Op("...")),
			onService("AddWorker", jen.Lit(c.Name), jen.Id("worker")),
			onService("AddCheck", jen.Lit(c.Name), r.platform(servicePackage, "Degrade"), jen.Id("worker").Dot("Check")),
		),
		input: r.platform(code.Package+"/sagadev", "Input").Call(unwrapped(c)),
		test:  r.testOfSpec(c),
	}
}

// writeSteps gives each step a file of the user's own, so that a change to the list never needs an edit to one that exists.
func (r *renderer) writeSteps(c *spec.Component) {
	runtime := packageForDriver(c, c.Kind().Code.Package)
	current := catalog.StepNames(c.Text(setting.KeySteps))
	retired := slices.DeleteFunc(catalog.StepNames(c.Text(setting.KeyRetiredSteps)), func(step string) bool {
		return slices.ContainsFunc(current, func(other string) bool { return names.Field(other) == names.Field(step) })
	})

	var order, definitions []jen.Code
	for _, step := range current {
		order = append(order, jen.Lit(step))
	}
	for _, step := range slices.Concat(current, retired) {
		data := r.textData()
		data.partData = describe(c)
		data.Name, data.Field = step, names.Field(step)
		// The suffix keeps a step such as load-test from being taken for a test file or a build constraint.
		r.addText(r.componentFolder(c)+"/"+strings.ReplaceAll(step, "-", "_")+"_step.go", User, "worker/stubs/step.go.tmpl", data)
		definitions = append(definitions, r.platform(runtime, "Define").Call(
			jen.Lit(step), jen.Id("h").Dot("Do"+data.Field), jen.Id("h").Dot("Undo"+data.Field)))
	}

	f := r.newComponentFile(c, "saga_gen.go", "is the saga "+c.Name+". Its data goes in handler.go, and each step has a file of its own.")
	r.declareSpec(f, c, c.Kind().Code.Package, keyed("Steps", jen.Index().String().Values(order...)))
	f.Add(comment("Steps is the code of every step that a saga may be at, the retired ones too.")).
		Func().Id("Steps").Params(jen.Id("h").Add(pointer(jen.Id("Handler")))).Index().Add(r.platform(runtime, "Definition")).Block(
		jen.Return(jen.Index().Add(r.platform(runtime, "Definition")).Add(multiline(definitions...))),
	)
	r.saveGo(f)
}
