package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const jobPackage = "job"

func (r *renderer) job(c *spec.Component) part {
	code, self := c.Kind().Code, fromDeps(field(c))
	f := r.newComponentFile(c, "job_gen.go", "is the job "+c.Name+". The work goes in handler.go.")
	r.declareSpec(f, c, jobPackage)
	r.saveGo(f)

	run := r.wrapForDriver(c, jobPackage, "Handler", jen.Id("handler").Dot("Run"))
	return part{
		settingsType: r.platform(code.Package, "Settings"),
		depsType:     pointer(r.platform(jobPackage, "Job")),
		yours:        r.addStub(c, r.componentFolder(c)+"/handler.go", code.Stub),
		connect: append([]jen.Code{self.Clone().Op("=").Add(r.platform(jobPackage, "New")).Call(
			storeOf(c), r.inComponent(c, "Spec"), settingsOf(c).Dot("Limits"), settingsOf(c), fromDeps("Log"))},
			r.sectionCommand(c, jobPackage)...),
		role: c.Name,
		start: r.startLeaseHolder(c,
			onService("AddWorker", jen.Lit(c.Name), self.Clone().Dot("Worker").Call(run))),
		input: r.platform(jobPackage+"/jobdev", "Input").Call(self),
		test:  r.testOfSpec(c),
	}
}

// startLeaseHolder builds the user's handler for the statements, and keeps time at shutdown to release a lease.
func (r *renderer) startLeaseHolder(c *spec.Component, statements ...jen.Code) []jen.Code {
	body := []jen.Code{
		defineOrReturn("handler", r.inComponent(c, "New").Call(jen.Id("d"))),
		onService("ReserveForReturns", settingsOf(c.Linked(setting.KeyStore)).Dot("TotalTimeout")),
	}
	return append(append(body, statements...), jen.Return(jen.Nil()))
}

// sectionCommand adds one subcommand for all of a section's components, once the last of them is built.
func (r *renderer) sectionCommand(c *spec.Component, runtime string) []jen.Code {
	all := r.spec.Sorted(c.Section)
	if c != all[len(all)-1] {
		return nil
	}
	var members []jen.Code
	for _, member := range all {
		members = append(members, unwrapped(member))
	}
	return []jen.Code{onService("AddCommand",
		r.platform(runtime, "CommandName"), r.platform(runtime, "CommandUsage"), r.platform(runtime, "Command").Call(members...))}
}
