package job

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/worker/lease"
)

// Worker competes with the other replicas for the job's runs. It is a service.Worker.
type Worker struct {
	job    *Job
	handle Handler
	// unwritten ensures that ErrUnwritten is logged only once.
	unwritten sync.Once
}

// Worker returns a worker that runs the job in this process.
func (j *Job) Worker(handle Handler) *Worker { return &Worker{job: j, handle: handle} }

// Run runs the job whenever it is due, until the intake context ends. If the work context ends during a run, Run releases
// the lease and returns an error.
func (w *Worker) Run(intake, work context.Context) error {
	for guard.Yield(intake); intake.Err() == nil; guard.Yield(intake) {
		wait, err := w.poll(intake, work)
		switch {
		case errors.Is(err, lease.ErrAbandoned):
			return fmt.Errorf("abandoned a run that was %w; another replica continues it", err)
		case err != nil && intake.Err() == nil:
			wait = w.job.store.NextTry(err)
			w.job.log.Warn("could not look for a run that is due", "error", err, "wait", wait)
		}
		select {
		case <-intake.Done():
		case <-w.job.wakeup:
		case <-time.After(wait):
		}
	}
	return nil
}

// poll makes an attempt if one is due, and says when to look again.
func (w *Worker) poll(intake, work context.Context) (wait time.Duration, err error) {
	// Poll regularly, since another replica may release the lease at any time, and an operator may trigger a run.
	longestWait := w.job.limits.Lease / budget.RenewalsPerLease

	status, err := w.job.Status(intake)
	if err != nil {
		return 0, err
	}
	if status.wake.After(status.now) {
		wake, err := w.job.followSchedule(intake, status)
		return min(wake.Sub(status.now), longestWait), err
	}
	runs, err := w.job.claim(work) // not intake: a claim cancelled by shutdown could leave a lease that nobody releases
	if len(runs) == 0 {
		return longestWait, err
	}
	return 0, w.attempt(intake, work, runs[0])
}

// attempt runs the handler once and records the result. It returns nil or lease.ErrAbandoned.
func (w *Worker) attempt(intake, work context.Context, c claimed) error {
	j, run := w.job, c.run
	log := j.log.With("due", run.Due, "attempt", run.Attempt)
	held := lease.Keep(work, c.Claim, log)
	run.lease, run.intake = held, intake

	var err error
	switch {
	case run.Stopping():
		err = ErrPaused
	case j.limits.KeepsCrashing(c.tries):
		err = lease.ErrKeepsCrashing
	default:
		identity := guard.Work{Service: j.spec.Service, Component: j.spec.Name, Key: strconv.FormatInt(run.Due.UnixMilli(), 10), Repeated: c.tries.Begun > 1}
		err = held.Try(j.observer, "", identity, j.limits.RunTimeout, func(ctx context.Context) error { return w.handle(ctx, &run) })
	}

	// Due times that passed meanwhile are skipped: a backlog of runs would only add to whatever made this one late.
	next := j.schedule.Next(later(c.at.Add(time.Since(c.Sent)), c.run.Due))
	nextRun := lease.Fresh().With(lease.Columns{"due_at": next.UnixMilli(), "wake_at": next.UnixMilli(), "progress": ""})
	switch {
	case err == nil:
		if held.Release(nextRun.With(lease.Columns{"previous_due": c.run.Due.UnixMilli()})) {
			log.Info("the run succeeded", "took", time.Since(c.Sent), "next", next)
		}
	case errors.Is(err, lease.ErrLost):
		log.Warn("the lease was lost, so the run was stopped; its next holder continues it")
		held.Release(nil) // in case the lease expired and no other replica has taken it
	case errors.Is(err, lease.ErrAbandoned), errors.Is(err, ErrPaused) && intake.Err() != nil:
		log.Info("releasing the unfinished run for another replica")
		held.Release(c.tries.Uncounted())
	case errors.Is(err, ErrUnwritten):
		w.unwritten.Do(func() { log.Warn("runs are skipped", "reason", err) })
		held.Release(nextRun.With(lease.Columns{"last_error": lease.Reason(err)}))
	default:
		if retry, wait := j.limits.Retry(c.tries, err); retry != nil {
			log.Warn("the run failed, and will be tried again", "error", err, "wait", wait)
			held.Release(retry)
		} else {
			log.Error("the run failed on its last attempt; the job runs again at its next due time", "error", err, "next", next)
			held.Release(nextRun.With(lease.Columns{"last_error": lease.Reason(err)}))
		}
	}
	if stuck := held.End(); stuck != nil || errors.Is(err, lease.ErrAbandoned) {
		return lease.ErrAbandoned
	}
	return nil
}
