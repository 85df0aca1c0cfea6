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
	outageFailureRate = choice{0.8, "beyond what retries save"}
	// partialFailureRetries save 99% of the calls while 30% of the attempts fail.
	partialFailureRetries = choice{3, "saves 99% at 30% failure"}
)

// attemptsPerWindow keeps one stall, which fails attempts for about an attempt-timeout, to a small part of the window.
const attemptsPerWindow = 5

// withFailureRates proposes again, with a breaker on failure rate and throttling for each remote client whose
// breaker-failures is still open. A store or a cache mostly fails as a whole, which failures in a row show sooner.
// It reports false if there is no such client, or if the user's numbers leave no room for those policies.
func withFailureRates(s *spec.Spec, o Options) (_ Proposal, ok bool) {
	trial := s.Clone()
	var turnedOn []target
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
				turnedOn = append(turnedOn, target{c, key})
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

// breakerWindow is also about how long an outage takes to open the breaker.
func breakerWindow(p *solver, c *spec.Component) choice {
	return hystrixWindow.atMost(roundDown(p.outage()/10), "a tenth of outage").
		atLeast(roundUp(attemptsPerWindow*p.value(c, setting.KeyAttemptTimeout)), "5 x attempt-timeout")
}

func breakerMinCalls(p *solver, c *spec.Component) choice {
	return hystrixMinCalls.atLeast(p.given(c, setting.KeyMaxRetries, 0)+1, "max-retries + 1")
}

// retriesThroughFailures reports whether a client's attempts are sized so that partialFailureRetries fit. Its breaker stays
// closed while some attempts fail, so it is the retries that decide how many calls succeed.
func (p *solver) retriesThroughFailures(c *spec.Component) bool {
	return c.Uses(setting.KeyBreakerFailureRate) && c.Setting(setting.KeyMaxRetries) != nil &&
		p.given(c, setting.KeyMaxRetries, partialFailureRetries.value) == partialFailureRetries.value && !p.isWorker() && !p.followsWAF(c)
}

// longestWindow is how long an outage may take to open the slowest breaker on failure rate. It is zero if there is none.
func (p *solver) longestWindow() (longest float64) {
	for _, c := range p.in(catalog.Clients) {
		if c.Setting(setting.KeyBreakerWindow) != nil && (p.proposesFor[c] || p.isGiven(c, setting.KeyBreakerWindow)) {
			longest = max(longest, p.value(c, setting.KeyBreakerWindow))
		}
	}
	return longest
}

// needs returns the setting that the proposal turned on, and without which key wouldn't apply.
func (p *solver) needs(c *spec.Component, key string) string {
	dependents := []string{setting.KeyBreakerWindow, setting.KeyBreakerMinCalls, setting.KeyThrottleFailureRate}
	if slices.Contains(dependents, key) && slices.Contains(p.turnedOn, target{c, setting.KeyBreakerFailureRate}) {
		return setting.KeyBreakerFailureRate
	}
	return ""
}
