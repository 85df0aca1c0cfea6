package catalog

import "slices"

// Group is a set of settings that are best decided together. Prompts and the manifest list the groups in the order of the constants.
type Group int

// The groups.
const (
	Setup Group = iota
	Facts
	Ports
	Requests
	Attempts
	Breaker
	Capacity
	Overload
	Degradation
	Refresh
	Schedule
	Relay
	Connection
	Handling
	Redelivery
	Duplicates
	Health
	Shutdown
	Telemetry
	Alerts
	Resources
	Replicas
	Probes
	Scaling
	Gateway
	Addresses
)

func (g Group) String() string {
	return map[Group]string{
		Setup: "Setup", Facts: "Facts", Ports: "Ports", Requests: "Requests", Attempts: "Attempts and deadlines", Breaker: "Circuit breaker",
		Capacity: "Capacity", Overload: "Overload", Relay: "Relay", Connection: "Connection", Handling: "Handling", Redelivery: "Redelivery",
		Duplicates: "Duplicates", Health: "Health", Shutdown: "Shutdown", Addresses: "Addresses",
		Degradation: "Degradation", Refresh: "Refresh", Schedule: "Schedule", Telemetry: "Telemetry", Alerts: "Alerts",
		Resources: "Resources", Replicas: "Replicas", Probes: "Probes", Scaling: "Scaling", Gateway: "API Management",
	}[g]
}

// InOrder sorts settings by group, in place, keeping the declared order within each.
func InOrder(settings []*Setting) []*Setting {
	slices.SortStableFunc(settings, func(a, b *Setting) int { return int(a.Group - b.Group) })
	return settings
}
