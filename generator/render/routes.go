package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// route returns the code for an HTTP route that has its own settings in resgen.yaml.
func (r *renderer) route(c *spec.Component) part {
	test := "Request"
	if c.Kind() == catalog.StreamRoute {
		test = "Stream"
	}
	pattern := jen.Lit(c.Text(setting.KeyPattern))
	return part{
		settingsType: r.runtimeSymbol(serverPackage, "RouteSettings"),
		depsType:     r.runtimeSymbol(serverPackage, "Route"),
		connect: []jen.Code{
			fromDeps(fieldName(c)).Op("=").Add(r.runtimeSymbol(serverPackage, "Route")).Values(keyed("Pattern", pattern), keyed("Settings", settingsOf(c))),
		},
		faultTest: []jen.Code{r.callTestSuite(c.Kind().Code.TestKit, test, pattern)},
	}
}

// attachRouted returns the statement that serves the user's handler, for an API that has routes with their own settings.
func (r *renderer) attachRouted(observer jen.Code) jen.Code {
	var routes []jen.Code
	for _, c := range r.spec.Sorted(catalog.Routes) {
		routes = append(routes, fromDeps(fieldName(c)))
	}
	fields := []jen.Code{keyed("Routes", jen.Index().Add(r.runtimeSymbol(serverPackage, "Route")).Values(routes...))}
	if r.hasTelemetry() {
		fields = append(fields, keyed("Observer", observer))
	}
	if r.spec.DeploysTo(deployrules.AppService) {
		fields = append(fields, keyed("HealthCheck", jen.True()))
	}
	return r.runtimeSymbol(serverPackage, "Routed").Add(multiline(fields...)).Dot("Attach").Call(fromDeps("Service"), jen.Id("handler"))
}

// longestRequest returns the expression for the longest request timeout: the API's, or that of any route that isn't a stream.
func (r *renderer) longestRequest(apiTimeout jen.Code) jen.Code {
	timeouts := []jen.Code{apiTimeout}
	for _, c := range r.spec.Sorted(catalog.Routes) {
		if c.Kind() != catalog.StreamRoute {
			timeouts = append(timeouts, settingsOf(c).Dot("RequestTimeout"))
		}
	}
	if len(timeouts) == 1 {
		return apiTimeout
	}
	return jen.Max(timeouts...)
}
