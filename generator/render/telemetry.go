package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	telemetryPackage       = "telemetry"
	observeMessagesPackage = telemetryPackage + "/observemessages"
	observeWorkPackage     = telemetryPackage + "/observework"
)

func (r *renderer) hasTelemetry() bool { return catalog.HasTelemetry(r.spec.Process) }

func telemetry() *jen.Statement { return fromDeps("Telemetry") }

func (r *renderer) exporters() (all []jen.Code) {
	if catalog.ServesMetrics(r.spec.Process) {
		all = append(all, r.runtimeSymbol(telemetryPackage+"/scrape", "Metrics"))
	}
	if catalog.PushesMetrics(r.spec.Process) {
		all = append(all, r.runtimeSymbol(telemetryPackage+"/otlp", "Metrics"))
	}
	if catalog.PushesTraces(r.spec.Process) {
		all = append(all, r.runtimeSymbol(telemetryPackage+"/otlp", "Traces"))
	}
	return all
}

// addTelemetry adds the statement that builds d.Telemetry. It runs before any component is built, so that at shutdown
// telemetry is flushed after they have closed.
func (r *renderer) addTelemetry(p *part) {
	if !r.hasTelemetry() {
		return
	}
	build := r.runtimeSymbol(telemetryPackage, "New").Call(append([]jen.Code{fromDeps("Service")}, r.exporters()...)...)
	p.connect = append(p.connect, assignOrReturn(telemetry(), build, jen.Err()))
	if catalog.PushesTraces(r.spec.Process) {
		p.fake = r.runtimeSymbol(telemetryPackage+"/otlp/otlpstandin", "StandIn").Call(
			jen.Lit(catalog.TelemetryKey), jen.Lit(r.spec.Process.Variable(setting.KeyOTLPURL)))
	}
}

func (r *renderer) declareTelemetryField(fields *jen.Group) {
	if r.hasTelemetry() {
		fields.Add(comment("Telemetry has the Tracer and Meter for your own spans and instruments.")).
			Id("Telemetry").Add(pointer(r.runtimeSymbol(telemetryPackage, "Telemetry")))
	}
}

// declareObservers adds the statements that attach telemetry to each component. They go at the end of the generated connect
// function, when every component is built.
func (r *renderer) declareObservers(body *jen.Group) {
	if !r.hasTelemetry() {
		return
	}
	addParagraph(body, append(r.collect(r.observer), r.collect(r.alertGauges)...)...)
}

func (r *renderer) observer(p part) jen.Code {
	c, depsField, name := p.Component, fromDeps(fieldName(p.Component)), jen.Lit(p.Name)
	switch {
	case c.Section == catalog.Clients:
		observe := r.runtimeSymbol(telemetryPackage+"/observecalls", "Client").Call(telemetry(), guardOf(c), jen.Lit(c.Kind().Name))
		if c.Uses(setting.KeyHedgeDelay) {
			observe.Line().Add(r.runtimeSymbol(telemetryPackage+"/observecalls", "Hedges")).Call(telemetry(), guardOf(c))
		}
		if catalog.UsesOAuth2(c) {
			observe.Line().Add(r.runtimeSymbol(telemetryPackage+"/observecalls", "Client")).Call(telemetry(), tokensOf(c).Dot("Guard").Call(), jen.Lit("http"))
		}
		return observe
	case c.Section == catalog.Publishers && c.Linked(setting.KeyOutbox) != nil:
		return r.runtimeSymbol(telemetryPackage+"/observeoutbox", "Outbox").Call(telemetry(), withoutPgxWrapper(c), r.observedQueue(c))
	case c.Section == catalog.Publishers:
		return r.runtimeSymbol(observeMessagesPackage, "Publisher").Call(telemetry(), guardOf(c), r.observedQueue(c))
	case c.Section == catalog.Jobs:
		return depsField.Dot("SetObserver").Call(r.runtimeSymbol(observeWorkPackage, "Job").Call(telemetry(), name, r.runtimeSymbol(jobPackage, "ErrPaused")))
	case c.Section == catalog.Sagas:
		return depsField.Clone().Dot("SetObserver").Call(r.runtimeSymbol(observeWorkPackage, "Saga").Call(telemetry(), name, depsField.Clone().Dot("Parked")))
	}
	return nil
}

func (r *renderer) observedQueue(c *spec.Component) jen.Code {
	if c.Section == catalog.Webhooks {
		return r.runtimeSymbol(observeMessagesPackage, "Queue").Values(keyed("Broker", jen.Lit(c.Section.Noun)), keyed("Name", jen.Lit(c.Name)))
	}
	return r.runtimeSymbol(observeMessagesPackage, "Queue").Values(
		keyed("Broker", jen.Lit(c.Linked(setting.KeyBroker).Kind().Name)), keyed("Name", settingsOf(c).Dot("Queue")))
}

// observedConsumer wraps the expression that builds a consumer, so that it reports telemetry if the service has any.
func (r *renderer) observedConsumer(c *spec.Component, build jen.Code) jen.Code {
	if !r.hasTelemetry() {
		return build
	}
	return r.runtimeSymbol(observeMessagesPackage, "Consumer").Add(callOverLines(telemetry(), jen.Lit(c.Name), r.observedQueue(c), r.withQueueAge(c, build)))
}

// attachAPI is the statement that serves the user's handler.
func (r *renderer) attachAPI() jen.Code {
	attach, arguments := "Attach", []jen.Code{fromDeps("Service"), jen.Id("handler")}
	observer := jen.Code(jen.Nil())
	if r.hasTelemetry() {
		attach, observer = "AttachObserved", r.withRequestCount(r.runtimeSymbol(telemetryPackage+"/observeapi", "New").Call(telemetry()))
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
	return r.runtimeSymbol(serverPackage, attach).Call(arguments...)
}

func (r *renderer) writeTelemetryTest() {
	if r.hasTelemetry() {
		r.writeFeatureTest("telemetry", "TestTelemetry", "runs the project's exporters against a fake collector, which first answers and then hangs.",
			r.callTestSuite(telemetryPackage+"/telemetrytest", "Run", r.exporters()...))
	}
}
