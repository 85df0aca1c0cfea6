// Package postgres is the PostgreSQL driver for sqlstore, on pgx.
package postgres

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pressly/goose/v3"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// Driver connects to a store's URL, which is a postgres:// URL or libpq's keyword=value form.
func Driver() sqlstore.Driver {
	return sqlstore.Driver{
		Dialect: sqlstore.Dialect{
			Name: goose.DialectPostgres,
			// Unlike clock_timestamp, statement_timestamp lets a comparison use an index. Unlike now, it advances within a
			// transaction.
			NowMillis:   "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)",
			SkipLocked:  "FOR UPDATE SKIP LOCKED",
			SetReadOnly: "SET TRANSACTION READ ONLY",
			FindTable: `SELECT has_table_privilege(format('%I.%I', schemaname, tablename), 'SELECT, INSERT, UPDATE, DELETE')
				FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1`,
		},
		Connector:      newConnector,
		Classify:       classify,
		Watch:          watch,
		BeginExpiring:  beginExpiring,
		LockMigrations: lockMigrations,
		TranslateTable: func(statements string) string { return statements },
	}
}

// faults classifies the SQLSTATE codes and classes of https://www.postgresql.org/docs/current/errcodes-appendix.html. Any other
// is sqlstore.Refused: the database is healthy and rejected the statement. Errors that one statement can cause every time it
// runs (out of memory, statement_timeout) are left out on purpose, so that a poison message isn't mistaken for an outage.
var faults = map[string]sqlstore.Fault{
	"23505": sqlstore.Duplicate,   // unique_violation
	"40001": sqlstore.Conflict,    // serialization_failure
	"40P01": sqlstore.Conflict,    // deadlock_detected
	"55P03": sqlstore.Conflict,    // lock_not_available
	"08":    sqlstore.Unreachable, // connection exceptions
	"40003": sqlstore.Unreachable, // statement_completion_unknown
	"53300": sqlstore.Unreachable, // too_many_connections
	"57P01": sqlstore.Unreachable, // admin_shutdown
	"57P02": sqlstore.Unreachable, // crash_shutdown
	"57P03": sqlstore.Unreachable, // cannot_connect_now
	"57P05": sqlstore.Unreachable, // idle_session_timeout
	"25006": sqlstore.Damaged,     // read_only_sql_transaction: a replica, or a primary that was demoted
	"28":    sqlstore.Damaged,     // invalid authorization
	"3D000": sqlstore.Damaged,     // invalid_catalog_name
	"53100": sqlstore.Damaged,     // disk_full
	"57P04": sqlstore.Damaged,     // database_dropped
	"58030": sqlstore.Damaged,     // io_error
	"XX001": sqlstore.Damaged,     // data_corrupted
	"XX002": sqlstore.Damaged,     // index_corrupted
}

func classify(err error) sqlstore.Fault {
	if failure, ok := errors.AsType[*connectFailure](err); ok {
		return failure.fault
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A statement with too many or too few parameters also gets protocol_violation, but its connection is still usable.
		if failure.Code == "08P01" && failure.Severity == "ERROR" {
			return sqlstore.Refused
		}
		class := failure.Code[:min(2, len(failure.Code))]
		return cmp.Or(faults[failure.Code], faults[class], sqlstore.Refused)
	}
	_, network := errors.AsType[net.Error](err)
	if network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) {
		return sqlstore.Unreachable
	}
	return sqlstore.Refused
}

// txWatch reads the transaction status that ends each of the server's replies.
type txWatch struct{ conn driver.Conn }

// idle is ReadyForQuery's status outside a transaction: https://www.postgresql.org/docs/current/protocol-message-formats.html.
const idle = 'I'

func watch(conn driver.Conn) sqlstore.TxWatch { return txWatch{conn} }

func (w txWatch) Ended() error {
	if pipelined, ok := w.conn.(*pipelinedConn); ok && pipelined.statusIsStale() {
		return nil
	}
	if pgxConn(w.conn).PgConn().TxStatus() == idle {
		return sqlstore.ErrTxEscaped
	}
	return nil
}

func (txWatch) Stop() {}
