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

// versionVariable returns the name that `go build -ldflags -X` needs to set the version shown in /status.
// It is empty if the service has no /status page.
func (r *renderer) versionVariable() string {
	if !catalog.HasAdminAPI(r.spec.Process) {
		return ""
	}
	return r.runtimePrefix() + adminPackage + ".version"
}

// allGuards returns an expression for the guard.Guard (deadlines, retries, bulkhead and breaker) of each client, OAuth2 token
// endpoint and publisher.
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
	f.Line().Add(comment(addAdminRoutes + " is called last, so that every role and consumer is already registered with d.Service.")).
		Func().Id(addAdminRoutes).Params(r.depsParam()).Error().BlockFunc(func(body *jen.Group) {
		if catalog.HasPprof(r.spec.Process) {
			body.Add(r.runtimeSymbol(profilingPackage, "Attach")).Call(fromDeps("Service"))
		}
		if catalog.HasAdminAPI(r.spec.Process) {
			r.attachAdminAPI(body)
		} else {
			body.Return(jen.Nil())
		}
	})
}

func (r *renderer) attachAdminAPI(body *jen.Group) {
	attach := r.runtimeSymbol(adminPackage, "Attach").Add(callOverLines(append([]jen.Code{fromDeps("Service")}, r.allGuards()...)...))
	if len(r.spec.In(catalog.Consumers))+len(r.spec.In(catalog.Webhooks)) == 0 {
		body.List(jen.Id("_"), jen.Err()).Op(":=").Add(attach)
		body.Return(jen.Err())
		return
	}
	body.Add(defineOrReturn("routes", attach))
	consumers := r.runtimeSymbol(adminPackage, "AddConsumers").Call(jen.Id("routes"))
	if r.hasTelemetry() {
		consumers = r.runtimeSymbol(observeMessagesPackage, "Pauses").Call(telemetry(), consumers)
	}
	body.Add(consumers)
	body.Return(jen.Nil())
}

func (r *renderer) writeAdminTest() {
	if !catalog.HasAdminAPI(r.spec.Process) {
		return
	}
	const testSuite = adminPackage + "/admintest"
	var consumers []jen.Code
	for _, p := range r.parts {
		if p.Section == catalog.Consumers || p.Section == catalog.Webhooks {
			consumers = append(consumers, jen.Lit(p.Name))
		}
	}
	subject := []jen.Code{keyed("Service", fromDeps("Service")), keyed("Logs", jen.Id("svc").Dot("Logs"))}
	if guards := r.allGuards(); len(guards) > 0 {
		subject = append(subject, keyed("Guards", jen.Index().Add(pointer(r.runtimeSymbol("guard", "Guard"))).Add(multiline(guards...))))
	}
	if len(consumers) > 0 {
		subject = append(subject, keyed("Consumers", jen.Index().String().Values(consumers...)))
	}
	r.writeFeatureTest("admin", "TestAdminAPI", "reads the running service's status, pauses and resumes each consumer, and resets each breaker.",
		jen.Id("svc").Op(":=").Add(r.projectSymbol("apptest", "Start")).Call(jen.Id("t"), r.runtimeSymbol(testSuite, "Settings").Call().Op("...")),
		jen.Id("d").Op(":=").Id("svc").Dot("Deps"),
		r.callTestSuite(testSuite, "Run", r.runtimeSymbol(testSuite, "Subject").Add(multiline(subject...))),
	)
}
