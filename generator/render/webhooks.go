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

// webhook writes a webhook's package, and returns the code that the webhook adds to the files that all components share.
func (r *renderer) webhook(c *spec.Component) part {
	r.writeWebhookSpec(c)
	depsField, webhookSpec := fromDeps(fieldName(c)), r.componentSymbol(c, "Spec")
	consumerSpec, settings, queue := webhookSpec.Clone().Dot("Consumer").Call(), settingsOf(c).Dot("Consumer").Call(webhookSpec), depsField.Clone().Dot("Queue").Call()
	build := r.runtimeSymbol(webhookPackage, "New").Call(storeOf(c), webhookSpec, settingsOf(c), fromDeps("Log"))
	return part{
		settingsType: r.runtimeSymbol(webhookPackage, "Settings"),
		depsType:     pointer(r.runtimeSymbol(webhookPackage, "Webhook")),
		userFile:     r.addStub(c, r.componentFolder(c)+"/handler.go", idempotencyModeOf(c).Code.Stub),
		connect:      []jen.Code{assignOrReturn(depsField, build, jen.Err())},
		roleName:     c.Name,
		start: r.startLeaseHolder(c,
			jen.List(jen.Id("spec"), jen.Id("settings")).Op(":=").List(consumerSpec, settings),
			jen.Id("mode").Op(":=").Add(r.idempotencyMode(c, jen.Id("spec"), jen.Id("settings"))),
			onService("AddWorker", jen.Lit(c.Name), r.observedConsumer(c,
				r.runtimeSymbol(consumerPackage, "New").Call(jen.Id("spec"), jen.Id("settings"), queue, jen.Id("mode"), fromDeps("Log")))),
			onService("AddWorker", jen.Lit(c.Name+" sweeper"), depsField)),
		deadLetters: r.runtimeSymbol("deadletters", "Consumer").Values(keyed("Spec", consumerSpec), keyed("Settings", settings), keyed("Broker", queue)),
		fake:        r.runtimeSymbol(webhookDev, "Provider").Call(jen.Lit(c.Name), jen.Lit(c.Variable(setting.KeySecret))),
		devInput:    r.runtimeSymbol(webhookDev, "Input").Call(webhookSpec, settingsOf(c), depsField),
		faultTest:   r.faultTestWithSpec(c),
	}
}

// idempotencyModeOf is the idempotency mode of a consumer's or a webhook's handler.
func idempotencyModeOf(c *spec.Component) *catalog.Kind {
	return catalog.Consumers.Kind(c.Text(setting.KeyIdempotency))
}

func (r *renderer) writeWebhookSpec(c *spec.Component) {
	f := r.newComponentFile(c, "webhook_gen.go", "handles the events of the webhook "+c.Name+". Your code goes in handler.go.")
	var signature jen.Code
	if header := c.Text(setting.KeySignatureHeader); header == "" {
		signature = r.runtimeSymbol(c.Kind().Code.Package, "V1").Values()
	} else {
		fields := []jen.Code{keyed("Header", jen.Lit(header))}
		if c.Uses(setting.KeyTimestamp) {
			fields = append(fields, keyed("Timestamp", jen.Lit(c.Text(setting.KeyTimestamp))), keyed("SignedPrefix", jen.Lit(c.Text(setting.KeySignedPrefix))))
		}
		signature = r.runtimeSymbol(webhookPackage, "HMAC").Values(fields...)
	}
	f.Add(comment("Spec says how an event is verified and identified.\nService and Name are part of deduplication keys and outgoing idempotency keys.")).
		Var().Id("Spec").Op("=").Add(r.runtimeSymbol(webhookPackage, "Spec")).Add(multiline(
		r.serviceName(), keyed("Name", jen.Lit(c.Name)), keyed("Path", jen.Lit(catalog.WebhookPath(c))),
		keyed("Key", jen.Lit(cmp.Or(c.Text(setting.KeyKey), "header:webhook-id"))), keyed("Signature", signature)))
	r.saveGo(f)
}

// mountWebhooks returns the statement that adds the webhooks' paths to the API's handler.
// It goes after the handler is built, and before the handler is wrapped in a concurrency limit.
func (r *renderer) mountWebhooks() jen.Code {
	webhooks := r.spec.Sorted(catalog.Webhooks)
	if len(webhooks) == 0 {
		return jen.Null()
	}
	handler := jen.Id("handler")
	for _, c := range webhooks {
		handler = fromDeps(fieldName(c)).Dot("Mount").Call(handler)
	}
	return jen.Id("handler").Op("=").Add(handler)
}

func (r *renderer) webhookTestPart(p part) testPart {
	const testSuite = testenvPackage + "/testwebhook"
	c := p.Component
	return testPart{
		fieldType: pointer(r.runtimeSymbol(testSuite, "Provider")), stubTest: "consumer",
		beforeBuild: []jen.Code{testEnv("Use").Call(p.fake)},
		beforeRun: []jen.Code{jen.Id("svc").Dot(r.testFieldName(c)).Op("=").Add(r.runtimeSymbol(testSuite, "New")).Call(
			jen.Id("environ"), fromDeps("Service"), storeOf(c), r.componentSymbol(c, "Spec"), settingsOf(c), fromDeps(fieldName(c)))},
	}
}
