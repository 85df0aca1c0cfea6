package catalog

import (
	"maps"
	"slices"
	"strings"
)

// AzureResource is a dependency that an Azure deployment creates. templates/deploy/azure has a Bicep and a Terraform module for each.
// Every module takes the same parameters for its name, identity, network and logs, and has the output "address".
type AzureResource struct {
	Module string
	Zone   PrivateZone
	// Sizes are capacity figures that only Azure needs. Each becomes a parameter of the deployment with no default.
	Sizes []AzureSize
	// Lists are the module's array parameters, such as its queues.
	Lists map[string]AzureEntities
	// ScalerAccess marks a module that can let a scale rule read the depth of its queues.
	ScalerAccess bool
	// Alerts are created if the deployment sets queue-alerts. A module with alerts also has the output "id".
	Alerts []AzureAlert
}

// AzureAlert is an Azure Monitor alert on a metric of a namespace. It fires separately for each entity (queue, topic or hub).
type AzureAlert struct {
	Subject, Description                 string
	MetricNamespace, Metric, Aggregation string
	Entities                             []string // their names, or "*"
	ThresholdKey                         string
	Severity                             int
}

// These are Azure Monitor's severities Error and Warning. As in the Prometheus rules, a backlog pages someone and a
// dead-lettered message can wait.
const (
	backlogSeverity    = 1
	deadLetterSeverity = 2
)

// PrivateZone is a private DNS zone. Symbol is its identifier in the deployment files.
type PrivateZone struct{ Symbol, Name string }

// messagingZone is shared by Service Bus and Event Hubs.
var messagingZone = PrivateZone{"messagingZone", "privatelink.servicebus.windows.net"}

// AzureSize is a module's integer parameter. In Help, %s is the component's name.
type AzureSize struct{ Key, Help string }

// AzureEntity holds the properties of a queue, topic, subscription or hub.
type AzureEntity map[string]any

// AzureEntities is keyed by lower-case name, since Azure's names are case-insensitive.
type AzureEntities map[string]AzureEntity

// Sorted lists the entities by name.
func (all AzureEntities) Sorted() []AzureEntity {
	sorted := []AzureEntity{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		sorted = append(sorted, all[name])
	}
	return sorted
}

// add merges properties into an entity, since several components may use the same one.
func (all AzureEntities) add(name string, properties AzureEntity) {
	key := strings.ToLower(name)
	if all[key] == nil {
		all[key] = AzureEntity{"name": name}
	}
	maps.Copy(all[key], properties)
}
