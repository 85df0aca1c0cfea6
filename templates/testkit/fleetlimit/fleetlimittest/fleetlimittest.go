// Package fleetlimittest is the conformance suite for a store that holds a rate limit shared by all replicas. It runs several
// replicas of one client under one limit, and counts the calls that they make. Most of its rates are so low that no new permit
// becomes available during a test.
package fleetlimittest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/client/fleetlimit"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/testkit/guard/guardtest"
)

// Backend starts an empty store, and returns a function that connects one more replica to it.
type Backend func(*testing.T) (connect func() fleetlimit.Store)

// InMemory is the Backend for the in-memory store, which holds the limit when SQLite is used in place of PostgreSQL.
func InMemory(t *testing.T) func() fleetlimit.Store {
	store := fleetlimit.InMemory(guard.New("store", guardtest.Settings(), guardtest.Log(t)))
	return func() fleetlimit.Store { return store }
}

const (
	replicas = 3
	callers  = 20 // on each replica
	day      = 24 * time.Hour
)

// Run runs each case on an empty store.
func Run(t *testing.T, start Backend) {
	for name, test := range map[string]func(*fleet){
		"replicas share one limit":                 sharesOneLimit,
		"calls that may wait are spaced out":       spacesCalls,
		"handlers wait for their permits":          handlersWait,
		"services have a limit each":               separatesServices,
		"a higher rate applies at once":            followsNewRate,
		"no call is made while the store is down":  failsClosed,
		"the fallback rate holds while it is down": keepsToFallback,
	} {
		t.Run(name, func(t *testing.T) { test(&fleet{T: t, connect: start(t)}) })
	}
}

// fleet makes replicas whose store can be taken down.
type fleet struct {
	*testing.T
	connect func() fleetlimit.Store
	down    atomic.Bool
}

// faultyStore fails while its fleet's store is down.
type faultyStore struct {
	fleetlimit.Store
	down *atomic.Bool
}

func (s faultyStore) Reserve(ctx context.Context, r fleetlimit.Request) (fleetlimit.Reservation, error) {
	if s.down.Load() {
		return fleetlimit.Reservation{}, errors.New("injected outage")
	}
	return s.Store.Reserve(ctx, r)
}

func limitedTo(count int, per time.Duration) guard.Settings {
	s := guardtest.Settings()
	s.RateLimit, s.MaxConcurrent = setting.Rate{Count: count, Per: per}, callers
	return s
}

func (f *fleet) start(service string, s guard.Settings) (guards []*guard.Guard) {
	for range replicas {
		g := guard.New("partner", s, guardtest.Log(f))
		fleetlimit.Share(g, fleetlimit.Options{Service: service, Store: faultyStore{f.connect(), &f.down}, Log: guardtest.Log(f)})
		guards = append(guards, g)
	}
	return guards
}

// burst makes all replicas' calls at once, and checks how many were sent and that the others failed with the error reason.
func (f *fleet) burst(ctx context.Context, guards []*guard.Guard, want int64, reason error) {
	f.Helper()
	var sent atomic.Int64
	var calling sync.WaitGroup
	for _, g := range guards {
		for range callers {
			calling.Go(func() {
				err := g.Do(ctx, guard.Call{}, func(context.Context) error { sent.Add(1); return nil })
				if _, outage := guard.Outage(err); err != nil && (!errors.Is(err, reason) || outage != errors.Is(reason, guard.ErrUnavailable)) {
					f.Errorf("a call failed with %q (an outage: %t), want %v", err, outage, reason)
				}
			})
		}
	}
	if calling.Wait(); sent.Load() != want {
		f.Errorf("%d replicas sent %d calls, want %d", len(guards), sent.Load(), want)
	}
}

func sharesOneLimit(f *fleet) {
	f.burst(f.Context(), f.start("orders", limitedTo(10, day)), 10, guard.ErrRateLimited)
}

// paced checks that every call is sent, and no faster than the limit. A slow machine can only make that easier.
func (f *fleet) paced(ctx context.Context, maxWait time.Duration) {
	const spacing = 2 * time.Millisecond
	s := limitedTo(1, spacing)
	s.MaxWait = maxWait
	guards, began := f.start("orders", s), time.Now()
	f.burst(ctx, guards, replicas*callers, nil)
	if took, least := time.Since(began), (replicas*callers-2)*spacing; took < least {
		f.Errorf("the calls took %s, and the limit needs %s", took, least)
	}
}

func spacesCalls(f *fleet) { f.paced(f.Context(), guardtest.Never) }

func handlersWait(f *fleet) {
	f.paced(guard.WithWork(f.Context(), guard.Work{Service: "orders", Component: "handler", Key: "1"}), 0)
}

func separatesServices(f *fleet) {
	f.burst(f.Context(), f.start("orders", limitedTo(10, day)), 10, guard.ErrRateLimited)
	f.burst(f.Context(), f.start("billing", limitedTo(7, day)), 7, guard.ErrRateLimited)
}

func followsNewRate(f *fleet) {
	f.burst(f.Context(), f.start("orders", limitedTo(10, day)), 10, guard.ErrRateLimited)
	f.burst(f.Context(), f.start("orders", limitedTo(25, day)), 15, guard.ErrRateLimited)
}

func failsClosed(f *fleet) {
	guards := f.start("orders", limitedTo(10, day))
	f.down.Store(true)
	f.burst(f.Context(), guards, 0, guard.ErrUnavailable)
}

func keepsToFallback(f *fleet) {
	s := limitedTo(10, day)
	s.RateFallback = setting.Rate{Count: 3, Per: day}
	guards := f.start("orders", s)
	f.down.Store(true)
	f.burst(f.Context(), guards, replicas*3, guard.ErrRateLimited)
}
