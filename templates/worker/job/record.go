package job

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/lease"
)

const thisJob = `service = $1 AND component = $2`

// ErrRunning means that a run has begun and not ended.
var ErrRunning = errors.New("a run is in progress")

// Status is a job's current state. Its times are by the database's clock.
type Status struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	// Due and Attempts describe the current run, or the next run if there is no current one.
	Due      time.Time `json:"due"`
	Attempts int       `json:"attempts"`
	Progress string    `json:"progress,omitempty"`
	// LastSuccess is the due time of the last run that succeeded, and LastError the last failure since then.
	LastSuccess time.Time `json:"last_success,omitzero"`
	LastError   string    `json:"last_error,omitempty"`

	now, wake time.Time
}

// Status reads the job's database row. If there is none, it inserts one with the first due time.
func (j *Job) Status(ctx context.Context) (Status, error) {
	status, err := j.read(ctx)
	if !errors.Is(err, sql.ErrNoRows) {
		return status, err
	}
	var now time.Time
	if err := j.store.QueryRow(ctx, `SELECT `+j.now).Scan(lease.Time(&now)); err != nil {
		return status, err
	}
	_, err = j.store.Exec(ctx, `INSERT INTO resgen_jobs (service, component, due_at, wake_at) VALUES ($1, $2, $3, $3) ON CONFLICT DO NOTHING`,
		j.spec.Service, j.spec.Name, j.schedule.First(now).UnixMilli())
	if err != nil {
		return status, err
	}
	return j.read(ctx)
}

func (j *Job) read(ctx context.Context) (Status, error) {
	s := Status{Name: j.spec.Name}
	err := j.store.QueryRow(ctx, `SELECT `+j.now+`, due_at, wake_at, previous_due, holder IS NOT NULL, tries - excused, progress,
			coalesce(last_error, '') FROM resgen_jobs WHERE `+thisJob, j.spec.Service, j.spec.Name).
		Scan(lease.Time(&s.now), lease.Time(&s.Due), lease.Time(&s.wake), lease.Time(&s.LastSuccess), &s.Running, &s.Attempts, &s.Progress, &s.LastError)
	s.Running = s.Running && s.wake.After(s.now)
	return s, err
}

// Trigger asks for a run now, or ends the backoff of one that failed. It returns ErrRunning while a replica is running the job.
func (j *Job) Trigger(ctx context.Context) error {
	if _, err := j.Status(ctx); err != nil {
		return err
	}
	// A new run needs a new due time, or its calls would reuse the idempotency keys of the previous run.
	err := j.store.QueryRow(ctx, `UPDATE resgen_jobs SET wake_at = `+j.now+`, due_at = CASE
				WHEN due_at <= `+j.now+` OR tries > 0 THEN due_at WHEN previous_due >= `+j.now+` THEN previous_due + 1 ELSE `+j.now+` END
			WHERE `+thisJob+` AND (holder IS NULL OR wake_at <= `+j.now+`) RETURNING due_at`, j.spec.Service, j.spec.Name).Scan(new(int64))
	if errors.Is(err, sql.ErrNoRows) {
		return ErrRunning
	}
	select {
	case j.wakeup <- struct{}{}:
	default:
	}
	return err
}

// followSchedule reschedules a future run that was planned by a version of the service with a different schedule.
func (j *Job) followSchedule(ctx context.Context, s Status) (wake time.Time, err error) {
	next := j.schedule.Next(later(s.now, s.LastSuccess))
	if !s.Due.After(s.now) || !s.Due.Equal(s.wake) || next.Equal(s.Due) {
		return s.wake, nil
	}
	_, err = j.store.Exec(ctx, `UPDATE resgen_jobs SET due_at = $3, wake_at = $3 WHERE `+thisJob+` AND due_at = $4 AND due_at > `+j.now+` AND tries = 0`,
		j.spec.Service, j.spec.Name, next.UnixMilli(), s.Due.UnixMilli())
	return next, err
}

// claimed is a run that this process has taken.
type claimed struct {
	lease.Claim
	run   Run
	tries lease.Tries
	at    time.Time // by the database's clock
}

// claim takes the lease on the run that is due. It returns no run if another replica took it first.
func (j *Job) claim(ctx context.Context) ([]claimed, error) {
	claim := lease.Claim{Store: j.store, Table: "resgen_jobs", Key: lease.Columns{"service": j.spec.Service, "component": j.spec.Name}, Period: j.limits.Lease}
	due := lease.Due{ID: "component", Limit: 1, Returning: j.now + ", due_at, previous_due, progress, tries, excused"}
	return lease.Take(ctx, &claim, due, func(row sqlstore.Scanner) (claimed, error) {
		c := claimed{Claim: claim}
		err := row.Scan(lease.Time(&c.at), lease.Time(&c.run.Due), lease.Time(&c.run.Previous), &c.run.Progress, &c.tries.Begun, &c.tries.Excused)
		c.run.Attempt = c.tries.Attempt()
		return c, err
	})
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
