package fleetlimit

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// Store keeps leaky buckets, each of which drains on the store's own clock.
type Store interface {
	// Guard is that of the store's client. Its name and timeouts are used, but permits don't pass through it.
	Guard() *guard.Guard
	// Reserve atomically drains a bucket and adds to it. It must not join a transaction in ctx, or wait for one.
	Reserve(ctx context.Context, r Request) (Reservation, error)
}

// Request asks for permits from one bucket. Each permit raises the bucket's level by one.
type Request struct {
	Service, Component string
	PerSecond          float64 // how fast the bucket drains
	MaxLevel           float64 // no permit is granted while the level is above this
	Permits            int
}

// Reservation answers a Request.
type Reservation struct {
	Level   float64 // before these permits were added
	Granted int     // from zero to Request.Permits
}

// InMemory returns a store for this process alone, in place of the client that has the guard.
func InMemory(g *guard.Guard) Store { return &memory{guard: g, buckets: map[[2]string]bucket{}} }

type memory struct {
	guard *guard.Guard

	mu      sync.Mutex
	buckets map[[2]string]bucket
}

func (m *memory) Guard() *guard.Guard { return m.guard }

// Reserve has the arithmetic that the other stores repeat in Lua and in SQL.
func (m *memory) Reserve(_ context.Context, r Request) (Reservation, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := [2]string{r.Service, r.Component}
	now, b := time.Now(), m.buckets[key]
	level := max(0, b.levelAt(now, r.PerSecond))
	granted := max(0, min(float64(r.Permits), math.Floor(r.MaxLevel-level)+1))
	m.buckets[key] = bucket{level: level + granted, updated: now}
	return Reservation{Level: level, Granted: int(granted)}, nil
}

// bucket counts permits and not time, so a new rate applies at once to what is already reserved.
type bucket struct {
	level   float64
	updated time.Time
}

// levelAt is negative once the bucket has drained.
func (b bucket) levelAt(now time.Time, perSecond float64) float64 {
	return b.level - perSecond*now.Sub(b.updated).Seconds()
}
