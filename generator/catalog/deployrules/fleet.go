// Package deployrules computes how many processes a deployment runs. It also checks the deployment's replica counts,
// resource limits and probes against each other, the service's settings and the platform's limits. The rules run only in
// the CLI, since the generated process never reads these settings.
package deployrules

import (
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Section is the manifest's key for deployments.
const Section = "deploy"

// The platforms.
const (
	Kubernetes    = "kubernetes"
	ContainerApps = "containerapps"
	AppService    = "appservice"
	Compose       = "compose"
)

// The values of a deployment's autoscale setting.
const (
	Fixed   = "none"
	OnCPU   = "cpu"
	OnQueue = "queue"
	OnBoth  = "both"
)

// The kinds of component that have rules of their own.
const (
	SQLite     = "sqlite"
	ServiceBus = "servicebus"
	EventHubs  = "eventhubs"
)

// ScalesOnCPU reports whether a value of autoscale looks at CPU use.
func ScalesOnCPU(autoscale string) bool { return autoscale == OnCPU || autoscale == OnBoth }

// ScalesOnQueue reports whether a value of autoscale looks at queues.
func ScalesOnQueue(autoscale string) bool { return autoscale == OnQueue || autoscale == OnBoth }

// InBackground reports whether a component does background work, which the environment variable ROLE can select.
func InBackground(c *budget.Component) bool {
	return slices.Contains([]string{budget.Consumers, budget.Webhooks, budget.Jobs, budget.Sagas}, c.Section) || c.Choices[setting.KeyOutbox] != ""
}

// Fleet lists a deployment's groups of identical replicas. It has either one group that runs everything, or one for the
// API and one for the background work.
type Fleet []Group

// The values of Group.Part in a deployment that runs the API and the background work separately.
const (
	API        = "api"
	Background = "background"
)

// Group is a set of replicas that run the same components.
type Group struct {
	Part string // API, Background, or empty for everything
	// Min and Max are equal unless the group scales, and zero while they are unknown.
	Min, Max int
	// MinKey and MaxKey are the keys of the settings that give Min and Max.
	MinKey, MaxKey string
	OnCPU, OnQueue bool
}

// Scales reports whether an autoscaler decides the group's size.
func (g Group) Scales() bool { return g.OnCPU || g.OnQueue }

// FleetOf returns a deployment's groups of replicas. There is one group if there is no background work, even if split is set.
func FleetOf(deployment *budget.Component, hasBackground bool) Fleet {
	if deployment.Kind == Compose {
		return Fleet{{Min: 1, Max: 1}}
	}
	autoscale := deployment.Choices[setting.KeyAutoscale]
	group := func(part string) Group {
		key := func(shared string) string {
			if _, own := deployment.Numbers[part+"-"+shared]; own {
				return part + "-" + shared
			}
			return shared
		}
		g := Group{Part: part, MinKey: key(setting.KeyReplicas), OnCPU: ScalesOnCPU(autoscale), OnQueue: ScalesOnQueue(autoscale) && part != API}
		g.MaxKey = g.MinKey
		if g.Scales() {
			g.MaxKey = key(setting.KeyMaxReplicas)
		}
		g.Min, g.Max = int(deployment.Numbers[g.MinKey]), int(deployment.Numbers[g.MaxKey])
		return g
	}
	if deployment.Choices[setting.KeySplit] == "true" && hasBackground {
		return Fleet{group(API), group(Background)}
	}
	return Fleet{group("")}
}

// Max is the largest number of processes at once, outside a rollout. Every process has all clients and publishers,
// whichever group it is in.
func (f Fleet) Max() (total int) {
	for _, g := range f {
		total += g.Max
	}
	return total
}

// MaxInBackground is the largest number of processes that run consumers, relays, jobs and sagas.
func (f Fleet) MaxInBackground() int { return f[len(f)-1].Max }
