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
	// Guard returns the guard of the store's client. The limit copies its name, timeouts and breaker settings, but
	// doesn't send reservations through it.
	Guard() *guard.Guard
	// Reserve atomically lowers a bucket's level for the time that has passed, and then adds the granted permits. It must
	// not join a database transaction in ctx, or wait for one.
	Reserve(ctx context.Context, r Request) (Reservation, error)
}

// Request asks for permits from one bucket. Each permit raises the bucket's level by one.
type Request struct {
	Service, Component string
	PerSecond          float64 // how fast the bucket drains
	MaxLevel           float64 // no permit is granted while the level is above this
	Permits            int
}

// Reservation is the result of a Request.
type Reservation struct {
	Level   float64 // before these permits were added
	Granted int     // from zero to Request.Permits
}

// InMemory returns a Store that only this process uses. g is the guard of the database or Redis client that it replaces.
func InMemory(g *guard.Guard) Store { return &memory{guard: g, buckets: map[[2]string]bucket{}} }

type memory struct {
	guard *guard.Guard

	mu      sync.Mutex
	buckets map[[2]string]bucket
}

func (m *memory) Guard() *guard.Guard { return m.guard }

// Reserve is the reference calculation. The Redis and PostgreSQL stores repeat it in Lua and in SQL.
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

// bucket measures its level in permits instead of time, so a changed rate applies at once to the permits already reserved.
type bucket struct {
	level   float64
	updated time.Time
}

// levelAt returns the level at the given time. It is negative once the bucket has drained.
func (b bucket) levelAt(now time.Time, perSecond float64) float64 {
	return b.level - perSecond*now.Sub(b.updated).Seconds()
}
