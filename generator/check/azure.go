package check

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// The checks of an Azure deployment. They are advisory: their own findings are notes, and policy: waf doesn't make them errors.
const (
	azureChecks        = "AZURE-"
	platformRetryCheck = azureChecks + "RESILIENCY"
	metricsCheck       = azureChecks + "METRICS"
	scalingCheck       = azureChecks + "SCALING"
	gatewayCheck       = azureChecks + "GATEWAY"
	appServiceCheck    = azureChecks + "APP-SERVICE"
	queueAlertsCheck   = azureChecks + "QUEUE-ALERTS"
	templatesCheck     = azureChecks + "TEMPLATES"
)

// azureCheckOf maps a validation rule to the check that fails when the rule is broken.
var azureCheckOf = map[string]string{
	"dapr-policy-unused": platformRetryCheck, "policy-deployed": platformRetryCheck, "policy-repeats-writes": platformRetryCheck,
	"request-within-gateway": gatewayCheck, "gateway-reaches-ingress": gatewayCheck,
	"kill-within-stop-limit": appServiceCheck, "spare-instance": appServiceCheck,
	"queue-alerts-cover": queueAlertsCheck, "queue-to-scale-on": scalingCheck,
}

// azureResults runs the Azure checks. It returns nil for a project with no Azure deployment.
func (ch *checker) azureResults() []CheckResult {
	deployments := where(ch.spec.Sorted(catalog.Deploy), func(d *spec.Component) bool { return deployrules.OnAzure(d.Name) })
	if len(deployments) == 0 {
		return nil
	}
	with := func(key, value string) []*spec.Component {
		return where(deployments, func(d *spec.Component) bool { return d.Text(key) == value })
	}
	appService := where(deployments, func(d *spec.Component) bool { return d.Name == deployrules.AppService })
	retried := where(ch.spec.In(catalog.Clients), func(c *spec.Component) bool { return c.Text(setting.KeyRetriedBy) == deployrules.ContainerApps })
	var formats []string
	for _, d := range deployments {
		formats = append(formats, d.Name+" in "+d.Text(setting.KeyFormat))
	}
	ch.addMissingQueueAlerts(deployments)
	ch.addSingleInstance(appService)
	return []CheckResult{
		passedFor(retried, "timeouts, retries and a breaker", "no client has retried-by: containerapps").named(platformRetryCheck, "resiliency policy"),
		ch.collectedMetrics(deployments).named(metricsCheck, "collected metrics"),
		ch.backlogScaling().named(scalingCheck, "scaling on backlog"),
		passedFor(with(setting.KeyAPIManagement, "true"), "a timeout, and a breaker that honours Retry-After", "api-management is off").named(gatewayCheck, "gateway"),
		passedFor(appService, "health check, spare instance, identity, stop limit", "not on App Service").named(appServiceCheck, "instances"),
		passedFor(with(setting.KeyQueueAlerts, "true"), "Azure Monitor alerts", "no consumer on Service Bus or Event Hubs").named(queueAlertsCheck, "queue alerts"),
		CheckResult{Status: Passed, Detail: strings.Join(formats, ", ")}.named(templatesCheck, "infrastructure as code"),
	}
}

func (ch *checker) collectedMetrics(deployments []*spec.Component) CheckResult {
	switch {
	case !catalog.HasTelemetry(ch.spec.Process):
		return CheckResult{Status: NotApplicable, Detail: "telemetry is off"}
	case catalog.PushesMetrics(ch.spec.Process):
		return CheckResult{Status: Passed, Detail: "pushed by OTLP"}
	}
	for _, d := range deployments {
		if d.Text(setting.KeyScrapeMetrics) == "true" {
			continue
		}
		remedy := "set process.telemetry=otlp"
		if d.Setting(setting.KeyScrapeMetrics) != nil {
			remedy = "set " + d.Path(setting.KeyScrapeMetrics) + "=true"
		}
		ch.add(metricsCheck, Note, d, "", "nothing can scrape /metrics on %s; %s, or %s", d.Name, remedy, waiverHint(metricsCheck, d))
	}
	return passedFor(deployments, "scraped by a sidecar", "")
}

func (ch *checker) backlogScaling() CheckResult {
	consumers := ch.spec.Sorted(catalog.Consumers)
	if !ch.spec.DeploysTo(deployrules.ContainerApps) || len(consumers) == 0 {
		return CheckResult{Status: NotApplicable, Detail: "no consumer on Container Apps"}
	}
	d := ch.spec.Find(deployrules.ContainerApps)
	if deployrules.ScalesOnQueue(d.Text(setting.KeyAutoscale)) {
		return passedFor(consumers, "a scale rule", "")
	}
	if ch.spec.Project.Text(setting.KeyBursty) == "true" {
		ch.add(scalingCheck, Note, d, setting.KeyAutoscale, "the load is bursty, and a backlog adds no replicas; set %s=queue, or %s",
			d.Path(setting.KeyAutoscale), waiverHint(scalingCheck, d))
	}
	return CheckResult{Status: NotApplicable, Detail: "not marked bursty, and autoscale isn't queue"}
}

func (ch *checker) addMissingQueueAlerts(deployments []*spec.Component) {
	hosted := slices.ContainsFunc(ch.spec.In(catalog.Consumers), func(c *spec.Component) bool { return c.Linked(setting.KeyBroker).Kind().Deploy.Azure != nil })
	for _, d := range deployments {
		if hosted && d.Text(setting.KeyQueueAlerts) != "true" {
			ch.add(queueAlertsCheck, Note, d, "", "Azure Monitor has no alert on the queues that %s creates; set %s=true, or %s",
				d.Name, d.Path(setting.KeyQueueAlerts), waiverHint(queueAlertsCheck, d))
		}
	}
}

// addSingleInstance notes an App Service with one instance that the rule spare-instance didn't report, because it has a SQLite store.
func (ch *checker) addSingleInstance(deployments []*spec.Component) {
	reported := slices.ContainsFunc(ch.findings, func(f Finding) bool { return f.Rule == "spare-instance" })
	for _, d := range deployments {
		if !reported && d.Budget().Numbers[setting.KeyReplicas] == 1 {
			ch.add(appServiceCheck, Note, d, setting.KeyReplicas, "%s has no spare instance, since a SQLite file can't be shared; use postgres and 2 replicas, or %s",
				d.Name, waiverHint(appServiceCheck, d))
		}
	}
}
