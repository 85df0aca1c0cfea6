// Package jobtest tests a scheduled job with competing replicas, failures, lost leases and shutdowns.
package jobtest

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/worker/job"
	"github.com/resgen/resgen/templates/worker/lease"
)

// settings returns the job settings that this package uses. They are for tests only, and the service never sees them.
// The interval is so long that only the first run falls inside a test.
func settings() job.Settings {
	return job.Settings{Interval: 1_000_000 * time.Hour, Limits: job.Limits{
		RunTimeout: time.Minute,
		Settings:   lease.Settings{Lease: 3 * time.Second, MaxAttempts: 3, BackoffBase: 20 * time.Millisecond, BackoffMax: 40 * time.Millisecond, Jitter: 0.25},
	}}
}

// Run tests the job on SQLite, with handlers of its own.
func Run(t *testing.T, spec job.Spec) { RunOn(t, sqlstoretest.SQLiteOnTestClock(), spec) }

// RunOn tests the job on any database.
func RunOn(t *testing.T, db sqlstoretest.Database, spec job.Spec) {
	db.Run(t, sqlstoretest.Bare, sqlstoretest.WithSetup(cases, func(t *testing.T, f *sqlstoretest.Fixture) *harness {
		h := &harness{Fixture: f, t: t, spec: spec, settings: settings()}
		f.UseTable(sqlstore.JobsTable)
		f.AwaitHealthy()
		f.Must("CREATE TABLE effects (note TEXT)")
		return h
	}))
}

// harness is a database for replicas to share, with a connection that never fails.
type harness struct {
	*sqlstoretest.Fixture
	t        *testing.T
	spec     job.Spec
	settings job.Settings
}

func (h *harness) jobOn(f *sqlstoretest.Fixture) *job.Job {
	return job.New(f.Store, h.spec, h.settings.Limits, h.settings, f.Log)
}

// start runs the job's worker in a new replica.
func (h *harness) start(handle job.Handler) sqlstoretest.Process {
	return h.startOn(h.Replica(), handle)
}

// startOn runs the job's worker in the given replica, for a case that queries through that replica or cuts its connection.
func (h *harness) startOn(replica *sqlstoretest.Fixture, handle job.Handler) sqlstoretest.Process {
	return replica.StartProcess(h.jobOn(replica).Worker(handle).Run)
}

func (h *harness) await(what string, holds func(job.Status) bool) (status job.Status) {
	h.t.Helper()
	h.Eventually(func() (err error) {
		if status, err = h.jobOn(h.Fixture).Status(h.t.Context()); err == nil && !holds(status) {
			return fmt.Errorf("want %s, have %s", what, status)
		}
		return err
	})
	return status
}

func (h *harness) awaitSuccess() job.Status {
	h.t.Helper()
	return h.await("a success", func(s job.Status) bool { return !s.LastSuccess.IsZero() })
}

func (h *harness) awaitGivingUp() job.Status {
	h.t.Helper()
	return h.await("the run given up", func(s job.Status) bool { return s.Due.After(time.Now()) })
}

func insertEffect(ctx context.Context, tx *sql.Tx, text string) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES ($1)", text)
	return err
}

// insertingHandler returns a handler that commits one row with the text to the table effects.
func insertingHandler(text string) job.Handler {
	return func(ctx context.Context, run *job.Run) error {
		return run.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return insertEffect(ctx, tx, text) })
	}
}

// nextBatch commits one more row, and appends an "x" to the run's saved progress.
func nextBatch(ctx context.Context, run *job.Run) error {
	return run.Advance(ctx, func(ctx context.Context, tx *sql.Tx) (string, error) {
		return run.Progress + "x", insertEffect(ctx, tx, "batch")
	})
}
