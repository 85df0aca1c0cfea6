package deployrules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// The values of a deployment's format setting.
const (
	Bicep     = "bicep"
	Terraform = "terraform"
)

// OnAzure reports whether a platform's files create Azure resources.
func OnAzure(platform string) bool { return platform == ContainerApps || platform == AppService }

// The limits of API Management.
const (
	// MaxGatewayTimeout comes from the reference of the forward-request policy: after this long, the network may drop the
	// idle connection.
	MaxGatewayTimeout = float64(240 * time.Second)
	// MaxGatewayFailures is the limit in Terraform's azurerm provider.
	MaxGatewayFailures = 10000
)

func gatewayFits(d deployment) {
	if !d.isOn(setting.KeyAPIManagement) {
		return
	}
	timeout := d.term(setting.KeyGatewayTimeout, setting.Duration)
	d.requireWholeSeconds(timeout, d.term(setting.KeyGatewayBreakerWindow, setting.Duration), d.term(setting.KeyGatewayBreakerOpen, setting.Duration))
	d.requireRange(timeout, 0, MaxGatewayTimeout, "how long API Management can wait")
	d.requireRange(d.term(setting.KeyGatewayBreakerFailures, setting.Count), 1, MaxGatewayFailures, "what API Management's breaker can count")
	d.Require(budget.Order{
		Rule: "request-within-gateway", Low: d.Duration(d.Process(), setting.KeyRequestTimeout), High: timeout,
		Otherwise: "API Management gives up on a request that the service is still working on",
	})
}

func gatewayReachesIngress(d deployment) {
	if d.isOn(setting.KeyAPIManagement) && d.self.Choices[setting.KeyIngress] != "external" {
		d.Report(budget.Finding{
			Rule: "gateway-reaches-ingress", Settings: slices.Concat(refTo(d.self, setting.KeyAPIManagement), refTo(d.self, setting.KeyIngress)),
			Problem: "API Management can't reach an internal ingress, which serves only the apps in the same environment",
			Remedy:  "set deploy.containerapps.ingress=external, which in an internal environment is still private to your network",
		})
	}
}

// alertWindows are the only window lengths that an Azure Monitor metric alert accepts.
var alertWindows = []string{"1m", "5m", "15m", "30m", "1h", "6h", "12h", "24h"}

func queueAlertsFit(d deployment) {
	if !d.isOn(setting.KeyQueueAlerts) {
		return
	}
	if window := d.term(setting.KeyQueueAlertWindow, setting.Duration); window.Known && !slices.Contains(alertWindows, setting.FormatDuration(window.Value)) {
		d.Report(budget.Finding{
			Rule: "platform-limit", Settings: budget.Refs(window),
			Problem: fmt.Sprintf("%s is not a window that Azure Monitor takes", window),
			Remedy:  fmt.Sprintf("make %s one of %s", window.Name, strings.Join(alertWindows, ", ")),
		})
	}
	finding := budget.Finding{Rule: "queue-alerts-cover", Warning: true, Settings: refTo(d.self, setting.KeyQueueAlerts)}
	if len(d.Section(budget.Consumers)) == 0 {
		finding.Problem, finding.Remedy = d.self.Name+" is to alert on queues, and no consumer reads one", "add a consumer, or leave queue-alerts out"
		d.Report(finding)
	}
	if d.Process().Choices[setting.KeyAlerts] == "true" {
		return // the Prometheus rules cover every broker
	}
	finding.Remedy = "set process.alerts=true, whose Prometheus rules cover every broker"
	for _, c := range d.Section(budget.Consumers) {
		switch d.Linked(c, setting.KeyBroker).Kind {
		case ServiceBus:
			continue
		case EventHubs:
			finding.Problem = fmt.Sprintf("on %s, %s gets no alert on its backlog, for which Event Hubs' Standard tier has no metric", d.self.Name, c.Name)
		default:
			finding.Problem = fmt.Sprintf("on %s, %s gets no queue alert, since Azure Monitor doesn't see its broker", d.self.Name, c.Name)
		}
		d.Report(finding)
	}
}
