package explain

import (
	"cmp"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

var redeliveries = retrySeries{
	label: "to dead letter", try: "delivery", timeoutKey: setting.KeyHandlerTimeout, countKey: setting.KeyMaxDeliveries, worst: (*budget.Component).Redeliveries,
}

// deliveries builds the chart of a consumer or webhook. Deliveries take minutes and retention takes days, so each gets its own scale.
func (ch *chart) deliveries() {
	failing := ch.tries(redeliveries)
	ch.draw(Seconds, failing)
	if has(ch.self, setting.KeyRedriveWindow) {
		returning := span("last duplicate", knownZero,
			segment{"deliveries", working, failing.amount()}, segment{setting.KeyRedriveWindow, waiting, ch.own(setting.KeyRedriveWindow)})
		bars := []Bar{returning}
		if has(ch.self, setting.KeyDedupRetention) {
			bars = append(bars, limit(setting.KeyDedupRetention, ch.own(setting.KeyDedupRetention), returning.amount(), below))
		}
		ch.draw(Seconds, append(bars, ch.keyLifetime(returning.amount())...)...)
	}
	ch.rateLimit(perReplicaLimit{label: "messages", key: setting.KeyRateLimit, unit: PerSecond, replicas: ch.replicas.InBackground})
	ch.totalForReplicas(perReplicaLimit{label: "handlers", key: setting.KeyConcurrency, unit: Count, replicas: ch.replicas.InBackground})
}

// keyLifetime returns a limit bar for the shortest time that any called API remembers an idempotency key, if a client states one.
func (ch *chart) keyLifetime(needed amount) []Bar {
	return ch.lowestLimit(ch.spec.In(catalog.Clients), setting.KeyKeyLifetime, needed)
}

// runs builds the chart of a job or a saga.
func (ch *chart) runs() {
	tries := retrySeries{label: "failing run", try: "attempt", timeoutKey: setting.KeyRunTimeout, countKey: setting.KeyMaxAttempts, worst: (*budget.Component).Attempts}
	if has(ch.self, setting.KeyStepTimeout) {
		tries.label, tries.timeoutKey = "failing step", setting.KeyStepTimeout
	}
	failing := ch.tries(tries)
	ch.draw(Seconds, append([]Bar{failing}, ch.keyLifetime(failing.amount())...)...)
	if lease := ch.own(setting.KeyLease); lease.known {
		ch.addNumberFact("after a kill", lease.value, "another replica can take over within the lease of %s", ch.self.Text(setting.KeyLease))
	}
	ch.totalForReplicas(perReplicaLimit{label: "at once", key: setting.KeyConcurrency, unit: Count, replicas: ch.replicas.InBackground})
}

// idempotentRequests builds the chart for the idempotency keys of incoming API requests.
func (ch *chart) idempotentRequests() {
	held := span("key in use", knownZero,
		segment{"request", working, ch.longestRequest()},
		segment{"recording", finishing, ch.number(ch.self.Linked(setting.KeyStore), setting.KeyTotalTimeout)})
	ch.draw(Seconds, held, limit(setting.KeyRetention, ch.own(setting.KeyRetention), held.amount(), below))
}

// shutdown builds the chart of the process's shutdown, starting at SIGTERM.
func (ch *chart) shutdown() {
	ch.Name, ch.Kind = Shutdown, "from SIGTERM"
	var bars []Bar
	elapsed := knownZero
	phase := func(label string, appearance style, length amount) {
		bars = append(bars, span(label, elapsed, segment{label, appearance, length}))
		elapsed = elapsed.plus(length)
	}
	if has(ch.self, setting.KeyDrainDelay) {
		phase(setting.KeyDrainDelay, waiting, ch.own(setting.KeyDrainDelay))
	}
	phase(setting.KeyShutdownGrace, working, ch.own(setting.KeyShutdownGrace))
	if returns := ch.longestNackOrRelease(); !returns.known || returns.value > 0 {
		phase("returning work", finishing, returns)
	}
	ch.draw(Seconds, append(bars, limit(setting.KeyKillDeadline, ch.own(setting.KeyKillDeadline), elapsed, below))...)

	ch.longestWork()
	ch.grpcLimits()
	ch.adaptiveLimit("API overload", "request", setting.KeyMinInFlight, setting.KeyMaxInFlight)
	if d := ch.replicas.Deployment; d != nil {
		ch.addNumberFact(setting.KeyReplicas, float64(ch.replicas.Max), "at most %d on %s, outside a rollout", ch.replicas.Max, d.Name)
	}
}

// longestNackOrRelease is the longest time that shutdown can need to nack a message or release a lease.
func (ch *chart) longestNackOrRelease() amount {
	longest := knownZero
	for _, c := range ch.spec.All() {
		switch c.Section {
		case catalog.Brokers:
			longest = longest.max(ch.number(c, setting.KeyTimeout))
		case catalog.Webhooks, catalog.Jobs, catalog.Sagas:
			longest = longest.max(ch.number(c.Linked(setting.KeyStore), setting.KeyTotalTimeout))
		}
	}
	return longest
}

// longestWork adds a Fact on whether all work in flight can finish within shutdown-grace.
func (ch *chart) longestWork() {
	grace, longest, what := ch.own(setting.KeyShutdownGrace), knownZero, ""
	for _, c := range ch.spec.All() {
		for _, key := range []string{setting.KeyRequestTimeout, setting.KeyHandlerTimeout, setting.KeyStepTimeout} {
			next := ch.number(c, key)
			if longest.known = longest.known && next.known; next.value > longest.value {
				longest.value, what = next.value, cmp.Or(c.Name, "a request")
			}
		}
	}
	if what == "" || !longest.known || !grace.known {
		return
	}
	outcome := "ends within the grace"
	if longest.value > grace.value {
		outcome = "is cut short"
	}
	ch.addNumberFact("longest work", longest.value, "%s, at %s, %s", what, Seconds.format(longest.value), outcome)
}
