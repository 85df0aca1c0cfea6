// Package pgxdbtest checks that the pgx methods of a store (a database client) keep its deadlines, retry rules and transactions
// under faults.
package pgxdbtest

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/pgxdb"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/testkit/testenv/testpostgres"
)

// Run runs Conform on the PostgreSQL server that the project's other tests use. It skips if there is none.
func Run(t *testing.T, open sqlstoretest.Constructor) { Conform(t, testpostgres.Database, open) }

// Conform runs the conformance suite. It skips the project's migrations, and makes a table of its own in each database that create
// returns.
func Conform(t *testing.T, create func(testing.TB) string, open sqlstoretest.Constructor) {
	on := sqlstoretest.Database{Driver: pgxdb.Driver(), Create: create}
	on.Driver.SkipProjectMigrations = true
	cases := map[string]func(*testing.T, fixture){
		"a dropped query or batch of queries is repeated":   droppedReads,
		"a pgx write that may have committed is sent once":  lostReplies,
		"a pgx transaction that is dropped early runs anew": droppedTx,
		"a hang in a batch ends in time":                    hangInBatch,
		"batches and COPY join the transaction":             writesJoin,
	}
	on.Run(t, open, sqlstoretest.WithSetup(cases, func(_ *testing.T, f *sqlstoretest.Fixture) fixture {
		f.Must("CREATE TABLE notes (id INTEGER PRIMARY KEY)")
		return fixture{Fixture: f, db: pgxdb.New(f.Store)}
	}))
}

type fixture struct {
	*sqlstoretest.Fixture
	db *pgxdb.DB
}

const insert = "INSERT INTO notes (id) VALUES ($1)"

// writer is the store or a transaction.
type writer interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
}

func batchNote(ctx context.Context, to writer, id int) error {
	batch := new(pgx.Batch)
	batch.Queue("SELECT 1 -- a read comes first")
	batch.Queue(insert, id)
	return to.SendBatch(ctx, batch).Close()
}

func copyNote(ctx context.Context, to writer, id int) error {
	_, err := to.CopyFrom(ctx, pgx.Identifier{"notes"}, []string{"id"}, pgx.CopyFromRows([][]any{{id}}))
	return err
}

func droppedReads(t *testing.T, f fixture) {
	var sum int
	f.Link.LoseReplyOnce("SELECT 7")
	f.WantError(f.db.QueryRow(t.Context(), "SELECT 7").Scan(&sum), nil)

	batch := new(pgx.Batch)
	batch.Queue("SELECT 7").QueryRow(func(row pgx.Row) error {
		var n int
		err := row.Scan(&n)
		sum += n
		return err
	})
	f.Link.LoseReplyOnce("SELECT 7")
	f.WantError(f.db.SendBatch(t.Context(), batch).Close(), nil)
	if sent := f.Link.Count("SELECT 7"); sent != 4 || sum != 14 {
		t.Errorf("got the sum %d after %d queries, want 14 after 4", sum, sent)
	}
}

func lostReplies(t *testing.T, f fixture) {
	ctx := t.Context()
	for i, write := range []struct {
		step string
		send func() error
	}{
		{"INSERT", func() error { return f.db.QueryRow(ctx, insert+" RETURNING id", 1).Scan(new(int)) }},
		{"SELECT 1", func() error { return batchNote(ctx, f.db, 2) }},
		{"COPY", func() error { return copyNote(ctx, f.db, 3) }},
	} {
		f.Link.LoseReplyOnce(write.step)
		f.WantError(write.send(), sqlstore.ErrOutcomeUnknown)
		f.WantRows("notes", i+1)
	}
}

func droppedTx(t *testing.T, f fixture) {
	f.Link.LoseReplyOnce("COPY")
	f.WantError(f.db.Tx(t.Context(), func(ctx context.Context, tx pgx.Tx) error { return copyNote(ctx, tx, 1) }), nil)
	f.WantRows("notes", 1)
}

func hangInBatch(t *testing.T, f fixture) {
	batch := new(pgx.Batch)
	batch.Queue("INSERT INTO notes SELECT 1 FROM pg_sleep($1)", f.Settings().TotalTimeout.Seconds())
	f.WantError(f.db.SendBatch(t.Context(), batch).Close(), guard.ErrTimeout)
}

func writesJoin(t *testing.T, f fixture) {
	for committed, result := range []error{errors.New("the work failed"), nil} {
		f.WantError(f.db.Hold(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
			if err := errors.Join(batchNote(ctx, tx, 1), copyNote(ctx, tx, 2), batchNote(ctx, f.db, 3), copyNote(ctx, f.db, 4)); err != nil {
				return err
			}
			if err := copyNote(ctx, f.db, 1); !f.IsDuplicate(err) {
				t.Errorf("got %v, want a duplicate", err)
			}
			return result
		}), result)
		f.WantRows("notes", 4*committed)
	}
}
