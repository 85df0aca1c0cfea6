package explain

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

var attempts = retrySeries{
	label: "worst call", try: "attempt", timeoutKey: setting.KeyAttemptTimeout, countKey: setting.KeyMaxRetries, uncounted: 1, worst: (*budget.Component).Call,
}

// calls builds the chart of a client or a publisher.
func (ch *chart) calls() {
	total := ch.own(setting.KeyTotalTimeout)
	usesOutbox := has(ch.self, setting.KeyOutbox)
	var bars []Bar
	if !has(ch.self, setting.KeyAttemptTimeout) { // the service mesh applies the attempt timeout and the retries
		bars = []Bar{span(setting.KeyTotalTimeout, knownZero, segment{"call", working, total})}
	} else {
		worst := ch.tries(attempts)
		// A single attempt must end before the call does, or its timeout would never count against the breaker.
		bars = []Bar{worst, limit(setting.KeyTotalTimeout, total, worst.amount(), len(worst.Parts) > 1)}
	}

	waited := total
	if has(ch.self, setting.KeyFallbackTimeout) {
		both := span("with fallback", knownZero, segment{"failed call", failed, total}, segment{setting.KeyFallback, finishing, ch.own(setting.KeyFallbackTimeout)})
		bars, waited = append(bars, both), both.amount()
	}
	if has(ch.spec.Process, setting.KeyRequestTimeout) && ch.self.Text(setting.KeyBackground) != "true" && !usesOutbox {
		bars = append(bars, limit(setting.KeyRequestTimeout, ch.number(ch.spec.Process, setting.KeyRequestTimeout), waited, below))
	}
	// The process doesn't retry calls made from a message handler. A sidecar still does, so those clients get no single-attempt bar.
	if !usesOutbox && has(ch.self, setting.KeyAttemptTimeout) && !slices.Contains([]string{"dapr", "containerapps"}, ch.self.Text(setting.KeyRetriedBy)) {
		bars = append(bars, ch.inHandler(len(bars[0].Parts) > 1)...)
	}
	ch.draw(Seconds, bars...)

	ch.retryLoad()
	ch.hedging()
	ch.adaptiveLimit("overload", "call", setting.KeyMinConcurrent, setting.KeyMaxConcurrent)
	ch.breaker()
	ch.rateLimit(perReplicaLimit{label: "calls", key: setting.KeyRateLimit, quotaKey: setting.KeyQuotaRate, unit: PerSecond, replicas: ch.replicas.Max})
	ch.totalForReplicas(perReplicaLimit{
		label: "pool", key: setting.KeyMaxConcurrent, quotaKey: setting.KeyQuotaConnections, unit: Count, replicas: ch.replicas.Max, spare: ch.self.SpareConnections(),
	})
}

// inHandler compares one attempt with the shortest handler-timeout, since a call from a message handler makes only one attempt. The
// attempt gets its own bar only if differs is set, meaning that the worst-case call takes longer.
func (ch *chart) inHandler(differs bool) []Bar {
	attempt := ch.own(setting.KeyAttemptTimeout)
	deadline := ch.lowestLimit(append(ch.spec.In(catalog.Consumers), ch.spec.In(catalog.Webhooks)...), setting.KeyHandlerTimeout, attempt)
	if deadline == nil || !differs {
		return deadline
	}
	return append([]Bar{span("in a handler", knownZero, segment{"attempt", working, attempt})}, deadline...)
}

func (ch *chart) retryLoad() {
	const label = "retry load"
	retries, share := ch.own(setting.KeyMaxRetries), ch.own(setting.KeyRetryBudget)
	switch layer := ch.self.Text(setting.KeyRetriedBy); {
	case layer == "mesh":
		ch.addFact(label, "unknown here, since the mesh does the retrying")
	case layer == "sdk":
		ch.addFact(label, "unknown here, since the SDK retries within the one attempt")
	case has(ch.self, setting.KeyOutbox):
		ch.addNumberFact(label, 1, "none; the relay's next poll is the retry")
	case !retries.known || !share.known:
	case retries.value == 0:
		ch.addNumberFact(label, 1, "none; a call makes one attempt")
	case layer == "dapr":
		ch.addNumberFact(label, retries.value+1, "up to %sx, from Dapr, until its breaker opens", decimal(retries.value+1))
	case layer == "containerapps":
		ch.addNumberFact(label, retries.value+1, "up to %sx, from Container Apps", decimal(retries.value+1))
	case share.value > 0:
		ch.addNumberFact(label, retries.value+1, "up to %sx in a burst; retry-budget holds it to %sx", decimal(retries.value+1), decimal(roundToNanoseconds(1+share.value)))
	default:
		ch.addNumberFact(label, retries.value+1, "up to %sx, until the breaker opens", decimal(retries.value+1))
	}
}

func (ch *chart) hedging() {
	if ch.self.Uses(setting.KeyHedgeDelay) && ch.allKnown(setting.KeyHedgeDelay, setting.KeyRetryBudget) {
		ch.addFact("hedging", "a read is sent again after %s; retry-budget holds the load to %sx",
			ch.self.Text(setting.KeyHedgeDelay), decimal(roundToNanoseconds(1+ch.own(setting.KeyRetryBudget).value)))
	}
}
