package overload

import (
	"cmp"
	"math"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
)

// failsafe-go's defaults for a window of samples, which it doesn't export.
const (
	windowSamples = 50
	longestWindow = 30 * time.Second
	lateOneIn     = 10 // it watches the 90th percentile
)

// limit is failsafe-go's limiter, restarted at a lower or higher value when it would be too slow to get there.
//
// That limiter moves by one or two slots for each window. It compares latency with a baseline that follows latency, so
// an overload that is there from the start, or lasts, comes to look normal. And it can't be told of a timeout or of a
// caller that left: both cap the latency that it sees, so a collapse looks steady and the limit rises. It has no way to
// set its value, so each larger step makes a new one. Halving and doubling are TCP's steps.
type limit struct {
	Settings
	adaptive   adaptivelimiter.AdaptiveLimiter[any]
	generation int // counts restarts. Work that began before the latest says nothing about the current value
	window     window

	// usualLatency is the mean of the answers in the latest window that had some.
	usualLatency time.Duration
	// callerTimeout is how long callers waited before they left, if that has lowered the limit since it was last at its ceiling.
	callerTimeout time.Duration
}

// window counts the work that has ended since the limit was last reviewed.
type window struct {
	began        time.Time
	peakInFlight int
	samples      int
	late         int // over the target, overloaded or abandoned
	slow         int // late, or could be at twice the concurrency

	slowest           time.Duration
	served, abandoned mean
}

type mean struct {
	sum   time.Duration
	count int
}

func (m *mean) add(d time.Duration) { m.sum, m.count = m.sum+d, m.count+1 }

func (m mean) or(otherwise time.Duration) time.Duration {
	if m.count == 0 {
		return otherwise
	}
	return m.sum / time.Duration(m.count)
}

func (l *limit) value() int { return l.adaptive.Limit() }

func (l *limit) restart(value int) {
	value = min(max(value, l.Min), l.Max)
	if value == l.Max {
		l.callerTimeout = 0
	}
	l.generation++
	l.window = window{began: time.Now()}
	l.adaptive = adaptivelimiter.NewBuilder[any]().
		WithLimits(uint(l.Min), uint(l.Max), uint(value)).
		// By default the limit sinks to five times the calls in flight, and a quiet service would refuse its first burst.
		WithMaxLimitFunc(func(int) float64 { return float64(l.Max) }).
		WithRecentWindow(l.LatencyTarget, max(l.LatencyTarget, longestWindow), windowSamples).
		Build()
}

func (l *limit) begin(p *Permit, inFlight int) {
	l.window.peakInFlight = max(l.window.peakInFlight, inFlight)
	p.sample, _ = l.adaptive.TryAcquirePermit()
	p.generation = l.generation
}

// end records an outcome, and returns it as it was counted.
func (l *limit) end(p *Permit, outcome Outcome) Outcome {
	took := time.Since(p.began)
	if outcome == Abandoned && took < l.usualLatency {
		outcome = Unmeasured // this caller would have left a healthy dependency too
	}
	switch {
	case p.sample == nil:
	case outcome == Served || outcome == Abandoned:
		p.sample.Record()
	default:
		p.sample.Drop() // a quick refusal would look like spare capacity
	}
	if outcome != Unmeasured && p.generation == l.generation {
		l.count(outcome, took)
		l.review()
	}
	return outcome
}

func (l *limit) count(outcome Outcome, took time.Duration) {
	w := &l.window
	w.samples, w.slowest = w.samples+1, max(w.slowest, took)
	switch outcome {
	case Served:
		w.served.add(took)
	case Abandoned:
		w.abandoned.add(took)
	}
	late := outcome != Served || took > l.LatencyTarget
	if late {
		w.late++
	}
	if late || 2*took > l.tolerated() {
		w.slow++
	}
}

// tolerated is the latency that the limit may grow towards.
func (l *limit) tolerated() time.Duration {
	return min(l.LatencyTarget, cmp.Or(l.callerTimeout, l.LatencyTarget))
}

// headroom is half of the slots that could be added before the window's slowest answer was late, if latency grew with them.
func (l *limit) headroom() int {
	if l.window.late > 0 || l.window.slowest == 0 {
		return 0
	}
	return int(math.Ceil(float64(l.value()) * float64(l.tolerated()-l.window.slowest) / float64(2*l.window.slowest)))
}

// review halves the limit as soon as too much of a window is late. It doubles it when answers are so quick that they
// would stay under the target even if their latency doubled too, and otherwise adds its headroom. Growing takes only one
// answer for each slot, and enough for a percentile, since a low limit would be slow to fill a whole window.
func (l *limit) review() {
	w, value := l.window, l.value()
	lasted := time.Since(w.began) >= l.LatencyTarget
	mayGrow := lasted && value < l.Max && w.samples >= min(max(value, lateOneIn), windowSamples)
	switch {
	case w.late*lateOneIn > max(w.samples, windowSamples):
		if 2*w.abandoned.count > w.late {
			l.callerTimeout = w.abandoned.or(0)
		}
		l.restart(min(value, max(w.peakInFlight, l.adaptive.Inflight()+1)) / 2)
	case mayGrow && w.slow*lateOneIn < w.samples:
		l.restart(2 * value)
	case mayGrow && l.headroom() > value/lateOneIn: // the last tenth is left to failsafe-go
		l.restart(value + l.headroom())
	case lasted && w.samples >= windowSamples:
		l.window = window{began: time.Now()}
	default:
		return
	}
	l.usualLatency = w.served.or(l.usualLatency)
}

// recoverIfIdle doubles the limit for each longest window that was too quiet to fill. Otherwise one incident would
// leave it low for as long as traffic stayed low.
func (l *limit) recoverIfIdle() {
	w, value := l.window, l.value()
	idle := time.Since(w.began) / max(longestWindow, 2*l.LatencyTarget)
	if idle == 0 {
		return
	}
	if value == l.Max || w.late*lateOneIn > w.samples {
		l.window = window{began: time.Now()}
		return
	}
	for ; idle > 0 && value < l.Max; idle-- {
		value *= 2
	}
	l.restart(value)
}
