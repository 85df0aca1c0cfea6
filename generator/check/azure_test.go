package check

import (
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/spec"
)

// Changes to the sound manifest that turn an Azure feature on.
const (
	byPolicy      = "clients.payments.retried-by=containerapps clients.payments.backoff-max=1s "
	behindGateway = "deploy.containerapps.api-management=true deploy.containerapps.ingress=external deploy.containerapps.gateway-timeout=20s " +
		"deploy.containerapps.gateway-breaker-window=10s deploy.containerapps.gateway-breaker-failures=50 deploy.containerapps.gateway-breaker-open=5s "
	withQueueAlerts = "deploy.containerapps.queue-alerts=true deploy.containerapps.queue-alert-window=5m deploy.containerapps.queue-alert-depth=100 " +
		"deploy.containerapps.queue-alert-dead-letters=0 "
	scraped      = "process.telemetry=prometheus deploy.containerapps.scrape-metrics=true deploy.containerapps.scrape-interval=1m "
	onAppService = "+appservice deploy.appservice.image=shop/orders:1 deploy.appservice.plan=B1 deploy.appservice.replicas=2 " +
		"deploy.appservice.probe-failures=2 deploy.appservice.startup-timeout=1m "
)

func azureStatus(r Report, id string) Status {
	for _, result := range r.WellArchitected {
		if result.ID == id {
			return result.Status
		}
	}
	return ""
}

func TestEachAzureCheckHasItsRow(t *testing.T) {
	const onServiceBusOnly = "-placed -label -pack -viewed -audit "
	for _, c := range []struct {
		id, changes string
		want        Status
	}{
		{platformRetryCheck, "", NotApplicable},
		{platformRetryCheck, byPolicy + "-kubernetes", Passed},
		{platformRetryCheck, "clients.payments.retried-by=dapr", Failed},
		{metricsCheck, "", NotApplicable},
		{metricsCheck, "process.telemetry=prometheus", Failed},
		{metricsCheck, "process.telemetry=otlp", Passed},
		{metricsCheck, scraped, Passed},
		{metricsCheck, scraped + onAppService, Failed},
		{scalingCheck, "bursty=false", NotApplicable},
		{scalingCheck, "bursty=true", Failed},
		{scalingCheck, "deploy.containerapps.autoscale=queue brokers.topics.kind=eventhubs", Passed},
		{gatewayCheck, "", NotApplicable},
		{gatewayCheck, behindGateway, Passed},
		{gatewayCheck, behindGateway + "deploy.containerapps.gateway-timeout=1s", Failed},
		{appServiceCheck, "", NotApplicable},
		{appServiceCheck, onAppService, Passed},
		{appServiceCheck, onAppService + "deploy.appservice.replicas=1", Failed},
		{queueAlertsCheck, "-consumers", NotApplicable},
		{queueAlertsCheck, "", Failed},
		{queueAlertsCheck, withQueueAlerts, Failed},
		{queueAlertsCheck, withQueueAlerts + onServiceBusOnly, Passed},
		{templatesCheck, "deploy.containerapps.format=terraform", Passed},
		{templatesCheck, "-containerapps", ""},
	} {
		if got := azureStatus(checked(changed(t, c.changes), Options{}), c.id); got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.id, c.changes, got, c.want)
		}
	}
}

// A project that passed `check --strict` under the policy before these checks existed must still pass.
func TestAnAzureCheckIsOnlyANoteAndCanBeWaived(t *testing.T) {
	s := changed(t, "policy=waf process.telemetry=prometheus")
	if f, _ := find(checked(s, Options{}), metricsCheck); f.Level != Note || !strings.Contains(f.Message, "deploy.containerapps.scrape-metrics=true") {
		t.Errorf("got %+v", f)
	}
	s.Waivers[metricsCheck] = spec.Value{Text: "the platform team adds a collector"}
	if got := azureStatus(checked(s, Options{}), metricsCheck); got != Waived {
		t.Errorf("got %q", got)
	}
}
