package tune

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	// toleratedTimeouts is the share of work that may exceed a timeout. A timeout should be at or above the p99.9.
	toleratedTimeouts = 0.001
	// enoughForTail is how many samples with no timeout show, with 95% confidence, that the share is below toleratedTimeouts.
	enoughForTail = 3 / toleratedTimeouts
)

// attemptTimeout checks attempt-timeout by counting the attempts that timed out. The histogram's own p99.9 would mislead: an attempt
// that times out is recorded at the timeout, however long it would have taken.
func (t *tuner) attemptTimeout(d *dependency) {
	key := setting.KeyAttemptTimeout
	if d.Setting(key) == nil || d.Setting(key).Place != catalog.Variable { // behind a service mesh, the single attempt has all of total-timeout
		key = setting.KeyTotalTimeout
	}
	limit, known := d.numbers[key]
	// A timed-out attempt in a bucket below the limit was cut off by its caller's deadline, and not by this timeout.
	_, cutOff := d.timedOut.above(limit)
	early := d.timedOut.count - cutOff
	var outlasted float64
	if known && !d.Kind().Store { // a transaction is one attempt, and may rightly be longer
		outlasted, _ = d.answered.above(limit)
	}
	_, nearLimit := d.answered.above(math.Nextafter(limit/2, math.Inf(1)))
	total := d.answered.count + d.timedOut.count
	observed := outOf(cutOff, total, "attempts") + " timed out"
	// Estimate the timeouts that outages explain: for each breaker opening, breaker-failures attempts plus those in flight.
	byOutages := d.openings * (d.numbers[setting.KeyBreakerFailures] + d.numbers[setting.KeyMaxConcurrent])
	if attempt := d.numbers[setting.KeyAttemptTimeout]; attempt > 0 { // a failure-rate breaker may need a whole window of timeouts
		byOutages += d.openings * d.numbers[setting.KeyMaxConcurrent] * d.numbers[setting.KeyBreakerWindow] / attempt
	}
	say := func(status Status, format string, args ...any) {
		d.timeoutTooShort = status == Contradicted
		t.add(timeoutUnderTail, status, d.Component, key, format, args...)
	}
	t.sawHang = t.sawHang || d.timedOut.sum > d.answered.sum

	switch tooMany := exceeds(cutOff, total, toleratedTimeouts); {
	case d.attempts() == 0:
		say(Undecided, "the metrics have no attempt at %s", d.Name)
	case exceeds(outlasted, total, toleratedTimeouts):
		slowest := d.answered.quantile(1 - toleratedTimeouts)
		say(Contradicted, "%s were answered after longer than this, so the service runs with another value, or another environment's; their p99.9 is %s; %s",
			outOf(outlasted, total, "attempts"), slowest, t.raise(d.Component, key, min(slowest.high, 3*slowest.low)))
	case tooMany && d.answered.count == 0:
		say(Undecided, "%s and none was answered; either %s was down, or this is below its usual latency", observed, d.Name)
	case tooMany && nearLimit == 0 && cutOff <= byOutages:
		d.hung = true
		say(Undecided, "%s, but in runs that opened the breaker, and no answer took half as long; that fits an outage, which a longer timeout wouldn't help", observed)
	case tooMany && nearLimit == 0:
		say(Contradicted, "%s, so the p99.9 is above it by an unknown amount; %s and measure again, but if as many time out then, they hang, and the shorter value is better",
			observed, t.raise(d.Component, key, 2*limit))
	case tooMany:
		say(Contradicted, "%s, so the p99.9 is above it by an unknown amount; %s and measure again", observed, t.raise(d.Component, key, 2*limit))
	case exceeds(early, total, toleratedTimeouts):
		say(Undecided, "%s timed out sooner than this; a caller's deadline cut them off, or the service runs with a lower value", outOf(early, total, "attempts"))
	case total < enoughForTail || cutOff > toleratedTimeouts*total:
		say(Undecided, "%s; that is too few to judge a p99.9", observed)
	default:
		say(Holds, "%s, and the p99.9 of the answers is %s", observed, d.answered.quantile(1-toleratedTimeouts))
	}
}

func (b bucket) String() string {
	switch {
	case math.IsInf(b.high, 1):
		return "above " + setting.FormatDuration(b.low)
	case b.low == 0:
		return "at most " + setting.FormatDuration(b.high)
	}
	return fmt.Sprintf("between %s and %s", setting.FormatDuration(b.low), setting.FormatDuration(b.high))
}

// workDeadlines checks the timeouts of requests, handlers, job runs and saga steps. Their metrics have no label for a timeout, so one
// can only be inferred from the duration.
func (t *tuner) workDeadlines() {
	for _, work := range []struct {
		section           *catalog.Section
		key, metric, noun string
		name, outcome     model.LabelName
	}{
		{catalog.Consumers, setting.KeyHandlerTimeout, handleDuration, "deliveries", "consumer", "settlement"},
		{catalog.Webhooks, setting.KeyHandlerTimeout, handleDuration, "deliveries", "consumer", "settlement"},
		{catalog.Jobs, setting.KeyRunTimeout, jobDuration, "runs", "job_name", "outcome"},
		{catalog.Sagas, setting.KeyStepTimeout, stepDuration, "steps", "saga", "outcome"},
	} {
		for _, c := range t.running.In(work.section) {
			t.workDeadline(c, work.key, work.noun, t.metrics.byOutcome(work.metric, work.outcome, labels{work.name: c.Name}))
		}
	}
	for _, c := range slices.Concat(t.running.In(catalog.Process), t.running.In(catalog.Routes)) {
		own := t.requestsUnder(c)
		t.workDeadline(c, setting.KeyRequestTimeout, "requests", slices.Concat(
			own.byOutcome(requestDuration, "http_response_status_code", labels{}), own.byOutcome(grpcCallDuration, "rpc_status_code", labels{})))
	}
}

// byOutcome splits the matching series of a histogram by the values of a label.
func (m Metrics) byOutcome(name string, outcome model.LabelName, where labels) (all []histogram) {
	where = maps.Clone(where)
	for _, value := range m.values(outcome, name+"_count") {
		where[outcome] = value
		if h := m.histogram(name, where); h.count > 0 {
			all = append(all, h)
		}
	}
	return all
}

func (t *tuner) workDeadline(c *spec.Component, key, noun string, byOutcome []histogram) {
	limit, known := c.Budget().Numbers[key]
	if !known || len(byOutcome) == 0 {
		return
	}
	var total, reached, mayHaveReached float64
	for _, h := range byOutcome {
		certainly, possibly := h.above(limit)
		if h.sum >= limit*h.count { // if an outcome's mean duration reaches the limit, treat it as the outcome of timeouts
			certainly = possibly
		}
		total, reached, mayHaveReached = total+h.count, reached+certainly, mayHaveReached+possibly
	}
	observed := outOf(reached, total, noun) + " reached it"
	switch tooMany := exceeds(reached, total, toleratedTimeouts); {
	case tooMany && t.sawHang:
		t.add(timeoutUnderTail, Undecided, c, key, "%s, but a dependency's timeouts may have held them up", observed)
	case tooMany:
		t.add(timeoutUnderTail, Contradicted, c, key, "%s, so the p99.9 is above it by an unknown amount; %s and measure again", observed, t.raise(c, key, 2*limit))
	case exceeds(mayHaveReached, total, toleratedTimeouts):
		t.add(timeoutUnderTail, Undecided, c, key, "%s are in the same histogram bucket as this, which doesn't show whether they reached it", outOf(mayHaveReached, total, noun))
	case total < enoughForTail || mayHaveReached > toleratedTimeouts*total:
		t.add(timeoutUnderTail, Undecided, c, key, "%s; that is too few to judge a p99.9", observed)
	default:
		t.add(timeoutUnderTail, Holds, c, key, "%s", observed)
	}
}
