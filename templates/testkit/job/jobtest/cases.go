package jobtest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/worker/job"
)

var errFault = errors.New("an injected failure")

var cases = map[string]func(*testing.T, *harness){
	"of three replicas one runs it, for longer than its lease": func(t *testing.T, h *harness) {
		for range 3 {
			h.start(func(ctx context.Context, run *job.Run) error {
				if run.Attempt == 1 {
					time.Sleep(h.settings.Lease * 3 / 2)
				}
				return insertingHandler(strings.Repeat("x", run.Attempt))(ctx, run)
			})
		}
		if status := h.awaitSuccess(); !status.Due.Equal(h.settings.Next(status.LastSuccess)) {
			t.Errorf("the next run is not one interval on: %s", status)
		}
		h.WantRows("effects", 1)
		h.WantRows("effects WHERE note = 'x'", 1)
	},
	"a holder that lost its lease can't commit": func(t *testing.T, h *harness) {
		begun, resume, result := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		replica := h.Replica()
		frozen := h.startOn(replica, func(ctx context.Context, run *job.Run) error {
			close(begun)
			<-resume
			result <- insertingHandler("stale")(context.WithoutCancel(ctx), run) // like a frozen process, unaware that its lease expired
			return nil
		})
		<-begun
		replica.Link.Cut()
		frozen.Signal()
		h.start(insertingHandler("successor"))
		h.awaitSuccess()
		replica.Link.Heal()
		time.Sleep(h.Settings().BreakerOpen)
		close(resume)
		if err := <-result; !errors.Is(err, job.ErrLeaseLost) {
			t.Errorf("the stale holder's transaction gave %v", err)
		}
		h.WantRows("effects", 1)
		h.WantRows("effects WHERE note = 'successor'", 1)
	},
	"a holder that can't reach the store is stopped, and its successor continues from its progress": func(t *testing.T, h *harness) {
		begun, stopped := make(chan struct{}), make(chan error, 1)
		first := h.Replica()
		h.startOn(first, func(ctx context.Context, run *job.Run) error {
			if err := nextBatch(ctx, run); err != nil {
				return err
			}
			close(begun)
			<-ctx.Done()
			stopped <- context.Cause(ctx)
			return ctx.Err()
		})
		<-begun
		first.Link.Hang()
		h.start(func(ctx context.Context, run *job.Run) error {
			return insertingHandler("after "+run.Progress)(ctx, run)
		})
		h.awaitSuccess()
		if cause := <-stopped; !errors.Is(cause, job.ErrLeaseLost) {
			t.Errorf("the holder was stopped by %v", cause)
		}
		h.WantRows("effects WHERE note = 'after x'", 1)
	},
	"a batch whose commit loses its reply is not repeated": func(_ *testing.T, h *harness) {
		replica := h.Replica()
		var once sync.Once
		h.startOn(replica, func(ctx context.Context, run *job.Run) error {
			once.Do(func() { replica.Link.LoseReplyOnce("commit") })
			for len(run.Progress) < 3 {
				if err := nextBatch(ctx, run); err != nil {
					return err
				}
			}
			return nil
		})
		h.awaitSuccess()
		h.WantRows("effects", 3)
	},
	"nor is that batch repeated by a handler that carries on after the error": func(_ *testing.T, h *harness) {
		replica := h.Replica()
		h.startOn(replica, func(ctx context.Context, run *job.Run) error {
			if run.Progress != "" {
				return nil
			}
			replica.Link.LoseReplyOnce("commit")
			return errors.Join(nextBatch(ctx, run), nextBatch(ctx, run))
		})
		h.awaitSuccess()
		h.WantRows("effects", 1)
	},
	"an error, a panic and a timeout each cost an attempt, under one key": func(t *testing.T, h *harness) {
		h.settings.RunTimeout = time.Second
		keys := make(chan string, 2*h.settings.MaxAttempts)
		h.start(func(ctx context.Context, run *job.Run) error {
			key, err := guard.Key(guard.WithOperation(ctx, "report"))
			keys <- key
			switch {
			case !run.Due.Equal(h.settings.First(run.Due)): // the second run, which Trigger starts below
				return err
			case run.Attempt == 1:
				return errFault
			case run.Attempt == 2:
				panic(errFault)
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if status := h.awaitGivingUp(); !strings.Contains(status.LastError, "timeout") || !status.LastSuccess.IsZero() || len(keys) != 3 {
			t.Fatalf("after %d attempts: %s", len(keys), status)
		}
		if err := h.jobOn(h.Fixture).Trigger(t.Context()); err != nil {
			t.Fatal(err)
		}
		h.awaitSuccess()
		if distinct := slices.Compact([]string{<-keys, <-keys, <-keys, <-keys}); len(distinct) != 2 {
			t.Errorf("want one key for the attempts and another for the next run, have %q", distinct)
		}
	},
	"a call that is shed or switched off costs no attempt": func(_ *testing.T, h *harness) {
		h.settings.MaxAttempts = 1
		reasons := []error{guard.ErrOpen, guard.ErrFull, guard.ErrRateLimited, guard.ErrUnavailable, guard.ErrSwitchedOff}
		var calls atomic.Int64
		h.start(func(context.Context, *job.Run) error {
			if call := int(calls.Add(1)); call <= len(reasons) {
				return &guard.Error{Dependency: "payments", Reason: reasons[call-1]}
			}
			return nil
		})
		h.awaitSuccess()
	},
	"a run that pauses at SIGTERM continues elsewhere, with no attempt spent": func(t *testing.T, h *harness) {
		begun := make(chan struct{})
		first := h.start(func(ctx context.Context, run *job.Run) error {
			err := nextBatch(ctx, run)
			close(begun)
			for !run.Stopping() {
				time.Sleep(h.settings.BackoffBase)
			}
			return errors.Join(err, job.ErrPaused)
		})
		<-begun
		first.Signal()
		if err := first.Wait(); err != nil {
			t.Errorf("a pause was reported as %v", err)
		}
		h.WantRows("resgen_jobs WHERE holder IS NULL AND tries = excused AND progress = 'x'", 1)
		h.start(insertingHandler("rest"))
		h.awaitSuccess()
	},
	"a run that outlasts the shutdown grace is reported, and its lease released": func(t *testing.T, h *harness) {
		begun, testOver := make(chan struct{}), make(chan struct{})
		defer close(testOver)
		p := h.start(func(context.Context, *job.Run) error {
			close(begun)
			<-testOver
			return nil
		})
		<-begun
		p.EndGrace()
		if err := p.Wait(); err == nil {
			t.Error("nothing says that a run was abandoned")
		}
		h.WantRows("resgen_jobs WHERE holder IS NULL AND tries = excused AND previous_due IS NULL", 1)
	},
	"a run that keeps killing its process is given up": func(t *testing.T, h *harness) {
		h.await("a record", func(job.Status) bool { return true })
		h.Must("UPDATE resgen_jobs SET holder = 'dead', tries = $1", 2*h.settings.MaxAttempts)
		h.start(insertingHandler("again"))
		if status := h.awaitGivingUp(); !strings.Contains(status.LastError, "crashing") {
			t.Error(status)
		}
		h.WantRows("effects", 0)
	},
	"the store joins a batch, and a batch refuses to nest": func(t *testing.T, h *harness) {
		replica := h.Replica()
		h.startOn(replica, func(ctx context.Context, run *job.Run) error {
			return run.Advance(ctx, func(ctx context.Context, _ *sql.Tx) (string, error) {
				if _, err := replica.Exec(ctx, "INSERT INTO effects VALUES ('joined')"); err != nil || run.Attempt == 1 {
					return "", errors.Join(err, errFault)
				}
				if nextBatch(ctx, run) == nil {
					t.Error("a batch ran inside another")
				}
				return "done", insertingHandler("nested")(ctx, run)
			})
		})
		h.awaitSuccess()
		h.WantRows("effects", 2)
	},
	"an ignored key collision fails the run, and a later attempt counts as repeated": func(t *testing.T, h *harness) {
		h.start(func(ctx context.Context, run *job.Run) error {
			ctx = guard.WithOperation(ctx, "report")
			call, _ := h.Guard().ClaimKey(ctx, guard.Effect{})
			if _, inFlight := errors.AsType[*guard.InFlightError](call.Conflict(errFault, 0)); inFlight != (run.Attempt > 1) {
				t.Errorf("on attempt %d, in flight is %v", run.Attempt, inFlight)
			}
			_, _ = h.Guard().ClaimKey(ctx, guard.Effect{})
			_ = nextBatch(ctx, run)
			return nil
		})
		if status := h.awaitGivingUp(); !strings.Contains(status.LastError, "same key") {
			t.Error(status)
		}
		h.WantRows("effects", 0)
	},
	"a new schedule moves the next run": func(_ *testing.T, h *harness) {
		old := h.start(insertingHandler("old"))
		h.awaitSuccess()
		old.Signal()
		_ = old.Wait() // it is idle
		h.settings.Interval = time.Second
		h.start(insertingHandler("new"))
		h.await("a run on the new schedule", func(s job.Status) bool { return time.Since(s.LastSuccess) < time.Hour })
	},
	"it runs once the store is back": func(_ *testing.T, h *harness) {
		replica := h.Replica()
		h.startOn(replica, insertingHandler("done"))
		replica.Link.Cut()
		time.Sleep(h.settings.Lease)
		replica.Link.Heal()
		h.awaitSuccess()
	},
}
