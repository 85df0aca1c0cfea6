// Package sagatest tests a saga's steps with failures, crashes, lost replies and shutdowns.
package sagatest

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/worker/lease"
	"github.com/resgen/resgen/templates/worker/saga"
	"github.com/resgen/resgen/templates/worker/sweep"
)

// settings returns the saga settings that this package uses. They are for tests only, and the service never sees them.
func settings() saga.Settings {
	return saga.Settings{
		Concurrency: 3, StepTimeout: time.Minute, PollInterval: 200 * time.Millisecond,
		Settings: lease.Settings{Lease: 3 * time.Second, MaxAttempts: 3, BackoffBase: 20 * time.Millisecond, BackoffMax: 40 * time.Millisecond, Jitter: 0.25},
		Sweep:    sweep.Settings{Retention: time.Hour, Interval: time.Second, Batch: 2},
	}
}

// Run tests the saga's list of steps on SQLite, with test functions in place of the project's steps.
func Run(t *testing.T, spec saga.Spec) { RunOn(t, sqlstoretest.SQLiteOnTestClock(), spec) }

// RunOn tests the saga on any database.
func RunOn(t *testing.T, db sqlstoretest.Database, spec saga.Spec) {
	db.Run(t, sqlstoretest.Bare, sqlstoretest.WithSetup(cases, func(t *testing.T, f *sqlstoretest.Fixture) *harness {
		h := &harness{Fixture: f, t: t, spec: spec, settings: settings(), last: spec.Steps[len(spec.Steps)-1]}
		h.saga = saga.New(f.Store, spec, h.settings, f.Log)
		f.AwaitHealthy()
		f.Must("CREATE TABLE effects (id TEXT, position INTEGER, action TEXT)")
		return h
	}))
}

// harness is a database for replicas to share, with a connection that never fails.
type harness struct {
	*sqlstoretest.Fixture
	t        *testing.T
	spec     saga.Spec
	settings saga.Settings
	saga     *saga.Saga
	last     string // the name of the last step
}

// data counts a saga's actions. The count orders the rows of the table effects, and shows that the data passes from step to step.
type data struct{ Actions int }

// fault runs at the start of each action, "do NAME" or "undo NAME". If it returns nil, the action commits a row to the table effects.
type fault func(ctx context.Context, action string, step *saga.Step) error

func noFault(context.Context, string, *saga.Step) error { return nil }

// failing returns a fault that fails the wanted action every time.
func failing(wanted string, err error) fault {
	return func(_ context.Context, action string, _ *saga.Step) error {
		if action == wanted {
			return err
		}
		return nil
	}
}

func (f fault) stepFunc(action string) saga.Func[data] {
	return func(ctx context.Context, step *saga.Step, d *data) error {
		d.Actions++
		step.OnCommit(func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES ($1, $2, $3)", step.ID, d.Actions, action)
			return err
		})
		return f(ctx, action, step)
	}
}

// start runs the saga's worker in a new replica.
func (h *harness) start(f fault) sqlstoretest.Process { return h.startOn(h.Replica(), f) }

// startOn runs the saga's worker in the given replica, for a case that queries through that replica or cuts its connection.
func (h *harness) startOn(replica *sqlstoretest.Fixture, f fault) sqlstoretest.Process {
	return replica.StartProcess(h.worker(replica, h.spec.Steps, f).Run)
}

func (h *harness) worker(replica *sqlstoretest.Fixture, steps []string, f fault) *saga.Worker {
	var definitions []saga.Definition
	for _, name := range steps {
		definitions = append(definitions, saga.Define(name, f.stepFunc("do "+name), f.stepFunc("undo "+name)))
	}
	worker := saga.New(replica.Store, h.spec, h.settings, replica.Log).Worker(definitions...)
	replica.AwaitHealthy()
	return worker
}

func (h *harness) begin(id string) {
	h.t.Helper()
	if started, err := h.saga.Start(h.t.Context(), id, data{}); !started || err != nil {
		h.t.Fatalf("start %s: %v, %v", id, started, err)
	}
}

func (h *harness) await(id, what string, holds func(saga.Status) bool) (status saga.Status) {
	h.t.Helper()
	h.Eventually(func() (err error) {
		if status, err = h.saga.Status(h.t.Context(), id); err == nil && !holds(status) {
			return fmt.Errorf("want it %s, have %s", what, status)
		}
		return err
	})
	return status
}

func (h *harness) awaitParked(id string) saga.Status {
	h.t.Helper()
	return h.await(id, "parked", func(s saga.Status) bool { return !s.ParkedAt.IsZero() })
}

// wantEnd waits for a saga to end, and checks that exactly these steps were done in order, and these undone in reverse.
func (h *harness) wantEnd(id string, state saga.State, done, undone []string) {
	h.t.Helper()
	status := h.await(id, "ended", func(s saga.Status) bool { return s.State.Ended() })
	var want []string
	for _, step := range done {
		want = append(want, "do "+step)
	}
	for _, step := range slices.Backward(undone) {
		want = append(want, "undo "+step)
	}
	got, err := sqlstore.Query(h.t.Context(), h.Store, func(row sqlstore.Scanner) (action string, err error) {
		err = row.Scan(&action)
		return action, err
	}, "SELECT action FROM effects WHERE id = $1 ORDER BY position", id)
	if err != nil || status.State != state || !slices.Equal(got, want) {
		h.t.Errorf("%s: its effects are %q (error %v); want it %s with %q", status, got, err, state, want)
	}
}

func (h *harness) wantCompleted(id string) {
	h.t.Helper()
	h.wantEnd(id, saga.Completed, h.spec.Steps, nil)
}

// allButLast are the steps that are done when the last one fails.
func (h *harness) allButLast() []string { return h.spec.Steps[:len(h.spec.Steps)-1] }
