//resgen:optional

package sqlstore

import (
	"context"
	"database/sql"

	"github.com/resgen/resgen/templates/client/fleetlimit"
	"github.com/resgen/resgen/templates/client/guard"
)

// rateLimitsTable is unlogged, so that a permit holds its row's lock for no write to disk. A crash or a failover
// empties it, which makes every limit start as if idle.
var rateLimitsTable = Table{"resgen_rate_limits", `CREATE UNLOGGED TABLE resgen_rate_limits (
    service    TEXT NOT NULL,
    component  TEXT NOT NULL,
    level      DOUBLE PRECISION NOT NULL, -- permits that had not drained at updated_at
    granted    DOUBLE PRECISION NOT NULL, -- by the last update, for it to return
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (service, component)
);`}

// reserveSQL reads the clock once it has the row's lock. A clock that has been set back drains nothing.
const reserveSQL = `INSERT INTO resgen_rate_limits AS bucket (service, component, level, granted, updated_at)
SELECT $1, $2, granted, granted, extract(epoch FROM clock_timestamp()) * 1000
FROM (SELECT least($3::float8, floor($4::float8) + 1) AS granted) AS first
ON CONFLICT (service, component) DO UPDATE SET (level, granted, updated_at) = (
    SELECT drained + taken, taken, now
    FROM (SELECT extract(epoch FROM clock_timestamp())::float8 * 1000 AS now) AS clock,
        LATERAL (SELECT greatest(0, bucket.level - $5::float8 * greatest(0, now - bucket.updated_at) / 1000) AS drained) AS drain,
        LATERAL (SELECT greatest(0, least($3, floor($4 - drained) + 1)) AS taken) AS take)
RETURNING level - granted, granted::bigint`

// RateLimitTable keeps other components' rate limits in this database. Call it before Start.
//
// Permits bypass the bulkhead, and so can use the pool's spare connection while transactions hold all the others.
// SQLite has one process to limit, and a permit would wait for its caller's write lock, so there they are kept in memory.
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
	case Conflict: // the database's default isolation level is a stricter one, under which concurrent updates fail
		err = s.transact(ctx, sql.TxOptions{Isolation: sql.LevelReadCommitted}, func() {},
			func(ctx context.Context, tx *sql.Tx) error { return reserve(ctx, tx) }).err
	case Unreachable:
		s.dropIdle()
	}
	return reserved, err
}
