package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
)

const grpcServerPackage = "grpcserver"

func (r *renderer) servesGRPC() bool { return catalog.ServesGRPC(r.spec.Process) }

// processSettings is the argument of service.New, given cfg.
func (r *renderer) processSettings() jen.Code {
	if r.servesGRPC() {
		return jen.Id("cfg").Dot("Process").Dot("Settings")
	}
	return jen.Id("cfg").Dot("Process")
}

// addGRPCServer follows the statements that attach the HTTP server, if there is one. The two share a role and their limits.
func (r *renderer) addGRPCServer(p *part) {
	r.addText(r.internal+"/grpcapi/grpcapi.go", User, "service/project/grpcapi.go.tmpl", r.textData())
	p.settingsType = r.platform(grpcServerPackage, "Settings")
	server := func() *jen.Statement { return jen.Id("server") }
	if r.hasAPI() {
		p.start = append(p.start, jen.Line())
	}
	p.start = append(p.start,
		defineOrReturn("options", r.own("grpcapi", "Options").Call(jen.Id("d"))),
		server().Op(":=").Add(r.platform(grpcServerPackage, "New")).Call(fromDeps("Service"), fromDeps("Config").Dot("Process"), jen.Id("options").Op("...")),
		orReturn(r.own("grpcapi", "Register").Call(jen.Id("d"), server())),
	)
	if r.hasAPI() {
		p.start = append(p.start, r.platform(serverPackage, "ShareLimit").Call(fromDeps("Service"), server().Dot("InFlight").Call()))
	}
	if catalog.HasAdaptiveLimit(r.spec.Process) {
		if !r.hasAPI() {
			p.start = append(p.start, jen.Id("limiter").Op(":=").Add(r.platform(grpcServerPackage, "NewLimiter")).Call(fromDeps("Service")))
		}
		if !r.hasAPI() && r.hasTelemetry() {
			p.start = append(p.start, r.observeLimit("api", jen.Id("limiter")))
		}
		p.start = append(p.start, r.platform(grpcServerPackage, "UseLimiter").Call(server(), jen.Id("limiter")))
	}
	observer := jen.Nil()
	if r.hasTelemetry() {
		observer = r.platform(telemetryPackage+"/observegrpc", "New").Call(telemetry())
	}
	if r.hasAlerts() {
		observer = r.platform(alertMetrics, "CountCalls").Call(telemetry(), observer)
	}
	p.start = append(p.start, jen.Return(server().Dot("Attach").Call(observer)))
	p.test = append(p.test, r.runKit(grpcServerPackage+"/grpcservertest", "Run"))
}

// addGRPCTest returns the field of apptest.Service for the gRPC server, and the statement that fills it in.
func (r *renderer) addGRPCTest() (field, connect jen.Code) {
	const grpcModule = "google.golang.org/grpc"
	r.sharedPackages[grpcModule] = "grpc"
	r.addText(r.internal+"/grpcapi/grpcapi_test.go", UserIfAbsent, "service/project/grpcapi_test.go.tmpl", r.textData())
	return comment("GRPC is a connection to the service's own gRPC server.").Id("GRPC").Add(pointer(jen.Qual(grpcModule, "ClientConn"))),
		jen.Id("svc").Dot("GRPC").Op("=").Add(r.platform(testenvPackage+"/testgrpc", "Dial")).Call(jen.Id("t"), fromDeps("Service"))
}
