package explain

import (
	"cmp"
	"fmt"
	"math"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/setting"
)

// failureRates are the shares of failing attempts that a client's chart covers.
var failureRates = []float64{0.05, 0.2, 0.5, 1}

// exampleRate is the calls per second to simulate if the manifest has no peak-rate. The chart says that it is an example.
const exampleRate = 100

// Failure is the long-run result for a client's calls while a share of its attempts, Failing, fail at random.
type Failure struct {
	Failing float64 `json:"failing"`
	// Succeeding is the share of calls that succeed, and Load the attempts that are sent for each call.
	Succeeding float64 `json:"succeeding"`
	Load       float64 `json:"load"`
}

// breaker adds a Fact on what opens a client's or a publisher's breaker, if it has one.
func (ch *chart) breaker() {
	text := ch.self.Text
	if !has(ch.self, setting.KeyBreakerFailures) || !ch.allKnown(setting.KeyBreakerFailures, setting.KeyBreakerOpen, setting.KeyBreakerProbes,
		setting.KeyBreakerFailureRate, setting.KeyBreakerWindow, setting.KeyBreakerMinCalls, setting.KeyThrottleFailureRate) {
		return
	}
	opens := fmt.Sprintf("at failure %s in a row", text(setting.KeyBreakerFailures))
	if has(ch.self, setting.KeyBreakerFailureRate) {
		opens = fmt.Sprintf("when %s of at least %s attempts in %s fail, or at least %s in a row for that long", percent(ch.own(setting.KeyBreakerFailureRate).value),
			text(setting.KeyBreakerMinCalls), text(setting.KeyBreakerWindow), text(setting.KeyBreakerFailures))
	}
	ch.addFact("breaker", "opens %s; after %s, %s may probe", opens, text(setting.KeyBreakerOpen), pluralize(ch.own(setting.KeyBreakerProbes).value, "call"))
	if has(ch.self, setting.KeyThrottleFailureRate) {
		ch.addFact("throttle", "sheds a growing share of attempts once more than %s fail", percent(ch.own(setting.KeyThrottleFailureRate).value))
	}
	// SQLite has no partial failure, and the simulation doesn't cover the retries that Dapr or an SDK makes.
	if ch.self.Section == catalog.Clients && !ch.self.Kind().Deploy.File && catalog.RetriesInProcess(ch.self) {
		ch.partialFailure()
	}
}

func (ch *chart) partialFailure() {
	if !ch.allKnown(setting.KeyMaxRetries, setting.KeyBackoffBase, setting.KeyBackoffMax, setting.KeyRetryBudget) ||
		has(ch.self, setting.KeyRetryBudget) && !ch.allKnown(setting.KeyMaxConcurrent) {
		return
	}
	own := func(key string) float64 { return ch.own(key).value }
	rate := cmp.Or(own(setting.KeyPeakRate), ch.number(ch.spec.Process, setting.KeyPeakRate).value)
	m := model{
		rate: cmp.Or(rate, exampleRate), retries: own(setting.KeyMaxRetries), backoffBase: own(setting.KeyBackoffBase), backoffMax: own(setting.KeyBackoffMax),
		failures: own(setting.KeyBreakerFailures), open: own(setting.KeyBreakerOpen), probes: own(setting.KeyBreakerProbes),
		failureRate: own(setting.KeyBreakerFailureRate), window: own(setting.KeyBreakerWindow), minCalls: own(setting.KeyBreakerMinCalls),
		throttleRate: own(setting.KeyThrottleFailureRate), retryBudget: own(setting.KeyRetryBudget),
	}
	if m.retryBudget > 0 {
		m.retryBurst = max(own(setting.KeyMaxConcurrent), m.retries)
	}
	calls := "safe calls"
	if ch.spec.Project.Text(setting.KeyKind) == "worker" {
		m.retries, calls = 0, "calls from handlers"
	}
	basis := "the peak-rate"
	if rate == 0 {
		basis = "an example; set peak-rate for your own"
	}
	ch.addFact("if it fails", "at random, under %s of %s (%s):", PerSecond.format(m.rate), calls, basis)
	if ch.simulated[m] == nil {
		for _, failing := range failureRates {
			ch.simulated[m] = append(ch.simulated[m], m.simulate(failing))
		}
	}
	ch.Failures = ch.simulated[m]
	for _, f := range ch.Failures {
		ch.addNumberFact(percent(f.Failing)+" failing", f.Succeeding, "%s of calls succeed; the load is %s", f.successText(), f.loadText())
	}
}

func percent(share float64) string { return fmt.Sprintf("%.4g%%", 100*share) }

// thousandths rounds a simulated figure, whose further digits are noise.
func thousandths(value float64) float64 { return math.Round(value*1000) / 1000 }

func (f Failure) successText() string {
	if f.Succeeding > 0.99 {
		return "over 99%"
	}
	return percent(math.Round(100*f.Succeeding) / 100)
}

func (f Failure) loadText() string {
	if f.Load < 0.01 {
		return "under 0.01x"
	}
	return fmt.Sprintf("%.2fx", f.Load)
}
