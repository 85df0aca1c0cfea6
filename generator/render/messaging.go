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

func (r *renderer) broker(c *spec.Component) part {
	runtime := c.Kind().Code.Package
	open := jen.Id("drivers").Dot(field(c)).Call(jen.Lit(c.Name), settingsOf(c), fromDeps("Log"))
	return part{
		settingsType: r.platform(runtime, "Settings"),
		depsType:     r.platform(brokerPackage, "Broker"),
		driverType: jen.Func().Params(jen.String(), r.platform(runtime, "Settings"), logger()).
			Params(r.platform(brokerPackage, "Broker"), jen.Error()),
		driver: r.platform(runtime, "Open"),
		connect: append(r.connectDependency(c, open),
			onService("ReserveForReturns", settingsOf(c).Dot("Timeout"))),
		fake: r.fake(c),
	}
}

func (r *renderer) consumer(c *spec.Component) part {
	r.writeConsumerSpec(c)
	// queue is what every function about a consumer starts with.
	queue := func(more ...jen.Code) []jen.Code {
		return append([]jen.Code{r.inComponent(c, "Spec"), settingsOf(c), r.brokerOf(c)}, more...)
	}
	return part{
		settingsType: r.platform(consumerPackage, "Settings"),
		yours:        r.addStub(c, r.componentFolder(c)+"/handler.go", c.Kind().Code.Stub),
		role:         c.Name,
		start: []jen.Code{
			defineOrReturn("handler", r.inComponent(c, "New").Call(jen.Id("d"))),
			jen.Id("mode").Op(":=").Add(r.oneAtATime(c, r.mode(c, r.inComponent(c, "Spec"), settingsOf(c)))),
			onService("AddWorker", jen.Lit(c.Name),
				r.observedConsumer(c, r.sharingIntake(c, r.platform(consumerPackage, "New").Call(queue(jen.Id("mode"), fromDeps("Log"))...)))),
			jen.Return(jen.Nil()),
		},
		input: r.withOrderingKey(c, r.platform("consumer/consumerdev", "Input").Call(queue()...)),
		deadLetters: r.platform("deadletters", "Consumer").Values(
			keyed("Spec", r.inComponent(c, "Spec")), keyed("Settings", settingsOf(c)), keyed("Broker", r.brokerOf(c))),
		test: r.consumerTest(c),
	}
}

func (r *renderer) consumerTest(c *spec.Component) []jen.Code {
	const kit = "consumer/consumertest"
	subject := []jen.Code{
		keyed("Spec", r.inComponent(c, "Spec")),
		keyed("Open", r.openFakeBroker(c)),
	}
	if modeKit := c.Kind().Code.TestKit; modeKit != "" {
		subject = append(subject, keyed("Mode", r.platform(modeKit, "Mode")))
	}
	return []jen.Code{r.runKit(kit, "Run", r.platform(kit, "Subject").Add(multiline(subject...)))}
}

// openFakeBroker is what opens a component's broker in its tests.
func (r *renderer) openFakeBroker(c *spec.Component) jen.Code {
	return r.platform(c.Linked(setting.KeyBroker).Kind().Code.Fake.Package, "Open")
}

// mode wraps the user's handler in what makes it idempotent.
func (r *renderer) mode(c *spec.Component, consumerSpec, settings jen.Code) jen.Code {
	handle := jen.Id("handler").Dot("Handle")
	store := c.Linked(setting.KeyStore)
	if store == nil {
		return r.platform(consumerPackage, "Natural").Call(handle)
	}
	if api := apiOf(store); api.Pgx && modeOf(c).Code.Package == "inbox" {
		handle = r.platform(api.Package, "Handler").Call(fromDeps(field(store)).Dot("DB"), handle)
	}
	return r.platform(modeOf(c).Code.Package, "New").Call(
		fromDeps(field(store)).Dot("Store"), consumerSpec, settings, handle, fromDeps("Log"))
}

func (r *renderer) writeConsumerSpec(c *spec.Component) {
	f := r.newComponentFile(c, "consumer_gen.go", "handles the messages of the consumer "+c.Name+". The work goes in handler.go.")
	f.Add(comment("Spec says how a message is identified. Its names are part of every stored and derived key.")).
		Var().Id("Spec").Op("=").Add(r.platform(consumerPackage, "Spec")).Values(
		r.serviceName(), keyed("Name", jen.Lit(c.Name)), keyed("Key", jen.Lit(c.Text(setting.KeyKey))))
	r.saveGo(f)
}
