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

// publisher returns the code that a publisher, with or without an outbox, adds to the files that all components share.
func (r *renderer) publisher(c *spec.Component) part {
	depsField, name := fromDeps(fieldName(c)), keyed("Name", jen.Lit(c.Name))
	lastArgs := []jen.Code{settingsOf(c), r.brokerOf(c), fromDeps("Log")}
	connect := func(pkg string, firstArgs ...jen.Code) []jen.Code {
		build := r.runtimeSymbol(pkg, "New").Call(append(firstArgs, lastArgs...)...)
		if pkg == outboxPackage && catalog.IsOrdered(c) {
			build = r.runtimeSymbol(pkg, "InOrder").Call(build)
		}
		if usesPgx(c) {
			build = r.runtimeSymbol(packageForDriver(c, outboxPackage), "New").Call(build)
		}
		return []jen.Code{
			depsField.Clone().Op("=").Add(build),
			// The broker has its own readiness check. This one only reports the state of the publisher's breaker.
			onService("AddDependency", jen.Lit(c.Name), r.runtimeSymbol(servicePackage, "Degrade"), depsField),
		}
	}

	test := func(testSuite string, spec jen.Code) []jen.Code {
		subject := multiline(keyed("Spec", spec), keyed("Open", r.openFakeBroker(c)))
		return []jen.Code{r.callTestSuite(testSuite, "Run", r.runtimeSymbol(testSuite, "Subject").Add(subject))}
	}

	store := c.Linked(setting.KeyOutbox)
	if store == nil {
		spec := r.runtimeSymbol(publisherPackage, "Spec").Values(name)
		return part{
			settingsType: r.runtimeSymbol(publisherPackage, "Settings"),
			depsType:     pointer(r.runtimeSymbol(publisherPackage, "Publisher")),
			connect:      connect(publisherPackage, spec),
			faultTest:    test(publisherPackage+"/publishertest", spec),
		}
	}
	spec := r.runtimeSymbol(outboxPackage, "Spec").Values(r.serviceName(), name)
	return part{
		settingsType: r.runtimeSymbol(outboxPackage, "Settings"),
		depsType:     pointer(r.runtimeSymbol(packageForDriver(c, outboxPackage), "Outbox")),
		connect:      connect(outboxPackage, fromDeps(fieldName(store)).Dot("Store"), spec),
		faultTest:    test(outboxPackage+"/outboxtest", spec),
		roleName:     c.Name,
		start:        []jen.Code{onService("AddWorker", jen.Lit(c.Name), depsField), jen.Return(jen.Nil())},
	}
}
