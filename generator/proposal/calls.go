package proposal

import (
	"math"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// callFormulas are the formulas for clients and publishers. The time available for a call goes first to one attempt, then to retries,
// and what is left to waiting for a bulkhead slot.
func callFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyAttemptTimeout:  attemptTimeout,
		setting.KeyMaxRetries:      maxRetries,
		setting.KeyBackoffBase:     retryDelay,
		setting.KeyBackoffMax:      func(p *solver, c *spec.Component) choice { return p.retryDelayCap(c, p.retries(c)) },
		setting.KeyRetryBudget:     fixedValue(failsafeBudget),
		setting.KeyTotalTimeout:    totalTimeout,
		setting.KeyFallbackTimeout: fallbackTimeout,
		setting.KeyBreakerFailures: breakerFailures,
		setting.KeyBreakerOpen:     breakerOpen,
		setting.KeyBreakerProbes:   fixedValue(failsafeProbes),
		setting.KeyMaxConcurrent:   maxConcurrent,
		setting.KeyMinConcurrent:   adaptiveFloor(setting.KeyMaxConcurrent),
		setting.KeyMaxWait:         maxWait,
		setting.KeyRateLimit:       rateLimit,
		setting.KeyMaxResponseSize: fixedValue(grpcMessageSize),
		setting.KeyStaleMaxAge:     func(p *solver, _ *spec.Component) choice { return choice{p.outage(), "as outage"} },
		setting.KeyBatchSize:       batchSize,

		setting.KeyBreakerFailureRate:  fixedValue(outageFailureRate),
		setting.KeyBreakerWindow:       breakerWindow,
		setting.KeyBreakerMinCalls:     breakerMinCalls,
		setting.KeyThrottleFailureRate: fixedValue(sreThrottle),
	}
}

func (p *solver) requestsWaitFor(c *spec.Component) bool {
	return !p.isWorker() && c.Text(setting.KeyBackground) != "true" && c.Text(setting.KeyOutbox) == ""
}

func isSQLite(c *spec.Component) bool { return c.Kind().Deploy.File }

func (p *solver) followsWAF(c *spec.Component) bool {
	_, waived := p.spec.Waiver(spec.RetryRangeCheck, c.Name)
	return catalog.FollowsWAF(c) && c.OwnsRetries() && !waived
}

// callerDeadline is the time that a call and its fallback have together.
func (p *solver) callerDeadline(c *spec.Component) float64 {
	outer := setting.KeyShutdownGrace
	if p.requestsWaitFor(c) {
		outer = setting.KeyRequestTimeout
	}
	limits := []func() choice{func() choice { return choice{value: margin * p.value(p.spec.Process, outer)} }}
	for _, holder := range p.in(catalog.Webhooks, catalog.Jobs, catalog.Sagas) {
		if holder.Linked(setting.KeyStore) == c {
			limits = append(limits, func() choice { return choice{value: p.cleanupTime()} }, func() choice {
				return choice{value: p.given(holder, setting.KeyLease, unlimited) / budget.RenewalsPerLease}
			})
		}
	}
	return p.tightest(limits...).value
}

// callTime is the most that total-timeout can be.
func (p *solver) callTime(c *spec.Component) float64 {
	if p.isGiven(c, setting.KeyTotalTimeout) {
		return p.value(c, setting.KeyTotalTimeout)
	}
	available := p.callerDeadline(c)
	if c.Setting(setting.KeyFallbackTimeout) != nil {
		available -= p.value(c, setting.KeyFallbackTimeout)
	}
	return roundDown(available)
}

func fallbackTimeout(p *solver, c *spec.Component) choice {
	timeout := choice{roundDown(p.callerDeadline(c) / 4), "a quarter of the call's time"}
	if store := c.Linked(setting.KeyStaleStore); store != nil {
		lookup := p.given(store, setting.KeyAttemptTimeout, headroom*p.given(store, setting.KeySlowLatency, 0))
		timeout = timeout.atLeast(roundUp(lookup/margin), "an attempt at "+store.Name)
	}
	if p.requestsWaitFor(c) && p.isGiven(c, setting.KeyTotalTimeout) {
		left := p.value(p.spec.Process, setting.KeyRequestTimeout) - p.value(c, setting.KeyTotalTimeout)
		timeout = timeout.atMost(roundDown(margin*left), "what request-timeout leaves")
	}
	return timeout
}

// requiredRetries is the number of retries that the user or policy: waf asks for. attempt-timeout must leave room for them.
func (p *solver) requiredRetries(c *spec.Component) float64 {
	if p.followsWAF(c) {
		return p.given(c, setting.KeyMaxRetries, wafRetries.value)
	}
	return p.given(c, setting.KeyMaxRetries, 0)
}

// retries returns max-retries, or zero if the component has no such setting because another layer retries.
func (p *solver) retries(c *spec.Component) float64 {
	if c.Setting(setting.KeyMaxRetries) == nil {
		return 0
	}
	return p.value(c, setting.KeyMaxRetries)
}

// backoff returns the worst-case sum of the delays before this many retries.
func (p *solver) backoff(c *spec.Component, retries float64) float64 {
	if retries == 0 {
		return 0
	}
	worst, _ := (&budget.Component{Choices: p.numbers[c].Choices, Numbers: map[string]float64{
		setting.KeyMaxRetries: retries, setting.KeyBackoffBase: p.value(c, setting.KeyBackoffBase), setting.KeyJitter: p.value(c, setting.KeyJitter),
		setting.KeyBackoffMax: p.given(c, setting.KeyBackoffMax, p.retryDelayCap(c, retries).value),
	}}).Call()
	return worst.Backoff
}

// timePerAttempt is each attempt's share of callTime, including its wait for a bulkhead slot.
func (p *solver) timePerAttempt(c *spec.Component, retries float64) float64 {
	return (p.callTime(c) - p.backoff(c, retries)) / (retries + 1)
}

// waitsPerAttempt is how often an attempt may wait max-wait: once for a bulkhead slot, and once more if there is a rate limit.
func (p *solver) waitsPerAttempt(c *spec.Component) float64 {
	if p.value(c, setting.KeyRateLimit) > 0 || c.RateLimitStore() != nil {
		return 2
	}
	return 1
}

func attemptTimeout(p *solver, c *spec.Component) choice {
	latency, retries := p.latency(c), p.requiredRetries(c)
	share := p.timePerAttempt(c, retries)
	// An attempt may have to connect first, and one lost packet then costs a retransmission.
	floor := tcpRetransmission.atMost(roundDown(share/3), "a third of the call's time")
	if p.retriesThroughFailures(c) { // a third of each attempt's time is left for its wait
		floor = floor.atMost(roundDown(p.timePerAttempt(c, partialFailureRetries.value)*2/3), "leaves room for 3 retries")
	}
	if isSQLite(c) || c.Text(setting.KeyRetriedBy) == "sdk" { // the attempt also covers the queue of writers, or the SDK's retries
		floor = choice{roundDown(share / 2), "half of the call's time"}
	}
	limits := []func() choice{func() choice {
		const leastWait = 0.2 // of the attempt's share
		return choice{share - p.waitsPerAttempt(c)*p.given(c, setting.KeyMaxWait, leastWait*share/p.waitsPerAttempt(c)), "what the deadline allows"}
	}}
	for _, work := range p.backgroundWork() {
		limits = append(limits, func() choice {
			return choice{margin * p.given(work, timeoutKey(work), unlimited), "within the timeout of " + work.Name}
		})
	}
	for _, user := range p.in(catalog.Clients) {
		if user.Linked(setting.KeyStaleStore) == c {
			limits = append(limits, func() choice {
				return choice{margin * p.value(user, setting.KeyFallbackTimeout), "within the fallback of " + user.Name}
			})
		}
	}
	limit := p.tightest(append(limits, p.permitLimits(c)...)...)
	timeForHedge := roundUp(2 * p.given(c, setting.KeyHedgeDelay, 0)) // a hedge then has at least hedge-delay to answer
	timeout := aboveLatency(latency).atLeast(floor.value, floor.source).
		atLeast(timeForHedge, "2 x hedge-delay").atMost(roundDown(limit.value), limit.source)
	switch {
	case timeout.value > latency:
	case p.followsWAF(c):
		p.inputs = append(p.inputs, settingRef{p.spec.Project, setting.KeyPolicy})
		fallthrough
	case retries > 0:
		p.conflict("%.0f attempts at %s and their backoff don't fit in %s, since a slow answer takes %s", retries+1, c.Name, show(p.callTime(c)), show(latency))
	default:
		p.conflict("an attempt at %s can have only %s, and a slow answer takes %s", c.Name, show(timeout.value), show(latency))
	}
	return timeout
}

func maxRetries(p *solver, c *spec.Component) choice {
	switch {
	case p.followsWAF(c):
		return wafRetries
	case p.isWorker():
		return choice{0, "redelivery is the retry"}
	case isSQLite(c):
		return choice{0, "SQLite has one writer"}
	case c.Text(setting.KeyRetriedBy) == "dapr" && (c.Text(setting.KeyIdempotency) == "none" || catalog.UsesOpenAPI(c)):
		return choice{0, "Dapr would repeat writes"}
	case hasResiliencyPolicy(c) && c.Text(setting.KeyIdempotency) == "none":
		return choice{0, "Azure would repeat writes"}
	}
	attempt := p.value(c, setting.KeyAttemptTimeout)
	needed := attempt + p.waitsPerAttempt(c)*p.given(c, setting.KeyMaxWait, max(attempt/2, p.requiredWait(c)))
	retries := failsafeRetries
	if p.retriesThroughFailures(c) {
		retries = partialFailureRetries.atMost(p.given(c, setting.KeyBreakerMinCalls, unlimited)-1, "below breaker-min-calls")
	}
	retries = retries.atMost(p.given(c, setting.KeyBreakerFailures, unlimited)-1, "below breaker-failures")
	for retries.value > 0 && p.timePerAttempt(c, retries.value) < needed {
		retries = choice{retries.value - 1, "what the deadline allows"}
	}
	return retries
}

func retryDelay(p *solver, c *spec.Component) choice {
	delay := wafBackoffBase
	if !p.followsWAF(c) {
		delay = choice{roundUp(p.latency(c)), "as slow-latency"}.atMost(roundDown(p.callTime(c)/10), "a tenth of the call's time")
	}
	if p.retriesThroughFailures(c) {
		delay = delay.atMost(roundDown(p.callTime(c)/(partialFailureRetries.value+1)/10), "a tenth of each attempt")
	}
	if hasResiliencyPolicy(c) {
		delay.value = math.Ceil(delay.value/millisecond) * millisecond
	}
	return delay.atMost(p.given(c, setting.KeyBackoffMax, unlimited), "as backoff-max")
}

// retryDelayCap lets the delay double for each retry, unless that would leave too little of the call for the attempts.
func (p *solver) retryDelayCap(c *spec.Component, retries float64) choice {
	base := p.value(c, setting.KeyBackoffBase)
	if hasResiliencyPolicy(c) {
		return choice{base, "as backoff-base"} // the worst case takes every delay at the cap
	}
	last := base * math.Exp2(retries-1)
	delays := (1 + p.value(c, setting.KeyJitter)) * (2*last - base)
	attempt := p.given(c, setting.KeyAttemptTimeout, 0)
	if attempt == 0 {
		attempt = headroom * p.latency(c)
	}
	if left := p.callTime(c) - delays; retries < 2 || left < max(p.callTime(c)/3, 1.5*attempt*(retries+1)) {
		return choice{base, "as backoff-base"}
	}
	return choice{last, "the last doubled delay"}
}

func totalTimeout(p *solver, c *spec.Component) choice {
	attempt, retries := p.value(c, setting.KeyAttemptTimeout), p.retries(c)
	worst := (retries+1)*(attempt+p.waitsPerAttempt(c)*p.value(c, setting.KeyMaxWait)) + p.backoff(c, retries)
	// With no retry and no wait, it must still end after the attempt.
	return choice{max(min(roundUp(worst), p.callTime(c)), worst, attempt+millisecond), "attempts + waits + backoff"}
}

func breakerFailures(p *solver, c *spec.Component) choice {
	failures := gobreakerFailures
	for _, consumer := range p.in(catalog.Consumers) {
		if consumer.Setting(setting.KeySessionTimeout) != nil { // on Kafka, one message's deliveries must be enough to open the breaker
			failures = failures.atMost(p.given(consumer, setting.KeyMaxDeliveries, unlimited), "max-deliveries of "+consumer.Name)
		}
	}
	return failures.atLeast(p.given(c, setting.KeyMaxRetries, 0)+1, "max-retries + 1")
}

// breakerOpen proposes how long the breaker stays open. Calls may be refused for that long after the dependency recovers, so the
// service's own database, cache or broker is probed within seconds. Only a remote API gets a longer time.
func breakerOpen(p *solver, c *spec.Component) choice {
	open := hystrixSleepWindow.atMost(roundDown(p.outage()/2), "half of outage")
	if c.Kind().Remote {
		open = open.atLeast(roundDown(p.outage()/10), "a tenth of outage").atMost(failsafeBreakerOpen.value, failsafeBreakerOpen.source)
	}
	if hasResiliencyPolicy(c) {
		open.value = math.Ceil(open.value/second) * second
	}
	return open
}

func batchSize(p *solver, c *spec.Component) choice {
	sendable := max(1, math.Floor(p.value(c, setting.KeyTotalTimeout)/p.latency(c)))
	return choice{inProgress(p.rate(c), p.value(c, setting.KeyPollInterval)), "peak-rate x poll-interval"}.atMost(sendable, "what total-timeout allows")
}
