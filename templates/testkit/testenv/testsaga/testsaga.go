// Package testsaga runs a saga's steps when a test says so. A saga that has been started waits until then.
package testsaga

import (
	"cmp"
	"errors"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/testenv"
	"github.com/resgen/resgen/templates/testkit/testenv/testlease"
	"github.com/resgen/resgen/templates/worker/saga"
)

const table = "resgen_sagas"

// Saga is one of the service's sagas.
type Saga struct {
	env    *testenv.Env
	saga   *saga.Saga
	worker *testlease.Worker
}

// New stops the service from running the saga's steps by itself, so that the test controls them. Call it before the service runs.
func New(env *testenv.Env, svc *service.Service, store *sqlstore.Store, s *saga.Saga) *Saga {
	return &Saga{env: env, saga: s, worker: testlease.New(env, svc, store, s)}
}

// Start starts a saga. A test needn't call it if the code under test starts one.
func (s *Saga) Start(id string, data any) {
	s.env.Helper()
	if _, err := s.saga.Start(s.env.Context(), id, data); err != nil {
		s.env.Fatal(err)
	}
}

// Step makes one attempt at the saga's next step or compensation, and runs the functions that the step passed to OnCommit.
// It returns the saga's status afterwards, and the attempt's error.
func (s *Saga) Step(id string) (saga.Status, error) {
	s.env.Helper()
	return s.attempt(id, false)
}

// Finish runs steps and compensations until the saga has ended. It returns an error sooner if the saga is parked (stopped until an
// operator acts), or if an attempt failed and will be retried. Call it again to make that retry.
func (s *Saga) Finish(id string) (saga.Status, error) {
	s.env.Helper()
	return s.finish(id, false)
}

// FinishTwice is Finish with every step and compensation run twice, as when a replica dies before it has recorded
// a success. Both attempts have the same idempotency keys, and OnCommit work commits once.
func (s *Saga) FinishTwice(id string) (saga.Status, error) {
	s.env.Helper()
	return s.finish(id, true)
}

func (s *Saga) finish(id string, twice bool) (saga.Status, error) {
	s.env.Helper()
	status := s.status(id)
	for !status.State.Ended() {
		before := status
		var err error
		if status, err = s.attempt(id, twice); twice && err == nil {
			status, err = s.attempt(id, false)
		}
		if err != nil && samePosition(before, status) {
			return status, err
		}
	}
	return status, nil
}

func (s *Saga) attempt(id string, loseSuccess bool) (saga.Status, error) {
	s.env.Helper()
	before := s.status(id)
	if before.State.Ended() || !before.ParkedAt.IsZero() {
		s.env.Fatalf("the saga %q has no step to run, since it has ended or is parked: %+v", id, before)
	}
	// The worker takes every saga that is due. So this one is made due now, and the others in the year 3000.
	s.worker.Update(table, "wake_at = CASE WHEN id = $3 THEN 0 ELSE 32503680000000 END", "wake_at IS NOT NULL", id)
	err := s.worker.Attempt(table, loseSuccess)
	after := s.status(id)
	// The step succeeded, so any failure that was recorded is that of its OnCommit work.
	switch {
	case err != nil || loseSuccess:
	case samePosition(before, after):
		err = errors.New(cmp.Or(after.LastError, "the step succeeded, but that was not recorded; the log says why"))
	case after.Failure != before.Failure:
		err = errors.New(after.Failure)
	}
	return after, err
}

func (s *Saga) status(id string) saga.Status {
	s.env.Helper()
	status, err := s.saga.Status(s.env.Context(), id)
	if err != nil {
		s.env.Fatalf("saga %q: %v", id, err)
	}
	return status
}

func samePosition(a, b saga.Status) bool { return a.Step == b.Step && a.State == b.State }
