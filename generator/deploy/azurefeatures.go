package deploy

import (
	"fmt"
	"strings"
	"time"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/setting"
)

// HasGateway reports whether API Management publishes the API.
func (a *azure) HasGateway() bool { return a.Setting(setting.KeyAPIManagement) == "true" }

func (a *azure) addGateway() {
	if !a.HasGateway() {
		return
	}
	a.moduleFiles = append(a.moduleFiles, "gateway")
	a.addParameter(parameter{Name: "apiManagementId", Help: "The resource id of the API Management instance, on any tier but Consumption."})
	a.addParameter(parameter{Name: "apiName", Optional: true, Help: "The API's name and path there, if not the service's name. Environments that share an instance need one each."})
	a.values["gatewayTimeoutSeconds"] = roundUp(seconds(a.number(setting.KeyGatewayTimeout)))
	a.values["gatewayFailures"] = int(a.number(setting.KeyGatewayBreakerFailures))
	a.values["gatewayWindow"] = isoDuration(a.number(setting.KeyGatewayBreakerWindow))
	a.values["gatewayOpen"] = isoDuration(a.number(setting.KeyGatewayBreakerOpen))
}

// queueAlert is a metric alert on the Azure namespace that one module creates. Symbol is also the prefix of its keys in azure.values.
type queueAlert struct {
	catalog.AzureAlert
	Symbol, Name, Module string
}

// QueueAlerts is empty unless queue-alerts is set.
func (a *azure) QueueAlerts() (alerts []queueAlert) {
	if a.Setting(setting.KeyQueueAlerts) != "true" {
		return nil
	}
	for _, m := range a.Modules {
		for _, alert := range m.Alerts {
			alerts = append(alerts, queueAlert{
				AzureAlert: alert, Module: m.Symbol, Name: a.ShortName() + "-" + m.Label + "-" + alert.Subject,
				Symbol: "alertOn" + names.Field(alert.Subject) + "Of" + strings.TrimPrefix(m.Symbol, "hosted"),
			})
		}
	}
	return alerts
}

func (a *azure) addQueueAlerts() {
	for _, alert := range a.QueueAlerts() {
		a.moduleFiles = append(a.moduleFiles, "alert")
		a.addParameter(parameter{Name: "actionGroupId", Help: "The resource id of the action group that queue alerts notify."})
		a.values["alertWindow"] = isoDuration(a.number(setting.KeyQueueAlertWindow))
		a.values[alert.Symbol+"Threshold"], a.values[alert.Symbol+"Entities"] = int(a.number(alert.ThresholdKey)), alert.Entities
	}
}

// isoDuration writes whole seconds in the largest unit that divides them, which is the only spelling that a metric alert takes.
func isoDuration(nanoseconds float64) string {
	duration := time.Duration(nanoseconds)
	for _, unit := range []struct {
		size   time.Duration
		format string
	}{{24 * time.Hour, "P%dD"}, {time.Hour, "PT%dH"}, {time.Minute, "PT%dM"}} {
		if duration%unit.size == 0 {
			return fmt.Sprintf(unit.format, duration/unit.size)
		}
	}
	return fmt.Sprintf("PT%dS", duration/time.Second)
}
