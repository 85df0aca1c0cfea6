//resgen:optional

package sqlstore

import (
	"context"
	"database/sql"

	"github.com/resgen/resgen/templates/client/fleetlimit"
	"github.com/resgen/resgen/templates/client/guard"
)

// rateLimitsTable holds a leaky bucket for each shared rate limit. It is unlogged, so that a row isn't kept locked
// during a write to disk. A crash or a failover empties it, which resets every limit as if it had been idle.
var rateLimitsTable = Table{"resgen_rate_limits", `CREATE UNLOGGED TABLE resgen_rate_limits (
    service    TEXT NOT NULL,
    component  TEXT NOT NULL,
    level      DOUBLE PRECISION NOT NULL, -- permits that had not drained at updated_at
    granted    DOUBLE PRECISION NOT NULL, -- by the last update, for it to return
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (service, component)
);`}

// reserveSQL drains a bucket and takes permits from it. It reads the clock once it has the row's lock. If the clock
// has been set back, nothing drains.
const reserveSQL = `INSERT INTO resgen_rate_limits AS bucket (service, component, level, granted, updated_at)
SELECT $1, $2, granted, granted, extract(epoch FROM clock_timestamp()) * 1000
FROM (SELECT least($3::float8, floor($4::float8) + 1) AS granted) AS first
ON CONFLICT (service, component) DO UPDATE SET (level, granted, updated_at) = (
    SELECT drained + taken, taken, now
    FROM (SELECT extract(epoch FROM clock_timestamp())::float8 * 1000 AS now) AS clock,
        LATERAL (SELECT greatest(0, bucket.level - $5::float8 * greatest(0, now - bucket.updated_at) / 1000) AS drained) AS drain,
        LATERAL (SELECT greatest(0, least($3, floor($4 - drained) + 1)) AS taken) AS take)
RETURNING level - granted, granted::bigint`

// RateLimitTable returns a store that keeps other components' shared rate limits in this database. Call it before Start.
//
// Reserving a permit bypasses the bulkhead, so it can use the pool's spare connection while transactions hold all the others.
// With SQLite the limits are kept in memory: there is only one process, and a reservation would wait for its caller's write lock.
func (s *Store) RateLimitTable() fleetlimit.Store {
	if s.driver.SingleWriter {
		return fleetlimit.InMemory(s.guard)
	}
	s.UseTable(rateLimitsTable)
	return rateLimitStore{s}
}

type rateLimitStore struct{ store *Store }

func (l rateLimitStore) Guard() *guard.Guard { return l.store.guard }

func (l rateLimitStore) Reserve(ctx context.Context, r fleetlimit.Request) (reserved fleetlimit.Reservation, err error) {
	s := l.store
	if err := s.migrator.await(ctx); err != nil {
		return reserved, err
	}
	reserve := func(ctx context.Context, on querier) error {
		return on.QueryRowContext(ctx, reserveSQL, r.Service, r.Component, float64(r.Permits), r.MaxLevel, r.PerSecond).Scan(&reserved.Level, &reserved.Granted)
	}
	err = reserve(ctx, s.db)
	switch s.driver.classify(err) {
	case Conflict: // the database defaults to a stricter isolation level, under which concurrent updates fail
		err = s.transact(ctx, sql.TxOptions{Isolation: sql.LevelReadCommitted}, func() {},
			func(ctx context.Context, tx *sql.Tx) error { return reserve(ctx, tx) }).err
	case Unreachable:
		s.dropIdle()
	}
	return reserved, err
}
