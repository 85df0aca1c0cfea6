package overload

import (
	"cmp"
	"math"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
)

// failsafe-go's defaults for a window of latency samples, which it doesn't export.
const (
	windowSamples = 50
	longestWindow = 30 * time.Second
	lateOneIn     = 10 // a window is too slow if more than one sample in this many is late, which is the 90th percentile
)

// limit wraps failsafe-go's adaptive limiter, and replaces it with one at a lower or higher value when it would adjust too slowly.
//
// That limiter moves by only one or two slots per window of samples. It compares latency with a moving baseline, so an overload
// that is present from the start, or lasts long, comes to look normal. It also can't be told of a timeout or a cancelled call.
// Both cap the latency that it sees, so during a collapse latency looks steady and it raises the limit. Its value can't be set,
// so each larger step creates a new limiter. The steps are halving and doubling, as in TCP congestion control.
type limit struct {
	Settings
	adaptive   adaptivelimiter.AdaptiveLimiter[any]
	generation int // counts restarts; work that began before the latest one is ignored
	window     window

	// usualLatency is the mean latency of the served work in the latest window that had any.
	usualLatency time.Duration
	// callerTimeout is the mean time after which callers gave up. It is set when that lowers the limit, and cleared at Max.
	callerTimeout time.Duration
}

// window holds statistics of the work that has ended since the limit was last adjusted or the window was reset.
type window struct {
	began        time.Time
	peakInFlight int
	samples      int
	late         int // slower than LatencyTarget, or Overloaded or Abandoned
	slow         int // late, or would be late if its latency doubled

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
		// By default the limit drops to five times the calls in flight, so a quiet service would reject its first burst.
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
		outcome = Unmeasured // the caller gave up so soon that a healthy dependency would have been too slow too
	}
	switch {
	case p.sample == nil:
	case outcome == Served || outcome == Abandoned:
		p.sample.Record()
	default:
		p.sample.Drop() // a quick rejection would look like spare capacity
	}
	if outcome != Unmeasured && p.generation == l.generation {
		l.count(outcome, took)
		l.adjust()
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
	if late || 2*took > l.toleratedLatency() {
		w.slow++
	}
}

// toleratedLatency returns the highest latency that raising the limit may cause.
func (l *limit) toleratedLatency() time.Duration {
	return min(l.LatencyTarget, cmp.Or(l.callerTimeout, l.LatencyTarget))
}

// headroom returns how many slots to add. That is half as many as would bring the window's slowest call up to
// toleratedLatency, assuming that latency grows in proportion to concurrency.
func (l *limit) headroom() int {
	if l.window.late > 0 || l.window.slowest == 0 {
		return 0
	}
	return int(math.Ceil(float64(l.value()) * float64(l.toleratedLatency()-l.window.slowest) / float64(2*l.window.slowest)))
}

// adjust halves the limit as soon as more than a tenth of a window is late. It doubles the limit when calls are so
// quick that they would meet the target even at twice their latency, and otherwise adds headroom. Raising the limit
// needs only one sample per slot, between 10 and 50, since a low limit would be slow to fill a whole window.
func (l *limit) adjust() {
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
	case mayGrow && l.headroom() > value/lateOneIn: // failsafe-go makes increases of a tenth or less by itself
		l.restart(value + l.headroom())
	case lasted && w.samples >= windowSamples:
		l.window = window{began: time.Now()}
	default:
		return
	}
	l.usualLatency = w.served.or(l.usualLatency)
}

// recoverIfIdle doubles the limit once for each longestWindow in which there was too little traffic to fill a window.
// Otherwise one incident would leave the limit low for as long as traffic stayed low.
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
