package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

const (
	beginSQL     = "BEGIN"
	idleLimitSQL = "SELECT set_config('idle_in_transaction_session_timeout', $1, true)" // SET takes no parameter
)

var errWrongFirstStatement = errors.New("the transaction didn't start with the statement in its sqlstore.FirstExec")

// pipelinedConn sends a transaction's first statement along with its BEGIN, which saves a round trip.
type pipelinedConn struct {
	*stdlibConn
	prepared map[string]*pgconn.StatementDescription // by their SQL

	pipeline *pgconn.Pipeline // nil unless the reply to first is still to be read
	first    string
	lost     bool // the connection failed before the reply to first was read
}

// withPipelining wraps a connection, unless its address rules out prepared statements.
func withPipelining(conn *stdlibConn) driver.Conn {
	if conn.Conn().Config().DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		return conn
	}
	return &pipelinedConn{stdlibConn: conn, prepared: map[string]*pgconn.StatementDescription{}}
}

// begin returns as soon as the server has begun the transaction. It doesn't wait for the first statement, which may
// wait for a lock, because the store treats a slow BEGIN as a hung database.
func (c *pipelinedConn) begin(ctx context.Context, idleMillis int64, first *sqlstore.FirstExec) (driver.Tx, error) {
	var args pgx.ExtendedQueryBuilder
	if err := args.Build(c.Conn().TypeMap(), nil, first.Args); err != nil {
		return nil, err
	}
	c.pipeline, c.first = c.Conn().PgConn().StartPipeline(ctx), first.Query
	c.queue(beginSQL, nil, nil)
	c.queue(idleLimitSQL, [][]byte{strconv.AppendInt(nil, idleMillis, 10)}, nil)
	c.pipeline.SendFlushRequest()
	c.queue(first.Query, args.ParamValues, args.ParamFormats)
	err := c.pipeline.Sync()
	for _, query := range []string{beginSQL, idleLimitSQL} {
		if err == nil {
			_, err = c.read(query)
		}
	}
	if err != nil {
		_ = c.endPipeline()
		_ = c.Conn().Close(ctx) // it may be inside a transaction
		return nil, err
	}
	return pipelinedTx{transaction{ctx, c.Conn()}, c}, nil
}

// queue adds a statement to the pipeline. It prepares the statement in the pipeline too, since preparing can wait for a table lock.
func (c *pipelinedConn) queue(query string, args [][]byte, formats []int16) {
	if statement := c.prepared[query]; statement != nil {
		c.pipeline.SendQueryStatement(statement, args, formats, nil)
		return
	}
	name := statementName(query)
	c.pipeline.SendPrepare(name, query, nil)
	c.pipeline.SendQueryPrepared(name, args, formats, nil)
}

func statementName(query string) string {
	return fmt.Sprintf("resgen_%x", sha256.Sum224([]byte(query)))
}

func (c *pipelinedConn) read(query string) (pgconn.CommandTag, error) {
	for {
		switch result, err := c.pipeline.GetResults(); result := result.(type) {
		case *pgconn.StatementDescription:
			result.Name, c.prepared[query] = statementName(query), result
		case *pgconn.ResultReader:
			return result.Close()
		default:
			return pgconn.CommandTag{}, cmp.Or(err, pgconn.ErrConnClosed)
		}
	}
}

func (c *pipelinedConn) endPipeline() error {
	if c.pipeline == nil {
		return nil
	}
	err := c.pipeline.Close()
	c.pipeline, c.lost = nil, c.Conn().IsClosed()
	return err
}

// statusIsStale reports whether pgconn's transaction status is still that from before BEGIN.
func (c *pipelinedConn) statusIsStale() bool { return c.pipeline != nil || c.lost }

// ExecContext runs a statement. If begin has already sent it, ExecContext only reads the reply.
func (c *pipelinedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if c.pipeline == nil {
		return c.stdlibConn.ExecContext(ctx, query, args)
	}
	if query != c.first {
		return nil, errWrongFirstStatement
	}
	tag, err := c.read(query)
	return driver.RowsAffected(tag.RowsAffected()), cmp.Or(err, c.endPipeline())
}

// pipelinedTx is a transaction whose first statement may still have an unread reply.
type pipelinedTx struct {
	transaction
	pipelined *pipelinedConn
}

func (t pipelinedTx) Commit() error {
	if t.pipelined.pipeline != nil {
		return errors.Join(errWrongFirstStatement, t.Rollback())
	}
	return t.transaction.Commit()
}

func (t pipelinedTx) Rollback() error {
	_ = t.pipelined.endPipeline() // if the connection has failed, the next statement does too
	return t.transaction.Rollback()
}
