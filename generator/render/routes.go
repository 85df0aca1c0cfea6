package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func (r *renderer) route(c *spec.Component) part {
	test := "Request"
	if c.Kind() == catalog.StreamRoute {
		test = "Stream"
	}
	pattern := jen.Lit(c.Text(setting.KeyPattern))
	return part{
		settingsType: r.platform(serverPackage, "RouteSettings"),
		depsType:     r.platform(serverPackage, "Route"),
		connect: []jen.Code{
			fromDeps(field(c)).Op("=").Add(r.platform(serverPackage, "Route")).Values(keyed("Pattern", pattern), keyed("Settings", settingsOf(c))),
		},
		test: []jen.Code{r.runKit(c.Kind().Code.TestKit, test, pattern)},
	}
}

// attachRouted is attachAPI for an API that has routes.
func (r *renderer) attachRouted(observer jen.Code) jen.Code {
	var routes []jen.Code
	for _, c := range r.spec.Sorted(catalog.Routes) {
		routes = append(routes, fromDeps(field(c)))
	}
	fields := []jen.Code{keyed("Routes", jen.Index().Add(r.platform(serverPackage, "Route")).Values(routes...))}
	if r.hasTelemetry() {
		fields = append(fields, keyed("Observer", observer))
	}
	if r.spec.DeploysTo(deployrules.AppService) {
		fields = append(fields, keyed("HealthCheck", jen.True()))
	}
	return r.platform(serverPackage, "Routed").Add(multiline(fields...)).Dot("Attach").Call(fromDeps("Service"), jen.Id("handler"))
}

// longestRequest is the expression for the longest deadline that any request can have, given that of the API.
func (r *renderer) longestRequest(usual jen.Code) jen.Code {
	timeouts := []jen.Code{usual}
	for _, c := range r.spec.Sorted(catalog.Routes) {
		if c.Kind() != catalog.StreamRoute {
			timeouts = append(timeouts, settingsOf(c).Dot("RequestTimeout"))
		}
	}
	if len(timeouts) == 1 {
		return usual
	}
	return jen.Max(timeouts...)
}
