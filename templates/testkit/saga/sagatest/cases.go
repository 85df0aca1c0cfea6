package sagatest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/worker/saga"
)

var errFault = errors.New("an injected failure")

var cases = map[string]func(*testing.T, *harness){
	"two replicas complete each saga once, in order": func(t *testing.T, h *harness) {
		ids := strings.Fields("a b c d e f g h i j")
		h.start(noFault)
		h.start(noFault)
		for _, id := range ids {
			h.begin(id)
		}
		for _, id := range ids {
			h.wantCompleted(id)
		}
		if started, err := h.saga.Start(t.Context(), "a", data{}); started || err != nil {
			t.Errorf("a second start gave %v, %v", started, err)
		}
	},
	"one that starts in a transaction exists only if that commits": func(t *testing.T, h *harness) {
		h.start(noFault)
		for id, outcome := range map[string]error{"kept": nil, "dropped": errFault} {
			err := h.Tx(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
				_, err := h.saga.StartTx(ctx, tx, id, data{})
				return errors.Join(err, outcome)
			})
			if !errors.Is(err, outcome) {
				t.Fatal(err)
			}
		}
		h.wantCompleted("kept")
		h.WantRows("resgen_sagas", 1)
	},
	"a start joins its context's transaction, and refuses another store's": func(t *testing.T, h *harness) {
		_ = h.Tx(t.Context(), func(ctx context.Context, _ *sql.Tx) error {
			if started, err := h.saga.Start(ctx, "rolled back", data{}); !started {
				t.Error(err)
			}
			return errFault
		})
		if h.Replica().Tx(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
			_, err := h.saga.StartTx(ctx, tx, "foreign", data{})
			return err
		}) == nil {
			t.Error("another store's transaction was accepted")
		}
		h.WantRows("resgen_sagas", 0)
	},
	"a handler may repeat a start, but not with other data": func(t *testing.T, h *harness) {
		ctx := guard.WithWork(t.Context(), guard.Work{Key: "message"})
		for i, want := range []error{nil, nil, guard.ErrKeyReused} {
			if _, err := h.saga.Start(ctx, "a", data{Actions: i / 2}); !errors.Is(err, want) {
				t.Errorf("start %d gave %v, want %v", i, err, want)
			}
		}
	},
	"the store joins OnCommit work, which may add more": func(_ *testing.T, h *harness) {
		replica := h.Replica()
		h.startOn(replica, func(_ context.Context, _ string, step *saga.Step) error {
			step.OnCommit(func(context.Context, *sql.Tx) error {
				step.OnCommit(func(ctx context.Context, _ *sql.Tx) error {
					if _, err := replica.Exec(ctx, "INSERT INTO effects (id) VALUES ('joined')"); err != nil || step.Attempt > 1 {
						return err
					}
					return errFault
				})
				return nil
			})
			return nil
		})
		h.begin("a")
		h.wantCompleted("a")
		h.WantRows("effects WHERE id = 'joined'", len(h.spec.Steps))
	},
	"a rejection of nil undoes the step too": func(_ *testing.T, h *harness) {
		h.start(failing("do "+h.last, saga.Reject(nil)))
		h.begin("a")
		h.wantEnd("a", saga.Compensated, h.allButLast(), h.spec.Steps)
		h.WantRows("resgen_sagas WHERE failure LIKE '%pass it the reason%'", 1)
	},
	"a rejection undoes the steps before it, in reverse": func(_ *testing.T, h *harness) {
		h.start(func(ctx context.Context, action string, step *saga.Step) error {
			return failing("do "+step.ID, saga.Reject(errFault))(ctx, action, step)
		})
		for i, step := range h.spec.Steps {
			h.begin(step)
			h.wantEnd(step, saga.Compensated, h.spec.Steps[:i], h.spec.Steps[:i])
		}
	},
	"a step that fails, panics and times out is undone too, under stable keys": func(t *testing.T, h *harness) {
		h.settings.StepTimeout = time.Second
		keys := make(chan string, 4*h.settings.MaxAttempts)
		h.start(func(ctx context.Context, action string, step *saga.Step) error {
			key, _ := guard.Key(guard.WithOperation(ctx, "charge"))
			if action == "undo "+h.last {
				forward, _ := step.ForwardKey("charge")
				keys <- forward
				keys <- key
			}
			if step.InDoubt != (action == "undo "+h.last) {
				t.Errorf("%s has InDoubt %v", action, step.InDoubt)
			}
			if action != "do "+h.last {
				return nil
			}
			switch keys <- key; step.Attempt {
			case 1:
				return errFault
			case 2:
				panic(errFault)
			}
			<-ctx.Done()
			return ctx.Err()
		})
		h.begin("a")
		h.wantEnd("a", saga.Compensated, h.allButLast(), h.spec.Steps)
		if len(keys) != 5 || len(slices.Compact([]string{<-keys, <-keys, <-keys, <-keys, <-keys})) != 2 {
			t.Error("want one key for the three attempts, which their compensation can look up, and another for its own call")
		}
	},
	"a rejection after a lost reply leaves the step in doubt": func(_ *testing.T, h *harness) {
		h.start(func(ctx context.Context, action string, step *saga.Step) error {
			if step.Attempt == 1 || action != "do "+h.last { // a slow store can make any step run again
				return failing("do "+h.last, errFault)(ctx, action, step)
			}
			return saga.Reject(errFault)
		})
		h.begin("a")
		h.wantEnd("a", saga.Compensated, h.allButLast(), h.spec.Steps)
	},
	"a rejection by OnCommit work, or of a call that timed out, leaves the step in doubt": func(_ *testing.T, h *harness) {
		h.start(func(_ context.Context, action string, step *saga.Step) error {
			switch {
			case action != "do "+h.last:
			case step.ID == "timed out":
				return saga.Reject(&guard.Error{Dependency: "payments", Reason: guard.ErrTimeout, Attempts: 1})
			default:
				step.OnCommit(func(context.Context, *sql.Tx) error { return saga.Reject(errFault) })
			}
			return nil
		})
		for _, id := range []string{"timed out", "refused on commit"} {
			h.begin(id)
			h.wantEnd(id, saga.Compensated, h.allButLast(), h.spec.Steps)
		}
	},
	"a Retry-After of years holds a step up for backoff-max only": func(_ *testing.T, h *harness) {
		payments := guard.New("payments", h.Settings(), h.Log)
		h.start(func(ctx context.Context, action string, step *saga.Step) error {
			if action != "do "+h.last || step.Attempt > 1 {
				return nil
			}
			return payments.Do(ctx, guard.Call{}, func(context.Context) error { return guard.Throttled(errFault, 100_000*time.Hour) })
		})
		h.begin("a")
		h.wantCompleted("a")
	},
	"transient errors and an open breaker are retried forward": func(_ *testing.T, h *harness) {
		var shed atomic.Int64
		h.start(func(_ context.Context, _ string, step *saga.Step) error {
			switch {
			case shed.Add(1) <= int64(2*h.settings.MaxAttempts):
				return &guard.Error{Dependency: "payments", Reason: guard.ErrOpen}
			case step.Attempt == 1:
				step.OnCommit(func(context.Context, *sql.Tx) error { return errFault })
			}
			return nil
		})
		h.begin("a")
		h.wantCompleted("a")
	},
	"a compensation that keeps failing parks the saga, until it is resumed or skipped": func(t *testing.T, h *harness) {
		var fixed atomic.Bool
		replica := h.Replica()
		worker := h.worker(replica, h.spec.Steps, func(_ context.Context, action string, _ *saga.Step) error {
			if action == "do "+h.last || action == "undo "+h.last && !fixed.Load() {
				return errFault
			}
			return nil
		})
		replica.StartProcess(worker.Run)
		h.begin("resumed")
		h.begin("skipped")
		h.awaitParked("resumed")
		if status := h.awaitParked("skipped"); status.Attempts != h.settings.MaxAttempts || status.LastError != errFault.Error() {
			t.Error(status)
		}
		h.Eventually(func() error {
			if worker.Check(t.Context()) == nil {
				return errors.New("readiness doesn't show the parked sagas")
			}
			return nil
		})
		fixed.Store(true)
		if err := errors.Join(h.saga.Resume(t.Context(), "resumed"), h.saga.Skip(t.Context(), "skipped")); err != nil {
			t.Fatal(err)
		}
		h.wantEnd("resumed", saga.Compensated, h.allButLast(), h.spec.Steps)
		h.wantEnd("skipped", saga.Compensated, h.allButLast(), h.allButLast())
		h.Eventually(func() error { return worker.Check(t.Context()) })
	},
	"another replica continues after a crash, and the first can no longer commit": func(_ *testing.T, h *harness) {
		reached, resume := make(chan struct{}), make(chan struct{})
		replica := h.Replica()
		frozen := h.startOn(replica, func(_ context.Context, action string, _ *saga.Step) error {
			if action == "do "+h.last {
				close(reached)
				<-resume
			}
			return nil
		})
		h.begin("a")
		<-reached
		frozen.Signal()
		replica.Link.Cut()
		h.start(noFault)
		h.wantCompleted("a")
		replica.Link.Heal()
		time.Sleep(h.Settings().BreakerOpen)
		close(resume)
		_ = frozen.Wait() // once this returns, the frozen replica has tried to record its step
		h.wantCompleted("a")
	},
	"a step whose commit loses its reply is not repeated": func(_ *testing.T, h *harness) {
		replica := h.Replica()
		h.startOn(replica, noFault)
		replica.Link.LoseReplyOnce("commit")
		h.begin("a")
		h.wantCompleted("a")
	},
	"at SIGTERM the current step finishes, and no other begins": func(t *testing.T, h *harness) {
		reached, signalled := make(chan struct{}), make(chan struct{})
		p := h.start(func(ctx context.Context, _ string, _ *saga.Step) error {
			close(reached)
			<-signalled
			return ctx.Err()
		})
		h.begin("a")
		<-reached
		p.Signal()
		close(signalled)
		if err := p.Wait(); err != nil {
			t.Error(err)
		}
		h.WantRows("effects", 1)
		h.WantRows("resgen_sagas WHERE holder IS NULL AND tries = 0", 1)
		h.start(noFault)
		h.wantCompleted("a")
	},
	"a step that outlasts the shutdown grace is reported, and costs no attempt": func(t *testing.T, h *harness) {
		reached := make(chan struct{})
		p := h.start(func(ctx context.Context, _ string, _ *saga.Step) error {
			close(reached)
			<-ctx.Done()
			return ctx.Err()
		})
		h.begin("a")
		<-reached
		p.EndGrace()
		if p.Wait() == nil {
			t.Error("nothing says that a step was abandoned")
		}
		h.WantRows("resgen_sagas WHERE holder IS NULL AND tries = excused AND state = 'running'", 1)
	},
	"a step that keeps killing its process starts the compensation": func(_ *testing.T, h *harness) {
		h.begin("a")
		h.Must("UPDATE resgen_sagas SET holder = 'dead', tries = $1", 2*h.settings.MaxAttempts)
		h.start(noFault)
		h.wantEnd("a", saga.Compensated, nil, h.spec.Steps[:1])
	},
	"a saga keeps the steps that it started with, and parks at one that no replica has": func(t *testing.T, h *harness) {
		h.settings.MaxAttempts = 1
		older := h.spec
		older.Steps = append([]string{"no longer listed"}, h.spec.Steps...)
		if _, err := saga.New(h.Store, older, h.settings, h.Log).Start(t.Context(), "old", data{}); err != nil {
			t.Fatal(err)
		}
		without := h.start(noFault)
		if status := h.awaitParked("old"); !strings.Contains(status.LastError, "retired-steps") {
			t.Error(status)
		}
		without.Signal()
		with := h.Replica()
		with.StartProcess(h.worker(with, older.Steps, noFault).Run)
		if err := h.saga.Resume(t.Context(), "old"); err != nil {
			t.Fatal(err)
		}
		h.begin("new")
		h.wantEnd("old", saga.Completed, older.Steps, nil)
		h.wantCompleted("new")
	},
	"no more than concurrency are taken at once": func(t *testing.T, h *harness) {
		var inside sync.WaitGroup
		inside.Add(h.settings.Concurrency)
		for i := range 2 * h.settings.Concurrency {
			h.begin(fmt.Sprint(i))
		}
		h.start(func(ctx context.Context, _ string, _ *saga.Step) error {
			inside.Done()
			<-t.Context().Done()
			return errFault
		})
		inside.Wait()
		time.Sleep(3 * h.settings.PollInterval)
		h.WantRows("resgen_sagas WHERE holder IS NOT NULL", h.settings.Concurrency)
	},
	"only sagas that ended long ago are swept": func(t *testing.T, h *harness) {
		h.start(func(_ context.Context, _ string, step *saga.Step) error {
			if step.ID == "parked" {
				return saga.ErrUnwritten
			}
			return nil
		})
		for _, id := range []string{"old", "recent", "parked"} {
			h.begin(id)
		}
		h.wantCompleted("old")
		h.wantCompleted("recent")
		h.awaitParked("parked")
		h.Must("UPDATE resgen_sagas SET ended_at = ended_at - $1, parked_at = parked_at - $1, started_at = 0 WHERE id <> 'recent'",
			2*h.settings.Sweep.Retention.Milliseconds())
		h.Eventually(func() error {
			if _, err := h.saga.Status(t.Context(), "old"); !errors.Is(err, saga.ErrNotFound) {
				return fmt.Errorf("the old one is still there (error %w)", err)
			}
			return nil
		})
		h.WantRows("resgen_sagas", 2)
	},
}
