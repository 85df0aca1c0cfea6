//resgen:optional

package guard

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go/bulkhead"
)

// Control lets an operator see a guard's state and reset its breaker. It is safe for concurrent use.
type Control struct {
	// Endpoint is the Control of the fallback endpoint's guard, or nil if there is none.
	Endpoint *Control

	guard *Guard
	slots *countingBulkhead
}

// ControlOf returns a Control for g. It starts counting calls in flight, so call it before g's first call.
func ControlOf(g *Guard) *Control {
	c := &Control{guard: g, slots: &countingBulkhead{Bulkhead: g.bulkhead}}
	g.bulkhead = c.slots
	if g.endpoint != nil {
		c.Endpoint = ControlOf(g.endpoint)
	}
	return c
}

// Snapshot is a guard's state at one moment.
type Snapshot struct {
	// InFlight counts the attempts and streams that hold a bulkhead slot.
	InFlight, MaxConcurrent int
	// Breaker is "closed", "open" or "half-open", or empty if the guard has none.
	Breaker string
	// Cause says why the breaker last opened, and is empty while it is closed. It never includes an error's text.
	Cause string
	// NextProbe is when an open breaker will admit a call. If breaker-open has passed and no call has come, it is the current time.
	NextProbe time.Time
}

// Snapshot returns the guard's state.
func (c *Control) Snapshot() Snapshot {
	s := Snapshot{InFlight: int(c.slots.held.Load()), MaxConcurrent: c.guard.settings.MaxConcurrent}
	b := c.guard.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.disabled {
		return s
	}
	s.Breaker = b.circuit.State().String()
	if !b.circuit.IsClosed() {
		s.Cause = b.cause
	}
	if b.circuit.IsOpen() {
		s.NextProbe = time.Now().Add(b.circuit.RemainingDelay())
	}
	return s
}

// ResetBreaker closes the breaker, and reports whether it was open or half-open. If it was, the results of attempts
// that are still in flight are ignored.
func (c *Control) ResetBreaker() (changed bool) {
	b := c.guard.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	changed = !b.circuit.IsClosed()
	b.circuit.Close()
	return changed
}

// countingBulkhead counts the permits in use, which failsafe-go's bulkhead doesn't reveal.
type countingBulkhead struct {
	bulkhead.Bulkhead[any]
	held atomic.Int64
}

func (b *countingBulkhead) TryAcquirePermit() bool {
	acquired := b.Bulkhead.TryAcquirePermit()
	if acquired {
		b.held.Add(1)
	}
	return acquired
}

func (b *countingBulkhead) AcquirePermitWithMaxWait(ctx context.Context, wait time.Duration) error {
	err := b.Bulkhead.AcquirePermitWithMaxWait(ctx, wait)
	if err == nil {
		b.held.Add(1)
	}
	return err
}

func (b *countingBulkhead) ReleasePermit() {
	b.held.Add(-1)
	b.Bulkhead.ReleasePermit()
}
