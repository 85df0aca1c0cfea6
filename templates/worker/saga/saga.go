// Package saga runs a series of steps to its end, or undoes those that it ran.
//
// Progress is kept in the store, and any replica continues from there. A step that fails is tried again. After a final
// failure the steps are compensated in reverse. A compensation that keeps failing parks the saga, which then waits
// for an operator. Steps and compensations may run more than once, so each must be idempotent.
package saga

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/lease"
	"github.com/resgen/resgen/templates/worker/sweep"
)

// maxIDSize is in bytes. With the service and saga names, an id then fits in a PostgreSQL index entry, which holds 2704 bytes.
const maxIDSize = 2048

// ErrBadID means that a saga was not started because its id is invalid.
var ErrBadID = fmt.Errorf("a saga's id must be 1 to %d bytes of UTF-8, with no NUL", maxIDSize)

// Spec names a saga and its steps. These names are stored in the database, and are part of the steps' idempotency keys.
type Spec struct {
	Service, Name string
	// Steps lists the steps for new sagas. A saga that has already started keeps the steps that it started with.
	Steps []string
}

// Settings are read from a saga's environment variables.
type Settings struct {
	lease.Settings
	Sweep        sweep.Settings
	Concurrency  int           `env:"CONCURRENCY"`
	StepTimeout  time.Duration `env:"STEP_TIMEOUT"`
	PollInterval time.Duration `env:"POLL_INTERVAL"`
}

// Saga starts sagas of one kind and reports their status. Any process may do that, but only one with a Worker runs the steps.
type Saga struct {
	spec     Spec
	settings Settings
	store    *sqlstore.Store
	now      string
	log      *slog.Logger
	wakeup   chan struct{}
	observer lease.Observer // may be nil
}

// New returns the saga, and has the store create its table.
func New(store *sqlstore.Store, spec Spec, settings Settings, log *slog.Logger) *Saga {
	store.UseTable(sqlstore.SagasTable)
	return &Saga{
		spec: spec, settings: settings, store: store,
		now: store.Dialect().NowMillis, log: log.With("saga", spec.Name), wakeup: make(chan struct{}, 1),
	}
}

// Name is the saga's name in resgen.yaml.
func (s *Saga) Name() string { return s.spec.Name }

// SetObserver sets the hook for metrics and traces. It must be called before a Worker runs.
func (s *Saga) SetObserver(o lease.Observer) { s.observer = o }

// Start records a saga, and returns without waiting for its steps. data is stored as JSON, and decoded for each step.
//
// The id should be a business key, such as an order id. If it is in use, nothing changes and started is false, so Start is
// safe to repeat. Don't reuse an id even after its record has expired, since the steps' idempotency keys derive from it.
// Using one id for different data within one run of a handler is an error.
//
// Start joins the store's transaction in ctx, if there is one.
func (s *Saga) Start(ctx context.Context, id string, data any) (started bool, err error) {
	started, err = s.insert(ctx, s.store.Exec, id, data)
	if started {
		s.wake()
	}
	return started, err
}

// StartTx is Start inside a transaction of the saga's store: the saga exists if and only if that commits.
// Its first step begins within poll-interval.
func (s *Saga) StartTx(ctx context.Context, tx *sql.Tx, id string, data any) (started bool, err error) {
	if err := s.store.CheckTx(tx); err != nil {
		return false, fmt.Errorf("start saga %s: %w", s.spec.Name, err)
	}
	return s.insert(ctx, tx.ExecContext, id, data)
}

func (s *Saga) insert(ctx context.Context, exec func(context.Context, string, ...any) (sql.Result, error), id string, data any) (bool, error) {
	if !validID(id) {
		return false, ErrBadID
	}
	encoded, err := json.Marshal(data)
	if err == nil && !utf8.Valid(encoded) {
		err = errors.New("it is not UTF-8")
	}
	if err != nil {
		return false, fmt.Errorf("saga %s: the data can't be stored as JSON: %w", s.spec.Name, err)
	}
	if guard.InWork(ctx) {
		claim, err := s.store.Guard().ClaimKey(ctx, guard.Effect{Key: id, Scope: s, Body: encoded})
		if err != nil {
			return false, fmt.Errorf("saga %s: this handler has already used the id %q for other data: %w", s.spec.Name, id, err)
		}
		claim.Release() // the same start may be repeated
	}
	result, err := exec(ctx, `INSERT INTO resgen_sagas (service, component, id, steps, step, state, data, wake_at, started_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, `+s.now+`, `+s.now+`) ON CONFLICT DO NOTHING`,
		s.spec.Service, s.spec.Name, id, strings.Join(s.spec.Steps, ","), s.spec.Steps[0], string(Running), string(encoded))
	if err != nil {
		return false, fmt.Errorf("start saga %s: %w", s.spec.Name, err)
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 && s.store.Dialect().SkipLocked != "" {
		// The existing row may not be replicated yet. Locking it makes the commit wait until a synchronous standby has it too.
		_, err = exec(ctx, `SELECT FROM resgen_sagas WHERE service = $1 AND component = $2 AND id = $3 FOR KEY SHARE`, s.spec.Service, s.spec.Name, id)
	}
	return rows == 1, err
}

func validID(id string) bool {
	return id != "" && len(id) <= maxIDSize && utf8.ValidString(id) && !strings.Contains(id, "\x00")
}

// wake makes this process's worker poll now.
func (s *Saga) wake() {
	select {
	case s.wakeup <- struct{}{}:
	default:
	}
}
