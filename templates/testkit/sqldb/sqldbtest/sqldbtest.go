// Package sqldbtest checks that the database/sql methods of a store (a database client) keep its deadlines, retry rules, breaker
// and transactions under faults.
package sqldbtest

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqldb"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
)

// Run runs Conform on SQLite, so it needs only Go.
func Run(t *testing.T, open sqlstoretest.Constructor) { Conform(t, sqlstoretest.SQLite(), open) }

// Conform runs the conformance suite. It skips the project's migrations, and makes a table of its own.
func Conform(t *testing.T, on sqlstoretest.Database, open sqlstoretest.Constructor) {
	on.Driver.SkipProjectMigrations = true
	cases := map[string]func(*testing.T, fixture){
		"a dropped query is repeated":                      droppedQuery,
		"a write that may have committed is not repeated":  lostReplies,
		"a hang in a transaction opens the breaker":        hangInTx,
		"calls join the transaction in their context":      callsJoin,
		"a transaction inside another is a savepoint":      nestedBegin,
		"a transaction that is forgotten frees the others": forgottenTx,
	}
	on.Run(t, open, sqlstoretest.WithSetup(cases, func(t *testing.T, f *sqlstoretest.Fixture) fixture {
		f.Must("CREATE TABLE notes (id INTEGER PRIMARY KEY)")
		db := sqldb.New(f.Store)
		t.Cleanup(func() { _ = db.SQLDB().Close() }) // the fixture closes the store
		return fixture{Fixture: f, db: db}
	}))
}

type fixture struct {
	*sqlstoretest.Fixture
	db *sqldb.DB
}

const insert = "INSERT INTO notes (id) VALUES ($1)"

var errWork = errors.New("the work failed")

// begin begins a transaction, and inserts a note in it.
func (f fixture) begin(ctx context.Context, t *testing.T, id int) *sql.Tx {
	t.Helper()
	tx, err := f.db.BeginTx(ctx, nil)
	f.WantError(err, nil)
	_, err = tx.ExecContext(ctx, insert, id)
	f.WantError(err, nil)
	return tx
}

func droppedQuery(t *testing.T, f fixture) {
	f.Must(insert, 7)
	f.Link.LoseReplyOnce("SELECT id")
	var id int
	f.WantError(f.db.QueryRowContext(t.Context(), "SELECT id FROM notes").Scan(&id), nil)
	if sent := f.Link.Count("SELECT id"); sent != 2 || id != 7 {
		t.Errorf("got %d after %d queries, want 7 after 2", id, sent)
	}
	f.WantError(f.db.QueryRowContext(t.Context(), "SELECT id FROM notes WHERE id = 0").Scan(&id), sql.ErrNoRows)
}

func lostReplies(t *testing.T, f fixture) {
	f.Link.LoseReplyOnce("INSERT")
	_, err := f.db.ExecContext(t.Context(), insert, 1)
	f.WantError(err, sqlstore.ErrOutcomeUnknown)
	f.WantRows("notes", 1)

	f.Link.LoseReplyOnce("INSERT")
	f.WantError(f.db.QueryRowContext(t.Context(), insert+" RETURNING id", 2).Scan(new(int)), sqlstore.ErrOutcomeUnknown)
	f.WantRows("notes", 2)

	f.Link.LoseReplyOnce("commit")
	f.WantError(f.begin(t.Context(), t, 3).Commit(), sqlstore.ErrOutcomeUnknown)
	f.WantRows("notes", 3)
}

func hangInTx(t *testing.T, f fixture) {
	for range f.Settings().BreakerFailures {
		f.Link.Heal()
		tx := f.begin(t.Context(), t, 1)
		f.Link.Hang()
		_, err := tx.ExecContext(t.Context(), insert, 2)
		f.WantError(err, guard.ErrTimeout)
		f.WantError(tx.Commit(), guard.ErrTimeout)
	}
	_, err := f.db.BeginTx(t.Context(), nil)
	f.WantError(err, guard.ErrOpen)
}

func callsJoin(t *testing.T, f fixture) {
	prepared, err := f.db.PrepareContext(t.Context(), insert)
	f.WantError(err, nil)
	defer func() { f.WantError(prepared.Close(), nil) }()
	for rows, result := range []error{errWork, nil} {
		f.WantError(f.Hold(t.Context(), func(ctx context.Context, _ *sql.Tx) error {
			_, err := prepared.ExecContext(ctx, 1)
			f.WantError(err, nil)
			if _, err := f.db.ExecContext(ctx, insert, 1); !f.IsDuplicate(err) {
				t.Errorf("got %v, want a duplicate", err)
			}
			f.WantError(f.db.QueryRowContext(ctx, "SELECT id FROM notes").Scan(new(int)), nil)
			return result
		}), result)
		f.WantRows("notes", rows)
	}
}

func nestedBegin(t *testing.T, f fixture) {
	for rows, result := range []error{errWork, nil} {
		f.WantError(f.Hold(t.Context(), func(ctx context.Context, _ *sql.Tx) error {
			f.WantError(f.begin(ctx, t, 1).Rollback(), nil)
			f.WantError(f.begin(ctx, t, 2).Commit(), nil)
			return result
		}), result)
		f.WantRows("notes", rows)
	}
	f.WantRows("notes WHERE id = 2", 1)
}

func forgottenTx(t *testing.T, f fixture) {
	forgotten := f.begin(t.Context(), t, 1)
	f.Eventually(func() error {
		_, err := f.db.ExecContext(t.Context(), insert+" ON CONFLICT DO NOTHING", 1)
		return err
	})
	f.WantError(forgotten.Commit(), guard.ErrTimeout)
}
