package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const jobPackage = "job"

// job writes a scheduled job's package, and returns the code that the job adds to the files that all components share.
func (r *renderer) job(c *spec.Component) part {
	code, depsField := c.Kind().Code, fromDeps(fieldName(c))
	f := r.newComponentFile(c, "job_gen.go", "implements the job "+c.Name+". Your code goes in handler.go.")
	r.declareSpec(f, c, jobPackage)
	r.saveGo(f)

	run := r.wrapForDriver(c, jobPackage, "Handler", jen.Id("handler").Dot("Run"))
	return part{
		settingsType: r.runtimeSymbol(code.Package, "Settings"),
		depsType:     pointer(r.runtimeSymbol(jobPackage, "Job")),
		userFile:     r.addStub(c, r.componentFolder(c)+"/handler.go", code.Stub),
		connect: append([]jen.Code{depsField.Clone().Op("=").Add(r.runtimeSymbol(jobPackage, "New")).Call(
			storeOf(c), r.componentSymbol(c, "Spec"), settingsOf(c).Dot("Limits"), settingsOf(c), fromDeps("Log"))},
			r.sectionCommand(c, jobPackage)...),
		roleName: c.Name,
		start: r.startLeaseHolder(c,
			onService("AddWorker", jen.Lit(c.Name), depsField.Clone().Dot("Worker").Call(run))),
		devInput:  r.runtimeSymbol(jobPackage+"/jobdev", "Input").Call(depsField),
		faultTest: r.faultTestWithSpec(c),
	}
}

// startLeaseHolder returns the body of the function that starts a job, saga or webhook, each of which holds leases in a store.
// The body declares handler, reserves time at shutdown for releasing a lease, and then runs the given statements.
func (r *renderer) startLeaseHolder(c *spec.Component, statements ...jen.Code) []jen.Code {
	body := []jen.Code{
		defineOrReturn("handler", r.componentSymbol(c, "New").Call(jen.Id("d"))),
		onService("ReserveForReturns", settingsOf(c.Linked(setting.KeyStore)).Dot("TotalTimeout")),
	}
	return append(append(body, statements...), jen.Return(jen.Nil()))
}

// sectionCommand returns the statement that registers one subcommand for all components in c's section of resgen.yaml, such as
// all jobs. It returns nil unless c is the last of them, since they must all be built first.
func (r *renderer) sectionCommand(c *spec.Component, pkg string) []jen.Code {
	all := r.spec.Sorted(c.Section)
	if c != all[len(all)-1] {
		return nil
	}
	var members []jen.Code
	for _, member := range all {
		members = append(members, withoutPgxWrapper(member))
	}
	return []jen.Code{onService("AddCommand",
		r.runtimeSymbol(pkg, "CommandName"), r.runtimeSymbol(pkg, "CommandUsage"), r.runtimeSymbol(pkg, "Command").Call(members...))}
}
