// Package lease lets one process at a time work on a row of resgen_jobs or resgen_sagas.
//
// The row's holder column is a random id, and its wake_at column is when the lease ends, by the database's clock.
// Every write is conditional on the holder, so a process that has lost the lease changes nothing, however long it was
// paused and whatever its clock says.
package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
)

// ErrLost means that the lease has ended, and another process may have the work.
var ErrLost = errors.New("the lease was lost")

// Columns are values by column name. The names go into SQL as they are.
type Columns map[string]any

// FromNow is a value in Columns that is stored as the database's current time plus this duration.
type FromNow time.Duration

// Time is a destination for Scan that reads a column of Unix milliseconds into *to. NULL is the zero time.
func Time(to *time.Time) sql.Scanner { return timeScanner{to} }

type timeScanner struct{ to *time.Time }

func (t timeScanner) Scan(value any) error {
	var millis sql.NullInt64
	err := millis.Scan(value)
	if *t.to = (time.Time{}); millis.Valid {
		*t.to = time.UnixMilli(millis.Int64).UTC()
	}
	return err
}

// Claim is this process's lease on a row, before renewal starts.
type Claim struct {
	Store  *sqlstore.Store
	Table  string
	Key    Columns
	Holder string
	Period time.Duration
	// Sent is the local time just before the claiming query was sent, so it is no later than the start of the lease.
	Sent time.Time
}

// Due selects the rows that Take may lease, among those with the service and component in Claim.Key.
type Due struct {
	// ID is the last column of the primary key, and Returning lists the columns to scan.
	ID, Returning string
	// Where is a further condition, if not empty. $4 is the lease in milliseconds, and Args are $6 and up.
	Where string
	Args  []any
	Limit int64
}

// Take leases rows that are due or whose lease has ended, the longest due first, and counts an attempt for each.
// It sets the claim's Holder and Sent before it calls scan.
func Take[T any](ctx context.Context, c *Claim, due Due, scan func(sqlstore.Scanner) (T, error)) ([]T, error) {
	c.Holder, c.Sent = rand.Text(), time.Now()
	dialect := c.Store.Dialect()
	// Skip locked rows. A process that froze during its commit keeps its row locked, and waiting would look like a hung database.
	return sqlstore.Query(guard.AsBackground(ctx), c.Store, scan, fmt.Sprintf(`WITH due AS MATERIALIZED (
			SELECT %[2]s FROM %[1]s WHERE service = $1 AND component = $2 AND wake_at <= %[3]s AND (%[4]s) ORDER BY wake_at LIMIT $5 %[5]s)
		UPDATE %[1]s SET holder = $3, wake_at = %[3]s + $4, tries = tries + 1
		WHERE service = $1 AND component = $2 AND %[2]s IN (SELECT * FROM due) RETURNING %[6]s`,
		c.Table, due.ID, dialect.NowMillis, cmp.Or(due.Where, "TRUE"), dialect.SkipLocked, due.Returning),
		append([]any{c.Key["service"], c.Key["component"], c.Holder, c.Period.Milliseconds(), due.Limit}, due.Args...)...)
}

// Lease is a claim that is being renewed.
type Lease struct {
	Claim
	log *slog.Logger

	work   context.Context // ends when the shutdown grace period is over
	held   context.Context // ends when work ends or the lease is lost
	lose   context.CancelCauseFunc
	expiry *time.Timer

	stopRenewing func()
	returned     <-chan struct{} // closed when the user's code has returned
}

// Keep renews a claim until Release or End. work is the context that ends when the shutdown grace period is over.
func Keep(work context.Context, claim Claim, log *slog.Logger) *Lease {
	l := &Lease{Claim: claim, log: log, work: work}
	l.held, l.lose = context.WithCancelCause(work)
	l.expiry = time.AfterFunc(claim.Period-time.Since(claim.Sent), func() { l.lose(ErrLost) })

	renewal, stop := context.WithCancel(l.held)
	var renewing sync.WaitGroup
	renewing.Go(func() { l.renew(renewal) })
	l.stopRenewing = func() {
		stop()
		renewing.Wait()
	}
	return l
}

func (l *Lease) renew(ctx context.Context) {
	for ticks := time.Tick(l.Period / budget.RenewalsPerLease); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		sent := time.Now()
		err := l.write(ctx, l.Store.Exec, Columns{"wake_at": FromNow(l.Period)})
		if err == nil {
			l.extended(sent)
		} else if ctx.Err() == nil {
			l.log.Warn("could not renew the lease", "error", err)
		}
	}
}

func (l *Lease) extended(sent time.Time) { l.expiry.Reset(l.Period - time.Since(sent)) }

// Tx runs work in a transaction that commits only while the lease is held, and otherwise returns ErrLost. The columns that
// work returns are set in the same transaction. Returning the columns from Released ends the lease.
func (l *Lease) Tx(ctx context.Context, work func(context.Context, *sql.Tx) (Columns, error)) error {
	var sent time.Time
	err := l.Store.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		changes, err := work(ctx, tx)
		if err = cmp.Or(err, guard.KeyError(ctx)); err != nil {
			return err
		}
		// The check of the holder comes last and locks the row, so no takeover can fall between it and the commit.
		sent = time.Now()
		return l.write(ctx, tx.ExecContext, Columns{"wake_at": FromNow(l.Period)}.With(changes))
	})
	if err == nil && !l.Store.InTx(ctx) { // an outer transaction may still roll the renewal back
		l.extended(sent)
	}
	return err
}

// Released returns the column values that clear the holder, and let any process take the row after wait.
func Released(wait time.Duration) Columns { return Columns{"holder": nil, "wake_at": FromNow(wait)} }

// With returns a copy of c with more added. Values in more take precedence.
func (c Columns) With(more Columns) Columns {
	all := Columns{}
	maps.Copy(all, c)
	maps.Copy(all, more)
	return all
}

// Release ends the lease and applies changes to the row, even after the shutdown grace period. It reports whether the write
// succeeded. If not, the lease expires as it would after a crash.
func (l *Lease) Release(changes Columns) bool {
	l.stopRenewing()
	err := l.write(context.WithoutCancel(l.work), l.Store.Exec, Released(0).With(changes))
	if err != nil {
		l.log.Warn("could not record how the attempt ended; the next holder of the lease repeats the attempt", "error", err)
	}
	return err == nil
}

// End stops renewing, and waits for user code that is ignoring its context, so that such goroutines don't pile up. It
// returns ErrAbandoned if the shutdown grace period ends first.
func (l *Lease) End() error {
	l.stopRenewing()
	l.expiry.Stop()
	l.lose(nil)
	if l.returned == nil || await(l.work, l.returned) {
		return nil
	}
	return ErrAbandoned
}

type execFunc = func(ctx context.Context, statement string, args ...any) (sql.Result, error)

func (l *Lease) write(ctx context.Context, exec execFunc, changes Columns) error {
	var args []any
	equations := func(columns Columns, separator string) string {
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(columns)) {
			value, base := columns[name], ""
			if wait, relative := value.(FromNow); relative {
				value, base = time.Duration(wait).Milliseconds(), l.Store.Dialect().NowMillis+" + "
			}
			args = append(args, value)
			parts = append(parts, fmt.Sprintf("%s = %s$%d", name, base, len(args)))
		}
		return strings.Join(parts, separator)
	}
	statement := "UPDATE " + l.Table + " SET " + equations(changes, ", ") + " WHERE " + equations(l.Key.With(Columns{"holder": l.Holder}), " AND ")
	result, err := exec(guard.WithoutAdaptiveLimit(ctx), statement, args...)
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 {
		l.lose(ErrLost)
		return ErrLost
	}
	return err
}

// Reason returns an error as text that a column can hold, with secrets masked.
func Reason(err error) string {
	return strings.ToValidUTF8(strings.ReplaceAll(redact.String(err.Error()), "\x00", " "), "?")
}
