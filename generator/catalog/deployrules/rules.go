package deployrules

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// The rules of each platform.
var (
	KubernetesRules = rulesFor(Kubernetes, memoryFits, probesInSeconds, probeWithinStartup, minWithinMaxReplicas, somethingToSplit,
		queuesToScaleOn, partitionsUnwatched, targetInPercent, oneReplicaPerFile, requestsWithinLimits, evictionsPossible, oneNamespaceWatched, sidecarPortsFree)
	ContainerAppsRules = rulesFor(ContainerApps, ingressCarriesGRPC, memoryFits, probesInSeconds, probeWithinStartup, minWithinMaxReplicas, somethingToSplit,
		queuesToScaleOn, targetInPercent, oneReplicaPerFile, consumptionSizes, containerAppsLimits, filesAreEphemeral, daprPolicyIgnored,
		sidecarPortsFree, gracePeriodCap, readinessRestarts, policyUnits, scraperFits, terraformLimits, gatewayFits, gatewayReachesIngress, queueAlertsFit)
	ComposeRules = rulesFor(Compose, memoryFits, probeWithinStartup)
)

// deployment is the input of a rule. Sheet holds all of the service's settings, and self is the deployment to check.
type deployment struct {
	*budget.Sheet
	self  *budget.Component
	fleet Fleet
}

func rulesFor(platform string, rules ...func(deployment)) []budget.Rule {
	return []budget.Rule{func(s *budget.Sheet) {
		for _, c := range s.Section(Section) {
			if c.Kind != platform {
				continue
			}
			d := deployment{s, c, FleetOf(c, slices.ContainsFunc(s.All(), InBackground))}
			for _, rule := range rules {
				rule(d)
			}
		}
	}}
}

func (d deployment) term(key string, as setting.Type) budget.Term { return d.Term(d.self, key, as) }

func (d deployment) isOn(key string) bool { return d.self.Choices[key] == "true" }

func (d deployment) scalesOnQueue() bool { return ScalesOnQueue(d.self.Choices[setting.KeyAutoscale]) }

// refTo returns a reference to one setting, for a finding about a setting that isn't numeric.
func refTo(c *budget.Component, key string) []budget.Ref {
	return []budget.Ref{{Section: c.Section, Name: c.Name, Key: key}}
}

// clientsWith lists the clients whose setting key has the given value.
func clientsWith(s *budget.Sheet, key, value string) []*budget.Component {
	return slices.DeleteFunc(slices.Clone(s.Section(budget.Clients)), func(c *budget.Component) bool { return c.Choices[key] != value })
}

// requireRange reports a numeric setting that is outside the platform's allowed range.
func (d deployment) requireRange(term budget.Term, low, high float64, source string) {
	if term.Known && (term.Value < low || term.Value > high) {
		bound := "at most " + term.Type.Format(high)
		if term.Value < low {
			bound = "at least " + term.Type.Format(low)
		}
		d.Report(budget.Finding{
			Rule: "platform-limit", Settings: budget.Refs(term),
			Problem: fmt.Sprintf("%s is outside %s", term, source), Remedy: fmt.Sprintf("make %s %s", term.Name, bound),
		})
	}
}

// requireMultipleOf reports a value that isn't a multiple of the platform's unit, since rounding would change what the user set.
func (d deployment) requireMultipleOf(term budget.Term, step float64, unit string) {
	if steps := term.Value / step; term.Known && math.Abs(steps-math.Round(steps)) > 1e-9 {
		d.Report(budget.Finding{
			Rule: "platform-limit", Settings: budget.Refs(term),
			Problem: fmt.Sprintf("%s is not in %s, which is all that %s takes", term, unit, d.self.Name),
			Remedy:  fmt.Sprintf("round %s", term.Name),
		})
	}
}

func (d deployment) requireWholeSeconds(terms ...budget.Term) {
	for _, term := range terms {
		d.requireMultipleOf(term, float64(time.Second), "whole seconds")
	}
}

// minMemory is the smallest limit that Docker and runc accept.
const minMemory = 6 << 20

func memoryFits(d deployment) {
	limit := d.term(setting.KeyMemoryLimit, setting.Size)
	d.requireRange(limit, minMemory, math.Inf(1), "what a container can start in")
	d.Require(budget.Order{
		Rule: "go-memory-within-limit", Low: d.term(setting.KeyGoMemoryLimit, setting.Size), High: limit,
		Otherwise: "the replica is killed before Go collects harder",
	})
}

func requestsWithinLimits(d deployment) {
	within := func(request, limit string, as setting.Type) {
		d.Require(budget.Order{
			Rule: "request-within-limit", MayEqual: true, Low: d.term(request, as), High: d.term(limit, as),
			Otherwise: "Kubernetes refuses the pod",
		})
	}
	within(setting.KeyCPURequest, setting.KeyCPULimit, setting.Cores)
	within(setting.KeyMemoryRequest, setting.KeyMemoryLimit, setting.Size)
}

func probesInSeconds(d deployment) {
	d.requireWholeSeconds(d.term(setting.KeyProbePeriod, setting.Duration))
}

func targetInPercent(d deployment) {
	d.requireMultipleOf(d.term(setting.KeyTargetCPU, setting.Fraction), 0.01, "whole hundredths")
}

func probeWithinStartup(d deployment) {
	d.Require(budget.Order{
		Rule: "probe-within-startup", MayEqual: true,
		Low: d.term(setting.KeyProbePeriod, setting.Duration), High: d.term(setting.KeyStartupTimeout, setting.Duration),
		Otherwise: "a starting replica's time is up before its second probe",
	})
}

func minWithinMaxReplicas(d deployment) {
	var seen [2]string
	for _, g := range d.fleet {
		if keys := [2]string{g.MinKey, g.MaxKey}; g.Scales() && keys != seen {
			seen = keys
			d.Require(budget.Order{
				Rule: "replicas-order", MayEqual: true, Low: d.term(g.MinKey, setting.Count), High: d.term(g.MaxKey, setting.Count),
				Otherwise: "the fewest replicas exceed the most",
			})
		}
	}
}

func evictionsPossible(d deployment) {
	unavailable := d.term(setting.KeyMaxUnavailable, setting.CountOrZero)
	if unavailable.Known && unavailable.Value == 0 {
		d.Report(budget.Finding{
			Rule: "evictions-possible", Settings: budget.Refs(unavailable),
			Problem: fmt.Sprintf("%s would block every eviction, so that no node could be drained or upgraded", unavailable),
			Remedy:  fmt.Sprintf("make %s at least 1, and add a replica if you can't spare one", unavailable.Name),
		})
	}
	for i, g := range d.fleet {
		if g.Min > 1 && (i == 0 || g.MinKey != d.fleet[0].MinKey) {
			d.Require(budget.Order{
				Rule: "evictions-leave-a-replica", Warning: true, Low: unavailable, High: d.term(g.MinKey, setting.Count),
				Otherwise: "one drain can take every replica",
			})
		}
	}
}

func somethingToSplit(d deployment) {
	if d.isOn(setting.KeySplit) && len(d.fleet) == 1 {
		d.Report(budget.Finding{
			Rule: "nothing-to-split", Warning: true, Settings: refTo(d.self, setting.KeySplit),
			Problem: d.self.Name + " is to run the background work apart, and there is none, so only the API is deployed",
			Remedy:  "add a consumer, outbox, job or saga, or leave split out",
		})
	}
}

func queuesToScaleOn(d deployment) {
	if d.scalesOnQueue() && len(d.Section(budget.Consumers)) == 0 {
		d.Report(budget.Finding{
			Rule: "queue-to-scale-on", Settings: refTo(d.self, setting.KeyAutoscale),
			Problem: d.self.Name + " is to scale on queue depth, and no consumer reads a queue", Remedy: "add a consumer, or make autoscale cpu or none",
		})
	}
}

func partitionsUnwatched(d deployment) {
	for _, c := range d.Section(budget.Consumers) {
		if partitions := d.Count(c, setting.KeyPartitions); partitions.Value > 1 && d.scalesOnQueue() {
			d.Report(budget.Finding{
				Rule: "partitions-unwatched", Warning: true, Settings: append(refTo(d.self, setting.KeyAutoscale), partitions.Ref),
				Problem: fmt.Sprintf("%s watches the queue of %s, but an ordered consumer's backlog waits in its partitions", d.self.Name, c.Name),
				Remedy:  "make autoscale cpu or none, or keep enough replicas for that consumer's peak and waive this rule",
			})
		}
	}
}

func oneNamespaceWatched(d deployment) {
	var brokers []string
	for _, c := range d.Section(budget.Consumers) {
		if b := d.Linked(c, setting.KeyBroker); b.Kind == ServiceBus && !slices.Contains(brokers, b.Name) {
			brokers = append(brokers, b.Name)
		}
	}
	if len(brokers) > 1 && d.scalesOnQueue() {
		d.Report(budget.Finding{
			Rule: "one-namespace-watched", Warning: true, Settings: refTo(d.self, setting.KeyServiceBusNamespace),
			Problem: fmt.Sprintf("KEDA will look for the queues of both %s and %s in the one servicebus-namespace", brokers[0], brokers[1]),
			Remedy:  "if they are in different ones, patch the ScaledObject in your kustomization.yaml",
		})
	}
}

func oneReplicaPerFile(d deployment) {
	for _, store := range clientsWith(d.Sheet, setting.KeyKind, SQLite) {
		finding := budget.Finding{Rule: "sqlite-one-replica"}
		const harm = "each would have a file of its own, and see neither the others' data nor the duplicates that they handled"
		switch replicas := d.term(d.fleet[0].MaxKey, setting.Count); {
		case len(d.fleet) > 1:
			finding.Settings = refTo(d.self, setting.KeySplit)
			finding.Problem = fmt.Sprintf("%s is a SQLite file, and %s splits the service into two processes: %s", store.Name, d.self.Name, harm)
			finding.Remedy = fmt.Sprintf("leave split out, or make %s postgres", store.Name)
		case replicas.Value > 1:
			finding.Settings = budget.Refs(replicas)
			finding.Problem = fmt.Sprintf("%s is a SQLite file, and %s is more than one replica: %s", store.Name, replicas, harm)
			finding.Remedy = fmt.Sprintf("make %s 1, or make %s postgres", replicas.Name, store.Name)
		default:
			continue
		}
		d.Report(finding)
	}
}
