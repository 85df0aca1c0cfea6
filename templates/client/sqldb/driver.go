package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

type connector struct{ store *sqlstore.Store }

func (c connector) Connect(context.Context) (driver.Conn, error) { return &conn{store: c.store}, nil }
func (c connector) Open(string) (driver.Conn, error)             { return &conn{store: c.store}, nil }
func (c connector) Driver() driver.Driver                        { return c }

// conn passes each statement to the store. It holds a real connection only while it has a transaction.
type conn struct {
	store *sqlstore.Store
	tx    *sqlstore.ManualTx
}

// CheckNamedValue leaves the conversion of arguments to the store's driver.
func (*conn) CheckNamedValue(*driver.NamedValue) error { return nil }

func (c *conn) Ping(ctx context.Context) error { return hideBadConn(c.store.Check(ctx)) }

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (result driver.Result, err error) {
	if c.tx == nil {
		result, err = c.store.Exec(ctx, query, originalArgs(args)...)
		return result, hideBadConn(err)
	}
	err = c.tx.Run(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		result, err = tx.ExecContext(ctx, query, originalArgs(args)...)
		return err
	})
	return result, hideBadConn(err)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	result := new(rows)
	if c.tx == nil {
		return result, hideBadConn(sqlstore.ReadRows(ctx, c.store, result.fill, query, originalArgs(args)...))
	}
	return result, hideBadConn(c.tx.Run(ctx, func(ctx context.Context, tx *sql.Tx) error {
		source, err := tx.QueryContext(ctx, query, originalArgs(args)...)
		if err != nil {
			return err
		}
		return errors.Join(result.fill(source), source.Close())
	}))
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (_ driver.Tx, err error) {
	c.tx, err = sqlstore.BeginManual(ctx, c.store, sql.TxOptions{Isolation: sql.IsolationLevel(options.Isolation), ReadOnly: options.ReadOnly})
	return c, hideBadConn(err)
}

func (c *conn) Commit() error   { return c.end(c.tx.Commit) }
func (c *conn) Rollback() error { return c.end(c.tx.Rollback) }

func (c *conn) end(commitOrRollback func() error) error {
	c.tx = nil
	return hideBadConn(commitOrRollback())
}

func (c *conn) Prepare(query string) (driver.Stmt, error) { return stmt{c, query}, nil }
func (*conn) Close() error                                { return nil }

// Begin is never called, since there is BeginTx.
func (*conn) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported }

type stmt struct {
	conn  *conn
	query string
}

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
}

// The count of arguments is unknown, and database/sql calls only the methods that have a context.
func (stmt) NumInput() int                              { return -1 }
func (stmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (stmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
func (stmt) Close() error                               { return nil }

// originalArgs turns arguments back into what the caller passed.
func originalArgs(args []driver.NamedValue) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		if values[i] = arg.Value; arg.Name != "" {
			values[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	return values
}

// hideBadConn keeps errors.Is from finding driver.ErrBadConn in err. On that error database/sql would repeat a call
// that the store has decided not to repeat.
func hideBadConn(err error) error {
	if errors.Is(err, driver.ErrBadConn) {
		return hiddenBadConn{err}
	}
	return err
}

type hiddenBadConn struct{ error }

func (e hiddenBadConn) As(target any) bool { return errors.As(e.error, target) }
func (e hiddenBadConn) Is(target error) bool {
	return !errors.Is(target, driver.ErrBadConn) && errors.Is(e.error, target)
}
