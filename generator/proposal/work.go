package proposal

import (
	"math"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// deliveryFormulas are the formulas for consumers and webhooks.
func deliveryFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyConcurrency:    consumerConcurrency,
		setting.KeyPartitions:     partitions,
		setting.KeyHandlerTimeout: workTimeout,
		setting.KeyLease:          catalogDefault(setting.KeyLease),
		setting.KeySessionTimeout: catalogDefault(setting.KeySessionTimeout),
		setting.KeyMaxDeliveries:  maxDeliveries,
		setting.KeyRedriveWindow:  redriveWindow,
		setting.KeyDedupRetention: dedupRetention,
		setting.KeyTolerance:      catalogDefault(setting.KeyTolerance),
	}
}

// leasedWorkFormulas are the formulas for jobs and sagas. A job's interval has none, since it depends on what the job does.
func leasedWorkFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyConcurrency: concurrency,
		setting.KeyRunTimeout:  workTimeout,
		setting.KeyStepTimeout: workTimeout,
		setting.KeyLease: func(p *solver, c *spec.Component) choice {
			store := c.Linked(setting.KeyStore)
			return choice{roundUp(budget.RenewalsPerLease * p.value(store, setting.KeyTotalTimeout)), "3 x the store's total-timeout"}
		},
		setting.KeyMaxAttempts: triesForOutage,
		setting.KeyRetention:   fixedValue(riverRetention),
	}
}

// timeoutKey returns the setting that holds the timeout of one delivery, job run or saga step.
func timeoutKey(work *spec.Component) string {
	switch work.Section {
	case catalog.Jobs:
		return setting.KeyRunTimeout
	case catalog.Sagas:
		return setting.KeyStepTimeout
	default:
		return setting.KeyHandlerTimeout
	}
}

// workTimeout proposes the timeout of a delivery, run or step. It is longer than one hung attempt at any dependency, so that the
// attempt's own timeout fires first and the breaker counts the failure.
func workTimeout(p *solver, c *spec.Component) choice {
	call, _ := p.withCauses(func() choice {
		longest := tcpRetransmission
		for _, callee := range p.in(catalog.Clients, catalog.Publishers) {
			if callee.Setting(setting.KeyAttemptTimeout) != nil {
				longest.value = max(longest.value, p.value(callee, setting.KeyAttemptTimeout)+p.value(callee, setting.KeyMaxWait))
			}
		}
		return longest
	})
	timeout := choice{roundUp(headroom*p.latency(c) + call.value), "2 x slow-latency + a call"}
	if c.Section == catalog.Jobs {
		return timeout // a run may be longer than shutdown-grace, since it can save its progress
	}
	return p.withinGrace(c, timeout)
}

// firstDelay and longestDelay are the backoff of redeliveries, of a job's or saga's attempts, and of reconnects.
func firstDelay(p *solver, c *spec.Component) choice {
	return catalogDefaultOr(c, setting.KeyBackoffBase, grpcBackoffBase).atMost(p.given(c, setting.KeyBackoffMax, unlimited), "as backoff-max")
}

func longestDelay(p *solver, c *spec.Component) choice {
	return choice{roundDown(p.outage() / 4), "a quarter of outage"}.
		atMost(grpcBackoffMax.value, grpcBackoffMax.source).atLeast(p.value(c, setting.KeyBackoffBase), "as backoff-base")
}

// triesForOutage is the fewest tries whose delays outlast the setting outage, even if jitter shortens every delay.
func triesForOutage(p *solver, c *spec.Component) choice {
	return choice{p.triesToOutlast(c, p.outage()), "enough to outlast outage"}
}

func (p *solver) triesToOutlast(c *spec.Component, period float64) float64 {
	left := period / (1 - p.value(c, setting.KeyJitter))
	tries, longest := 1.0, p.value(c, setting.KeyBackoffMax)
	for delay := p.value(c, setting.KeyBackoffBase); delay < longest && left > 0; delay *= 2 {
		tries, left = tries+1, left-delay
	}
	return tries + math.Ceil(max(left, 0)/longest)
}

// maxDeliveries proposes enough deliveries for one message to open any breaker before it is dead-lettered. An open
// breaker pauses the consumer.
func maxDeliveries(p *solver, c *spec.Component) choice {
	deliveries := triesForOutage(p, c).atLeast(gobreakerFailures.value, "enough to open a breaker").
		atLeast(p.triesToOutlast(c, p.longestWindow()), "enough to open a breaker")
	for _, callee := range p.in(catalog.Clients, catalog.Publishers) {
		if callee.Setting(setting.KeyBreakerFailures) != nil {
			deliveries = deliveries.atLeast(p.value(callee, setting.KeyBreakerFailures), "enough to open a breaker")
		}
	}
	return deliveries.atMost(max(1, p.given(c, setting.KeyDeliveryLimit, unlimited)-1), "below delivery-limit")
}

// allDeliveries is the worst case from a message's first delivery until it is dead-lettered.
func (p *solver) allDeliveries(c *spec.Component) float64 {
	worst, _ := p.budgetOf(c, setting.KeyMaxDeliveries, setting.KeyHandlerTimeout, setting.KeyBackoffBase, setting.KeyBackoffMax, setting.KeyJitter).Redeliveries()
	return worst.Total()
}

func redriveWindow(p *solver, c *spec.Component) choice {
	remembered := choice{p.given(c, setting.KeyDedupRetention, unlimited), "within dedup-retention"}
	for _, client := range p.in(catalog.Clients) {
		remembered = remembered.atMost(p.given(client, setting.KeyKeyLifetime, unlimited), "within key-lifetime")
	}
	if remembered.value == unlimited {
		return sqsRetention
	}
	return sqsRetention.atMost(roundDown(margin*(remembered.value-p.allDeliveries(c))), remembered.source)
}

func dedupRetention(p *solver, c *spec.Component) choice {
	nextHour := func(duration float64) float64 { return (math.Floor(duration/hour) + 1) * hour }
	retention := choice{nextHour(p.allDeliveries(c) + p.value(c, setting.KeyRedriveWindow)), "deliveries + redrive-window"}
	if c.Section != catalog.Webhooks {
		return retention
	}
	return retention.atLeast(providerRetries.value, providerRetries.source).atLeast(nextHour(2*p.given(c, setting.KeyTolerance, 0)), "above 2 x tolerance")
}
