package pgxdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// PgxTx returns the same transaction as a pgx.Tx, for a function that is given a *sql.Tx of this store.
// The store commits it: calling Commit rolls back and returns sqlstore.ErrTxEnded.
func (d *DB) PgxTx(tx *sql.Tx) pgx.Tx {
	return &transaction{
		db: d, tx: tx,
		run:      func(ctx context.Context, work sqlstore.TxFunc) error { return work(ctx, tx) },
		commit:   func(context.Context) error { return tx.Commit() },
		rollback: func(context.Context) error { return tx.Rollback() },
	}
}

// WithSQLTx calls work with the *sql.Tx of a transaction that this package made.
func WithSQLTx(ctx context.Context, tx pgx.Tx, work sqlstore.TxFunc) error {
	t, ok := tx.(*transaction)
	if !ok {
		return fmt.Errorf("a %T is not a store's transaction; pass the one that the store gave to the handler or Tx function", tx)
	}
	if t.closed {
		return pgx.ErrTxClosed
	}
	if _, busy := t.db.copying.Load(t.tx); busy {
		return errCopying
	}
	return asClosed(t.run(ctx, work))
}

func asClosed(err error) error {
	if errors.Is(err, sql.ErrTxDone) && !errors.Is(err, pgx.ErrTxClosed) {
		return fmt.Errorf("%w: %w", pgx.ErrTxClosed, err)
	}
	return err
}

// transaction implements pgx.Tx. It sends its statements through the *sql.Tx, so that the store sees their failures.
type transaction struct {
	db               *DB
	tx               *sql.Tx
	run              func(context.Context, sqlstore.TxFunc) error
	commit, rollback func(context.Context) error
	closed           bool
}

func (t *transaction) send(ctx context.Context, c *call) error {
	return WithSQLTx(ctx, t, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, c.text, c)
		return err
	})
}

func (t *transaction) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	return exec(ctx, t, query, args)
}

func (t *transaction) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	result := read(ctx, t, query, args)
	return result, result.err
}

func (t *transaction) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return firstRow{read(ctx, t, query, args)}
}

func (t *transaction) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return sendBatch(ctx, t, batch)
}

// CopyFrom rejects other statements while it runs. A statement sent by source would otherwise wait for the connection forever.
func (t *transaction) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (count int64, err error) {
	err = t.send(ctx, &call{text: "COPY " + table.Sanitize(), run: func(ctx context.Context, conn *pgx.Conn) (err error) {
		t.db.copying.Store(t.tx, nil)
		defer t.db.copying.Delete(t.tx)
		count, err = conn.CopyFrom(ctx, table, columns, source)
		return err
	}})
	return count, err
}

func (t *transaction) Prepare(ctx context.Context, name, query string) (statement *pgconn.StatementDescription, err error) {
	err = t.send(ctx, &call{text: query, run: func(ctx context.Context, conn *pgx.Conn) (err error) {
		statement, err = conn.Prepare(ctx, name, query)
		return err
	}})
	return statement, err
}

// Begin makes a savepoint.
func (t *transaction) Begin(ctx context.Context) (pgx.Tx, error) {
	name := "pgx_" + rand.Text()
	statement := func(text string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := t.Exec(ctx, text)
			return err
		}
	}
	if err := statement("SAVEPOINT " + name)(ctx); err != nil {
		return nil, err
	}
	return &transaction{
		db: t.db, tx: t.tx,
		run:    func(ctx context.Context, work sqlstore.TxFunc) error { return WithSQLTx(ctx, t, work) },
		commit: statement("RELEASE " + name), rollback: statement("ROLLBACK TO " + name + "; RELEASE " + name),
	}, nil
}

func (t *transaction) Commit(ctx context.Context) error   { return t.end(ctx, t.commit) }
func (t *transaction) Rollback(ctx context.Context) error { return t.end(ctx, t.rollback) }

func (t *transaction) end(ctx context.Context, commitOrRollback func(context.Context) error) error {
	if t.closed {
		return pgx.ErrTxClosed
	}
	t.closed = true
	return asClosed(commitOrRollback(ctx))
}

// Conn panics. The store may roll back at any time, when a deadline passes, and a *pgx.Conn can't be shared.
func (*transaction) Conn() *pgx.Conn {
	panic("the store doesn't give out its connection; use the transaction's own Exec, Query, SendBatch or CopyFrom")
}

// LargeObjects panics, since only pgx can make that type.
func (*transaction) LargeObjects() pgx.LargeObjects {
	panic("the store has no pgx.LargeObjects; call lo_from_bytea, lo_get and lo_put in SQL")
}
