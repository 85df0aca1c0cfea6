package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const devPackage = "dev"

// fake returns the code that creates a component's fake, or nil if its kind has none.
// `make run` uses the fake while the component's address is unset.
func (r *renderer) fake(c *spec.Component) jen.Code {
	fake := c.Kind().Code.Fake
	if fake.Package == "" {
		return nil
	}
	arguments := []jen.Code{jen.Lit(c.Name), jen.Lit(c.Variable(setting.KeyURL))}
	if fake.ReplacesDriver {
		arguments = append(arguments, replaceableDriver(c))
	}
	return r.platform(fake.Package, fake.Func).Call(arguments...)
}

// replaceableDriver points to the driver that a fake may replace. It is nil for pgx, which only PostgreSQL can serve.
func replaceableDriver(c *spec.Component) jen.Code {
	if apiOf(c).Pgx {
		return jen.Nil()
	}
	return jen.Op("&").Id("drivers").Dot(field(c))
}

func (r *renderer) emptyTable() jen.Code {
	return r.own("config", "Table").Call(jen.New(r.own("config", "Config")))
}

func (r *renderer) writeDev() {
	f := r.newGoFile("cmd/dev/main.go", "main",
		"Command dev is `make run`: the service on loopback, with a fake for each dependency whose address is unset.\n"+
			"It is a separate program, so that no fake is linked into the production binary.")
	inputs := jen.Index().Add(r.platform(devPackage, "Input"))
	build := jen.Func().Params(environParam()).Params(pointer(r.platform(servicePackage, "Service")), inputs.Clone(), jen.Error()).Block(
		defineOrReturn("d", r.own("app", "New").Call(jen.Id("environ"), jen.Id("drivers")), jen.Nil(), jen.Nil()),
		jen.Return(fromDeps("Service"), inputs.Clone().Add(multiline(r.each(func(p part) jen.Code { return p.input })...)), jen.Nil()),
	)
	var serveMetrics jen.Code = jen.Null()
	project := []jen.Code{
		keyed("Settings", r.emptyTable()),
		keyed("Fakes", jen.Index().Add(r.platform(devPackage, "Fake")).Add(multiline(r.each(func(p part) jen.Code { return p.fake })...))),
		keyed("Build", build),
	}
	if r.hasTelemetry() {
		project = append(project, keyed("HasMetrics", jen.True()))
	}
	if catalog.PushesMetrics(r.spec.Process) { // to a fake collector, where nobody could read them
		serveMetrics = r.platform(telemetryPackage, "AddExporter").Call(r.platform(telemetryPackage+"/scrape", "Metrics"))
	}
	f.Func().Id("main").Params().Block(
		serveMetrics,
		jen.Id("drivers").Op(":=").Add(r.own("app", "Production")).Call(),
		jen.Qual("os", "Exit").Call(r.platform(devPackage, "Main").Call(commandArgs(), r.platform(devPackage, "Project").Add(multiline(project...)))),
	)
	r.saveSharedGo(f)
}
