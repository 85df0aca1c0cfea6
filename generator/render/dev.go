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
	return r.runtimeSymbol(fake.Package, fake.Func).Call(arguments...)
}

// replaceableDriver returns &drivers.NAME, through which a fake replaces the component's driver.
// For a store that uses pgx it returns the literal nil, because pgx works only with a real PostgreSQL.
func replaceableDriver(c *spec.Component) jen.Code {
	if driverAPIOf(c).Pgx {
		return jen.Nil()
	}
	return jen.Op("&").Id("drivers").Dot(fieldName(c))
}

// emptyConfigTable returns config.Table(new(config.Config)), for code that needs the list of variables but not their values.
func (r *renderer) emptyConfigTable() jen.Code {
	return r.projectSymbol("config", "Table").Call(jen.New(r.projectSymbol("config", "Config")))
}

func (r *renderer) writeDev() {
	f := r.newGoFile("cmd/dev/main.go", "main",
		"Command dev implements `make run`. It runs the service on loopback, with a fake for each dependency whose address is unset.\n"+
			"It is a separate program, so that no fake is linked into the production binary.")
	inputs := jen.Index().Add(r.runtimeSymbol(devPackage, "Input"))
	build := jen.Func().Params(environParam()).Params(pointer(r.runtimeSymbol(servicePackage, "Service")), inputs.Clone(), jen.Error()).Block(
		defineOrReturn("d", r.projectSymbol("app", "New").Call(jen.Id("environ"), jen.Id("drivers")), jen.Nil(), jen.Nil()),
		jen.Return(fromDeps("Service"), inputs.Clone().Add(multiline(r.collect(func(p part) jen.Code { return p.devInput })...)), jen.Nil()),
	)
	var serveMetrics jen.Code = jen.Null()
	project := []jen.Code{
		keyed("Settings", r.emptyConfigTable()),
		keyed("Fakes", jen.Index().Add(r.runtimeSymbol(devPackage, "Fake")).Add(multiline(r.collect(func(p part) jen.Code { return p.fake })...))),
		keyed("Build", build),
	}
	if r.hasTelemetry() {
		project = append(project, keyed("HasMetrics", jen.True()))
	}
	if catalog.PushesMetrics(r.spec.Process) { // the fake collector doesn't show metrics, so serve them for scraping too
		serveMetrics = r.runtimeSymbol(telemetryPackage, "AddExporter").Call(r.runtimeSymbol(telemetryPackage+"/scrape", "Metrics"))
	}
	f.Func().Id("main").Params().Block(
		serveMetrics,
		jen.Id("drivers").Op(":=").Add(r.projectSymbol("app", "Production")).Call(),
		jen.Qual("os", "Exit").Call(r.runtimeSymbol(devPackage, "Main").Call(commandArgs(), r.runtimeSymbol(devPackage, "Project").Add(multiline(project...)))),
	)
	r.saveSharedGo(f)
}
