package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/broker"
)

// idsPerStatement stays under 999, the lowest parameter limit of any SQLite version: https://www.sqlite.org/limits.html.
const idsPerStatement = 900

// entry is a row of resgen_outbox, and the result of sending it in this batch.
type entry struct {
	Message
	row        int64
	headers    string
	rejections int

	result result
	err    error
}

type result int

const (
	untried   result = iota
	confirmed        // the broker has it
	failed           // a transient error hit this message, or an earlier one with the same ordering key
	rejected         // the broker can never take it as it is
)

// take claims the oldest messages that are due. It keeps no cursor, because rows don't become visible in the order of their
// ids. A message is left out while an earlier one with the same ordering key is outside the batch.
func (o *Outbox) take(ctx context.Context, claim string) ([]*entry, error) {
	dialect := o.store.Dialect()
	batch, err := sqlstore.Query(ctx, o.store, func(row sqlstore.Scanner) (*entry, error) {
		e := new(entry)
		return e, row.Scan(&e.row, &e.ID, &e.OrderingKey, &e.headers, &e.Body, &e.rejections)
	}, fmt.Sprintf(`WITH due AS MATERIALIZED (
			SELECT id, ordering_key FROM resgen_outbox candidate WHERE service = $1 AND publisher = $2 AND due_at <= %[1]s %[3]s
			ORDER BY id LIMIT $3 %[2]s)
		UPDATE resgen_outbox SET claim = $4, due_at = %[1]s + $5
		WHERE id IN (SELECT id FROM due WHERE ordering_key IS NULL OR NOT EXISTS (
			SELECT 1 FROM resgen_outbox earlier
			WHERE earlier.service = $1 AND earlier.publisher = $2 AND earlier.ordering_key = due.ordering_key
			AND earlier.id < due.id AND (earlier.rejections = 0 OR %[4]t) AND earlier.id NOT IN (SELECT id FROM due)))
		RETURNING id, message_id, COALESCE(ordering_key, ''), headers, body, rejections`, dialect.NowMillis, dialect.SkipLocked, o.notBlockedSQL, o.isOrdered()),
		o.spec.Service, o.spec.Name, o.settings.BatchSize, claim, o.claimPeriod().Milliseconds())
	slices.SortFunc(batch, func(a, b *entry) int { return cmp.Compare(a.row, b.row) })
	return batch, err
}

// recordResults deletes the messages that the broker confirmed, and gives up the claim on the rest. madeProgress reports whether
// any was confirmed or rejected, so that the next batch will differ.
func (o *Outbox) recordResults(ctx context.Context, claim string, batch []*entry, retryIn time.Duration) (madeProgress bool, err error) {
	by := map[result][]*entry{}
	for _, e := range batch {
		by[e.result] = append(by[e.result], e)
	}
	// Each use of this statement checks the claim, since another relay may have taken the rows over.
	release := `UPDATE resgen_outbox SET claim = NULL, due_at = ` + o.store.Dialect().NowMillis + ` + $2`
	err = o.store.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := forRows(ctx, tx, by[confirmed], `DELETE FROM resgen_outbox WHERE`); err != nil {
			return err
		}
		if err := forRows(ctx, tx, by[untried], release+` WHERE claim = $1 AND`, claim, 0); err != nil {
			return err
		}
		if err := forRows(ctx, tx, by[failed], release+` WHERE claim = $1 AND`, claim, retryIn.Milliseconds()); err != nil {
			return err
		}
		for _, e := range by[rejected] {
			err := forRows(ctx, tx, []*entry{e}, release+`, rejections = rejections + 1, last_error = $3 WHERE claim = $1 AND`,
				claim, o.rejectionDelay(e).Milliseconds(), broker.CleanReason(e.err.Error()))
			if err != nil {
				return err
			}
		}
		return nil
	})
	for _, e := range by[rejected] {
		o.log.Error("the broker can't take a message; it stays in resgen_outbox, and the others are sent",
			"id", e.ID, "row", e.row, "holds_up_its_key", o.isOrdered(), "error", e.err, "wait", o.rejectionDelay(e).String())
	}
	if len(by[failed]) > 0 {
		o.log.Warn("messages could not be sent, and wait in the outbox", "count", len(by[failed]), "error", by[failed][0].err)
	}
	return len(by[confirmed])+len(by[rejected]) > 0, err
}

// rejectionDelay is how long a rejected message waits: the breaker-open setting times the number of rejections so far. The
// message is retried for ever, since an operator may raise the broker's limit.
func (o *Outbox) rejectionDelay(e *entry) time.Duration {
	return time.Duration(e.rejections+1) * o.settings.BreakerOpen
}

// forRows runs a statement that ends in WHERE or AND on the entries' rows.
func forRows(ctx context.Context, tx *sql.Tx, entries []*entry, statement string, args ...any) error {
	for chunk := range slices.Chunk(entries, idsPerStatement) {
		all, placeholders := slices.Clone(args), make([]string, len(chunk))
		for i, e := range chunk {
			all = append(all, e.row)
			placeholders[i] = fmt.Sprintf("$%d", len(all))
		}
		if _, err := tx.ExecContext(ctx, statement+" id IN ("+strings.Join(placeholders, ", ")+")", all...); err != nil {
			return err
		}
	}
	return nil
}
