//resgen:optional ThrottleFailureRate budget.ThrottleRules

package guard

import (
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
)

// ErrClientThrottled is the Error.Reason of an attempt that client-side throttling rejected. It also matches ErrOpen, since
// it has the same consequences: nothing was sent, any fallback runs, and background work waits without using up an attempt.
var ErrClientThrottled = error(clientThrottled{})

type clientThrottled struct{}

func (clientThrottled) Error() string {
	return "shed, since more than throttle-failure-rate of recent attempts failed"
}
func (clientThrottled) Unwrap() error { return ErrOpen }

// Label returns the value of the reason label in the metric of rejected calls.
func (clientThrottled) Label() string { return "throttle" }

// throttledCircuit wraps a breaker, and rejects a fraction of the attempts while it is closed. breaker.mu protects it.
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
		// The fraction rejected is below the fraction that fails, so the breaker opens before this maximum is reached.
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
	// failsafe-go drops old results only when it records a new one, so after an idle period it would throttle on outdated failures.
	return c.throttler != nil && time.Since(c.lastResult) < c.window && !c.throttler.TryAcquirePermit()
}

func (c *throttledCircuit) RecordSuccess() {
	c.CircuitBreaker.RecordSuccess()
	if c.readyToRecord() {
		c.throttler.RecordSuccess()
	}
}

func (c *throttledCircuit) RecordFailure() {
	c.CircuitBreaker.RecordFailure()
	if c.readyToRecord() {
		c.throttler.RecordFailure()
	}
}

// readyToRecord reports whether the throttler should record a result, and creates the throttler if needed. When the breaker
// opens the throttler is discarded, so that no probe is throttled and a dependency that has recovered gets all calls at once.
func (c *throttledCircuit) readyToRecord() bool {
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

// Close is called when an operator resets the breaker.
func (c *throttledCircuit) Close() {
	c.throttler = nil
	c.CircuitBreaker.Close()
}
