// Package fleetlimit enforces one rate limit across all replicas of a service, with a leaky bucket in Redis or PostgreSQL.
//
// A process reserves permits in that store, and each caller sleeps until the time at which its permit may be used. A
// process has at most one round trip to the store in flight for API requests, and one for background work. Callers
// that arrive meanwhile are batched into the next round trip. While the store is down no permit is granted, unless
// the setting rate-limit-fallback gives each process a local rate.
package fleetlimit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/client/guard"
)

// Options say where a limit is kept. Processes share it if they have the same store, service and component.
type Options struct {
	Service string
	Store   Store
	Log     *slog.Logger
	// Observe is a hook for metrics, and may be nil. It is called once for each limit. The function that it returns is
	// called once for each permit that is asked for.
	Observe func(component, store string) func(ctx context.Context, outcome Outcome, waited time.Duration)
}

// Outcome is the result of asking for a permit.
type Outcome string

// The outcomes.
const (
	Granted   Outcome = "granted"
	Refused   Outcome = "refused"    // no permit was available before the caller's wait ran out
	Fallback  Outcome = "fallback"   // granted locally, at rate-limit-fallback, while the store was down
	StoreDown Outcome = "store_down" // refused while the store was down
)

// Settings are the rates of one limit.
type Settings struct {
	Rate     setting.Rate
	Fallback setting.Rate // this process's rate while the store is down; zero: no permits
	// Smooth spaces requests evenly. If it is false, requests never wait, and may use all of a period's permits in one burst.
	Smooth bool
}

// Share makes the rate limit of g, the guard of a client or publisher, apply across all replicas. Call it before g's first call.
func Share(g *guard.Guard, o Options) {
	g.ShareRateLimit(func(g *guard.Guard) guard.SharedLimit {
		s := g.Settings()
		return New(g.Name(), Settings{Rate: s.RateLimit, Fallback: s.RateFallback, Smooth: s.MaxWait > 0}, o)
	})
}

// Limit is one component's limit in this process. It is safe for concurrent use, and runs goroutines only while callers wait.
type Limit struct {
	component string
	settings  Settings
	options   Options
	log       *slog.Logger
	observe   func(context.Context, Outcome, time.Duration)
	store     *guard.Guard // gives each round trip to the store a timeout and a breaker
	down      atomic.Bool
	fallback  Store // an in-memory bucket for rate-limit-fallback

	requests, background queue
}

// New returns a limit, without contacting the store.
func New(component string, s Settings, o Options) *Limit {
	name, timeouts := o.Store.Guard().Name(), o.Store.Guard().Settings()
	l := &Limit{
		component: component, settings: s, options: o, log: o.Log.With("component", component, "store", name),
		observe:  func(context.Context, Outcome, time.Duration) {},
		fallback: InMemory(o.Store.Guard()),
		store: guard.New(name, guard.Settings{
			AttemptTimeout: timeouts.AttemptTimeout, TotalTimeout: timeouts.TotalTimeout, MaxConcurrent: 2, // one for each queue
			BreakerFailures: max(timeouts.BreakerFailures, 1), BreakerOpen: timeouts.BreakerOpen, BreakerProbes: timeouts.BreakerProbes,
		}, slog.New(slog.DiscardHandler)), // logOutage logs each outage once
	}
	l.background.inBackground = true
	if o.Observe != nil {
		l.observe = o.Observe(component, name)
	}
	return l
}

// Acquire implements guard.SharedLimit. A zero deadline means no deadline.
func (l *Limit) Acquire(ctx context.Context, maxWait time.Duration, deadline time.Time) error {
	return l.acquire(ctx, &l.requests, maxWait, deadline)
}

// AcquireInBackground implements guard.SharedLimit. Callers are served in order of arrival. The process reserves only
// their next permit, so that a backlog of background work doesn't make API requests wait longer than max-wait.
func (l *Limit) AcquireInBackground(ctx context.Context, deadline time.Time) error {
	return l.acquire(ctx, &l.background, math.MaxInt64, deadline)
}

func (l *Limit) acquire(ctx context.Context, q *queue, maxWait time.Duration, deadline time.Time) error {
	began := time.Now()
	var cancel context.CancelFunc
	if deadline.IsZero() {
		ctx, cancel = context.WithCancel(ctx)
	} else {
		ctx, cancel = context.WithDeadline(ctx, deadline)
	}
	defer cancel()

	w := &waiter{ctx: ctx, arrived: began, maxWait: maxWait, answer: make(chan answer, 1)}
	if q.add(w) {
		go l.serve(q)
	}
	a := w.wait()
	if a.outcome == Refused && l.down.Load() {
		a.outcome = StoreDown
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		l.observe(ctx, a.outcome, time.Since(began))
	}
	return a.err
}

// serve grants or refuses a permit to each waiter, until the queue is empty.
func (l *Limit) serve(q *queue) {
	for {
		most := math.MaxInt
		if q.inBackground { // reserve one permit, plus as many as the rate allows during a round trip
			most = 1 + int(q.roundTrip.Seconds()*perSecond(l.settings.Rate))
		}
		batch := q.take(most)
		if len(batch) == 0 {
			return
		}
		granted, last := l.reserve(q, batch)
		if q.inBackground && granted > 0 {
			waitUntilDue(last, batch[:granted])
		}
	}
}

// reserve grants or refuses a permit to every waiter in a batch. It returns how many were granted, and when the last may be used.
func (l *Limit) reserve(q *queue, batch []*waiter) (granted int, last time.Time) {
	rate, outcome := l.settings.Rate, Granted
	request := l.request(q, rate, batch)
	reserved, err := l.fromStore(q, request)
	if err != nil && l.settings.Fallback.Count == 0 {
		for _, w := range batch {
			w.answer <- answer{outcome: StoreDown, err: err}
		}
		return 0, time.Time{}
	}
	if err != nil {
		rate, outcome = l.settings.Fallback, Fallback
		request = l.request(q, rate, batch)
		reserved, _ = l.fallback.Reserve(context.Background(), request) // it never fails
	}

	now := time.Now()
	for i, w := range batch {
		if i >= reserved.Granted {
			excess := reserved.Level + float64(reserved.Granted) - request.MaxLevel
			// A caller that came back at the earliest possible time would get a permit just as its wait ended, and could waste it.
			if q.inBackground {
				excess += request.MaxLevel / 2
			}
			w.answer <- answer{outcome: Refused, err: guard.RateLimited(timeToDrain(excess, rate))}
			continue
		}
		last = now
		if l.spacesOut(q) {
			last = now.Add(timeToDrain(reserved.Level+float64(i), rate))
		}
		w.answer <- answer{outcome: outcome, due: last}
	}
	return reserved.Granted, last
}

// spacesOut reports whether the queue's permits are spaced evenly in time. They aren't for calls that may not wait,
// since the second of two simultaneous calls would always be refused.
func (l *Limit) spacesOut(q *queue) bool { return q.inBackground || l.settings.Smooth }

func (l *Limit) request(q *queue, rate setting.Rate, batch []*waiter) Request {
	r := Request{Service: l.options.Service, Component: l.component, PerSecond: perSecond(rate), Permits: len(batch), MaxLevel: float64(rate.Count - 1)}
	if !l.spacesOut(q) {
		return r
	}
	var longest time.Duration
	for _, w := range batch {
		left := w.maxWait - time.Since(w.arrived)
		if deadline, ok := w.ctx.Deadline(); ok {
			left = min(left, time.Until(deadline))
		}
		longest = max(longest, left)
	}
	r.MaxLevel = longest.Seconds() * r.PerSecond
	return r
}

// fromStore reserves permits in the store. It skips the round trip if the bucket must still be too full, going by the level that
// the last round trip returned: other replicas can only have raised it. So traffic far above the limit doesn't overload the store.
func (l *Limit) fromStore(q *queue, r Request) (reserved Reservation, err error) {
	began := time.Now()
	if least := q.seen.levelAt(began, r.PerSecond); least > r.MaxLevel {
		return Reservation{Level: least}, nil
	}
	// Don't use a caller's context: the round trip serves several callers, and must not join a database transaction of any of them.
	err = l.store.Do(context.Background(), guard.Call{}, func(ctx context.Context) error {
		reserved, err = l.options.Store.Reserve(ctx, r)
		return guard.Broken(err)
	})
	l.logOutage(err)
	if err != nil {
		nextProbe, _ := guard.Outage(err)
		if s := l.store.Settings(); nextProbe == 0 {
			nextProbe = min(s.AttemptTimeout, s.BreakerOpen)
		}
		// Keep only the error's text, or the store's failure would be mistaken for a failure of the rate-limited dependency.
		return Reservation{}, guard.Unavailable(fmt.Errorf("its rate-limit-store is down: %s", err.Error()), nextProbe)
	}
	q.seen, q.roundTrip = bucket{level: reserved.Level + float64(reserved.Granted), updated: began}, time.Since(began)
	return reserved, nil
}

// logOutage logs the start and the end of an outage.
func (l *Limit) logOutage(err error) {
	switch down := err != nil; {
	case l.down.Swap(down) == down:
	case !down:
		l.log.Info("the rate-limit-store answers again, and the limit is shared")
	case l.settings.Fallback.Count > 0:
		l.log.Warn("the rate-limit-store is down; this process keeps to rate-limit-fallback until it is back", "error", err)
	default:
		l.log.Error("the rate-limit-store is down; no permit is granted until it is back, since there is no rate-limit-fallback", "error", err)
	}
}

func perSecond(r setting.Rate) float64 { return float64(r.Count) / r.Per.Seconds() }

func timeToDrain(level float64, r setting.Rate) time.Duration {
	return time.Duration(math.Ceil(max(level, 0) * float64(r.Per) / float64(r.Count)))
}
