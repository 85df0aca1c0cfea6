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

// saga writes a saga's package, and returns the code that the saga adds to the files that all components share.
func (r *renderer) saga(c *spec.Component) part {
	code, depsField := c.Kind().Code, fromDeps(fieldName(c))
	r.writeSteps(c)
	build := r.runtimeSymbol(code.Package, "New").Call(storeOf(c), r.componentSymbol(c, "Spec"), settingsOf(c), fromDeps("Log"))
	return part{
		settingsType: r.runtimeSymbol(code.Package, "Settings"),
		depsType:     pointer(r.runtimeSymbol(packageForDriver(c, code.Package), "Saga")),
		userFile:     r.addStub(c, r.componentFolder(c)+"/handler.go", code.Stub),
		connect: append([]jen.Code{depsField.Clone().Op("=").Add(r.wrapForDriver(c, code.Package, "New", build))},
			r.sectionCommand(c, code.Package)...),
		roleName: c.Name,
		start: r.startLeaseHolder(c,
			jen.Id("worker").Op(":=").Add(depsField).Dot("Worker").Call(r.componentSymbol(c, "Steps").Call(jen.Id("handler")).Op("...")),
			onService("AddWorker", jen.Lit(c.Name), jen.Id("worker")),
			onService("AddCheck", jen.Lit(c.Name), r.runtimeSymbol(servicePackage, "Degrade"), jen.Id("worker").Dot("Check")),
		),
		devInput:  r.runtimeSymbol(code.Package+"/sagadev", "Input").Call(withoutPgxWrapper(c)),
		faultTest: r.faultTestWithSpec(c),
	}
}

// writeSteps writes a separate user-owned file for each step, so that adding or reordering steps never changes an existing one.
func (r *renderer) writeSteps(c *spec.Component) {
	sagaPackage := packageForDriver(c, c.Kind().Code.Package)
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
		data.partData = newPartData(c)
		data.Name, data.Field = step, names.Field(step)
		// The suffix keeps a step such as load-test from being taken for a test file or a build constraint.
		r.addText(r.componentFolder(c)+"/"+strings.ReplaceAll(step, "-", "_")+"_step.go", User, "worker/stubs/step.go.tmpl", data)
		definitions = append(definitions, r.runtimeSymbol(sagaPackage, "Define").Call(
			jen.Lit(step), jen.Id("h").Dot("Do"+data.Field), jen.Id("h").Dot("Undo"+data.Field)))
	}

	f := r.newComponentFile(c, "saga_gen.go", "implements the saga "+c.Name+". Its Data type is in handler.go, and each step has a file of its own.")
	r.declareSpec(f, c, c.Kind().Code.Package, keyed("Steps", jen.Index().String().Values(order...)))
	f.Add(comment("Steps returns the Do and Undo methods of every step. It includes retired-steps, which older sagas may still need.")).
		Func().Id("Steps").Params(jen.Id("h").Add(pointer(jen.Id("Handler")))).Index().Add(r.runtimeSymbol(sagaPackage, "Definition")).Block(
		jen.Return(jen.Index().Add(r.runtimeSymbol(sagaPackage, "Definition")).Add(multiline(definitions...))),
	)
	r.saveGo(f)
}
