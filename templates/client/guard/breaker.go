package guard

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
)

// result is how an attempt counts for the breaker.
type result int

const (
	ignored result = iota
	success
	failure
)

// breaker wraps failsafe-go's circuit breaker, to remember which state admitted each attempt and to signal when it opens.
type breaker struct {
	circuit circuitbreaker.CircuitBreaker[any]
	// probeWait is how long callers should wait when all half-open probe permits are taken. By then those probes have ended.
	probeWait time.Duration
	disabled  bool // it records nothing, and so stays closed

	mu          sync.Mutex // held during every call that can change the circuit's state, and so while its listener runs
	generation  uint64     // counts changes of state
	nextOpening context.Context
	signalOpen  context.CancelFunc
	// For messages: threshold describes what opens the closed breaker, and cause describes why it last opened.
	threshold, cause string
	lastFailure      error

	//resgen:with throttle.go
	throttled *throttledCircuit // the same value as circuit if client-side throttling is on, and otherwise nil
}

// permit allows one attempt through the breaker.
type permit struct {
	generation uint64
	probe      bool
}

func newBreaker(s Settings, changed func(from, to string, details ...any)) *breaker {
	b := &breaker{probeWait: min(s.AttemptTimeout, s.BreakerOpen), disabled: s.BreakerFailures == 0}
	b.threshold = fmt.Sprintf("%d attempts in a row failed", s.BreakerFailures)
	b.nextOpening, b.signalOpen = context.WithCancel(context.Background())
	builder := circuitbreaker.NewBuilder[any]().
		WithFailureThreshold(uint(s.BreakerFailures)).
		WithSuccessThreshold(uint(s.BreakerProbes)).
		WithDelay(s.BreakerOpen).
		OnStateChanged(func(event circuitbreaker.StateChangedEvent) {
			var details []any
			b.generation++
			if event.NewState == circuitbreaker.OpenState {
				b.signalOpen()
				b.cause = b.threshold
				if event.OldState == circuitbreaker.HalfOpenState {
					b.cause = "a probe failed"
				}
				details = []any{"cause", b.cause, "error", b.lastFailure, "next_probe", s.BreakerOpen.String()}
			} else if event.OldState == circuitbreaker.OpenState {
				b.nextOpening, b.signalOpen = context.WithCancel(context.Background())
			}
			changed(event.OldState.String(), event.NewState.String(), details...)
		})
	b.circuit = builder.Build()
	//resgen:with failurerate.go
	if s.BreakerFailureRate > 0 {
		b.openByRate(builder, s)
	}
	return b
}

// isOpen checks the delay and not the state, which stays "open" after the delay until some call arrives.
func (b *breaker) isOpen() bool { return b.circuit.RemainingDelay() > 0 }

// nextProbe is when to try again after an outage.
func (b *breaker) nextProbe() time.Time {
	if delay := b.circuit.RemainingDelay(); delay > 0 {
		return time.Now().Add(delay)
	}
	return time.Now().Add(b.probeWait)
}

// opened returns a context that ends when the breaker opens, or has ended if it is open.
func (b *breaker) opened() context.Context {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.nextOpening
}

func (b *breaker) acquire() (permit, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	admitted := b.circuit.TryAcquirePermit()
	return permit{generation: b.generation, probe: b.circuit.IsHalfOpen()}, admitted
}

// record counts an attempt's result and releases its permit. After a failure, it returns the next probe's time unless still closed.
func (b *breaker) record(p permit, r result, err error) (nextProbe time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r == ignored && p.probe {
		r = failure // failsafe-go frees a probe's permit only when a result is recorded
	}
	switch {
	case b.disabled:
	case p.generation != b.generation:
		// A slow attempt from before the breaker opened must not count as a probe.
	case r == success:
		b.circuit.RecordSuccess()
	case r == failure:
		b.lastFailure = err
		b.circuit.RecordFailure()
	}
	if r == failure && !b.circuit.IsClosed() {
		return b.nextProbe()
	}
	return time.Time{}
}
