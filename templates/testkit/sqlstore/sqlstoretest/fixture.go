// Package sqlstoretest tests a store (a database client) with timeouts, dropped connections, an open breaker and rollbacks. You can
// use its Link and Fixture in tests of your own code too.
package sqlstoretest

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlite"
	"github.com/resgen/resgen/templates/client/sqlstore"
)

// Settings returns this package's timeouts and limits. They are for tests only, and the service never sees them.
func Settings(url string) sqlstore.Settings {
	return sqlstore.Settings{URL: url, Settings: guard.Settings{
		AttemptTimeout: 3 * time.Second, TotalTimeout: 10 * time.Second,
		MaxRetries: 1, BackoffBase: 10 * time.Millisecond, BackoffMax: 20 * time.Millisecond,
		BreakerFailures: 3, BreakerOpen: 4 * time.Second, BreakerProbes: 1,
		MaxConcurrent: 32,
	}}
}

// Constructor opens a store, as a project's generated constructor does.
type Constructor = func(sqlstore.Driver, sqlstore.Settings, *slog.Logger) (*sqlstore.Store, error)

// Bare is the constructor of a store with no migrations.
func Bare(d sqlstore.Driver, s sqlstore.Settings, log *slog.Logger) (*sqlstore.Store, error) {
	return sqlstore.Open(sqlstore.Spec{Service: "test", Name: "db"}, d, s, log)
}

// Temp returns an empty SQLite store for a test of something else, with deadlines that a slow machine won't reach.
func Temp(t testing.TB, log *slog.Logger) *sqlstore.Store {
	t.Helper()
	db := SQLite()
	settings := Settings(db.Create(t))
	settings.AttemptTimeout, settings.TotalTimeout = time.Minute, 3*time.Minute
	return openForTest(t, Bare, db.Driver, settings, log)
}

// openForTest opens a store, and closes it when the test ends.
func openForTest(t testing.TB, open Constructor, d sqlstore.Driver, s sqlstore.Settings, log *slog.Logger) *sqlstore.Store {
	t.Helper()
	store, err := open(d, s, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := store.Close(context.Background()); err != nil {
			t.Errorf("close the store: %v", err)
		}
	})
	return store
}

// Database is a kind of database to test on.
type Database struct {
	Driver sqlstore.Driver
	// Create returns the address of a new, empty database.
	Create func(testing.TB) string
	// InProcess databases are tested on synctest's clock, where a timeout takes no time and a slow machine causes none.
	InProcess bool
}

// SQLite returns a Database that is a file in the test's temporary folder.
func SQLite() Database {
	return Database{
		Driver:    sqlite.Driver(),
		Create:    func(t testing.TB) string { return filepath.Join(t.TempDir(), "test.sqlite") },
		InProcess: true,
	}
}

// Cases are tests by name.
type Cases map[string]func(*testing.T, *Fixture)

// WithSetup returns cases that each call setup first, and get its result.
func WithSetup[T any](cases map[string]func(*testing.T, T), setup func(*testing.T, *Fixture) T) Cases {
	wrapped := Cases{}
	for name, test := range cases {
		wrapped[name] = func(t *testing.T, f *Fixture) { test(t, setup(t, f)) }
	}
	return wrapped
}

// Run runs each case as a subtest, on a database of its own.
func (db Database) Run(t *testing.T, open Constructor, cases Cases) {
	var running sync.WaitGroup
	defer running.Wait()
	for name, test := range cases {
		run := func(t *testing.T) { test(t, db.fixture(t, open, db.Create(t))) }
		if db.InProcess {
			t.Run(name, func(t *testing.T) { synctest.Test(t, run) })
		} else {
			running.Go(func() { t.Run(name, run) }) // the cases mostly wait, so run them all in parallel
		}
	}
}

// Fixture is a store that has not been started. Its connections go through Link, which injects failures.
type Fixture struct {
	*sqlstore.Store
	Link *Link
	Log  *slog.Logger
	URL  string

	t    *testing.T
	db   Database
	open Constructor
}

func (db Database) fixture(t *testing.T, open Constructor, url string) *Fixture {
	t.Helper()
	f := &Fixture{Link: new(Link), Log: slog.New(slog.NewTextHandler(t.Output(), nil)), URL: url, t: t, db: db, open: open}
	f.Store = openForTest(t, open, f.Link.Driver(db.Driver), Settings(url), f.Log)
	return f
}

// Replica opens the same database again, with a pool, breaker and link of its own, as another process would.
func (f *Fixture) Replica() *Fixture { return f.ReplicaWith(f.open) }

// ReplicaWith is Replica with another constructor, as for another release or another service.
func (f *Fixture) ReplicaWith(open Constructor) *Fixture { return f.db.fixture(f.t, open, f.URL) }

// Must runs a statement that has to succeed.
func (f *Fixture) Must(statement string, args ...any) {
	f.t.Helper()
	if _, err := f.Exec(f.t.Context(), statement, args...); err != nil {
		f.t.Fatalf("%s: %v", statement, err)
	}
}

// WantError stops the test unless err matches want. A nil want requires success.
func (f *Fixture) WantError(err, want error) {
	f.t.Helper()
	if !errors.Is(err, want) {
		f.t.Fatalf("got error %v, want %v", err, want)
	}
}

// WantRows checks how many rows there are in a table. The table argument may end with a WHERE clause.
func (f *Fixture) WantRows(table string, want int) {
	f.t.Helper()
	var got int
	if err := f.QueryRow(f.t.Context(), "SELECT count(*) FROM "+table).Scan(&got); err != nil {
		f.t.Fatalf("count %s: %v", table, err)
	}
	if got != want {
		f.t.Errorf("%s has %d rows, want %d", table, got, want)
	}
}

// WantHealthy checks that the breaker is closed and the database answers.
func (f *Fixture) WantHealthy() {
	f.t.Helper()
	if err := f.Check(f.t.Context()); err != nil {
		f.t.Errorf("the store should be healthy: %v", err)
	}
}

// Eventually waits until condition returns nil.
func (f *Fixture) Eventually(condition func() error) {
	f.t.Helper()
	s := f.Settings()
	deadline := time.Now().Add(s.TotalTimeout * time.Duration(2*s.BreakerFailures))
	for err := condition(); err != nil; err = condition() {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(s.BackoffMax)
	}
}

// AwaitHealthy waits until the migrations have run and the breaker would admit a call.
func (f *Fixture) AwaitHealthy() {
	f.t.Helper()
	f.Eventually(func() error { return f.Check(f.t.Context()) })
}
