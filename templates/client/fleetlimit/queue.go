package fleetlimit

import (
	"context"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// queue holds the callers that are waiting for a permit, in order of arrival. One goroutine at a time serves it.
type queue struct {
	inBackground bool

	// These are the bucket's state at the last round trip to the store, and how long that took. Only the serving
	// goroutine uses them.
	seen      bucket
	roundTrip time.Duration

	mu      sync.Mutex
	waiters []*waiter
	served  bool
}

// add appends a waiter, and reports whether the caller must start a goroutine to serve the queue.
func (q *queue) add(w *waiter) (start bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = append(q.waiters, w)
	start, q.served = !q.served, true
	return start
}

// take removes and returns up to most callers that are still waiting. If it returns none, the serving goroutine must end.
func (q *queue) take(most int) (batch []*waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiters) > 0 && len(batch) < most {
		if q.waiters[0].ctx.Err() == nil {
			batch = append(batch, q.waiters[0])
		}
		q.waiters[0], q.waiters = nil, q.waiters[1:]
	}
	q.served = len(batch) > 0
	return batch
}

// waitUntilDue waits until the last permit of a batch may be used, or until all the callers in the batch have stopped waiting.
func waitUntilDue(due time.Time, holders []*waiter) {
	timer := time.NewTimer(time.Until(due))
	defer timer.Stop()
	for _, w := range holders {
		select {
		case <-timer.C:
			return
		case <-w.ctx.Done():
		}
	}
}

// waiter is one caller. Its context ends when it stops waiting, with or without a permit.
type waiter struct {
	ctx     context.Context
	arrived time.Time
	maxWait time.Duration
	answer  chan answer
}

// answer is the reply to a waiter: the time from which its permit may be used, or else an error.
type answer struct {
	outcome Outcome
	due     time.Time
	err     error
}

// wait returns once the caller may use its permit, or has been refused one.
func (w *waiter) wait() answer {
	select {
	case a := <-w.answer:
		wait := time.Until(a.due)
		if deadline, ok := w.ctx.Deadline(); ok && a.due.After(deadline) || wait > w.maxWait {
			break // the permit is too late for this caller; others in its batch could wait longer
		}
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-w.ctx.Done():
				return answer{outcome: Refused, err: guard.RateLimited(0)}
			}
		}
		return a
	case <-w.ctx.Done():
	}
	return answer{outcome: Refused, err: guard.RateLimited(0)}
}
