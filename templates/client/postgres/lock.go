package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3/lock"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// maxKeepalive is in seconds. It is the most that Linux takes (MAX_TCP_KEEPIDLE).
const maxKeepalive = 32767

var errMigrating = fmt.Errorf("%w: another process is migrating it", sqlstore.ErrBusy)

type unlockFunc = func(context.Context) error

// lockMigrations takes the advisory lock that goose's own locker takes. It must not wait for it inside a statement:
// CREATE INDEX CONCURRENTLY waits for every running statement, so the two would deadlock.
func lockMigrations(ctx context.Context, conn *sql.Conn, s sqlstore.Settings) (unlockFunc, error) {
	connector, err := newConnector(s)
	if err != nil {
		return nil, err
	}
	connecting, cancel := context.WithTimeout(ctx, s.AttemptTimeout)
	defer cancel()
	second, err := connector.Connect(connecting)
	if err != nil {
		return nil, err
	}
	if _, pooled := second.(pooledConn); pooled {
		return lockInTransaction(ctx, pgxConn(second), s)
	}
	_ = second.Close() // it has done no work
	return lockInSession(ctx, conn, s)
}

// lockInSession locks on the migration's own connection, so that the lock can't be lost while the migration goes on.
func lockInSession(ctx context.Context, conn *sql.Conn, s sqlstore.Settings) (unlockFunc, error) {
	// By default the server takes two hours to notice that a lock's holder is gone.
	keepalive := int(min(math.Ceil(s.AttemptTimeout.Seconds()), maxKeepalive))
	if _, err := conn.ExecContext(ctx, fmt.Sprintf("SET tcp_keepalives_idle = %d; SET tcp_keepalives_interval = %[1]d", keepalive)); err != nil {
		return nil, err
	}
	var locked bool
	if err := conn.QueryRowContext(ctx, "SELECT pg_try_advisory_lock($1)", lock.DefaultLockID).Scan(&locked); err != nil {
		return nil, err
	}
	if !locked {
		return nil, errMigrating
	}
	return func(ctx context.Context) error {
		_, err := conn.ExecContext(ctx, "SELECT pg_advisory_unlock($1)", lock.DefaultLockID)
		return err
	}, nil
}

// lockInTransaction takes the lock in an open transaction on a second connection. It is for use behind a pooler such
// as PgBouncer, which keeps a client on one server process only during a transaction. Pings keep the transaction
// open, and the server ends it if they stop.
func lockInTransaction(ctx context.Context, conn *pgx.Conn, s sqlstore.Settings) (unlockFunc, error) {
	release := func(ctx context.Context) error {
		// Without the rollback a pooler discards its server connection, and the lock stays until that has closed.
		_, _ = conn.Exec(ctx, "ROLLBACK")
		_ = conn.Close(ctx) // the lock is free by now, or will be when the server notices
		return nil
	}
	// In the simple protocol and at this isolation level, an idle transaction holds no snapshot for an index build to wait on.
	results, err := conn.PgConn().Exec(ctx, fmt.Sprintf(
		"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d; SELECT 1 WHERE pg_try_advisory_xact_lock(%d)",
		min((2*s.AttemptTimeout+s.TotalTimeout).Milliseconds(), math.MaxInt32), lock.DefaultLockID)).ReadAll()
	if err == nil && len(results[len(results)-1].Rows) == 0 {
		err = errMigrating
	}
	if err != nil {
		_ = release(ctx)
		return nil, err
	}

	stop := make(chan struct{})
	var pinging sync.WaitGroup
	pinging.Go(func() {
		for ticks := time.Tick(s.AttemptTimeout); ; {
			select {
			case <-stop:
				return
			case <-ticks:
			}
			attempt, cancel := context.WithTimeout(ctx, s.AttemptTimeout)
			err := conn.Ping(attempt)
			cancel()
			if err != nil {
				sqlstore.AbortMigration(ctx, fmt.Errorf("the migration lock was lost: %w", err))
				return
			}
		}
	})
	return func(ctx context.Context) error {
		close(stop)
		pinging.Wait()
		return release(ctx)
	}, nil
}
