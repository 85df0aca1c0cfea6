// Package sweep deletes expired rows from resgen's tables, for one component (such as a consumer or a saga) at a time.
package sweep

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// Table describes what is swept. Its names go into SQL as they are.
type Table struct {
	Name string
	// Owner is the column that names the component, and Key the rest of the primary key after service and Owner.
	Owner, Key string
	// Since is the column from which a row's age counts. A row stays for as long as that is NULL.
	Since string
}

// Settings say what has expired, and how it is deleted.
type Settings struct {
	Retention time.Duration `env:"RETENTION"`
	Interval  time.Duration `env:"SWEEP_INTERVAL"`
	Batch     int           `env:"SWEEP_BATCH"`
}

// Sweeper deletes rows that are older than the retention by the database's clock.
// Any number of replicas may run one: each skips the rows that another is deleting.
type Sweeper struct {
	store              *sqlstore.Store
	service, component string
	settings           Settings
	statement          string
	log                *slog.Logger
}

// New returns the sweeper of one component's rows.
func New(store *sqlstore.Store, table Table, service, component string, settings Settings, log *slog.Logger) *Sweeper {
	dialect := store.Dialect()
	return &Sweeper{
		store: store, service: service, component: component, settings: settings, log: log,
		// Without MATERIALIZED, PostgreSQL may run the subquery once for each row, and exceed the limit.
		statement: fmt.Sprintf(`WITH expired AS MATERIALIZED (
				SELECT service, %[2]s, %[3]s FROM %[1]s WHERE service = $1 AND %[2]s = $2 AND %[4]s < %[5]s - $3
				ORDER BY %[4]s LIMIT $4 %[6]s)
			DELETE FROM %[1]s WHERE (service, %[2]s, %[3]s) IN (SELECT * FROM expired)`,
			table.Name, table.Owner, table.Key, table.Since, dialect.NowMillis, dialect.SkipLocked),
	}
}

// Maintain sweeps at once, so that a short-lived process sweeps too, and then every sweep-interval until ctx ends.
func (s *Sweeper) Maintain(ctx context.Context) {
	for ticks := time.Tick(s.settings.Interval); ; {
		deleted, err := s.Sweep(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.log.Warn("sweeping expired records failed; the next sweep deletes them", "deleted", deleted, "error", err)
		case deleted > 0:
			s.log.Info("swept expired records", "deleted", deleted)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// pauseFactor multiplies a batch's duration to give the pause before the next batch. So deleting a backlog takes a third of
// one connection's time, and leaves capacity for the handlers.
const pauseFactor = 2

// Sweep deletes all that has expired, sweep-batch rows in each transaction.
func (s *Sweeper) Sweep(ctx context.Context) (deleted int64, err error) {
	for {
		began := time.Now()
		result, err := s.store.Exec(ctx, s.statement, s.service, s.component, s.settings.Retention.Milliseconds(), s.settings.Batch)
		if err != nil {
			return deleted, err
		}
		batch, err := result.RowsAffected()
		deleted += batch
		if err != nil || batch < int64(s.settings.Batch) {
			return deleted, err
		}
		select {
		case <-time.After(pauseFactor * time.Since(began)):
		case <-ctx.Done():
			return deleted, ctx.Err()
		}
	}
}
