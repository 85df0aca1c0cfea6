// Package pgxsaga lets a saga and its steps use pgx.Tx instead of *sql.Tx, when the saga's store uses pgx.
package pgxsaga

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/resgen/resgen/templates/client/pgxdb"
	"github.com/resgen/resgen/templates/worker/saga"
)

// Saga is a [saga.Saga] whose transactions are a pgx.Tx.
type Saga struct {
	*saga.Saga
	db *pgxdb.DB
}

// New wraps a saga whose store is db.
func New(db *pgxdb.DB, s *saga.Saga) *Saga { return &Saga{s, db} }

// StartTx is Start inside a transaction of the saga's store: the saga exists if and only if that commits.
func (s *Saga) StartTx(ctx context.Context, tx pgx.Tx, id string, data any) (started bool, err error) {
	err = pgxdb.WithSQLTx(ctx, tx, func(ctx context.Context, tx *sql.Tx) (err error) {
		started, err = s.Saga.StartTx(ctx, tx, id, data)
		return err
	})
	return started, err
}

// Worker returns a worker that runs the saga's steps in this process.
func (s *Saga) Worker(steps ...Definition) *saga.Worker {
	definitions := make([]saga.Definition, len(steps))
	for i, step := range steps {
		definitions[i] = step(s.db)
	}
	return s.Saga.Worker(definitions...)
}

// Step is a [saga.Step] whose transaction is a pgx.Tx.
type Step struct {
	*saga.Step
	db *pgxdb.DB
}

// OnCommit is [saga.Step.OnCommit]: work runs in the transaction that records this step's success.
func (s *Step) OnCommit(work pgxdb.TxFunc) { s.Step.OnCommit(s.db.Work(work)) }

// Func is a step or a compensation. Its changes to data are stored if it succeeds.
type Func[Data any] func(ctx context.Context, step *Step, data *Data) error

// Definition is the code of one step, before its store is known.
type Definition func(*pgxdb.DB) saga.Definition

// Define pairs a step with its compensation.
func Define[Data any](name string, do, undo Func[Data]) Definition {
	return func(db *pgxdb.DB) saga.Definition { return saga.Define(name, do.on(db), undo.on(db)) }
}

func (f Func[Data]) on(db *pgxdb.DB) saga.Func[Data] {
	return func(ctx context.Context, step *saga.Step, data *Data) error { return f(ctx, &Step{step, db}, data) }
}
