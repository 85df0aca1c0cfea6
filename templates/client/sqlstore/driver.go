package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"
)

// Driver is what differs between databases. The sqlite and postgres packages each provide one.
type Driver struct {
	Dialect Dialect

	// Connector checks the address without reaching the database. No error of the connector
	// or of its connections may quote any part of the address.
	Connector func(Settings) (driver.Connector, error)

	// Classify says what an error of the connector's connections means.
	Classify func(error) Fault

	// Watch returns a TxWatch for a transaction that has just begun on one of the connector's connections.
	Watch func(driver.Conn) TxWatch

	//resgen:with BeginExpiring
	// BeginExpiring begins a transaction that the server ends once its client has been idle for a period, so that
	// a machine that disappears leaves no locks behind. It is nil if there is no server.
	BeginExpiring func(ctx context.Context, conn driver.Conn, options driver.TxOptions, idle time.Duration) (driver.Tx, error)

	// LockMigrations keeps other processes from migrating until unlock is called or this process dies.
	// It doesn't wait: if one of them has the lock, it returns an error that matches ErrBusy.
	LockMigrations func(context.Context, *sql.Conn, Settings) (unlock func(context.Context) error, err error)

	// TranslateTable rewrites the SQL that creates a [Table] into this database's dialect.
	TranslateTable func(string) string

	//resgen:with MessagingTables
	// MessagingTables is nil in resgen's drivers. If set, its migrations run instead of any Table's SQL.
	MessagingTables fs.FS

	// SingleWriter says that one write transaction excludes all others.
	SingleWriter bool

	//resgen:with Remedy
	// Remedy is a hint that is added to the error of a broken migration. A fake database uses it to say that it may be the cause.
	Remedy string

	//resgen:with SkipProjectMigrations
	// SkipProjectMigrations is for testing the store itself, on a database that the project's migrations weren't written for.
	SkipProjectMigrations bool
}

// Dialect holds the SQL that the databases spell differently. Placeholders are $1, $2 in all of them.
type Dialect struct {
	Name goose.Dialect
	// NowMillis is an expression for the database's clock, in milliseconds since 1970.
	NowMillis string
	// SkipLocked ends a SELECT that locks its rows and skips those that others have locked.
	SkipLocked string
	// FindTable is a query that returns a row if the table named $1 exists. The row says whether this role has any privilege on it.
	FindTable string

	//resgen:with SetReadOnly
	// SetReadOnly makes the current savepoint read-only. It is empty if the database has no such statement.
	SetReadOnly string
}

// Fault classifies an error by what it shows about the database. Only Unreachable and Damaged count against the breaker.
type Fault int

const (
	// Refused means that the database is healthy and rejected the statement. Errors that aren't from the database are Refused too.
	Refused Fault = iota
	// Duplicate means that the statement violated a primary key or a unique constraint.
	Duplicate
	// Conflict means that another transaction was in the way. Nothing was applied, and another try may succeed.
	Conflict
	// Unreachable means that the connection failed or hung. The statement may have been applied.
	Unreachable
	// Damaged means that the database responds but can't work until an operator fixes it, as with a full disk or a wrong password.
	Damaged
)

// classify is the driver's Classify, plus the errors that all drivers share.
func (d Driver) classify(err error) Fault {
	switch {
	case err == nil:
		return Refused
	case errors.Is(err, ErrBusy):
		return Conflict
	case errors.Is(err, driver.ErrBadConn), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled),
		errors.Is(err, errConnect) && d.Classify(err) == Refused:
		return Unreachable
	}
	return d.Classify(err)
}

// TxWatch notices a transaction that ends without database/sql knowing, as after a COMMIT or ROLLBACK statement.
type TxWatch interface {
	// Ended is nil while the transaction is open, and then ErrTxEnded or ErrTxEscaped.
	Ended() error
	// Stop is called once, just before the transaction's own commit or rollback.
	Stop()
}

// connector puts a timeout on each connection attempt, and wraps the connection so that the store can track its transactions.
type connector struct {
	driver.Connector
	store *Store
}

var errConnect = errors.New("connect")

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.store.settings.AttemptTimeout)
	defer cancel()
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errConnect, err)
	}
	raw, ok := opened.(Conn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("a %T is not a sqlstore.Conn", opened), opened.Close())
	}
	return &conn{Conn: raw, store: c.store}, nil
}

// Conn is what a Driver's connections must implement.
type Conn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
}

// conn needs no lock: database/sql never uses a connection from two goroutines at once.
type conn struct {
	Conn
	store   *Store
	tx      *watchedTx // nil outside the store's transactions
	discard bool
}

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.Conn.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c *conn) IsValid() bool {
	validator, ok := c.Conn.(driver.Validator)
	return !c.discard && (!ok || validator.IsValid())
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	state, isStoreTx := ctx.Value(beginKey{}).(*transaction)
	begin := c.Conn.BeginTx
	//resgen:with BeginExpiring
	if deadline, bounded := ctx.Deadline(); isStoreTx && bounded && c.store.driver.BeginExpiring != nil {
		begin = func(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
			return c.store.driver.BeginExpiring(ctx, c.Conn, options, max(time.Until(deadline), 0)+c.store.settings.AttemptTimeout)
		}
	}
	tx, err := begin(ctx, options)
	if err != nil || !isStoreTx {
		c.recordFailure(ctx, err)
		return tx, err
	}
	c.tx = &watchedTx{Tx: tx, conn: c, state: state, watch: c.store.driver.Watch(c.Conn)}
	return c.tx, nil
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	return runStatement(ctx, c, func() (driver.Stmt, error) { return c.Conn.PrepareContext(ctx, query) })
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return runStatement(ctx, c, func() (driver.Result, error) { return c.Conn.ExecContext(ctx, query, args) })
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := runStatement(ctx, c, func() (driver.Rows, error) { return c.Conn.QueryContext(ctx, query, args) })
	if typed, ok := rows.(typedRows); ok && err == nil && c.tx != nil {
		c.tx.rows = &txRows{typedRows: typed}
		return c.tx.rows, nil
	}
	return rows, err
}

// runStatement runs a statement, unless its transaction has ended, in which case the statement would be autocommitted.
func runStatement[T any](ctx context.Context, c *conn, statement func() (T, error)) (result T, err error) {
	if c.tx != nil {
		//resgen:with postgres sqldb columns.go
		c.tx.rows.keepColumnTypes()
		if err = c.tx.rows.buffer(); err != nil {
			c.recordFailure(ctx, err)
			return result, err
		}
		if err = c.tx.admit(ctx); err != nil {
			return result, err
		}
	}
	result, err = statement()
	c.recordFailure(ctx, err)
	return result, err
}

func (c *conn) recordFailure(ctx context.Context, err error) {
	if err == nil {
		return
	}
	fault := c.store.driver.classify(err)
	// Discard the connection, since a new one may reach a healthy database, as after a failover.
	c.discard = c.discard || fault == Unreachable || fault == Damaged
	if c.tx != nil {
		// Cancelling a statement's context can close its connection, and later statements then get ErrBadConn.
		c.tx.state.recordFailure(fault, ctx.Err() != nil || errors.Is(err, driver.ErrBadConn))
	}
}

// watchedTx records a transaction's failures in state, and refuses a commit that doesn't come from the store.
type watchedTx struct {
	driver.Tx
	conn  *conn
	state *transaction
	watch TxWatch
	rows  *txRows // of the last query, or nil
}

func (t *watchedTx) admit(ctx context.Context) error {
	t.state.abort(t.watch.Ended())
	return t.state.admit(ctx)
}

func (t *watchedTx) Commit() error {
	err := t.admit(t.state.lifetime)
	// If the transaction's function ignored a connection failure, the outcome of a commit would be unknown, so none is sent.
	if err == nil && (t.conn.discard || !t.state.mayCommit.Load()) {
		err = ErrTxEnded
	}
	if err != nil {
		_ = t.Rollback() // a failure discards the connection, which rolls back too
		return err
	}
	t.watch.Stop()
	t.state.commitSent.Store(true)
	err = t.Tx.Commit()
	t.conn.recordFailure(t.state.lifetime, err)
	t.conn.tx = nil
	return err
}

func (t *watchedTx) Rollback() error {
	ended := t.watch.Ended()
	t.state.abort(ended)
	t.watch.Stop()
	err := t.Tx.Rollback()
	if err != nil && ended == nil {
		t.state.recordFailure(Refused, true)
	}
	t.conn.tx, t.conn.discard = nil, t.conn.discard || err != nil
	return err
}

// typedRows is what the rows of both drivers implement.
type typedRows interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeLength
	driver.RowsColumnTypePrecisionScale
	driver.RowsColumnTypeScanType
}

// txRows are the rows of a query in a transaction. A connection serves one statement at a time, so the unread rows
// move into memory when the next statement comes.
type txRows struct {
	typedRows
	buffered [][]driver.Value
	end      error // io.EOF or the error after the last row; nil until that is reached
}

func (r *txRows) buffer() error {
	for r != nil && r.end == nil {
		row := make([]driver.Value, len(r.Columns()))
		if r.end = r.typedRows.Next(row); r.end == nil {
			r.buffered = append(r.buffered, row)
		} else if !errors.Is(r.end, io.EOF) {
			return r.end
		}
	}
	return nil
}

func (r *txRows) Next(row []driver.Value) error {
	if len(r.buffered) > 0 {
		copy(row, r.buffered[0])
		r.buffered = r.buffered[1:]
		return nil
	}
	if r.end == nil {
		r.end = r.typedRows.Next(row)
	}
	return r.end
}

func (r *txRows) Close() error {
	r.end = io.EOF
	return r.typedRows.Close()
}
