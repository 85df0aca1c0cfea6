package saga

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/lease"
	"github.com/resgen/resgen/templates/worker/sweep"
)

var table = sweep.Table{Name: "resgen_sagas", Owner: "component", Key: "id", Since: "ended_at"}

// Worker runs the steps of sagas that are due, whichever replica started them. It is a service.Worker.
type Worker struct {
	saga  *Saga
	steps map[string]Definition

	busy, abandoned, parked atomic.Int64
}

// Worker returns a worker that runs the saga's steps in this process.
func (s *Saga) Worker(steps ...Definition) *Worker {
	w := &Worker{saga: s, steps: map[string]Definition{}}
	for _, step := range steps {
		w.steps[step.name] = step
	}
	return w
}

// Check is for /readyz. It fails if any saga was parked (waiting for an operator) at the last periodic count.
func (w *Worker) Check(context.Context) error {
	if parked := w.parked.Load(); parked > 0 {
		return fmt.Errorf("%d parked; `%s list %s` shows why", parked, CommandName, w.saga.spec.Name)
	}
	return nil
}

// Run runs steps until the intake context ends. If the work context ends while steps are running, Run releases their
// sagas' leases and returns an error.
func (w *Worker) Run(intake, work context.Context) error {
	s := w.saga
	var running sync.WaitGroup
	running.Go(func() {
		sweep.New(s.store, table, s.spec.Service, s.spec.Name, s.settings.Sweep, s.log).Maintain(intake)
	})
	running.Go(func() { w.watchParked(intake) })

	for guard.Yield(intake); intake.Err() == nil; guard.Yield(intake) {
		wait := s.settings.PollInterval
		due, err := w.claim(work) // not intake: a claim cancelled by shutdown could leave leases that nobody releases
		wakeup := s.wakeup
		if err != nil {
			wait, wakeup = s.store.NextTry(err), nil
			s.log.Warn("could not look for sagas that are due", "error", err, "wait", wait)
		}
		for _, claimed := range due {
			w.busy.Add(1)
			running.Go(func() {
				if claimed.run(intake, work) != nil {
					w.abandoned.Add(1)
				}
				w.busy.Add(-1)
				s.wake()
			})
		}
		select {
		case <-intake.Done():
		case <-wakeup:
		case <-time.After(wait):
		}
	}
	running.Wait()
	if count := w.abandoned.Load(); count > 0 {
		return fmt.Errorf("abandoned %d of its steps, %w; another replica continues them", count, lease.ErrAbandoned)
	}
	return nil
}

// claim takes as many sagas as there are free workers, the longest due first.
//
// A saga at a step that this version of the service doesn't define is left to other replicas for the length of a lease,
// since during a rollout they may define it.
func (w *Worker) claim(ctx context.Context) ([]*instance, error) {
	s := w.saga
	free := int64(s.settings.Concurrency) - w.busy.Load()
	if free == 0 {
		return nil, nil
	}
	claim := lease.Claim{Store: s.store, Table: table.Name, Key: lease.Columns{"service": s.spec.Service, "component": s.spec.Name}, Period: s.settings.Lease}
	due := lease.Due{
		ID: "id", Limit: free, Returning: `id, steps, step, state, data, tries, excused, coalesce(doubted, ''), coalesce(failure, '')`,
		Where: `$6 LIKE '%,' || step || ',%' OR wake_at <= ` + s.now + ` - $4`,
		Args:  []any{"," + strings.Join(slices.Sorted(maps.Keys(w.steps)), ",") + ","},
	}
	return lease.Take(ctx, &claim, due, func(row sqlstore.Scanner) (*instance, error) {
		in := &instance{worker: w, claim: claim}
		var steps string
		err := row.Scan(&in.id, &steps, &in.step, &in.state, &in.data, &in.tries.Begun, &in.tries.Excused, &in.stepInDoubt, &in.failure)
		in.steps, in.claim.Key = strings.Split(steps, ","), claim.Key.With(lease.Columns{"id": in.id})
		return in, err
	})
}

// watchParked counts parked sagas periodically, so that Check doesn't query the store and can't open its circuit breaker.
func (w *Worker) watchParked(ctx context.Context) {
	for ticks := time.Tick(w.saga.settings.Lease); ; {
		w.countParked(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// countParked updates the count of parked sagas. If the store is down it keeps the old count; the store's health check reports that.
func (w *Worker) countParked(ctx context.Context) {
	if parked, err := w.saga.Parked(ctx); err == nil {
		w.parked.Store(parked)
	}
}
