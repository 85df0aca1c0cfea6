// Package pgxdb adds pgx's own API to a PostgreSQL sqlstore.Store: native types, batches and COPY. The DBTX interface
// that sqlc generates for pgx/v5 requires it.
//
// Every call goes through the store: it has the store's deadlines, retries and breaker, and joins the transaction in
// its context. A query's rows and a batch's results are all read before the call returns.
package pgxdb

import (
	"context"
	"database/sql"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// DB is a store whose Exec, QueryRow and transactions use pgx's types. The field Store still has the database/sql versions.
type DB struct {
	*sqlstore.Store
	copying sync.Map // each *sql.Tx that is in the middle of a COPY
}

// New wraps a store that was opened with [Driver].
func New(store *sqlstore.Store) *DB { return &DB{Store: store} }

// TxFunc is the body of a transaction, which commits if it returns nil. Calls to the store that pass ctx join the transaction.
type TxFunc func(ctx context.Context, tx pgx.Tx) error

// Tx is the store's Tx with a pgx.Tx. After a conflict or a lost connection, work may run again.
func (d *DB) Tx(ctx context.Context, work TxFunc) error { return d.Store.Tx(ctx, d.Work(work)) }

// TxWith is Tx with an isolation level, or read-only.
func (d *DB) TxWith(ctx context.Context, options sql.TxOptions, work TxFunc) error {
	return d.Store.TxWith(ctx, options, d.Work(work))
}

// Hold is the store's Hold with a pgx.Tx: work runs once, for as long as ctx allows.
func (d *DB) Hold(ctx context.Context, work TxFunc) error { return d.Store.Hold(ctx, d.Work(work)) }

// Work converts work to a sqlstore.TxFunc, for an API that passes a *sql.Tx of this store.
func (d *DB) Work(work TxFunc) sqlstore.TxFunc {
	return func(ctx context.Context, tx *sql.Tx) error { return work(ctx, d.PgxTx(tx)) }
}

// Handler converts a message handler that takes a pgx.Tx to one that takes a *sql.Tx, which a consumer in inbox mode requires.
func Handler[M any](d *DB, handle func(context.Context, pgx.Tx, M) error) func(context.Context, *sql.Tx, M) error {
	return func(ctx context.Context, tx *sql.Tx, m M) error { return handle(ctx, d.PgxTx(tx), m) }
}

// Begin begins a transaction that must end within attempt-timeout and before ctx does, or a savepoint if ctx has a
// transaction. Unlike Tx it is never retried, and only statements sent through the returned pgx.Tx are part of it.
func (d *DB) Begin(ctx context.Context) (pgx.Tx, error) {
	manual, err := sqlstore.BeginManual(ctx, d.Store, sql.TxOptions{})
	if err != nil {
		return nil, err
	}
	return &transaction{
		db: d, tx: manual.Tx(), run: manual.Run,
		commit:   func(context.Context) error { return manual.Commit() },
		rollback: func(context.Context) error { return manual.Rollback() },
	}, nil
}

func (d *DB) send(ctx context.Context, c *call) error {
	if _, busy := d.copying.Load(sqlstore.JoinedTx(ctx, d.Store)); busy {
		return errCopying
	}
	if c.writes {
		_, err := d.Store.Exec(ctx, c.text, c)
		return err
	}
	return sqlstore.ReadRows(ctx, d.Store, func(*sql.Rows) error { return nil }, c.text, c)
}
