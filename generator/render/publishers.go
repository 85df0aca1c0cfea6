package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	publisherPackage = "publisher"
	outboxPackage    = "outbox"
)

func (r *renderer) publisher(c *spec.Component) part {
	self, name := fromDeps(field(c)), keyed("Name", jen.Lit(c.Name))
	rest := []jen.Code{settingsOf(c), r.brokerOf(c), fromDeps("Log")}
	connect := func(runtime string, first ...jen.Code) []jen.Code {
		build := r.platform(runtime, "New").Call(append(first, rest...)...)
		if runtime == outboxPackage && catalog.IsOrdered(c) {
			build = r.platform(runtime, "InOrder").Call(build)
		}
		if usesPgx(c) {
			build = r.platform(packageForDriver(c, outboxPackage), "New").Call(build)
		}
		return []jen.Code{
			self.Clone().Op("=").Add(build),
			// The broker has its own readiness; this only reports the breaker.
			onService("AddDependency", jen.Lit(c.Name), r.platform(servicePackage, "Degrade"), self),
		}
	}

	test := func(kit string, spec jen.Code) []jen.Code {
		subject := multiline(keyed("Spec", spec), keyed("Open", r.openFakeBroker(c)))
		return []jen.Code{r.runKit(kit, "Run", r.platform(kit, "Subject").Add(subject))}
	}

	store := c.Linked(setting.KeyOutbox)
	if store == nil {
		spec := r.platform(publisherPackage, "Spec").Values(name)
		return part{
			settingsType: r.platform(publisherPackage, "Settings"),
			depsType:     pointer(r.platform(publisherPackage, "Publisher")),
			connect:      connect(publisherPackage, spec),
			test:         test(publisherPackage+"/publishertest", spec),
		}
	}
	spec := r.platform(outboxPackage, "Spec").Values(r.serviceName(), name)
	return part{
		settingsType: r.platform(outboxPackage, "Settings"),
		depsType:     pointer(r.platform(packageForDriver(c, outboxPackage), "Outbox")),
		connect:      connect(outboxPackage, fromDeps(field(store)).Dot("Store"), spec),
		test:         test(outboxPackage+"/outboxtest", spec),
		role:         c.Name,
		start:        []jen.Code{onService("AddWorker", jen.Lit(c.Name), self), jen.Return(jen.Nil())},
	}
}
