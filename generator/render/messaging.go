package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	brokerPackage   = "broker"
	consumerPackage = "consumer"
)

// broker returns the code that a message broker adds to the files that all components share.
func (r *renderer) broker(c *spec.Component) part {
	adapterPackage := c.Kind().Code.Package
	open := jen.Id("drivers").Dot(fieldName(c)).Call(jen.Lit(c.Name), settingsOf(c), fromDeps("Log"))
	return part{
		settingsType: r.runtimeSymbol(adapterPackage, "Settings"),
		depsType:     r.runtimeSymbol(brokerPackage, "Broker"),
		driverType: jen.Func().Params(jen.String(), r.runtimeSymbol(adapterPackage, "Settings"), logger()).
			Params(r.runtimeSymbol(brokerPackage, "Broker"), jen.Error()),
		driver: r.runtimeSymbol(adapterPackage, "Open"),
		connect: append(r.connectDependency(c, open),
			onService("ReserveForReturns", settingsOf(c).Dot("Timeout"))),
		fake: r.fake(c),
	}
}

// consumer writes a consumer's package, and returns the code that the consumer adds to the files that all components share.
func (r *renderer) consumer(c *spec.Component) part {
	r.writeConsumerSpec(c)
	// consumerArgs returns the shared leading arguments (spec, settings and broker), followed by more.
	consumerArgs := func(more ...jen.Code) []jen.Code {
		return append([]jen.Code{r.componentSymbol(c, "Spec"), settingsOf(c), r.brokerOf(c)}, more...)
	}
	return part{
		settingsType: r.runtimeSymbol(consumerPackage, "Settings"),
		userFile:     r.addStub(c, r.componentFolder(c)+"/handler.go", c.Kind().Code.Stub),
		roleName:     c.Name,
		start: []jen.Code{
			defineOrReturn("handler", r.componentSymbol(c, "New").Call(jen.Id("d"))),
			jen.Id("mode").Op(":=").Add(r.serialPerOrderingKey(c, r.idempotencyMode(c, r.componentSymbol(c, "Spec"), settingsOf(c)))),
			onService("AddWorker", jen.Lit(c.Name),
				r.observedConsumer(c, r.withSharedRateLimit(c, r.runtimeSymbol(consumerPackage, "New").Call(consumerArgs(jen.Id("mode"), fromDeps("Log"))...)))),
			jen.Return(jen.Nil()),
		},
		devInput: r.withOrderingKey(c, r.runtimeSymbol("consumer/consumerdev", "Input").Call(consumerArgs()...)),
		deadLetters: r.runtimeSymbol("deadletters", "Consumer").Values(
			keyed("Spec", r.componentSymbol(c, "Spec")), keyed("Settings", settingsOf(c)), keyed("Broker", r.brokerOf(c))),
		faultTest: r.consumerTest(c),
	}
}

func (r *renderer) consumerTest(c *spec.Component) []jen.Code {
	const testSuite = "consumer/consumertest"
	subject := []jen.Code{
		keyed("Spec", r.componentSymbol(c, "Spec")),
		keyed("Open", r.openFakeBroker(c)),
	}
	if modeSuite := c.Kind().Code.TestKit; modeSuite != "" {
		subject = append(subject, keyed("Mode", r.runtimeSymbol(modeSuite, "Mode")))
	}
	return []jen.Code{r.callTestSuite(testSuite, "Run", r.runtimeSymbol(testSuite, "Subject").Add(multiline(subject...)))}
}

// openFakeBroker refers to the function that opens a fake of c's broker in the generated tests.
func (r *renderer) openFakeBroker(c *spec.Component) jen.Code {
	return r.runtimeSymbol(c.Linked(setting.KeyBroker).Kind().Code.Fake.Package, "Open")
}

// idempotencyMode returns the expression that wraps the user's handler in its consumer.Mode, which deals with duplicate messages.
// Without a store the mode is consumer.Natural, for a handler that is itself safe to repeat.
func (r *renderer) idempotencyMode(c *spec.Component, consumerSpec, settings jen.Code) jen.Code {
	handle := jen.Id("handler").Dot("Handle")
	store := c.Linked(setting.KeyStore)
	if store == nil {
		return r.runtimeSymbol(consumerPackage, "Natural").Call(handle)
	}
	if api := driverAPIOf(store); api.Pgx && idempotencyModeOf(c).Code.Package == "inbox" {
		handle = r.runtimeSymbol(api.Package, "Handler").Call(fromDeps(fieldName(store)).Dot("DB"), handle)
	}
	return r.runtimeSymbol(idempotencyModeOf(c).Code.Package, "New").Call(
		fromDeps(fieldName(store)).Dot("Store"), consumerSpec, settings, handle, fromDeps("Log"))
}

func (r *renderer) writeConsumerSpec(c *spec.Component) {
	f := r.newComponentFile(c, "consumer_gen.go", "handles the messages of the consumer "+c.Name+". Your code goes in handler.go.")
	f.Add(comment("Spec says how a message is identified. Service and Name are part of deduplication keys and outgoing idempotency keys.")).
		Var().Id("Spec").Op("=").Add(r.runtimeSymbol(consumerPackage, "Spec")).Values(
		r.serviceName(), keyed("Name", jen.Lit(c.Name)), keyed("Key", jen.Lit(c.Text(setting.KeyKey))))
	r.saveGo(f)
}
