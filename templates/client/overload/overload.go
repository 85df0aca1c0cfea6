// Package overload limits concurrency to what a dependency, or the API itself, can serve in time, and sheds the rest.
//
// The limit starts at a fixed maximum, and failsafe-go's adaptive limiter adjusts it; see limit.go. This package decides
// which work gets a slot. It doesn't use failsafe-go's prioritizer, which serves its queue in order of arrival whatever
// the priority, and sheds nothing until twice the limit is queued, by which time each call takes three times as long.
package overload

import (
	"container/list"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
)

// Settings are one limiter's bounds and timings. New expects them to have been validated.
type Settings struct {
	Min, Max      int
	LatencyTarget time.Duration
	// ReportEvery is the time between log lines while load is shed.
	ReportEvery time.Duration
}

// Priority decides which work is shed first.
type Priority int

const (
	// Request is work that a caller is waiting for. It is shed only when other requests fill the limit.
	Request Priority = iota
	// Background is work that can be done later. It gets the slots that requests leave free.
	Background
)

// Outcome says how admitted work ended, which decides how it affects the limit.
type Outcome int

const (
	// Unmeasured work doesn't affect the limit: for example, it failed at once, or its duration depended on the caller's code.
	Unmeasured Outcome = iota
	// Served work finished while its caller was still waiting.
	Served
	// Abandoned work was still running when its caller cancelled it or ran out of time.
	Abandoned
	// Overloaded work timed out, or the dependency rejected it because of load.
	Overloaded
)

// Limiter is an adaptive concurrency limit. It is safe for concurrent use, and starts no goroutine.
type Limiter struct {
	settings Settings
	log      *slog.Logger

	mu       sync.Mutex
	limit    limit
	inFlight [Background + 1]int
	waiting  [Background + 1]list.List // of chan *Permit, the newest last
	// backgroundResumesAt is when background work may start again, after a request was shed.
	backgroundResumesAt time.Time
	report              report
}

// New returns a limiter that starts at s.Max, so that it changes nothing until there is a sign of overload.
func New(s Settings, log *slog.Logger) *Limiter {
	l := &Limiter{settings: s, log: log, limit: limit{Settings: s}}
	l.limit.restart(s.Max)
	return l
}

// Permit is a slot. Release it exactly once.
type Permit struct {
	limiter  *Limiter
	priority Priority
	began    time.Time
	// sample is failsafe-go's permit. It is nil for a request that was admitted while background work filled the limit.
	sample     adaptivelimiter.Permit
	generation int
}

// Acquire takes a slot, waiting up to maxWait for one. It returns nil if the work is shed or ctx has ended.
func (l *Limiter) Acquire(ctx context.Context, priority Priority, maxWait time.Duration) *Permit {
	l.mu.Lock()
	defer l.unlockAndReport(ctx)
	if ctx.Err() != nil {
		return nil
	}
	l.limit.recoverIfIdle()
	l.admitWaiting()
	if l.hasRoom(priority) {
		return l.admit(priority)
	}
	if maxWait > 0 {
		if permit := l.wait(ctx, priority, maxWait); permit != nil {
			return permit
		}
	}
	if priority == Request {
		l.backgroundResumesAt = time.Now().Add(l.settings.LatencyTarget)
	}
	l.report.countShed(priority)
	return nil
}

// TryAcquireSpare takes a slot for optional work, such as a hedge, if background work could have one now.
// Otherwise it returns nil, and nothing counts as shed.
func (l *Limiter) TryAcquireSpare() *Permit {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.hasRoom(Background) {
		return nil
	}
	return l.admit(Background)
}

// wait queues for a slot. It is called with l.mu held, and releases it while it waits.
func (l *Limiter) wait(ctx context.Context, priority Priority, maxWait time.Duration) *Permit {
	granted, deadline := make(chan *Permit, 1), time.Now().Add(maxWait)
	place := l.waiting[priority].PushBack(granted)
	defer l.waiting[priority].Remove(place)

	var permit *Permit
	for permit == nil && ctx.Err() == nil && time.Now().Before(deadline) {
		l.mu.Unlock()
		select {
		case permit = <-granted:
		case <-ctx.Done():
		case <-time.After(min(time.Until(deadline), l.settings.LatencyTarget)): // backgroundResumesAt can pass without a Release
		}
		l.mu.Lock()
		l.admitWaiting()
		if len(granted) > 0 {
			permit = <-granted
		}
	}
	if permit != nil && ctx.Err() != nil {
		l.release(permit, Unmeasured)
		return nil
	}
	return permit
}

// hasRoom reports whether work of this priority can start now. A request may exceed the limit by the number of slots
// that background work holds, since those slots aren't reused when that work ends.
func (l *Limiter) hasRoom(priority Priority) bool {
	total := l.inFlight[Request] + l.inFlight[Background]
	if priority == Request {
		return l.inFlight[Request] < l.limit.value() && total < l.settings.Max
	}
	return total < l.limit.value() && !time.Now().Before(l.backgroundResumesAt)
}

func (l *Limiter) admit(priority Priority) *Permit {
	l.inFlight[priority]++
	permit := &Permit{limiter: l, priority: priority, began: time.Now()}
	l.limit.begin(permit, l.inFlight[Request]+l.inFlight[Background])
	return permit
}

// admitWaiting gives free slots to waiting work, the newest request first. In order of arrival, a sustained overload would make
// every request wait until its caller was about to give up. Background work has no caller, and is served in order of arrival.
func (l *Limiter) admitWaiting() {
	for queue := &l.waiting[Request]; queue.Len() > 0 && l.hasRoom(Request); {
		queue.Remove(queue.Back()).(chan *Permit) <- l.admit(Request)
	}
	for queue := &l.waiting[Background]; queue.Len() > 0 && l.hasRoom(Background); {
		queue.Remove(queue.Front()).(chan *Permit) <- l.admit(Background)
	}
}

// Release frees the slot, and lets the outcome move the limit.
func (p *Permit) Release(ctx context.Context, outcome Outcome) {
	p.limiter.mu.Lock()
	defer p.limiter.unlockAndReport(ctx)
	p.limiter.release(p, outcome)
}

func (l *Limiter) release(p *Permit, outcome Outcome) {
	l.inFlight[p.priority]--
	l.report.countEnded(l.limit.end(p, outcome), l.limit.value() < l.settings.Max)
	l.admitWaiting()
}

// AwaitSpareCapacity returns once no request has been shed for LatencyTarget, or maxWait has passed, or ctx has
// ended. Use it to delay background work that runs in the same process as the requests, but doesn't take a slot.
func (l *Limiter) AwaitSpareCapacity(ctx context.Context, maxWait time.Duration) {
	deadline := time.Now().Add(maxWait)
	for first := true; ctx.Err() == nil; first = false {
		l.mu.Lock()
		wait := min(time.Until(l.backgroundResumesAt), time.Until(deadline))
		if wait > 0 && first {
			l.report.countShed(Background)
		}
		l.unlockAndReport(ctx)
		if wait <= 0 {
			return
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
