//resgen:optional BreakerFailureRate BreakerWindow BreakerMinCalls budget.FailureRateRules

package guard

import (
	"fmt"
	"time"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
)

// windowBuckets is the largest number of buckets into which failsafe-go divides breaker-window. It panics if a bucket
// is shorter than a nanosecond.
const windowBuckets = 20

func (s Settings) window() time.Duration { return max(s.BreakerWindow, windowBuckets) }

// rateCircuit is a breaker that opens on the fraction of attempts that fail within breaker-window. breaker.mu protects it.
//
// failsafe-go's breaker never opens for a dependency that gets fewer than breaker-min-calls in a window, so an outage
// would dead-letter the messages of a low-traffic queue. Therefore rateCircuit also opens after breaker-failures
// consecutive failures, if they span at least one window.
type rateCircuit struct {
	circuitbreaker.CircuitBreaker[any]
	breaker  *breaker
	settings Settings
	// byRate and byCount describe the two conditions for opening, for use in messages.
	byRate, byCount string

	inARow       int
	failingSince time.Time
}

func (b *breaker) openByRate(builder circuitbreaker.Builder[any], s Settings) {
	b.circuit = &rateCircuit{
		CircuitBreaker: builder.WithFailureRateThreshold(s.BreakerFailureRate, uint(s.BreakerMinCalls), s.window()).Build(),
		breaker:        b,
		settings:       s,
		byRate:         fmt.Sprintf("at least %.4g%% of the attempts in %s failed", 100*s.BreakerFailureRate, s.BreakerWindow),
		byCount:        fmt.Sprintf("at least %d attempts in a row failed, over at least %s", s.BreakerFailures, s.BreakerWindow),
	}
	//resgen:with throttle.go
	if s.ThrottleFailureRate > 0 {
		b.throttle(s)
	}
}

// RecordSuccess can open the breaker too, if this attempt brings the number of attempts in the window up to breaker-min-calls.
func (c *rateCircuit) RecordSuccess() {
	c.inARow, c.breaker.threshold = 0, c.byRate
	c.CircuitBreaker.RecordSuccess()
}

func (c *rateCircuit) RecordFailure() {
	if c.inARow == 0 {
		c.failingSince = time.Now()
	}
	c.inARow++
	c.breaker.threshold = c.byRate
	c.CircuitBreaker.RecordFailure()
	if c.IsClosed() && c.inARow >= c.settings.BreakerFailures && time.Since(c.failingSince) >= c.settings.BreakerWindow {
		c.breaker.threshold = c.byCount
		c.Open()
	}
}

// Close is called when an operator resets the breaker.
func (c *rateCircuit) Close() {
	c.inARow = 0
	c.CircuitBreaker.Close()
}
