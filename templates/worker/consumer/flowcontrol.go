package consumer

import (
	"context"
	"maps"
	"sync"
	"time"
)

// flowControl decides how many messages to fetch. Normally that is one for each free worker. When a dependency is down (an
// outage), it is none during a pause, and then one probe message at a time, until a probe finds no dependency down.
type flowControl struct {
	workers int

	mu       sync.Mutex
	changed  chan struct{} // closed and replaced on every change
	busy     int
	acking   int       // acks in progress whose worker is already free; at most one for each worker
	stopped  bool      // fetching has stopped permanently
	outage   bool      // paused or probing
	resumeAt time.Time // when the next probe may start
	probing  bool

	// Events are numbered in order, so that outageFollows can tell what has happened since a message failed.
	latestEvent uint64
	lastOutage  uint64
	lastSuccess uint64 // the event at which the most recently started successful handler began
	lastIdle    uint64 // the latest empty fetch while no handler was running
}

// slot is the worker that one message occupies.
type slot struct {
	acquired             uint64 // an event number
	probe, freed, acking bool
}

// update runs change under the lock, as a new event, and wakes every waiter.
func (f *flowControl) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latestEvent++
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *flowControl) pausedLocked() bool {
	return f.stopped || f.outage && time.Now().Before(f.resumeAt)
}

// waitForSlots returns how many messages to fetch. It calls onPause once if it has to wait for a pause to end.
func (f *flowControl) waitForSlots(ctx context.Context, onPause func()) (int, error) {
	onPause = sync.OnceFunc(onPause)
	for ctx.Err() == nil {
		f.mu.Lock()
		free, changed, paused := f.workers-f.busy, f.changed, f.pausedLocked()
		var resume <-chan time.Time
		switch {
		case paused && !f.stopped:
			free, resume = 0, time.After(time.Until(f.resumeAt))
		case paused, f.probing:
			free = 0
		case f.outage:
			free = min(free, 1)
		}
		f.mu.Unlock()
		if free > 0 {
			return free, nil
		}
		if paused {
			onPause()
		}
		select {
		case <-changed:
		case <-resume:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

// acquire takes a slot. It returns nil during a pause or a probe, which happens if the message's fetch began before the pause.
func (f *flowControl) acquire() (s *slot) {
	f.update(func() {
		if !f.pausedLocked() && !f.probing {
			f.busy++
			s, f.probing = &slot{acquired: f.latestEvent, probe: f.outage}, f.outage
		}
	})
	return s
}

// free gives up a slot, and returns the number of that event. It may be called more than once.
func (f *flowControl) free(s *slot) (event uint64) {
	f.update(func() {
		if event = f.latestEvent; !s.freed {
			s.freed, f.busy = true, f.busy-1
		} else if s.acking {
			s.acking, f.acking = false, f.acking-1
		}
		f.endProbeLocked(s)
	})
	return event
}

func (f *flowControl) endProbeLocked(s *slot) {
	s.probe, f.probing = false, f.probing && !s.probe
}

// pause stops fetching for the time wait. It returns true for a new outage or a failed probe, and otherwise false.
func (f *flowControl) pause(s *slot, wait time.Duration) (isNew bool) {
	f.update(func() {
		isNew = !f.outage || s.probe
		f.outage, f.lastOutage = true, f.latestEvent
		if wait > time.Until(f.resumeAt) {
			f.resumeAt = time.Now().Add(wait)
		}
		f.endProbeLocked(s)
	})
	return isNew
}

// remainingPause returns the time until fetching may resume, or zero if it isn't paused.
func (f *flowControl) remainingPause() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return max(time.Until(f.resumeAt), 0)
}

// recordHandled records a result other than an outage, and reports whether fetching resumes. A success frees the worker early.
func (f *flowControl) recordHandled(s *slot, succeeded, duplicate bool) (resumed bool) {
	f.update(func() {
		if succeeded && f.acking < f.workers {
			s.freed, s.acking, f.busy, f.acking = true, true, f.busy-1, f.acking+1
		}
		if succeeded && !duplicate {
			f.lastSuccess = max(f.lastSuccess, s.acquired)
		}
		if resumed = s.probe && !f.pausedLocked(); resumed {
			f.outage = false
		}
		f.endProbeLocked(s)
	})
	return resumed
}

func (f *flowControl) recordEmptyFetch() {
	f.update(func() {
		if f.busy == 0 {
			f.lastIdle = f.latestEvent
		}
	})
}

// stop ends fetching permanently, and reports whether it was running.
func (f *flowControl) stop() (wasRunning bool) {
	f.update(func() { wasRunning, f.stopped = !f.stopped, true })
	return wasRunning
}

// outageFollows frees the slot of a message whose call to a dependency failed, and waits to see if the dependency is
// down. The first failures of an outage look like any other, until enough of them open the breaker. It returns true
// if an outage is detected, and false if a later message succeeds, the queue is empty or ctx ends.
func (f *flowControl) outageFollows(ctx context.Context, s *slot) bool {
	for failed := f.free(s); ; {
		f.mu.Lock()
		outage, healthy, changed := f.lastOutage > s.acquired, max(f.lastSuccess, f.lastIdle) > failed, f.changed
		f.mu.Unlock()
		if outage || healthy || ctx.Err() != nil {
			return outage
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// workerPool reuses goroutines, since a new one would spend much of a short task growing its stack. flowControl
// limits their number. Closing the pool ends each goroutine once it is idle.
type workerPool chan func()

// run starts a task without blocking.
func (p workerPool) run(task func()) {
	select {
	case p <- task:
	default:
		go func() {
			for next := task; next != nil; next = <-p {
				next()
			}
		}()
	}
}

// uncountedDeliveries records, by message key, deliveries that this process released (requeued through no fault of the message).
// Most brokers count those, so a long outage would use up max-deliveries. A lost record only costs the message an attempt.
type uncountedDeliveries struct {
	mu    sync.Mutex
	byKey map[string]history
}

// history is what this process knows of a message's earlier deliveries.
type history struct {
	releases    int
	uncounted   int       // how many of the releases the broker is known to have counted, to be subtracted
	brokerCount int       // at the latest delivery
	released    bool      // whether the latest delivery was released
	due         time.Time // when the next delivery is expected
}

// take removes and returns the history of a message that has arrived with the given count.
func (u *uncountedDeliveries) take(key string, brokerCount int) history {
	u.mu.Lock()
	defer u.mu.Unlock()
	h := u.byKey[key]
	delete(u.byKey, key)
	switch {
	case brokerCount < h.brokerCount: // a duplicate, or a copy whose count started again
		h.uncounted = 0
	case brokerCount > h.brokerCount && h.released:
		h.uncounted++
	}
	h.brokerCount, h.released = brokerCount, false
	return h
}

// keep stores the history of a message that will be redelivered after delay.
func (u *uncountedDeliveries) keep(key string, h history, delay time.Duration) {
	if h.releases > 0 {
		u.mu.Lock()
		defer u.mu.Unlock()
		h.due = time.Now().Add(delay)
		u.byKey[key] = h
	}
}

// forgetDueBefore is called after an empty fetch. A message that was due by then has gone to another replica.
func (u *uncountedDeliveries) forgetDueBefore(fetched time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.byKey, func(_ string, h history) bool { return h.due.Before(fetched) })
}
