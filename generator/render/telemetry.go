package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	telemetryPackage = "telemetry"
	observedMessages = telemetryPackage + "/observemessages"
	observedWork     = telemetryPackage + "/observework"
)

func (r *renderer) hasTelemetry() bool { return catalog.HasTelemetry(r.spec.Process) }

func telemetry() *jen.Statement { return fromDeps("Telemetry") }

func (r *renderer) exporters() (all []jen.Code) {
	if catalog.ServesMetrics(r.spec.Process) {
		all = append(all, r.platform(telemetryPackage+"/scrape", "Metrics"))
	}
	if catalog.PushesMetrics(r.spec.Process) {
		all = append(all, r.platform(telemetryPackage+"/otlp", "Metrics"))
	}
	if catalog.PushesTraces(r.spec.Process) {
		all = append(all, r.platform(telemetryPackage+"/otlp", "Traces"))
	}
	return all
}

// addTelemetry builds the telemetry before every component, so that it is flushed after them.
func (r *renderer) addTelemetry(p *part) {
	if !r.hasTelemetry() {
		return
	}
	build := r.platform(telemetryPackage, "New").Call(append([]jen.Code{fromDeps("Service")}, r.exporters()...)...)
	p.connect = append(p.connect, assignOrReturn(telemetry(), build, jen.Err()))
	if catalog.PushesTraces(r.spec.Process) {
		p.fake = r.platform(telemetryPackage+"/otlp/otlpstandin", "StandIn").Call(
			jen.Lit(catalog.TelemetryKey), jen.Lit(r.spec.Process.Variable(setting.KeyOTLPURL)))
	}
}

func (r *renderer) declareTelemetryField(fields *jen.Group) {
	if r.hasTelemetry() {
		fields.Add(comment("Telemetry has the Tracer and Meter for your own spans and instruments.")).
			Id("Telemetry").Add(pointer(r.platform(telemetryPackage, "Telemetry")))
	}
}

// declareObservers comes at the end of connect, once every component is built.
func (r *renderer) declareObservers(body *jen.Group) {
	if !r.hasTelemetry() {
		return
	}
	addParagraph(body, append(r.each(r.observer), r.each(r.alertGauges)...)...)
}

func (r *renderer) observer(p part) jen.Code {
	c, self, name := p.Component, fromDeps(field(p.Component)), jen.Lit(p.Name)
	switch {
	case c.Section == catalog.Clients:
		observe := r.platform(telemetryPackage+"/observecalls", "Client").Call(telemetry(), guardOf(c), jen.Lit(c.Kind().Name))
		if c.Uses(setting.KeyHedgeDelay) {
			observe.Line().Add(r.platform(telemetryPackage+"/observecalls", "Hedges")).Call(telemetry(), guardOf(c))
		}
		if catalog.UsesOAuth2(c) {
			observe.Line().Add(r.platform(telemetryPackage+"/observecalls", "Client")).Call(telemetry(), tokensOf(c).Dot("Guard").Call(), jen.Lit("http"))
		}
		return observe
	case c.Section == catalog.Publishers && c.Linked(setting.KeyOutbox) != nil:
		return r.platform(telemetryPackage+"/observeoutbox", "Outbox").Call(telemetry(), unwrapped(c), r.observedQueue(c))
	case c.Section == catalog.Publishers:
		return r.platform(observedMessages, "Publisher").Call(telemetry(), guardOf(c), r.observedQueue(c))
	case c.Section == catalog.Jobs:
		return self.Dot("SetObserver").Call(r.platform(observedWork, "Job").Call(telemetry(), name, r.platform(jobPackage, "ErrPaused")))
	case c.Section == catalog.Sagas:
		return self.Clone().Dot("SetObserver").Call(r.platform(observedWork, "Saga").Call(telemetry(), name, self.Clone().Dot("Parked")))
	}
	return nil
}

func (r *renderer) observedQueue(c *spec.Component) jen.Code {
	if c.Section == catalog.Webhooks {
		return r.platform(observedMessages, "Queue").Values(keyed("Broker", jen.Lit(c.Section.Noun)), keyed("Name", jen.Lit(c.Name)))
	}
	return r.platform(observedMessages, "Queue").Values(
		keyed("Broker", jen.Lit(c.Linked(setting.KeyBroker).Kind().Name)), keyed("Name", settingsOf(c).Dot("Queue")))
}

// observedConsumer wraps the expression that builds a consumer.
func (r *renderer) observedConsumer(c *spec.Component, build jen.Code) jen.Code {
	if !r.hasTelemetry() {
		return build
	}
	return r.platform(observedMessages, "Consumer").Add(callOverLines(telemetry(), jen.Lit(c.Name), r.observedQueue(c), r.withQueueAge(c, build)))
}

// attachAPI is the statement that serves the user's handler.
func (r *renderer) attachAPI() jen.Code {
	attach, arguments := "Attach", []jen.Code{fromDeps("Service"), jen.Id("handler")}
	observer := jen.Code(jen.Nil())
	if r.hasTelemetry() {
		attach, observer = "AttachObserved", r.withRequestCount(r.platform(telemetryPackage+"/observeapi", "New").Call(telemetry()))
	}
	if len(r.spec.In(catalog.Routes)) > 0 {
		return r.attachRouted(observer)
	}
	if r.spec.DeploysTo(deployrules.AppService) {
		attach = "AttachWithHealthCheck"
	}
	if attach != "Attach" {
		arguments = append(arguments, observer)
	}
	return r.platform(serverPackage, attach).Call(arguments...)
}

func (r *renderer) writeTelemetryTest() {
	if r.hasTelemetry() {
		r.writeFeatureTest("telemetry", "TestTelemetry", "runs the project's exporters against a collector of its own, which first answers and then hangs.",
			r.runKit(telemetryPackage+"/telemetrytest", "Run", r.exporters()...))
	}
}
