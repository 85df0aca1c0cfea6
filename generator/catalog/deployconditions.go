package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// DeployCondition says when a conditional deployment setting applies. The text follows "applies only" in an error message.
func DeployCondition(key string) string {
	const withGateway, withQueueAlerts = "with api-management: true", "with queue-alerts: true"
	return cmp.Or(map[string]string{
		setting.KeyBackgroundReplicas:    "with split",
		setting.KeyBackgroundMaxReplicas: "with split and autoscale",
		setting.KeyMaxReplicas:           "with autoscale: cpu, queue or both",
		setting.KeyTargetCPU:             "with autoscale: cpu or both",
		setting.KeyTargetBacklog:         "with autoscale: queue or both",

		setting.KeyGatewayTimeout:         withGateway,
		setting.KeyGatewayBreakerWindow:   withGateway,
		setting.KeyGatewayBreakerFailures: withGateway,
		setting.KeyGatewayBreakerOpen:     withGateway,
		setting.KeyQueueAlertWindow:       withQueueAlerts,
		setting.KeyQueueAlertDepth:        withQueueAlerts,
		setting.KeyQueueAlertDeadLetters:  withQueueAlerts,
		setting.KeyScrapeMetrics:          "with process.telemetry: prometheus or both",
		setting.KeyScrapeInterval:         "with scrape-metrics: true",
	}[key], "to a service with an API")
}

func isSplit(a Answers) bool { return a.Text(setting.KeySplit) == "true" }

func scales(a Answers) bool {
	return deployrules.ScalesOnCPU(a.Text(setting.KeyAutoscale)) || scalesOnQueue(a)
}

func scalesOnQueue(a Answers) bool { return deployrules.ScalesOnQueue(a.Text(setting.KeyAutoscale)) }

func hasSQLite(a Answers) bool {
	return slices.ContainsFunc(a.Others(budget.Clients), func(c Answers) bool { return c.Text(setting.KeyKind) == deployrules.SQLite })
}

func scalesOnServiceBus(a Answers) bool {
	return scalesOnQueue(a) && consumesServiceBus(a)
}

func brokerOf(c Answers) *budget.Component { return linked(c, setting.KeyBroker, budget.Brokers) }

// ifSetOr returns the condition that a setting is needed or already has a value. The setting then stays valid when the
// component that needed it is removed, so the removal isn't refused.
func ifSetOr(key string, needed func(Answers) bool) func(Answers) bool {
	return func(a Answers) bool { return needed(a) || a.Named(key) }
}

func deriveMemoryLimit(a Answers) (Offer, bool) {
	cores, known := a.Budget().Numbers[setting.KeyCPULimit]
	return Offer{Value: setting.Size.Format(cores * deployrules.BytesPerCore), Source: "what the Consumption plan pairs with cpu-limit"}, known
}

// WrittenInto reports whether the value of c's setting key is written into the deployment's files. Such a setting needs a
// value in the manifest, and can't be left to an environment variable at deploy time.
func WrittenInto(platform string, deployment Answers, section string, c Answers, key string) bool {
	switch {
	case section == budget.Process:
		return slices.Contains([]string{setting.KeyPort, setting.KeyGRPCPort, setting.KeyAdminPort, setting.KeyCheckTimeout, setting.KeyKillDeadline}, key)
	case section != budget.Consumers && section != budget.Publishers:
		return false
	case section == budget.Consumers && slices.Contains([]string{setting.KeyQueue, setting.KeyGroup, setting.KeyStream}, key) && scalesOnQueue(deployment):
		return true
	case deployrules.OnAzure(platform) && slices.Contains([]string{setting.KeyQueue, setting.KeyGroup, setting.KeyDeadLetter, setting.KeyLease}, key):
		kind := Brokers.Kind(brokerOf(c).Kind)
		return kind != nil && kind.Deploy.Azure != nil // the deployment creates the broker and its queues
	}
	return false
}

// imageReference follows the grammar of the OCI distribution specification.
var imageReference = lazyregexp.New(`^([A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?(:[0-9]+)?/)?` +
	`[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$`)

func checkImage(text string) error {
	switch {
	case strings.EqualFold(text, Deferred):
		return errors.New("can't be left to deploy time; name the image, and let your pipeline replace its tag")
	case strings.Contains(text, "://"):
		return errors.New("is a URL; write the image as REGISTRY/NAME:TAG, with no scheme and no credentials")
	case !imageReference.MatchString(text):
		return fmt.Errorf("%q is not an image; write REGISTRY/NAME:TAG, with NAME in lower case", text)
	}
	return nil
}

var checkNamespace = matching(`^[A-Za-z][A-Za-z0-9-]{4,48}[A-Za-z0-9]$`,
	"is not a namespace; write the 6 to 50 letters, digits and hyphens that come before .servicebus.windows.net")
