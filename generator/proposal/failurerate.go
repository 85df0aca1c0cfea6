package proposal

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

var (
	hystrixWindow   = choice{10 * second, "Hystrix's default"}
	hystrixMinCalls = choice{20, "hystrix-go's default"}
	sreThrottle     = choice{0.5, "Google's SRE book, K = 2"}
	// At this rate a success takes five attempts on average, which is more than a proposal gives a call.
	outageFailureRate = choice{0.8, "too high for retries"}
	// partialFailureRetries is enough retries for 99% of calls to succeed while 30% of attempts fail.
	partialFailureRetries = choice{3, "saves 99% at 30% failure"}
)

// attemptsPerWindow is the shortest breaker-window, in multiples of attempt-timeout. One stall fails attempts for about one
// attempt-timeout, which is then a small part of the window.
const attemptsPerWindow = 5

// withFailureRates makes a proposal that turns on a failure-rate breaker and throttling for each client of a remote API that has no
// breaker-failures yet. Databases and caches are left out: they mostly fail completely, which consecutive failures detect sooner. It
// reports false if there is no such client, or if the user's settings leave no room for those policies.
func withFailureRates(s *spec.Spec, o Options) (_ Proposal, ok bool) {
	trial := s.Clone()
	var turnedOn []settingRef
	for _, c := range trial.In(catalog.Clients) {
		if !c.Kind().Remote || c.Named(setting.KeyBreakerFailures) {
			continue
		}
		keys := []string{setting.KeyBreakerFailureRate}
		if rate, given := c.Budget().Numbers[setting.KeyBreakerFailureRate]; !given || rate > sreThrottle.value {
			keys = append(keys, setting.KeyThrottleFailureRate)
		}
		for _, key := range keys {
			if c.CanTurnOn(key) && !slices.Contains(o.Declined, c.Path(key)) {
				c.Set(key, spec.Value{Text: catalog.Deferred})
				turnedOn = append(turnedOn, settingRef{c, key})
			}
		}
	}
	if len(turnedOn) == 0 {
		return Proposal{}, false
	}
	o.Renew = slices.Clone(o.Renew)
	for i, c := range o.Renew {
		o.Renew[i] = trial.Counterpart(c)
	}
	proposed := propose(trial, o, turnedOn)
	for i, table := range proposed.Tables {
		proposed.Tables[i].Component = s.Counterpart(table.Component)
	}
	return proposed, proposed.Complete()
}

// breakerWindow proposes the breaker's window, which is also about how long an outage takes to open the breaker.
func breakerWindow(p *solver, c *spec.Component) choice {
	return hystrixWindow.atMost(roundDown(p.outage()/10), "a tenth of outage").
		atLeast(roundUp(attemptsPerWindow*p.value(c, setting.KeyAttemptTimeout)), "5 x attempt-timeout")
}

func breakerMinCalls(p *solver, c *spec.Component) choice {
	return hystrixMinCalls.atLeast(p.given(c, setting.KeyMaxRetries, 0)+1, "max-retries + 1")
}

// retriesThroughFailures reports whether a client's timeouts should leave room for partialFailureRetries. A failure-rate breaker stays
// closed while only some attempts fail, so the number of retries decides how many calls succeed.
func (p *solver) retriesThroughFailures(c *spec.Component) bool {
	return c.Uses(setting.KeyBreakerFailureRate) && c.Setting(setting.KeyMaxRetries) != nil &&
		p.given(c, setting.KeyMaxRetries, partialFailureRetries.value) == partialFailureRetries.value && !p.isWorker() && !p.followsWAF(c)
}

// longestWindow returns the longest breaker-window, which is how long an outage may take to open a failure-rate breaker. It is zero
// if there is no such breaker.
func (p *solver) longestWindow() (longest float64) {
	for _, c := range p.in(catalog.Clients) {
		if c.Setting(setting.KeyBreakerWindow) != nil && (p.proposesFor[c] || p.isGiven(c, setting.KeyBreakerWindow)) {
			longest = max(longest, p.value(c, setting.KeyBreakerWindow))
		}
	}
	return longest
}

// prerequisite returns the setting that key depends on, if the proposal itself turned that setting on. Otherwise it returns "".
func (p *solver) prerequisite(c *spec.Component, key string) string {
	dependents := []string{setting.KeyBreakerWindow, setting.KeyBreakerMinCalls, setting.KeyThrottleFailureRate}
	if slices.Contains(dependents, key) && slices.Contains(p.turnedOn, settingRef{c, setting.KeyBreakerFailureRate}) {
		return setting.KeyBreakerFailureRate
	}
	return ""
}
