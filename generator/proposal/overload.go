package proposal

import (
	"math"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// latencyTarget proposes the latency above which the adaptive concurrency limit falls. It is far enough above slow-latency (the p99)
// that a healthy peak never lowers the limit, and it is below the timeout.
func latencyTarget(p *solver, c *spec.Component) choice {
	timeoutKey := setting.KeyAttemptTimeout
	switch {
	case c == p.spec.Process:
		timeoutKey = setting.KeyRequestTimeout
	case c.Setting(timeoutKey) == nil:
		timeoutKey = setting.KeyTotalTimeout
	}
	latency, timeout := p.latency(c), p.value(c, timeoutKey)
	if latency >= timeout {
		p.conflict("no latency-target fits between a slow answer, %s, and %s, %s", show(latency), timeoutKey, show(timeout))
	}
	return aboveLatency(latency).atMost(roundDown((latency+timeout)/2), "halfway to "+timeoutKey)
}

// adaptiveFloor returns the formula for an adaptive concurrency limit's minimum: enough for the peak load at slow-latency, but at most
// half of the maximum, so that the limit has room to fall.
func adaptiveFloor(ceilingKey string) formula {
	return func(p *solver, c *spec.Component) choice {
		return choice{inProgress(p.rate(c), p.latency(c)), "peak-rate x slow-latency"}.
			atMost(math.Ceil(p.value(c, ceilingKey)/2), "half of "+ceilingKey)
	}
}
