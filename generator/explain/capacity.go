package explain

import (
	"fmt"

	"github.com/resgen/resgen/templates/base/setting"
)

// perReplicaLimit is a limit that applies to each replica separately.
type perReplicaLimit struct {
	label, key, quotaKey string
	unit                 Unit
	replicas, spare      int
}

// totalForReplicas adds a Fact with the limit's total over all replicas, and draws it against the dependency's quota, if any.
func (ch *chart) totalForReplicas(a perReplicaLimit) {
	if !has(ch.self, a.key) {
		if has(ch.self, a.quotaKey) {
			ch.addFact(a.label, "no %s holds them to the quota of %s", a.key, ch.self.Text(a.quotaKey))
		}
		return
	}
	each := ch.own(a.key)
	all := amount{(each.value + float64(a.spare)) * float64(max(a.replicas, 1)), each.known}
	formatted := ch.self.Text(a.key)
	if a.spare > 0 {
		formatted = fmt.Sprintf("(%s + %d to check health)", formatted, a.spare)
	}
	label := "all replicas"
	switch {
	case !each.known:
	case a.replicas == 0:
		label = "one replica"
		ch.addNumberFact(a.label, all.value, "%s in each replica", formatted)
	default:
		ch.addNumberFact(a.label, all.value, "%s x %s = %s", formatted, pluralize(float64(a.replicas), "replica"), a.unit.format(all.value))
	}
	ch.drawQuota(a, label, all)
}

// drawQuota draws a total against the dependency's quota, if the manifest states one.
func (ch *chart) drawQuota(a perReplicaLimit, label string, total amount) {
	if has(ch.self, a.quotaKey) {
		ch.draw(a.unit, span(label, knownZero, segment{a.label, working, total}), limit(a.quotaKey, ch.own(a.quotaKey), total, atMost))
	}
}

// rateLimit is like totalForReplicas, for rate-limit. With a rate-limit-store, the limit is already the total for all replicas.
func (ch *chart) rateLimit(a perReplicaLimit) {
	store := ch.self.RateLimitStore()
	if store == nil {
		ch.totalForReplicas(a)
		return
	}
	all := ch.own(a.key)
	if all.known {
		ch.addNumberFact(a.label, all.value, "%s for all replicas together, through %s", ch.self.Text(a.key), store.Name)
	}
	const label = "store down"
	switch each := ch.own(setting.KeyRateLimitFallback); {
	case !has(ch.self, setting.KeyRateLimitFallback):
		ch.addNumberFact(label, 0, "no %s until %s is back, since there is no %s", a.label, store.Name, setting.KeyRateLimitFallback)
	case each.known:
		ch.totalForReplicas(perReplicaLimit{label: label, key: setting.KeyRateLimitFallback, unit: a.unit, replicas: a.replicas})
	}
	ch.drawQuota(a, "all replicas", all)
}

// adaptiveLimit adds a Fact on how far the adaptive concurrency limit of a client or the API can fall, and when.
func (ch *chart) adaptiveLimit(label, work, floorKey, ceilingKey string) {
	if !has(ch.self, setting.KeyLatencyTarget) || !ch.allKnown(setting.KeyLatencyTarget, floorKey, ceilingKey) {
		return
	}
	floor, target := ch.own(floorKey).value, ch.self.Text(setting.KeyLatencyTarget)
	ch.addNumberFact(label, floor, "the limit falls from %s to as few as %s while over a tenth take more than %s",
		ch.self.Text(ceilingKey), pluralize(floor, work), target)
}
