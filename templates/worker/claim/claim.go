// Package claim lets one attempt at a time work on a message key or an idempotency key. It uses the key's row in the table
// resgen_external or resgen_requests as a lock.
//
// The row holds the attempt's random id, and the time at which another attempt may take over if this one has crashed.
// That time is NULL once the attempt has completed.
package claim

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// Claim is one attempt's lock on a key.
type Claim struct {
	store   *sqlstore.Store
	table   string
	columns []string // the primary key, and then attempt
	values  []any
}

// New returns a claim for a new attempt, and writes nothing. The table's and the columns' names go into SQL as they are.
func New(store *sqlstore.Store, table string, keyColumns []string, key ...any) *Claim {
	return &Claim{store: store, table: table, columns: append(slices.Clip(keyColumns), "attempt"), values: append(key, rand.Text())}
}

// Result says whether and how a key was taken.
type Result int

// The results of Take.
const (
	Refused   Result = iota // another attempt has the key, or has completed
	First                   // the key had no row
	TakenOver               // an earlier attempt crashed or failed, and may have had an effect
)

// Take claims the key for a period. fingerprint is optional, and identifies the request's content. If it is set, only an
// attempt with the same fingerprint can take over after a crash.
func (c *Claim) Take(ctx context.Context, period time.Duration, fingerprint string) (Result, error) {
	now, columns, more := c.store.Dialect().NowMillis, c.columns, []any{period.Milliseconds()}
	expired := "r.takeover_at <= excluded.recorded_at"
	if fingerprint != "" {
		columns, more = append(slices.Clip(columns), "fingerprint"), []any{fingerprint, more[0]}
		expired += " AND (r.fingerprint = excluded.fingerprint OR r.takeover_at = 0)"
	}
	keySize := len(c.columns) - 1
	var placeholders, changes string
	for i, column := range columns {
		if placeholders += fmt.Sprintf("$%d, ", i+1); i >= keySize {
			changes += column + " = excluded." + column + ", "
		}
	}
	insert := fmt.Sprintf(`INSERT INTO %s AS r (%s, takeover_at, recorded_at) VALUES (%s%s + $%d, %[4]s) ON CONFLICT (%[6]s) DO `,
		c.table, strings.Join(columns, ", "), placeholders, now, len(columns)+1, strings.Join(columns[:keySize], ", "))
	// Two statements, because a single upsert can't tell on both databases whether it inserted or updated.
	if first, err := c.Exec(ctx, insert+"NOTHING", more...); err != nil {
		return Refused, err
	} else if first {
		return First, nil
	}
	tookOver, err := c.Exec(ctx, insert+"UPDATE SET "+changes+"takeover_at = excluded.takeover_at, recorded_at = excluded.recorded_at WHERE "+expired, more...)
	if !tookOver {
		return Refused, err
	}
	return TakenOver, err
}

// Exec runs a statement whose arguments are the key, the attempt's id and then more. It reports whether that changed the row.
func (c *Claim) Exec(ctx context.Context, statement string, more ...any) (changed bool, err error) {
	result, err := c.store.Exec(ctx, statement, slices.Concat(c.values, more)...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows == 1, err
}

// Free deletes the row, unless the attempt has completed or was taken over.
func (c *Claim) Free(ctx context.Context) error {
	_, err := c.Exec(ctx, "DELETE FROM "+c.table+c.whereHeld())
	return err
}

// Expire is Free, but keeps the row, so that the next attempt's result is TakenOver.
func (c *Claim) Expire(ctx context.Context) error {
	_, err := c.Exec(ctx, "UPDATE "+c.table+" SET takeover_at = 0"+c.whereHeld())
	return err
}

func (c *Claim) whereHeld() string {
	where := " WHERE takeover_at IS NOT NULL"
	for i, column := range c.columns {
		where += fmt.Sprintf(" AND %s = $%d", column, i+1)
	}
	return where
}
