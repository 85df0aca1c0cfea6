//resgen:optional

package consumer

import (
	"context"
	"sync"
	"time"
)

// Control lets an operator pause and resume a consumer. It is safe for concurrent use.
//
// A pause only keeps the next fetch from starting. Messages from a fetch in progress are handled as usual, because canceling
// the fetch or returning them to the queue would increase their delivery count on NATS and SQS.
type Control struct {
	consumer *Consumer

	mu          sync.Mutex
	changed     chan struct{} // closed and replaced on Resume, and when a fetch ends during a pause
	pausedSince time.Time     // zero unless paused
	fetching    bool
}

// ControlOf returns the consumer's Control. The first call must come before Run.
func ControlOf(c *Consumer) *Control {
	if c.control == nil {
		c.control = &Control{consumer: c, changed: make(chan struct{})}
	}
	return c.control
}

// Pause stops fetching until Resume, and reports whether the consumer was running. It returns when the fetch in progress has
// ended, after which no message is taken. It returns earlier if ctx ends or Resume is called. It doesn't wait for handlers.
func (c *Control) Pause(ctx context.Context) (changed bool) {
	c.mu.Lock()
	if changed = c.pausedSince.IsZero(); changed {
		c.pausedSince = time.Now()
		c.protectLastDeliveries()
	}
	fetching, fetched := c.fetching, c.changed
	c.mu.Unlock()
	if fetching {
		select {
		case <-fetched:
		case <-ctx.Done():
		}
	}
	return changed
}

// protectLastDeliveries records an outage, so that a message being handled isn't dead-lettered because a dependency failed.
// Only later messages can show that the dependency is up and the message is at fault, and none are fetched during a pause.
func (c *Control) protectLastDeliveries() {
	flow := c.consumer.flow
	flow.update(func() { flow.lastOutage = flow.latestEvent })
}

// Resume ends a pause, and reports whether there was one. If a dependency is down, fetching still waits for the next probe.
func (c *Control) Resume() (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if changed = !c.pausedSince.IsZero(); changed {
		c.pausedSince = time.Time{}
		c.wakeLocked()
	}
	return changed
}

// ProbeNow makes a consumer that is waiting out a dependency's outage try its next message now, as a probe.
func (c *Control) ProbeNow() {
	flow := c.consumer.flow
	flow.update(func() { flow.resumeAt = time.Time{} })
}

func (c *Control) wakeLocked() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// beginFetch reports whether a fetch may start. During a pause it waits until Resume or the end of intake, and returns false.
func (c *Control) beginFetch(intake context.Context) bool {
	c.mu.Lock()
	allowed, resumed := c.pausedSince.IsZero(), c.changed
	c.fetching = allowed
	c.mu.Unlock()
	if !allowed {
		c.consumer.pauseSubscription(intake) // a broker that pushes gives its prefetched messages to other replicas
		select {
		case <-resumed:
		case <-intake.Done():
		}
	}
	return allowed
}

func (c *Control) endFetch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetching = false; !c.pausedSince.IsZero() {
		c.protectLastDeliveries()
		c.wakeLocked()
	}
}

// Activity is what a consumer is doing.
type Activity string

// The activities.
const (
	ActivityStarting Activity = "starting" // it hasn't subscribed yet
	ActivityRunning  Activity = "running"
	ActivityPausing  Activity = "pausing" // an operator has paused it, and its last fetch hasn't ended
	ActivityPaused   Activity = "paused"
	ActivityOutage   Activity = "outage"  // it waits for the next probe of a dependency
	ActivityProbing  Activity = "probing" // it takes one message at a time, until one is handled without an outage
	ActivityStopped  Activity = "stopped" // its handler is not written yet
)

// Snapshot is a consumer's state at one moment.
type Snapshot struct {
	Activity              Activity
	InFlight, Concurrency int
	PausedSince           time.Time // zero unless an operator has paused it
	NextProbe             time.Time // zero unless the consumer is waiting to probe a dependency
}

// Snapshot returns the consumer's state.
func (c *Control) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	flow := c.consumer.flow
	flow.mu.Lock()
	defer flow.mu.Unlock()
	s := Snapshot{Activity: ActivityRunning, InFlight: flow.busy, Concurrency: c.consumer.settings.Concurrency, PausedSince: c.pausedSince}
	if flow.outage && time.Now().Before(flow.resumeAt) {
		s.NextProbe = flow.resumeAt
	}
	switch paused := !c.pausedSince.IsZero(); {
	case paused && c.fetching:
		s.Activity = ActivityPausing
	case paused:
		s.Activity = ActivityPaused
	case flow.stopped:
		s.Activity = ActivityStopped
	case c.consumer.latest.Load() == nil:
		s.Activity = ActivityStarting
	case !s.NextProbe.IsZero():
		s.Activity = ActivityOutage
	case flow.outage:
		s.Activity = ActivityProbing
	}
	return s
}
