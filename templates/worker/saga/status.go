package saga

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/lease"
)

const thisComponent = `service = $1 AND component = $2`

var (
	// ErrNotFound means that no saga has the id: none was started, or it ended more than retention ago.
	ErrNotFound = errors.New("no saga has this id")
	// ErrNotParked means that no saga with the id is parked, that is, waiting for an operator.
	ErrNotParked = errors.New("no parked saga has this id")
)

// Status is one saga's current state.
type Status struct {
	Saga  string `json:"saga"`
	ID    string `json:"id"`
	State State  `json:"state"`
	// Steps lists the steps that the saga started with. Step is the one to do or undo next, and Attempts counts the attempts at it.
	Steps    []string `json:"steps"`
	Step     string   `json:"step"`
	Attempts int      `json:"attempts"`
	// Failure is why it is being compensated, and LastError the last failure at Step.
	Failure   string          `json:"failure,omitempty"`
	LastError string          `json:"last_error,omitempty"`
	Data      json.RawMessage `json:"data"`
	StartedAt time.Time       `json:"started_at"`
	// ParkedAt is zero unless the saga is waiting for an operator.
	ParkedAt time.Time `json:"parked_at,omitzero"`
	EndedAt  time.Time `json:"ended_at,omitzero"`
}

const selectStatus = `SELECT component, id, state, steps, step, tries - excused, coalesce(failure, ''), coalesce(last_error, ''), data,
	started_at, parked_at, ended_at FROM resgen_sagas WHERE ` + thisComponent

func scanStatus(row sqlstore.Scanner) (Status, error) {
	var s Status
	var steps, data string
	err := row.Scan(&s.Saga, &s.ID, &s.State, &steps, &s.Step, &s.Attempts, &s.Failure, &s.LastError, &data,
		lease.Time(&s.StartedAt), lease.Time(&s.ParkedAt), lease.Time(&s.EndedAt))
	s.Steps, s.Data = strings.Split(steps, ","), json.RawMessage(data)
	return s, err
}

// Status returns a saga's current state, or ErrNotFound.
func (s *Saga) Status(ctx context.Context, id string) (Status, error) {
	if !validID(id) {
		return Status{}, ErrNotFound
	}
	status, err := scanStatus(s.store.QueryRow(ctx, selectStatus+` AND id = $3`, s.spec.Service, s.spec.Name, id))
	if errors.Is(err, sql.ErrNoRows) {
		return Status{}, ErrNotFound
	}
	return status, err
}

// Parked counts the sagas that are waiting for an operator.
func (s *Saga) Parked(ctx context.Context) (count int64, err error) {
	err = s.store.QueryRow(ctx, `SELECT count(*) FROM resgen_sagas WHERE `+thisComponent+` AND `+isParked, s.spec.Service, s.spec.Name).Scan(&count)
	return count, err
}

// The SQL conditions that can be passed to walk.
const (
	isParked = `parked_at IS NOT NULL`
	isOpen   = `ended_at IS NULL`
)

// walk visits each saga that meets condition. It reads sweep-batch rows at a time, since there may be more than fit in memory.
func (s *Saga) walk(ctx context.Context, condition string, visit func(Status) error) error {
	for after := ""; ; {
		page, err := sqlstore.Query(ctx, s.store, scanStatus, selectStatus+` AND `+condition+` AND id > $3 ORDER BY id LIMIT $4`,
			s.spec.Service, s.spec.Name, after, s.settings.Sweep.Batch)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, status := range page {
			if err := visit(status); err != nil {
				return err
			}
			after = status.ID
		}
	}
}

// Resume makes a parked saga try its step again, with up to max-attempts new attempts.
func (s *Saga) Resume(ctx context.Context, id string) error {
	// The earlier tries stay on record, since one of them may have had its effect.
	return s.unpark(ctx, id, `wake_at = `+s.now+`, excused = tries`, ``)
}

// Skip makes a parked saga continue as if its step, or compensation, had succeeded. Use it after doing that work by hand.
func (s *Saga) Skip(ctx context.Context, id string) error {
	status, err := s.Status(ctx, id)
	if err != nil {
		return err
	}
	next := position{steps: status.Steps, step: status.Step, state: status.State}.next()
	when := "wake_at"
	if next.state.Ended() {
		when = "ended_at"
	}
	return s.unpark(ctx, id, when+` = `+s.now+`, step = $4, state = $5, tries = 0, excused = 0, last_error = NULL`,
		` AND step = $6 AND state = $7`, next.step, string(next.state), status.Step, string(status.State))
}

func (s *Saga) unpark(ctx context.Context, id, changes, conditions string, args ...any) error {
	if !validID(id) {
		return ErrNotParked
	}
	result, err := s.store.Exec(ctx, fmt.Sprintf(`UPDATE resgen_sagas SET parked_at = NULL, %s WHERE %s AND id = $3 AND %s%s`,
		changes, thisComponent, isParked, conditions), append([]any{s.spec.Service, s.spec.Name, id}, args...)...)
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 {
		return ErrNotParked
	}
	s.wake()
	return err
}
