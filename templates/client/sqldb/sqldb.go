// Package sqldb adds the methods of a *sql.DB to a sqlstore.Store. sqlc's DBTX and GORM's ConnPool interfaces require them.
//
// Every call goes through the store: it has the store's deadlines, retries and breaker, and joins the transaction in
// its context. A query's rows are all read before it returns.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// DB is a store with database/sql's methods besides its own.
type DB struct {
	*sqlstore.Store
	db func() *sql.DB
}

// New wraps a store.
func New(store *sqlstore.Store) *DB {
	// Only database/sql can make a *sql.Rows, so the store is made the driver of a second *sql.DB.
	return &DB{Store: store, db: sync.OnceValue(func() *sql.DB { return sql.OpenDB(connector{store}) })}
}

// SQLDB returns a *sql.DB, for a library that accepts nothing else. Its pool holds no real connections, so its limits
// and statistics are meaningless, and a *sql.Conn from it isn't tied to one database session.
func (d *DB) SQLDB() *sql.DB { return d.db() }

// ExecContext is the store's Exec.
func (d *DB) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return d.db().ExecContext(ctx, query, args...)
}

// QueryContext runs a query and reads all its rows. It is retried like sqlstore.Query.
func (d *DB) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return d.db().QueryContext(ctx, query, args...)
}

// QueryRowContext is QueryContext for the first row.
func (d *DB) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return d.db().QueryRowContext(ctx, query, args...)
}

// PrepareContext sends nothing. Each use of the statement is a call like any other.
func (d *DB) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	return d.db().PrepareContext(ctx, query)
}

// BeginTx begins a transaction that must end within attempt-timeout, or a savepoint if ctx has a transaction.
// Unlike the store's Tx it is never retried, and only statements sent through the returned *sql.Tx are part of it.
func (d *DB) BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error) {
	return d.db().BeginTx(ctx, options)
}

// Close closes the store.
func (d *DB) Close(ctx context.Context) error {
	return errors.Join(d.Store.Close(ctx), d.db().Close())
}
