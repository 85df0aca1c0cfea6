package pgxdb

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/resgen/resgen/templates/client/postgres"
	"github.com/resgen/resgen/templates/client/sqlstore"
)

// Driver returns postgres.Driver, with connections that can also run the pgx calls of [DB].
func Driver() sqlstore.Driver {
	base := postgres.Driver()
	d := base
	d.Connector = func(s sqlstore.Settings) (driver.Connector, error) {
		inner, err := base.Connector(s)
		return connector{inner}, err
	}
	d.Watch = func(c driver.Conn) sqlstore.TxWatch { return base.Watch(c.(conn).baseConn) }
	d.BeginExpiring = func(ctx context.Context, c driver.Conn, options driver.TxOptions, idle time.Duration) (driver.Tx, error) {
		return base.BeginExpiring(ctx, c.(conn).baseConn, options, idle)
	}
	return d
}

// call is a function to run on a *pgx.Conn. It is passed to the connection as the only argument of a statement. So the pool, the
// timeouts, retries and breaker, and any transaction apply to it as to that statement, and no other goroutine uses the connection.
type call struct {
	text   string
	writes bool // treat it as a write, even if text doesn't look like one
	run    func(context.Context, *pgx.Conn) error
}

var errOtherDriver = errors.New("pgx's API needs a PostgreSQL store that was opened with pgxdb.Driver")

// Value is called only if the store was wrongly opened with the SQLite driver.
func (*call) Value() (driver.Value, error) { return nil, errOtherDriver }

// RewriteQuery is called only if the store was wrongly opened with postgres.Driver instead of [Driver].
func (*call) RewriteQuery(context.Context, *pgx.Conn, string, []any) (string, []any, error) {
	return "", nil, errOtherDriver
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn{opened.(baseConn)}, nil
}

type baseConn interface {
	sqlstore.Conn
	driver.NamedValueChecker
	Conn() *pgx.Conn
}

type conn struct{ baseConn }

func (c conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if work := callIn(args); work != nil {
		return driver.ResultNoRows, c.run(ctx, work)
	}
	return c.baseConn.ExecContext(ctx, query, args)
}

func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if work := callIn(args); work != nil {
		return noRows{}, c.run(ctx, work)
	}
	return c.baseConn.QueryContext(ctx, query, args)
}

func callIn(args []driver.NamedValue) (work *call) {
	if len(args) == 1 {
		work, _ = args[0].Value.(*call)
	}
	return work
}

// run runs work. If the connection was dead before anything was sent it returns driver.ErrBadConn, as pgx's
// database/sql driver does.
func (c conn) run(ctx context.Context, work *call) error {
	if c.Conn().IsClosed() {
		return driver.ErrBadConn
	}
	err := work.run(ctx, c.Conn())
	if pgconn.SafeToRetry(err) && ctx.Err() == nil {
		return errors.Join(err, driver.ErrBadConn)
	}
	return err
}

type noRows struct{}

func (noRows) Columns() []string         { return nil }
func (noRows) Close() error              { return nil }
func (noRows) Next([]driver.Value) error { return io.EOF }
