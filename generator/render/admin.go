package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
)

const (
	adminPackage     = "admin"
	profilingPackage = "profiling"
	addAdminRoutes   = "addAdminRoutes"
)

func (r *renderer) hasAdminRoutes() bool {
	return catalog.HasAdminAPI(r.spec.Process) || catalog.HasPprof(r.spec.Process)
}

// versionVariable names the version in /status for the linker. It is empty if the service has no such page.
func (r *renderer) versionVariable() string {
	if !catalog.HasAdminAPI(r.spec.Process) {
		return ""
	}
	return r.runtimePrefix() + adminPackage + ".version"
}

// allGuards lists the guards of every client and publisher.
func (r *renderer) allGuards() (guards []jen.Code) {
	for _, p := range r.parts {
		if p.Section == catalog.Clients || p.Section == catalog.Publishers {
			guards = append(guards, guardOf(p.Component))
		}
		if p.Section == catalog.Clients && catalog.UsesOAuth2(p.Component) {
			guards = append(guards, tokensOf(p.Component).Dot("Guard").Call())
		}
	}
	return guards
}

func (r *renderer) declareAdminRoutes(f goFile) {
	if !r.hasAdminRoutes() {
		return
	}
	f.Line().Add(comment(addAdminRoutes + " comes last, so that it finds every role and consumer.")).
		Func().Id(addAdminRoutes).Params(r.depsParam()).Error().BlockFunc(func(body *jen.Group) {
		if catalog.HasPprof(r.spec.Process) {
			body.Add(r.platform(profilingPackage, "Attach")).Call(fromDeps("Service"))
		}
		if catalog.HasAdminAPI(r.spec.Process) {
			r.attachAdminAPI(body)
		} else {
			body.Return(jen.Nil())
		}
	})
}

func (r *renderer) attachAdminAPI(body *jen.Group) {
	attach := r.platform(adminPackage, "Attach").Add(callOverLines(append([]jen.Code{fromDeps("Service")}, r.allGuards()...)...))
	if len(r.spec.In(catalog.Consumers))+len(r.spec.In(catalog.Webhooks)) == 0 {
		body.List(jen.Id("_"), jen.Err()).Op(":=").Add(attach)
		body.Return(jen.Err())
		return
	}
	body.Add(defineOrReturn("routes", attach))
	consumers := r.platform(adminPackage, "AddConsumers").Call(jen.Id("routes"))
	if r.hasTelemetry() {
		consumers = r.platform(observedMessages, "Pauses").Call(telemetry(), consumers)
	}
	body.Add(consumers)
	body.Return(jen.Nil())
}

func (r *renderer) writeAdminTest() {
	if !catalog.HasAdminAPI(r.spec.Process) {
		return
	}
	const kit = adminPackage + "/admintest"
	var consumers []jen.Code
	for _, p := range r.parts {
		if p.Section == catalog.Consumers || p.Section == catalog.Webhooks {
			consumers = append(consumers, jen.Lit(p.Name))
		}
	}
	subject := []jen.Code{keyed("Service", fromDeps("Service")), keyed("Logs", jen.Id("svc").Dot("Logs"))}
	if guards := r.allGuards(); len(guards) > 0 {
		subject = append(subject, keyed("Guards", jen.Index().Add(pointer(r.platform("guard", "Guard"))).Add(multiline(guards...))))
	}
	if len(consumers) > 0 {
		subject = append(subject, keyed("Consumers", jen.Index().String().Values(consumers...)))
	}
	r.writeFeatureTest("admin", "TestAdminAPI", "reads the running service's status, pauses and resumes each consumer, and resets each breaker.",
		jen.Id("svc").Op(":=").Add(r.own("apptest", "Start")).Call(jen.Id("t"), r.platform(kit, "Settings").Call().Op("...")),
		jen.Id("d").Op(":=").Id("svc").Dot("Deps"),
		r.runKit(kit, "Run", r.platform(kit, "Subject").Add(multiline(subject...))),
	)
}
