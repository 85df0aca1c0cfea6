package sqlstoretest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
)

// Run runs Conform on SQLite, so it needs only Go.
func Run(t *testing.T, open Constructor) { Conform(t, SQLite(), open) }

// Migrates checks that a SQLite store's migrations apply to an empty database.
func Migrates(t *testing.T, open Constructor) {
	SQLite().Run(t, open, Cases{"the migrations apply": func(t *testing.T, f *Fixture) {
		if err := f.Start(t.Context()); err != nil {
			t.Fatal(err)
		}
		f.WantHealthy()
	}})
}

// Conform runs the conformance suite that every store (database client) must pass. It skips the project's migrations, and makes a
// table of its own.
func Conform(t *testing.T, db Database, open Constructor) {
	db.Driver.SkipProjectMigrations = true
	cases := Cases{
		"reads see writes":                                 readsSeeWrites,
		"refusals leave the breaker closed":                refusalsAreNotFailures,
		"cancelled callers leave the breaker closed":       cancelledCallers,
		"a dropped read is repeated":                       droppedRead,
		"a write that may have committed is not repeated":  writeWithLostReply,
		"a hang ends in time and opens the breaker":        hangOpensBreaker,
		"an open breaker sends nothing, and then recovers": breakerRecovers,
		"a failure or a panic rolls back":                  rollsBack,
		"a transaction dropped early is repeated":          droppedTx,
		"work cannot end its own transaction":              workEndsTx,
		"a held transaction outlasts attempt-timeout":      heldOutlasts,
		"slow work leaves the breaker closed":              slowWork,
		"a hang under held work opens the breaker":         hangUnderWork,
	}
	db.Run(t, open, WithSetup(cases, func(_ *testing.T, f *Fixture) *Fixture {
		f.Must("CREATE TABLE notes (id INTEGER PRIMARY KEY, note TEXT NOT NULL)")
		return f
	}))
}

const insert = "INSERT INTO notes (id, note) VALUES ($1, 'x')"

var errWork = errors.New("the work failed")

func insertThen(id int, then sqlstore.TxFunc) sqlstore.TxFunc {
	return func(ctx context.Context, tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, insert, id); err != nil {
			return err
		}
		return then(ctx, tx)
	}
}

func succeed(context.Context, *sql.Tx) error { return nil }

func read(ctx context.Context, f *Fixture) error { return f.QueryRow(ctx, "SELECT 1").Scan(new(int)) }

func readsSeeWrites(t *testing.T, f *Fixture) {
	const awkward = "it's $1; --"
	f.Must("INSERT INTO notes (note, id) VALUES ($2, $1), ($2, $3)", 1, awkward, 2)
	f.WantError(f.Tx(t.Context(), insertThen(3, succeed)), nil)
	notes, err := sqlstore.Query(t.Context(), f.Store, func(row sqlstore.Scanner) (note string, err error) {
		err = row.Scan(&note)
		return note, err
	}, "SELECT note FROM notes ORDER BY id")
	if want := []string{awkward, awkward, "x"}; err != nil || !slices.Equal(notes, want) {
		t.Errorf("got %q and %v, want %q", notes, err, want)
	}
}

func refusalsAreNotFailures(t *testing.T, f *Fixture) {
	f.Must(insert, 1)
	for name, returned := range map[string]func() bool{
		"no rows": func() bool {
			return errors.Is(f.QueryRow(t.Context(), "SELECT id FROM notes WHERE id = 2").Scan(new(int)), sql.ErrNoRows)
		},
		"a duplicate": func() bool { return f.IsDuplicate(f.Tx(t.Context(), insertThen(1, succeed))) },
		"a missing value": func() bool {
			_, err := f.Exec(t.Context(), "INSERT INTO notes (id) VALUES (2)")
			return err != nil && !f.IsDuplicate(err)
		},
		"another dependency's timeout": func() bool {
			err := f.Hold(t.Context(), func(context.Context, *sql.Tx) error { return context.DeadlineExceeded })
			return errors.Is(err, context.DeadlineExceeded)
		},
	} {
		for range f.Settings().BreakerFailures + 1 {
			if !returned() {
				t.Errorf("%s did not come back as it is", name)
			}
		}
		f.WantHealthy()
	}
}

func cancelledCallers(t *testing.T, f *Fixture) {
	for range f.Settings().BreakerFailures {
		ctx, cancel := context.WithCancel(t.Context())
		f.WantError(f.Hold(ctx, insertThen(1, func(context.Context, *sql.Tx) error {
			cancel()
			return nil
		})), context.Canceled)
		f.WantError(read(ctx, f), context.Canceled)
		cancel()
	}
	f.WantHealthy()
	f.WantRows("notes", 0)
}

func droppedRead(t *testing.T, f *Fixture) {
	f.Link.LoseReplyOnce("SELECT 1")
	f.WantError(read(t.Context(), f), nil)
	if sent := f.Link.Count("SELECT 1"); sent != 2 {
		t.Errorf("the read was sent %d times, want 2", sent)
	}
}

func writeWithLostReply(t *testing.T, f *Fixture) {
	const next = "INSERT INTO notes (id, note) SELECT count(*), 'x' FROM notes"
	rows := 0
	for _, lose := range []func(string){f.Link.LoseReplyOnce, f.Link.StallReplyOnce} {
		lose("INSERT")
		_, err := f.Exec(t.Context(), next)
		f.WantError(err, sqlstore.ErrOutcomeUnknown)
		f.WantRows("notes", rows+1)

		lose("commit")
		f.WantError(f.Tx(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, next)
			return err
		}), sqlstore.ErrOutcomeUnknown)
		f.WantRows("notes", rows+2)
		rows += 2
	}
	f.Link.LoseReplyOnce("INSERT")
	f.WantError(f.QueryRow(t.Context(), next+" RETURNING id").Scan(new(int)), sqlstore.ErrOutcomeUnknown)
	f.WantRows("notes", rows+1)
}

func hangOpensBreaker(t *testing.T, f *Fixture) {
	f.Link.Hang()
	began := time.Now()
	f.WantError(read(t.Context(), f), guard.ErrTimeout)
	if took := time.Since(began); took > f.Settings().TotalTimeout {
		t.Errorf("the call took %s", took)
	}
	// With no deadline at all, Hold still times out if the database doesn't answer BEGIN.
	if _, outage := guard.Outage(f.Hold(t.Context(), succeed)); !outage {
		t.Error("the third hang did not open the breaker")
	}
	f.WantError(f.Check(t.Context()), guard.ErrOpen)
}

func breakerRecovers(t *testing.T, f *Fixture) {
	f.Link.Cut()
	for range f.Settings().BreakerFailures {
		f.WantError(f.Check(t.Context()), ErrDropped) // failed health checks don't open the breaker
	}
	for range f.Settings().BreakerFailures {
		f.WantError(f.Hold(t.Context(), succeed), ErrDropped)
	}
	sent := f.Link.Count("")
	f.WantError(read(t.Context(), f), guard.ErrOpen)
	if f.Link.Count("") != sent {
		t.Error("a call went through the open breaker")
	}
	f.Link.Heal()
	f.AwaitHealthy()
	f.Must(insert, 1)
	f.WantRows("notes", 1)
}

func rollsBack(t *testing.T, f *Fixture) {
	f.WantError(f.Tx(t.Context(), insertThen(1, func(context.Context, *sql.Tx) error { return errWork })), errWork)
	for range f.Settings().MaxConcurrent + 1 { // enough to use up the pool, if a panic leaked its connection
		func() {
			defer func() {
				err, _ := recover().(error)
				f.WantError(err, errWork)
			}()
			_ = f.Hold(t.Context(), insertThen(1, func(context.Context, *sql.Tx) error { panic(errWork) }))
		}()
	}
	f.WantRows("notes", 0)
	f.Must(insert, 1)
}

func droppedTx(t *testing.T, f *Fixture) {
	f.Link.LoseReplyOnce("INSERT")
	f.WantError(f.Tx(t.Context(), insertThen(1, succeed)), nil)
	f.WantRows("notes", 1)
}

func workEndsTx(t *testing.T, f *Fixture) {
	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback} {
		f.WantError(f.Tx(t.Context(), insertThen(1, func(_ context.Context, tx *sql.Tx) error {
			_ = end(tx)
			return nil
		})), sqlstore.ErrTxEnded)
	}
	err := f.Tx(t.Context(), insertThen(1, func(ctx context.Context, tx *sql.Tx) error {
		_, _ = tx.ExecContext(ctx, "ROLLBACK")
		_, _ = tx.ExecContext(ctx, insert, 2)
		return nil
	}))
	if !errors.Is(err, sqlstore.ErrTxEnded) {
		f.WantError(err, sqlstore.ErrTxEscaped)
	}
	f.WantHealthy()
	f.WantRows("notes", 0)
}

func heldOutlasts(t *testing.T, f *Fixture) {
	f.WantError(f.Hold(t.Context(), insertThen(1, func(context.Context, *sql.Tx) error {
		time.Sleep(f.Settings().AttemptTimeout + f.Settings().BackoffMax)
		return nil
	})), nil)
	f.WantRows("notes", 1)
}

func holdBriefly(t *testing.T, f *Fixture, work sqlstore.TxFunc) error {
	ctx, cancel := context.WithTimeout(t.Context(), f.Settings().AttemptTimeout/2)
	defer cancel()
	return f.Hold(ctx, work)
}

func slowWork(t *testing.T, f *Fixture) {
	for range f.Settings().BreakerFailures {
		f.WantError(holdBriefly(t, f, insertThen(1, func(ctx context.Context, _ *sql.Tx) error {
			<-ctx.Done()
			return nil
		})), context.DeadlineExceeded)
	}
	f.WantHealthy()
	f.WantRows("notes", 0)
}

func hangUnderWork(t *testing.T, f *Fixture) {
	for range f.Settings().BreakerFailures {
		f.Link.Heal()
		err := holdBriefly(t, f, func(ctx context.Context, tx *sql.Tx) error {
			f.Link.Hang()
			return insertThen(1, succeed)(ctx, tx)
		})
		if f.Fault(err) != sqlstore.Unreachable {
			t.Errorf("not classified as the database's failure: %v", err)
		}
	}
	f.WantError(f.Check(t.Context()), guard.ErrOpen)
}
