// Package pgxjob lets a job's handler use pgx.Tx instead of *sql.Tx, when the job's store uses pgx.
package pgxjob

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/resgen/resgen/templates/client/pgxdb"
	"github.com/resgen/resgen/templates/worker/job"
)

// Run is a [job.Run] whose transactions are a pgx.Tx.
type Run struct {
	*job.Run
	db *pgxdb.DB
}

// Handler adapts a handler for the job's worker. The job's store must be db.
func Handler(db *pgxdb.DB, handle func(context.Context, *Run) error) job.Handler {
	return func(ctx context.Context, run *job.Run) error { return handle(ctx, &Run{run, db}) }
}

// Tx is [job.Run.Tx]: it commits only if this replica still holds the lease.
func (r *Run) Tx(ctx context.Context, work pgxdb.TxFunc) error {
	return r.Run.Tx(ctx, r.db.Work(work))
}

// Advance is [job.Run.Advance]: the progress that work returns commits with its writes.
func (r *Run) Advance(ctx context.Context, work func(ctx context.Context, tx pgx.Tx) (progress string, err error)) error {
	return r.Run.Advance(ctx, func(ctx context.Context, tx *sql.Tx) (string, error) { return work(ctx, r.db.PgxTx(tx)) })
}
