package proposal

import (
	"math"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// maxConcurrent proposes a bulkhead size that covers the peak load. Together with queueing for max-wait, it also absorbs a burst in
// which every request and message that the process admits calls at once.
func maxConcurrent(p *solver, c *spec.Component) choice {
	var burst float64
	if p.requestsWaitFor(c) {
		burst = p.value(p.spec.Process, setting.KeyMaxInFlight)
	}
	for _, work := range p.backgroundWork() {
		if !holdsConnection(work, c) && c.Text(setting.KeyOutbox) == "" {
			burst += p.workers(work)
		}
	}
	pool := choice{inProgress(p.rate(c), headroom*p.latency(c)), "2 x peak-rate x slow-latency"}.
		atLeast(math.Ceil(burst/p.callsPerSlot(c)), "clears a burst in max-wait")
	pool.value += p.heldConnections(c)
	pool = pool.atMost(max(1, p.poolLimit(c)), "its part of quota-connections")
	if c.Uses(setting.KeyHedgeDelay) {
		return pool.atLeast(min(2, p.poolLimit(c)), "an attempt and its hedge")
	}
	return pool
}

// maxWait proposes how long a call may queue for a bulkhead slot. Zero, if no time is left to wait, leaves the setting unset.
func maxWait(p *solver, c *spec.Component) choice {
	deferred := c.Named(setting.KeyMaxWait)
	if !deferred && (!p.proposesFor[c] || !p.isProposable(c, setting.KeyMaxWait)) {
		return choice{}
	}
	wait := (p.timePerAttempt(c, p.retries(c)) - p.value(c, setting.KeyAttemptTimeout)) / p.waitsPerAttempt(c)
	if wait < millisecond {
		return choice{source: "no time is left to wait"}
	}
	return choice{roundDown(wait), "the time that is left"}
}

func (p *solver) replicas() float64 { return float64(max(p.spec.MaxReplicas().Max, 1)) }

// poolLimit is the pool that the user gave, or else the most that the dependency's quota allows one replica.
func (p *solver) poolLimit(c *spec.Component) float64 {
	quota := math.Floor(p.given(c, setting.KeyQuotaConnections, unlimited)/p.replicas()) - float64(c.SpareConnections())
	return p.given(c, setting.KeyMaxConcurrent, quota)
}

// callsPerSlot is how many calls of a burst one bulkhead slot serves in turn, before the next call would exceed max-wait.
func (p *solver) callsPerSlot(c *spec.Component) float64 {
	wait := p.value(c, setting.KeyMaxWait)
	switch {
	case wait == 0:
		return 1
	case !p.proposesFor[c] && !p.isGiven(c, setting.KeySlowLatency):
		return unlimited // the user chose this pool and wait, and nothing says that they are too small
	}
	return 1 + math.Floor(wait/p.latency(c))
}

// requiredWait is the least max-wait for the pool, the burst and the rate limit that the user gave.
func (p *solver) requiredWait(c *spec.Component) (wait float64) {
	if limit := p.value(c, setting.KeyRateLimit); limit > 0 {
		wait = c.PermitsAhead() * setting.Spacing(limit)
	}
	if burst := p.given(p.spec.Process, setting.KeyMaxInFlight, 0); p.requestsWaitFor(c) && burst > p.poolLimit(c) {
		slots := p.poolLimit(c)
		for _, work := range p.connectionHolders(c) {
			slots -= p.given(work, setting.KeyConcurrency, 1)
		}
		wait = max(wait, (math.Ceil(burst/max(1, slots))-1)*p.latency(c))
	}
	return roundUp(wait)
}

// holdsConnection reports whether each worker of a consumer, job or saga holds one of the store's connections while it runs.
func holdsConnection(work, store *spec.Component) bool {
	return work.Linked(setting.KeyStore) == store && work.Text(setting.KeyIdempotency) != "external"
}

// connectionHolders lists the consumers, webhooks, jobs and sagas that hold some of a store's connections.
func (p *solver) connectionHolders(store *spec.Component) []*spec.Component {
	return slices.DeleteFunc(p.backgroundWork(), func(work *spec.Component) bool { return !holdsConnection(work, store) })
}

// heldConnections counts the connections of a store that those components hold.
func (p *solver) heldConnections(store *spec.Component) (held float64) {
	for _, work := range p.connectionHolders(store) {
		held += p.workers(work)
	}
	return held
}

func (p *solver) workers(work *spec.Component) float64 {
	if work.Section == catalog.Jobs {
		return 1
	}
	return p.value(work, setting.KeyConcurrency)
}

func concurrency(p *solver, c *spec.Component) choice {
	store := c.Linked(setting.KeyStore)
	holds := store != nil && holdsConnection(c, store)
	if holds && isSQLite(store) && c.Text(setting.KeyIdempotency) == "inbox" {
		return choice{1, "SQLite has one writer"}
	}
	workers := choice{inProgress(p.rate(c), p.latency(c)), "peak-rate x slow-latency"}
	if !holds || p.poolLimit(store) == unlimited {
		return workers
	}
	// Background work gets at most half of a fixed pool, and none of what a burst of requests needs.
	free, sharers := math.Floor(p.poolLimit(store)/2), 0.0
	if burst := p.given(p.spec.Process, setting.KeyMaxInFlight, 0); burst > 0 && p.requestsWaitFor(store) {
		free = min(free, p.poolLimit(store)-math.Ceil(burst/p.callsPerSlot(store)))
	}
	for _, work := range p.connectionHolders(store) {
		if work.Section == catalog.Jobs || p.isGiven(work, setting.KeyConcurrency) {
			free -= p.workers(work)
		} else {
			sharers++
		}
	}
	return workers.atMost(max(1, math.Floor(free/sharers)), "its part of the pool of "+store.Name)
}
