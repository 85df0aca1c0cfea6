package render

import (
	"cmp"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	webhookPackage = "webhook"
	webhookDev     = webhookPackage + "/webhookdev"
)

func (r *renderer) webhook(c *spec.Component) part {
	r.writeWebhookSpec(c)
	self, own := fromDeps(field(c)), r.inComponent(c, "Spec")
	consumerSpec, settings, queue := own.Clone().Dot("Consumer").Call(), settingsOf(c).Dot("Consumer").Call(own), self.Clone().Dot("Queue").Call()
	build := r.platform(webhookPackage, "New").Call(storeOf(c), own, settingsOf(c), fromDeps("Log"))
	return part{
		settingsType: r.platform(webhookPackage, "Settings"),
		depsType:     pointer(r.platform(webhookPackage, "Webhook")),
		yours:        r.addStub(c, r.componentFolder(c)+"/handler.go", modeOf(c).Code.Stub),
		connect:      []jen.Code{assignOrReturn(self, build, jen.Err())},
		role:         c.Name,
		start: r.startLeaseHolder(c,
			jen.List(jen.Id("spec"), jen.Id("settings")).Op(":=").List(consumerSpec, settings),
			jen.Id("mode").Op(":=").Add(r.mode(c, jen.Id("spec"), jen.Id("settings"))),
			onService("AddWorker", jen.Lit(c.Name), r.observedConsumer(c,
				r.platform(consumerPackage, "New").Call(jen.Id("spec"), jen.Id("settings"), queue, jen.Id("mode"), fromDeps("Log")))),
			onService("AddWorker", jen.Lit(c.Name+" sweeper"), self)),
		deadLetters: r.platform("deadletters", "Consumer").Values(keyed("Spec", consumerSpec), keyed("Settings", settings), keyed("Broker", queue)),
		fake:        r.platform(webhookDev, "Provider").Call(jen.Lit(c.Name), jen.Lit(c.Variable(setting.KeySecret))),
		input:       r.platform(webhookDev, "Input").Call(own, settingsOf(c), self),
		test:        r.testOfSpec(c),
	}
}

// modeOf is the idempotency mode of a consumer's or a webhook's handler.
func modeOf(c *spec.Component) *catalog.Kind {
	return catalog.Consumers.Kind(c.Text(setting.KeyIdempotency))
}

func (r *renderer) writeWebhookSpec(c *spec.Component) {
	f := r.newComponentFile(c, "webhook_gen.go", "handles the events of the webhook "+c.Name+". The work goes in handler.go.")
	var signature jen.Code
	if header := c.Text(setting.KeySignatureHeader); header == "" {
		signature = r.platform(c.Kind().Code.Package, "V1").Values()
	} else {
		fields := []jen.Code{keyed("Header", jen.Lit(header))}
		if c.Uses(setting.KeyTimestamp) {
			fields = append(fields, keyed("Timestamp", jen.Lit(c.Text(setting.KeyTimestamp))), keyed("SignedPrefix", jen.Lit(c.Text(setting.KeySignedPrefix))))
		}
		signature = r.platform(webhookPackage, "HMAC").Values(fields...)
	}
	f.Add(comment("Spec says how an event is verified and identified. Its names are part of every stored and derived key.")).
		Var().Id("Spec").Op("=").Add(r.platform(webhookPackage, "Spec")).Add(multiline(
		r.serviceName(), keyed("Name", jen.Lit(c.Name)), keyed("Path", jen.Lit(catalog.WebhookPath(c))),
		keyed("Key", jen.Lit(cmp.Or(c.Text(setting.KeyKey), "header:webhook-id"))), keyed("Signature", signature)))
	r.saveGo(f)
}

// mountWebhooks comes between building the API's handler and limiting it.
func (r *renderer) mountWebhooks() jen.Code {
	webhooks := r.spec.Sorted(catalog.Webhooks)
	if len(webhooks) == 0 {
		return jen.Null()
	}
	handler := jen.Id("handler")
	for _, c := range webhooks {
		handler = fromDeps(field(c)).Dot("Mount").Call(handler)
	}
	return jen.Id("handler").Op("=").Add(handler)
}

func (r *renderer) webhookTestPart(p part) testPart {
	const kit = testenvPackage + "/testwebhook"
	c := p.Component
	return testPart{
		fieldType: pointer(r.platform(kit, "Provider")), stubTest: "consumer",
		beforeBuild: []jen.Code{testEnv("Use").Call(p.fake)},
		beforeRun: []jen.Code{jen.Id("svc").Dot(r.testField(c)).Op("=").Add(r.platform(kit, "New")).Call(
			jen.Id("environ"), fromDeps("Service"), storeOf(c), r.inComponent(c, "Spec"), settingsOf(c), fromDeps(field(c)))},
	}
}
