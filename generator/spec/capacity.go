package spec

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// The ids of CapacityRules.
const (
	BurstRefused    = "burst-within-bulkhead"
	QuotaExceeded   = "quota-exceeded"
	QuotaUnenforced = "quota-unenforced"
)

// CapacityRules compare the load that the service can generate with what its pools and dependencies can handle. They stop
// neither generation nor startup, and only `resgen check` reports them.
func (s *Spec) CapacityRules() []budget.Rule {
	replicas := s.MaxReplicas()
	return []budget.Rule{s.burstsFitBulkheads, s.sharedLimits, targetsCoverLatencies, func(sheet *budget.Sheet) { s.quotas(sheet, replicas) }}
}

// freeSlots returns a client's max-concurrent, less the slots held by inbox consumers, whose handlers each run in a
// database transaction.
func freeSlots(client *budget.Component, consumers []*budget.Component) float64 {
	slots := client.Numbers[setting.KeyMaxConcurrent]
	for _, c := range consumers {
		if c.Choices[setting.KeyIdempotency] == "inbox" && c.Choices[setting.KeyStore] == client.Name {
			slots -= c.Numbers[setting.KeyConcurrency]
		}
	}
	return slots
}

// callsAhead returns how many consecutive calls the last call of a burst waits for before it gets a slot.
func callsAhead(burst, slots float64) float64 { return math.Ceil(burst/slots) - 1 }

// burstsFitBulkheads warns if a burst of max-in-flight requests could have calls rejected by a healthy client's
// concurrency limit. It assumes that each request makes one call to the client.
func (s *Spec) burstsFitBulkheads(sheet *budget.Sheet) {
	burst := sheet.Count(sheet.Process(), setting.KeyMaxInFlight)
	for _, c := range slices.Concat(sheet.Section(budget.Clients), sheet.Section(budget.Publishers)) {
		pool, wait := sheet.Count(c, setting.KeyMaxConcurrent), sheet.Duration(c, setting.KeyMaxWait)
		slots := freeSlots(c, slices.Concat(sheet.Section(budget.Consumers), sheet.Section(budget.Webhooks)))
		noRequestWaits := c.Choices[setting.KeyBackground] == "true" || c.Choices[setting.KeyOutbox] != ""
		// The rule pool-above-handlers reports slots < 1.
		if noRequestWaits || !budget.Known(burst, pool) || slots < 1 || burst.Value <= slots {
			continue
		}
		room, larger := pool.String(), fmt.Sprintf("%s at least %.0f", pool.Name, pool.Value+burst.Value-slots)
		if slots < pool.Value {
			room += fmt.Sprintf(", less %.0f for handlers,", pool.Value-slots)
		}
		f := budget.Finding{Rule: BurstRefused, Warning: true, Settings: budget.Refs(pool, wait, burst)}
		latency, ahead := sheet.Duration(c, setting.KeySlowLatency), callsAhead(burst.Value, slots)
		switch needed := setting.FormatDuration(ahead * latency.Value); {
		// A max-wait that is left to deploy time is set, though its value is unknown.
		case !wait.Known && s.Find(c.Name).Text(setting.KeyMaxWait) == "":
			f.Problem = fmt.Sprintf("the server admits %s requests at once, and %s has no max-wait, so a burst can have %.0f calls refused while %s is healthy",
				burst, room, burst.Value-slots, c.Name)
			f.Remedy = "set a max-wait, or make " + larger
		case budget.Known(wait, latency) && wait.Value < ahead*latency.Value:
			f.Problem = fmt.Sprintf("the server admits %s requests at once, so with %s the last can queue for %.0f x %s = %s, and is refused after %s while %s is healthy",
				burst, strings.TrimSuffix(room, ","), ahead, latency, needed, wait, c.Name)
			f.Remedy = fmt.Sprintf("make %s at least %s, or %s", wait.Name, needed, larger)
		default:
			continue
		}
		sheet.Report(f)
	}
}

// quotas compares the load that all replicas together can put on a dependency with its quota.
func (s *Spec) quotas(sheet *budget.Sheet, replicas Replicas) {
	for _, c := range sheet.Section(budget.Clients) {
		client := s.Find(c.Name)
		rate := sheet.Term(c, setting.KeyQuotaRate, setting.PerPeriod)
		limited := replicas
		if client.RateLimitStore() != nil {
			limited = Replicas{} // the limit already covers all replicas
		}
		if rate.Known && client.Text(setting.KeyRateLimit) == "" && client.RateLimitStore() == nil {
			sheet.Report(budget.Finding{
				Rule: QuotaUnenforced, Warning: true, Settings: budget.Refs(rate),
				Problem: fmt.Sprintf("no rate limit keeps calls within %s", rate),
				Remedy:  fmt.Sprintf("set %s to at most %s", client.Path(setting.KeyRateLimit), rate.Type.Format(perReplicaShare(rate, max(replicas.Max, 1)))),
			})
		}
		withinQuota(sheet, sheet.Term(c, setting.KeyRateLimit, setting.PerPeriod), 0, rate, limited)
		withinQuota(sheet, sheet.Count(c, setting.KeyMaxConcurrent), float64(client.SpareConnections()), sheet.Count(c, setting.KeyQuotaConnections), replicas)
	}
}

func withinQuota(sheet *budget.Sheet, each budget.Term, spare float64, quota budget.Term, replicas Replicas) {
	count := max(replicas.Max, 1)
	total := (each.Value + spare) * float64(count)
	if !budget.Known(each, quota) || atMost(total, quota.Value) {
		return
	}
	sum := each.String()
	if spare > 0 {
		sum = fmt.Sprintf("(%s + %.0f for the readiness check)", sum, spare)
	}
	if replicas.Deployment != nil {
		sum += fmt.Sprintf(" x %d, the most replicas on %s,", count, replicas.Deployment.Name)
	}
	remedy := "run fewer replicas, or have the quota raised"
	if count == 1 {
		remedy = "or have the quota raised"
	}
	if most := perReplicaShare(quota, count) - spare; most > 0 {
		remedy = fmt.Sprintf("make %s at most %s, %s", each.Name, each.Type.Format(most), remedy)
	}
	sheet.Report(budget.Finding{
		Rule: QuotaExceeded, Settings: budget.Refs(each, quota), Remedy: strings.TrimPrefix(remedy, "or "),
		Problem: fmt.Sprintf("%s comes to %s, which is more than %s", sum, each.Type.Format(total), quota),
	})
}

// atMost reports whether total <= limit. It allows for rounding, since a rate such as 100/m isn't exact per second.
func atMost(total, limit float64) bool { return total <= limit*(1+1e-12) }

// perReplicaShare returns one replica's part of a quota, rounded down to a value that a setting can hold.
func perReplicaShare(quota budget.Term, replicas int) float64 {
	part := quota.Value / float64(replicas)
	if part >= 1 || quota.Type != setting.PerPeriod {
		return math.Floor(part)
	}
	return 1 / math.Ceil(1/part)
}

// targetsCoverLatencies warns if latency-target is below slow-latency. Only the CLI can check that, since the process
// doesn't read slow-latency.
func targetsCoverLatencies(sheet *budget.Sheet) {
	for _, c := range sheet.All() {
		target, latency := sheet.Duration(c, setting.KeyLatencyTarget), sheet.Duration(c, setting.KeySlowLatency)
		if budget.Known(target, latency) && target.Value < latency.Value {
			sheet.Report(budget.Finding{
				Rule: "target-covers-latency", Warning: true, Settings: budget.Refs(target, latency),
				Problem: fmt.Sprintf("%s is below %s, so healthy answers count as signs of overload, and can hold the adaptive limit at its floor", target, latency),
				Remedy:  fmt.Sprintf("make %s at least %s", target.Name, latency.Amount()),
			})
		}
	}
}
