package tune

import (
	"fmt"
	"math"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/fit"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// dependency holds the measurements for one client or publisher.
type dependency struct {
	*spec.Component
	numbers map[string]float64
	// answered are the attempts that the dependency answered, and timedOut those that a deadline cut off.
	answered, timedOut histogram
	// failures counts the attempts that the breaker counts as failed, timeouts included. openings counts the times that the breaker
	// opened, and refusedFull the attempts that a full bulkhead rejected.
	failures, openings, refusedFull float64
	// timeoutTooShort and hung give the likely cause of the timeouts: the setting is too low, or the
	// dependency hung. Both may be false.
	timeoutTooShort, hung bool
}

func (d dependency) attempts() float64 { return d.answered.count + d.failures }

func (t *tuner) measure(c *spec.Component) dependency {
	outcomes := func(outcomes string) histogram {
		return t.metrics.histogram(attemptDuration, labels{"dependency": c.Name, "outcome": outcomes})
	}
	return dependency{
		Component: c, numbers: c.Budget().Numbers,
		answered: outcomes("ok|declined"), timedOut: outcomes("timeout"), failures: outcomes("timeout|failed|throttled").count,
		openings:    t.metrics.sum(openings, labels{"dependency": c.Name}),
		refusedFull: t.metrics.sum(rejections, labels{"dependency": c.Name, "reason": "max_concurrent"}),
	}
}

const (
	// toleratedRefusals is the share of calls that a limit may refuse before it counts as too low.
	toleratedRefusals = 0.01
	// enoughForRefusals is how many calls with no refusal show, with 95% confidence, that the share is below toleratedRefusals.
	enoughForRefusals = 3 / toleratedRefusals
)

// raisedLimit returns a limit that would have admitted the refused calls too, plus 25%. It is at most 4 times the current limit, since
// callers that repeat a refused call inflate the count.
func raisedLimit(limit, refused, total float64) float64 {
	return limit * min(1.25*total/(total-refused), 4)
}

// addFewRefused records the finding for a limit whose refusals are within toleratedRefusals. It is Undecided
// if there were too few calls.
func (t *tuner) addFewRefused(rule string, c *spec.Component, key string, total float64, observed string) {
	if total < enoughForRefusals {
		t.add(rule, Undecided, c, key, "%s; that is too few to judge", observed)
		return
	}
	t.add(rule, Holds, c, key, "%s", observed)
}

func (t *tuner) pool(d dependency) {
	const key = setting.KeyMaxConcurrent
	const briefBursts = 0.1 // up to this share of refused calls, adding max-wait is enough
	total, shed := d.attempts()+d.refusedFull, t.metrics.sum(rejections, labels{"dependency": d.Name, "reason": "adaptive_limit"})
	observed := outOf(d.refusedFull, total, "attempts") + " found the pool full"
	switch {
	case total == 0: // attemptTimeout has already reported that there were no attempts
	case exceeds(shed, total+shed, toleratedRefusals):
		t.add(poolFull, Undecided, d.Component, key, "%s were shed by the adaptive limit; a larger pool helps only if resilience_adaptive_limit stays at its size",
			outOf(shed, total+shed, "attempts"))
	case !exceeds(d.refusedFull, total, toleratedRefusals):
		t.addFewRefused(poolFull, d.Component, key, total, observed)
	case d.timedOut.sum > d.answered.sum:
		t.sawHang = true
		t.add(poolFull, Undecided, d.Component, key, "%s, but attempts that timed out took most of its time, and a larger pool would only hold more of those", observed)
	default:
		// SQLite has one writer, so more connections would only queue inside it.
		canGrow, waits := d.Text(setting.KeyKind) != "sqlite", d.Text(setting.KeyMaxWait) != ""
		var advice []string
		if canGrow && (waits || d.refusedFull > briefBursts*total) {
			advice = append(advice, t.raise(d.Component, key, raisedLimit(d.numbers[key], d.refusedFull, total)))
		}
		if !waits {
			advice = append(advice, t.addWait(d))
		} else if !canGrow {
			advice = append(advice, "SQLite has one writer, so lengthen max-wait: "+t.raise(d.Component, setting.KeyMaxWait, 2*d.numbers[setting.KeyMaxWait]))
		}
		t.add(poolFull, Contradicted, d.Component, key, "%s; %s", observed, strings.Join(advice, ", and "))
	}
}

func (t *tuner) addWait(d dependency) (advice string) {
	client := t.fitted.Find(d.Name)
	fit.Apply(t.fitted, fit.WithWait(t.fitted, client, t.chosen...))
	if client.Text(setting.KeyMaxWait) == "" {
		return "let calls queue with a max-wait"
	}
	t.chosen = append(t.chosen, fit.RefOf(client, setting.KeyMaxWait))
	return "let calls queue with a max-wait of " + client.Text(setting.KeyMaxWait)
}

// breaker looks for a flapping breaker: one that opens again and again on a dependency that mostly answers.
//
// The metric counts each failed probe as an opening, so one long outage has many openings too. But a failed probe is one failure,
// whereas opening a closed breaker takes breaker-failures of them. So the failure count bounds how often it went from closed to open.
func (t *tuner) breaker(d dependency) {
	const (
		key                = setting.KeyBreakerFailures
		leastFlaps         = 3
		attemptsPerOpening = 10_000 // rarer openings are taken for real outages
	)
	if d.Setting(key) == nil || d.Setting(key).Place != catalog.Variable || d.attempts() == 0 { // the breaker is in a service mesh, or there were no attempts
		return
	}
	threshold, known := d.numbers[key]
	trips := d.openings
	if threshold > 1 {
		inFlight := min(d.numbers[setting.KeyMaxConcurrent], d.timedOut.count) // these time out after the breaker has opened
		trips = min(trips, math.Floor((d.failures-inFlight-d.openings)/(threshold-1)))
	}
	observed := fmt.Sprintf("the breaker opened %.0f times, and %s failed", d.openings, outOf(d.failures, d.attempts(), "attempts"))
	switch {
	case d.openings < leastFlaps || d.attempts() > d.openings*attemptsPerOpening:
		t.add(breakerFlaps, Holds, d.Component, key, "%s", observed)
	case !known || d.hung && d.timedOut.count > d.failures/2 || d.failures >= d.answered.count || trips < max(leastFlaps, d.openings/2):
		t.add(breakerFlaps, Undecided, d.Component, key, "%s; that fits an outage, in which each failed probe opens it again", observed)
	case d.timeoutTooShort && d.timedOut.count > d.failures/2:
		t.add(breakerFlaps, Undecided, d.Component, key, "%s, mostly by timing out; raise attempt-timeout first", observed)
	case d.Uses(setting.KeyBreakerFailureRate): // a longer window takes a longer run of failures to fill
		const window = setting.KeyBreakerWindow
		t.add(breakerFlaps, Contradicted, d.Component, window, "%s, so short bursts of failures open it; %s",
			observed, t.raise(d.Component, window, 2*d.numbers[window]))
	default:
		// If failures were independent, this many in a row would occur once in 10 x attemptsPerOpening attempts.
		independent := math.Log(0.1/attemptsPerOpening) / math.Log(d.failures/d.attempts())
		t.add(breakerFlaps, Contradicted, d.Component, key, "%s, so it flaps, and refuses calls to a dependency that mostly answers; %s",
			observed, t.raise(d.Component, key, max(2*threshold, independent)))
	}
}

// shedding checks max-in-flight, and the limits on streams. The duration histograms include the requests that were shed.
func (t *tuner) shedding() {
	const key = setting.KeyMaxInFlight
	process, shed := t.running.Process, t.metrics.sum(requestsShed, nil)
	streams, streamsShed := t.streamLimits(shed)
	shed -= streamsShed
	total := max(t.metrics.histogram(requestDuration, nil).count+t.metrics.histogram(grpcCallDuration, nil).count-streams, shed)
	observed := outOf(shed, total, "requests") + " were shed"
	switch {
	case process.Setting(key) == nil || total == 0:
	case !exceeds(shed, total, toleratedRefusals):
		t.addFewRefused(requestsRefused, process, key, total, observed)
	case t.metrics.sum(adaptiveShed, labels{"limiter": "api", "priority": "request"}) > shed/2:
		t.add(requestsRefused, Undecided, process, key, "%s, mostly by the adaptive limit, which a higher ceiling wouldn't raise; add replicas", observed)
	case t.sawHang:
		t.add(requestsRefused, Undecided, process, key, "%s, but a dependency's timeouts may have kept other requests in flight", observed)
	default:
		t.add(requestsRefused, Contradicted, process, key, "%s; add replicas, or if they have memory and CPU to spare, %s",
			observed, t.raise(process, key, raisedLimit(process.Budget().Numbers[key], shed, total)))
	}
}
