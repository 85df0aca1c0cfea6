package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/spec"
)

const (
	servicePackage = "service"
	serviceTests   = "servicetest"
	serverPackage  = "httpserver"
)

// process returns the code for the process section of resgen.yaml: telemetry, and the HTTP and gRPC servers.
func (r *renderer) process(*spec.Component) part {
	p := part{settingsType: r.runtimeSymbol(servicePackage, "Settings")}
	r.addTelemetry(&p)
	if !r.hasAPI() && !r.servesGRPC() {
		p.faultTest = []jen.Code{r.callTestSuite(serviceTests, "Worker")}
		return p
	}
	p.roleName = "api"
	if r.hasAPI() {
		r.addHTTPServer(&p)
	}
	if r.servesGRPC() {
		r.addGRPCServer(&p)
	} else {
		p.start = append(p.start, jen.Return(jen.Nil()))
	}
	return p
}

func (r *renderer) addHTTPServer(p *part) {
	r.addText(r.internal+"/api/api.go", User, "service/project/api.go.tmpl", r.textData())
	p.start = []jen.Code{
		defineOrReturn("handler", r.projectSymbol("api", "New").Call(jen.Id("d"))),
		r.mountWebhooks(),
		r.limitAPIAdaptively(),
		r.attachAPI(),
	}
	p.faultTest = []jen.Code{r.callTestSuite(serviceTests, "API", r.runtimeSymbol(serverPackage, "Attach"))}
}

func (r *renderer) writeMain() {
	name := r.spec.Name()
	f := r.newGoFile("cmd/"+name+"/main.go", "main", "Command "+name+" runs the service. It reads its settings from the environment; service.env lists them.")
	f.Func().Id("main").Params().Block(
		jen.Qual("os", "Exit").Call(r.runtimeSymbol(servicePackage, "Main").Call(
			commandArgs(), jen.Qual(envModule, "ToMap").Call(jen.Qual("os", "Environ").Call()), r.projectSymbol("app", "Build"))),
	)
	r.saveGo(f)
}

func commandArgs() *jen.Statement { return jen.Qual("os", "Args").Index(jen.Lit(1), jen.Empty()) }
