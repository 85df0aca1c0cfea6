package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// isolations are the levels that pgx's own driver takes.
var isolations = map[sql.IsolationLevel]string{
	sql.LevelDefault:         "",
	sql.LevelReadUncommitted: " ISOLATION LEVEL READ UNCOMMITTED",
	sql.LevelReadCommitted:   " ISOLATION LEVEL READ COMMITTED",
	sql.LevelRepeatableRead:  " ISOLATION LEVEL REPEATABLE READ",
	sql.LevelSnapshot:        " ISOLATION LEVEL REPEATABLE READ",
	sql.LevelSerializable:    " ISOLATION LEVEL SERIALIZABLE",
}

// beginExpiring begins a transaction that the server ends if the client is inactive for the duration idle. It sends
// that timeout along with the BEGIN, which saves every transaction a round trip.
func beginExpiring(ctx context.Context, raw driver.Conn, options driver.TxOptions, idle time.Duration) (driver.Tx, error) {
	mode, known := isolations[sql.IsolationLevel(options.Isolation)]
	if !known {
		return nil, fmt.Errorf("PostgreSQL has no isolation level %s", sql.IsolationLevel(options.Isolation))
	}
	if options.ReadOnly {
		mode += " READ ONLY"
	}
	conn := pgxConn(raw)
	if conn.IsClosed() {
		return nil, driver.ErrBadConn
	}
	idleMillis := min(idle.Milliseconds(), math.MaxInt32)
	first, _ := ctx.Value(sqlstore.FirstExecKey{}).(*sqlstore.FirstExec)
	if pipelined, ok := raw.(*pipelinedConn); ok && first != nil && mode == "" {
		return pipelined.begin(ctx, idleMillis, first)
	}
	if _, err := conn.Exec(ctx, fmt.Sprintf("BEGIN%s; SET LOCAL idle_in_transaction_session_timeout = %d", mode, idleMillis)); err != nil {
		_ = conn.Close(ctx) // if only the second statement failed, the connection is left inside a transaction
		return nil, err
	}
	return transaction{ctx, conn}, nil
}

// transaction commits or rolls back using the context that began it, as database/sql expects.
type transaction struct {
	ctx  context.Context
	conn *pgx.Conn
}

func (t transaction) Commit() error {
	tag, err := t.end("COMMIT")
	if err == nil && tag.String() == "ROLLBACK" {
		return fmt.Errorf("%w: PostgreSQL aborts a transaction when a statement sent through tx fails; "+
			"return that error, or send the statement through the store, which lets the transaction go on", pgx.ErrTxCommitRollback)
	}
	return err
}

func (t transaction) Rollback() error {
	_, err := t.end("ROLLBACK")
	return err
}

func (t transaction) end(statement string) (pgconn.CommandTag, error) {
	tag, err := t.conn.Exec(t.ctx, statement)
	if err != nil && t.conn.PgConn().TxStatus() != idle {
		_ = t.conn.Close(t.ctx) // which rolls back
	}
	return tag, err
}
