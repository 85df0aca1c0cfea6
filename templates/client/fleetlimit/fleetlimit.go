// Package fleetlimit holds a rate limit across all replicas of a service, with a leaky bucket in Redis or PostgreSQL.
//
// A process reserves permits in the store, and sleeps until they are due. It has one round trip in flight for requests
// and one for background work, and the callers that arrive meanwhile share the next. While the store is down no permit
// is granted, unless rate-limit-fallback gives the process a rate of its own.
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
	// Observe may be nil. It is called once for each limit, and its result once for each permit that is asked for.
	Observe func(component, store string) func(ctx context.Context, outcome Outcome, waited time.Duration)
}

// Outcome is how asking for a permit ended.
type Outcome string

// The outcomes.
const (
	Granted   Outcome = "granted"
	Refused   Outcome = "refused"    // none was due in time
	Fallback  Outcome = "fallback"   // granted under rate-limit-fallback
	StoreDown Outcome = "store_down" // refused while the store was down
)

// Settings are one limit's numbers.
type Settings struct {
	Rate     setting.Rate
	Fallback setting.Rate // this process's rate while the store is down; zero: no permits
	// Smooth spaces requests evenly. Otherwise they never wait, and may take a period's permits at once.
	Smooth bool
}

// Share makes the rate limit of a client or a publisher hold across all replicas. Call it before the first call.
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
	store     *guard.Guard // times each round trip, and stops making them while the store is down
	down      atomic.Bool
	fallback  Store // in memory

	requests, background queue
}

// New returns a limit, and doesn't reach the store yet.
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

// Acquire implements guard.SharedLimit. The zero deadline is none.
func (l *Limit) Acquire(ctx context.Context, maxWait time.Duration, deadline time.Time) error {
	return l.acquire(ctx, &l.requests, maxWait, deadline)
}

// AcquireInBackground implements guard.SharedLimit. Callers are served in order, and the process reserves only the
// next permit for them, so that a backlog of work doesn't use up the max-wait of requests.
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

// serve answers a queue's waiters until it is empty.
func (l *Limit) serve(q *queue) {
	for {
		most := math.MaxInt
		if q.inBackground { // one, or as many as fall due during a round trip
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

// reserve answers every waiter of a batch. It returns how many got a permit, and when the last of those is due.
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
			if q.inBackground { // at the earliest time, its permit would be due just as its wait ends, and could be wasted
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

// spacesOut is false for calls that may not wait, since the second of two that coincide would always be refused.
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

// fromStore skips the round trip if it is certain to grant nothing: other replicas can only have raised the level
// that the last one saw. So callers far above the limit don't pass their load on to the store.
func (l *Limit) fromStore(q *queue, r Request) (reserved Reservation, err error) {
	began := time.Now()
	if least := q.seen.levelAt(began, r.PerSecond); least > r.MaxLevel {
		return Reservation{Level: least}, nil
	}
	// No caller's context: the round trip serves several, and must not join the transaction of any.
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
		// Only the text is kept, or the store's failure would pass for that of the dependency.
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
