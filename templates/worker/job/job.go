// Package job runs scheduled work on one replica at a time.
//
// The replica that finds a run due takes a lease in the database. If that replica shuts down, the lease is released; if it
// is killed, the lease expires. Either way another replica continues the same run, so the work must be safe to repeat.
package job

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/lease"
)

var (
	// ErrLeaseLost is the error of a transaction that was rolled back because another replica has taken over the run.
	ErrLeaseLost = lease.ErrLost
	// ErrPaused is for a handler to return once Run.Stopping is true. Another replica continues the run, and the attempt isn't counted.
	ErrPaused = errors.New("the run was paused for a shutdown")
	// ErrUnwritten is what a newly generated handler returns. The run is skipped with a warning, and isn't recorded as a success.
	ErrUnwritten = errors.New("the job's Run is not written yet")

	errNoWorker = errors.New("this job.Run was not made by a worker, so it has no store; in a test, run the job through the project's test package")
)

// Spec names a job. The service and job names are part of its database row's key and of outgoing idempotency keys.
type Spec struct{ Service, Name string }

// Limits are a job's lease, retry and timeout settings, read from environment variables.
type Limits struct {
	lease.Settings
	RunTimeout time.Duration `env:"RUN_TIMEOUT"`
}

// Schedule says when runs are due. Every replica must get the same answers.
type Schedule interface {
	// First is the due time of a job that has never run.
	First(now time.Time) time.Time
	// Next is the first due time that is later than after.
	Next(after time.Time) time.Time
}

// Settings are read from the environment variables of a job that runs at an interval. They implement Schedule.
type Settings struct {
	Limits
	Interval time.Duration `env:"INTERVAL"`
}

// First is the start of the current interval, so a new job runs at once.
func (s Settings) First(now time.Time) time.Time { return now.Truncate(s.period()) }

// Next returns the next multiple of the interval, so that slow runs and restarts don't make the schedule drift.
func (s Settings) Next(after time.Time) time.Time { return s.First(after).Add(s.period()) }

// period is the interval at the precision of the store's clock.
func (s Settings) period() time.Duration {
	return max(s.Interval.Round(time.Millisecond), time.Millisecond)
}

// Handler does one attempt at a run.
type Handler = func(ctx context.Context, run *Run) error

// Run is one scheduled run, as one attempt sees it.
type Run struct {
	// Due is when the run was scheduled for. It is the same on every attempt, and idempotency keys derive from it.
	Due time.Time
	// Previous is Due of the last run that succeeded, or zero. Runs since then failed or were missed.
	Previous time.Time
	// Attempt counts from 1.
	Attempt int
	// Progress is what Advance last committed for this run, in this attempt or an earlier one.
	Progress string

	lease         *lease.Lease
	intake        context.Context
	unknownCommit error // set if a batch's commit had an unknown outcome; Progress may then be out of date
}

// Tx runs work in a transaction of the job's store, within the store's attempt-timeout. Calls to the store with work's
// context join the transaction. It commits only if this replica still holds the lease, and otherwise returns ErrLeaseLost.
func (r *Run) Tx(ctx context.Context, work sqlstore.TxFunc) error {
	if r.lease == nil {
		return errNoWorker
	}
	return r.lease.Tx(ctx, func(ctx context.Context, tx *sql.Tx) (lease.Columns, error) { return nil, work(ctx, tx) })
}

// Advance is Tx for one batch of a long run. The progress that work returns, such as the last id, commits with its writes.
// If the reply to a commit is lost, every later Advance fails. Return the error: the next attempt reads the stored progress.
func (r *Run) Advance(ctx context.Context, work func(ctx context.Context, tx *sql.Tx) (progress string, err error)) error {
	switch {
	case r.lease == nil:
		return errNoWorker
	case r.unknownCommit != nil:
		return r.unknownCommit
	case r.lease.Store.InTx(ctx):
		return errors.New("run.Advance commits its batch, so it can't run inside another transaction; call it with the context that Run was given")
	}
	var progress string
	err := r.lease.Tx(ctx, func(ctx context.Context, tx *sql.Tx) (_ lease.Columns, err error) {
		progress, err = work(ctx, tx)
		return lease.Columns{"progress": progress}, err
	})
	if err == nil {
		r.Progress = progress
	} else if errors.Is(err, sqlstore.ErrOutcomeUnknown) {
		r.unknownCommit = err
	}
	return err
}

// Stopping reports that the process is shutting down. A long run should then return ErrPaused between two batches.
func (r *Run) Stopping() bool { return r.intake != nil && r.intake.Err() != nil }

// Job is a job's record in the store. Any process may read its status or trigger a run, but only one with a Worker runs it.
type Job struct {
	spec     Spec
	limits   Limits
	schedule Schedule
	store    *sqlstore.Store
	now      string
	log      *slog.Logger
	wakeup   chan struct{}
	observer lease.Observer // may be nil
}

// New returns the job, and has the store create its table.
func New(store *sqlstore.Store, spec Spec, limits Limits, schedule Schedule, log *slog.Logger) *Job {
	store.UseTable(sqlstore.JobsTable)
	return &Job{
		spec: spec, limits: limits, schedule: schedule, store: store,
		now: store.Dialect().NowMillis, log: log.With("job", spec.Name), wakeup: make(chan struct{}, 1),
	}
}

// Name is the job's name in resgen.yaml.
func (j *Job) Name() string { return j.spec.Name }

// SetObserver sets the hook for metrics and traces. It must be called before a Worker runs.
func (j *Job) SetObserver(o lease.Observer) { j.observer = o }
