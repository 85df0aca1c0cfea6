package postgres

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// isPooled reports whether conn goes through a connection pooler, such as PgBouncer. A pooler reports a fake process id
// at login, since it may send each transaction to another server process.
func isPooled(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid int64
	err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid)
	if err != nil && classify(err) == sqlstore.Refused && ctx.Err() == nil {
		return false, nil // this user can't call pg_backend_pid, so assume that there is no pooler
	}
	return pid != int64(conn.PgConn().PID()), err
}

// stdlibConn renames the embedded field, which would otherwise hide the method Conn.
type stdlibConn = stdlib.Conn

// pooledConn is a connection through a pooler. It creates no prepared statements on the server, because database/sql closes
// a transaction's statements after the commit, when the pooler may have moved the connection to another server process.
type pooledConn struct{ *stdlibConn }

func (c pooledConn) PrepareContext(_ context.Context, query string) (driver.Stmt, error) {
	return textStmt{c.stdlibConn, query}, nil
}

// textStmt sends its SQL with every call.
type textStmt struct {
	conn  *stdlib.Conn
	query string
}

func (s textStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s textStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
}

func (textStmt) Close() error  { return nil }
func (textStmt) NumInput() int { return -1 } // unknown

// database/sql calls the methods with a context instead of these.
func (textStmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (textStmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
