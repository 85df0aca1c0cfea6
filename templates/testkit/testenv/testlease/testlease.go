// Package testlease runs the real worker of a job or a saga for one attempt at a time.
package testlease

import (
	"context"
	"errors"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/testenv"
	"github.com/resgen/resgen/templates/worker/lease"
)

// Worker is the worker of one job or saga, which the service no longer runs in the background.
type Worker struct {
	env       *testenv.Env
	store     *sqlstore.Store
	worker    service.Worker
	service   string
	component Component
}

// Component is a job or a saga.
type Component interface {
	Name() string
	SetObserver(lease.Observer)
}

// New removes the component's worker from the service, so that it runs only in Attempt. Call it before the service runs.
func New(env *testenv.Env, svc *service.Service, store *sqlstore.Store, c Component) *Worker {
	return &Worker{env: env, store: store, worker: svc.RemoveWorker(c.Name()), service: svc.Name(), component: c}
}

// Update runs an SQL UPDATE on the component's rows in a table. changes is the SET clause, and condition is added to the WHERE
// clause. The placeholders for args start at $3.
func (w *Worker) Update(table, changes, condition string, args ...any) {
	query := "UPDATE " + table + " SET " + changes + " WHERE service = $1 AND component = $2 AND " + condition
	if _, err := w.store.Exec(w.env.Context(), query, append([]any{w.service, w.component.Name()}, args...)...); err != nil {
		w.env.Error(err)
	}
}

// Attempt runs the worker until the user's code has returned once and its result is recorded. It returns that result.
//
// With loseSuccess, a success is not recorded: the lease in the table is taken away first, as when a replica is
// paused for too long. The next attempt then repeats the work.
func (w *Worker) Attempt(table string, loseSuccess bool) error {
	w.env.Helper()
	if w.worker == nil {
		w.env.Fatalf("ROLE leaves %s out, so it can't run", w.component.Name())
	}
	intake, stop := context.WithTimeout(w.env.Context(), testenv.Timeout)
	defer stop()
	result := errors.New("no attempt was due")
	w.component.SetObserver(func(ctx context.Context, step string) (context.Context, func(error)) {
		// A saga's worker keeps polling while a step runs, and would take a saga that the step starts, or this one once its lease
		// is taken away. A job's worker doesn't, and stopping it this early would make Run.Stopping true in the handler.
		if isSaga := step != ""; isSaga {
			stop()
		}
		return ctx, func(err error) {
			if result = err; err == nil && loseSuccess {
				w.Update(table, "holder = NULL, wake_at = 0, excused = excused + 1", "holder IS NOT NULL")
			}
			stop()
		}
	})
	if err := w.worker.Run(intake, w.env.Context()); err != nil {
		w.env.Fatal(err)
	}
	if errors.Is(result, guard.ErrNoKey) { // a call had no idempotency key, which no retry can fix, so always fail the test
		w.env.Fatal("the handler would fail in production:", result)
	}
	return result
}
