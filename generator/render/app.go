package render

import (
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/names"
)

func (r *renderer) writeDeps() {
	f := r.newGoFile(r.internal+"/deps/deps.go", "deps", "Package deps gives your code access to the service's logger, settings and components.")
	f.Add(comment("Deps is passed to your code. Adding a component adds a field here, so your function signatures don't change.")).
		Type().Id("Deps").StructFunc(func(fields *jen.Group) {
		fields.Id("Log").Add(logger())
		fields.Id("Config").Add(pointer(r.projectSymbol("config", "Config")))
		fields.Add(comment("Service is where you register your own readiness checks, workers and start/stop components.")).
			Id("Service").Add(pointer(r.runtimeSymbol(servicePackage, "Service")))
		r.declareTelemetryField(fields)
		fields.Line()
		for _, p := range r.parts {
			if p.depsType != nil {
				fields.Id(fieldName(p.Component)).Add(p.depsType)
			}
		}
		fields.Line().Add(comment("Custom holds the values that your handlers share; see custom.go.")).Id("Custom").Id("Custom")
	})
	r.saveSharedGo(f)
	r.addText(r.internal+"/deps/custom.go", User, "service/project/deps.go.tmpl", r.textData())
}

func (r *renderer) depsParam() *jen.Statement {
	return jen.Id("d").Add(pointer(r.projectSymbol("deps", "Deps")))
}

// writeApp writes package app, which builds every component and wires them together.
func (r *renderer) writeApp() {
	f := r.newGoFile(r.internal+"/app/app.go", "app", "Package app puts the service together. Your own additions go in hooks.go.")
	if r.isAdopted() {
		r.declareFromEnvironment(f)
	}
	r.declareBuild(f)
	r.declareNew(f)
	r.declareDrivers(f)
	r.declareConnect(f)
	r.declareRoles(f)
	r.declareAdminRoutes(f)
	r.saveSharedGo(f)
	r.addText(r.internal+"/app/hooks.go", User, "service/project/hooks.go.tmpl", r.textData())
}

func (r *renderer) declareBuild(f goFile) {
	f.Add(comment("Build returns the service as it runs in production.")).
		Func().Id("Build").Params(environParam()).Params(pointer(r.runtimeSymbol(servicePackage, "Service")), jen.Error()).Block(
		defineOrReturn("d", jen.Id("New").Call(jen.Id("environ"), jen.Id("Production").Call()), jen.Nil()),
		jen.Return(fromDeps("Service"), jen.Nil()),
	)
}

func (r *renderer) declareNew(f goFile) {
	checked := func(call jen.Code) jen.Code { return orReturn(call, jen.Nil()) }
	adminRoutes := jen.Null()
	if r.hasAdminRoutes() {
		adminRoutes.Add(checked(jen.Id(addAdminRoutes).Call(jen.Id("d"))))
	}
	f.Add(comment("New reads the settings and builds every component. It starts no work and makes no connection: running d.Service does that.")).
		Func().Id("New").Params(environParam(), jen.Id("drivers").Id("Drivers")).Params(pointer(r.projectSymbol("deps", "Deps")), jen.Error()).Block(
		jen.List(jen.Id("cfg"), jen.Id("warnings"), jen.Err()).Op(":=").Add(r.projectSymbol("config", "Load")).Call(jen.Id("environ")),
		ifErr(jen.Nil()),
		jen.Id("svc").Op(":=").Add(r.runtimeSymbol(servicePackage, "New")).Call(jen.Lit(r.spec.Name()), r.processSettings()),
		jen.Id("svc").Dot("AddWarnings").Call(jen.Id("warnings").Op("...")),
		jen.Id("d").Op(":=").Op("&").Add(r.projectSymbol("deps", "Deps")).Values(
			keyed("Log", jen.Id("svc").Dot("Log").Call()), keyed("Config", jen.Id("cfg")), keyed("Service", jen.Id("svc"))),
		jen.Line(),
		checked(jen.Id("connect").Call(jen.Id("d"), jen.Id("drivers"))),
		checked(jen.Id("extend").Call(jen.Id("d"))),
		checked(jen.Id("addRoles").Call(jen.Id("d"))),
		adminRoutes,
		jen.Return(jen.Id("d"), jen.Nil()),
	)
}

func (r *renderer) declareDrivers(f goFile) {
	var fields, values []jen.Code
	for _, p := range r.parts {
		if p.driverType != nil {
			fields = append(fields, jen.Id(fieldName(p.Component)).Add(p.driverType))
			values = append(values, keyed(fieldName(p.Component), p.driver))
		}
	}
	f.Add(comment("Drivers holds the driver that opens each store and broker. cmd/dev and your tests can replace one with a fake.")).
		Type().Id("Drivers").Struct(fields...)
	f.Add(comment("Production returns the real drivers.")).
		Func().Id("Production").Params().Id("Drivers").Block(jen.Return(jen.Id("Drivers").Add(multiline(values...))))
}

func (r *renderer) declareConnect(f goFile) {
	f.Add(comment("connect builds the components in d. At shutdown they are closed after all work has stopped, in reverse order.")).
		Func().Id("connect").Params(r.depsParam(), jen.Id("drivers").Id("Drivers")).Params(jen.Err().Error()).BlockFunc(func(body *jen.Group) {
		for _, p := range r.parts {
			addParagraph(body, p.connect...)
		}
		r.declareSharedLimits(body)
		r.declareObservers(body)
		if consumers := r.collect(func(p part) jen.Code { return p.deadLetters }); len(consumers) > 0 {
			const commands = "deadletters"
			body.Add(fromDeps("Service")).Dot("AddCommand").Call(
				r.runtimeSymbol(commands, "Name"), r.runtimeSymbol(commands, "Usage"), r.runtimeSymbol(commands, "Command").Add(callOverLines(consumers...)))
		}
		body.Return(jen.Nil())
	})
}

func (r *renderer) declareRoles(f goFile) {
	roles := slices.DeleteFunc(slices.Clone(r.parts), func(p part) bool { return p.roleName == "" })
	startFuncName := func(p part) string { return "start" + names.Field(p.roleName) }
	f.Add(comment("addRoles sets up each role: the API or one worker, such as a consumer. If ROLE is set, only the roles it lists run.")).
		Func().Id("addRoles").Params(r.depsParam()).Error().BlockFunc(func(body *jen.Group) {
		var calls []jen.Code
		for _, p := range roles {
			calls = append(calls, onService("AddRole",
				jen.Lit(p.roleName), jen.Func().Params().Error().Values(jen.Return(jen.Id(startFuncName(p)).Call(jen.Id("d"))))))
		}
		body.Return(jen.Qual("errors", "Join").Add(callOverLines(calls...)))
	})
	for _, p := range roles {
		f.Line().Func().Id(startFuncName(p)).Params(r.depsParam()).Error().Block(p.start...)
	}
}
