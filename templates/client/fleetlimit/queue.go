package fleetlimit

import (
	"context"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// queue holds callers in the order of their arrival. One goroutine at a time serves it.
type queue struct {
	inBackground bool

	// Only the goroutine that serves the queue uses these. They come from its last round trip.
	seen      bucket
	roundTrip time.Duration

	mu      sync.Mutex
	waiters []*waiter
	served  bool
}

// add reports whether the queue needs a goroutine.
func (q *queue) add(w *waiter) (start bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = append(q.waiters, w)
	start, q.served = !q.served, true
	return start
}

// take removes the first callers who are still waiting. If it returns none, the goroutine must end.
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

// waitUntilDue waits until the last permit of a batch is due, or until its holders have all left.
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

// answer is a permit and the time when it is due, or else an error.
type answer struct {
	outcome Outcome
	due     time.Time
	err     error
}

// wait returns once the caller's permit is due, or it has been refused.
func (w *waiter) wait() answer {
	select {
	case a := <-w.answer:
		wait := time.Until(a.due)
		if deadline, ok := w.ctx.Deadline(); ok && a.due.After(deadline) || wait > w.maxWait {
			break // it shared a round trip with callers who can wait for longer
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
