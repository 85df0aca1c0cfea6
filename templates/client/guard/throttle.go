//resgen:optional ThrottleFailureRate budget.ThrottleRules

package guard

import (
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
)

// ErrClientThrottled is the reason for an attempt that client-side throttling shed. It is also ErrOpen, since the same
// follows from both: nothing was sent, a fallback answers, and background work waits without using up an attempt.
var ErrClientThrottled = error(clientThrottled{})

type clientThrottled struct{}

func (clientThrottled) Error() string {
	return "shed, since more than throttle-failure-rate of recent attempts failed"
}
func (clientThrottled) Unwrap() error { return ErrOpen }

// Label is the reason in the metric of rejections.
func (clientThrottled) Label() string { return "throttle" }

// throttledCircuit sheds a share of the attempts while its breaker is closed. The breaker's lock guards it.
type throttledCircuit struct {
	circuitbreaker.CircuitBreaker[any]
	builder adaptivethrottler.Builder[any]
	window  time.Duration

	throttler  adaptivethrottler.AdaptiveThrottler[any] // nil until it has a result
	lastResult time.Time
}

func (b *breaker) throttle(s Settings) {
	c := &throttledCircuit{CircuitBreaker: b.circuit, window: s.window()}
	c.builder = adaptivethrottler.NewBuilder[any]().
		WithFailureRateThreshold(s.ThrottleFailureRate, uint(s.BreakerMinCalls), c.window).
		// The share that is shed is below the share that fails, so the breaker opens before this cap is reached.
		WithMaxRejectionRate(s.BreakerFailureRate)
	b.circuit, b.throttled = c, c
}

// sheds reports whether throttling rejects the next attempt.
func (b *breaker) sheds() bool {
	c := b.throttled
	if c == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// failsafe-go drops old results only when it records a new one, so after an idle period it would shed because of them.
	return c.throttler != nil && time.Since(c.lastResult) < c.window && !c.throttler.TryAcquirePermit()
}

func (c *throttledCircuit) RecordSuccess() {
	c.CircuitBreaker.RecordSuccess()
	if c.counts() {
		c.throttler.RecordSuccess()
	}
}

func (c *throttledCircuit) RecordFailure() {
	c.CircuitBreaker.RecordFailure()
	if c.counts() {
		c.throttler.RecordFailure()
	}
}

// counts reports whether the throttler takes a result. Once the breaker opens it forgets them all, so that no probe is
// shed, and a dependency that has recovered gets every call at once.
func (c *throttledCircuit) counts() bool {
	if !c.IsClosed() {
		c.throttler = nil
		return false
	}
	if c.throttler == nil {
		c.throttler = c.builder.Build()
	}
	c.lastResult = time.Now()
	return true
}

// Close is an operator's reset.
func (c *throttledCircuit) Close() {
	c.throttler = nil
	c.CircuitBreaker.Close()
}
