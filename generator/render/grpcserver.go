package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
)

const grpcServerPackage = "grpcserver"

func (r *renderer) servesGRPC() bool { return catalog.ServesGRPC(r.spec.Process) }

// processSettings returns the settings argument of service.New. The generated code around it must declare cfg.
func (r *renderer) processSettings() jen.Code {
	if r.servesGRPC() {
		return jen.Id("cfg").Dot("Process").Dot("Settings")
	}
	return jen.Id("cfg").Dot("Process")
}

// addGRPCServer appends the statements that start the gRPC server. Call it after addHTTPServer, if there is an HTTP server:
// the two start together, as the role "api", and share their concurrency limits.
func (r *renderer) addGRPCServer(p *part) {
	r.addText(r.internal+"/grpcapi/grpcapi.go", User, "service/project/grpcapi.go.tmpl", r.textData())
	p.settingsType = r.runtimeSymbol(grpcServerPackage, "Settings")
	server := func() *jen.Statement { return jen.Id("server") }
	if r.hasAPI() {
		p.start = append(p.start, jen.Line())
	}
	p.start = append(p.start,
		defineOrReturn("options", r.projectSymbol("grpcapi", "Options").Call(jen.Id("d"))),
		server().Op(":=").Add(r.runtimeSymbol(grpcServerPackage, "New")).Call(fromDeps("Service"), fromDeps("Config").Dot("Process"), jen.Id("options").Op("...")),
		orReturn(r.projectSymbol("grpcapi", "Register").Call(jen.Id("d"), server())),
	)
	if r.hasAPI() {
		p.start = append(p.start, r.runtimeSymbol(serverPackage, "ShareLimit").Call(fromDeps("Service"), server().Dot("InFlight").Call()))
	}
	if catalog.HasAdaptiveLimit(r.spec.Process) {
		if !r.hasAPI() {
			p.start = append(p.start, jen.Id("limiter").Op(":=").Add(r.runtimeSymbol(grpcServerPackage, "NewLimiter")).Call(fromDeps("Service")))
		}
		if !r.hasAPI() && r.hasTelemetry() {
			p.start = append(p.start, r.observeLimit("api", jen.Id("limiter")))
		}
		p.start = append(p.start, r.runtimeSymbol(grpcServerPackage, "UseLimiter").Call(server(), jen.Id("limiter")))
	}
	observer := jen.Nil()
	if r.hasTelemetry() {
		observer = r.runtimeSymbol(telemetryPackage+"/observegrpc", "New").Call(telemetry())
	}
	if r.hasAlerts() {
		observer = r.runtimeSymbol(alertMetrics, "CountCalls").Call(telemetry(), observer)
	}
	p.start = append(p.start, jen.Return(server().Dot("Attach").Call(observer)))
	p.faultTest = append(p.faultTest, r.callTestSuite(grpcServerPackage+"/grpcservertest", "Run"))
}

// addGRPCTest returns the field of apptest.Service for the gRPC server, and the statement that fills it in.
func (r *renderer) addGRPCTest() (field, connect jen.Code) {
	const grpcModule = "google.golang.org/grpc"
	r.packageNames[grpcModule] = "grpc"
	r.addText(r.internal+"/grpcapi/grpcapi_test.go", UserIfAbsent, "service/project/grpcapi_test.go.tmpl", r.textData())
	return comment("GRPC is a connection to the service's own gRPC server.").Id("GRPC").Add(pointer(jen.Qual(grpcModule, "ClientConn"))),
		jen.Id("svc").Dot("GRPC").Op("=").Add(r.runtimeSymbol(testenvPackage+"/testgrpc", "Dial")).Call(jen.Id("t"), fromDeps("Service"))
}
