// Package sqlstore provides a SQL database client with deadlines, retries, a bulkhead and a circuit breaker.
//
// Read with [Store.QueryRow] and [Query], and write with [Store.Exec] and [Store.Tx]. Placeholders are $1, $2 on
// every database. A call is retried only if it certainly applied nothing. No rows, a violated constraint and your own
// errors are returned as they are, and never open the breaker.
//
// A call whose context comes from a transaction of the same store, such as a message handler's in inbox mode, joins that
// transaction. It is then not retried, and has the transaction's deadline. Use [Store.WithoutTx] to run outside the transaction.
package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// Settings are a store's address, timeouts and limits, which are read from environment variables.
type Settings struct {
	guard.Settings
	URL string `env:"URL"`
}

// LockWait is how long a writer waits for a database that has a single write lock: a third of attempt-timeout. A writer may
// wait once for this process's other writers and once for another process, and still have a third left for its own statements.
func (s Settings) LockWait() time.Duration { return s.AttemptTimeout / 3 }

// Spec names a store.
type Spec struct {
	// Service and Name are part of the name of the table that records which migrations have run.
	Service, Name string
	// Migrations is the project's migrations folder, or nil. This store's migrations are in the subfolder called Name.
	Migrations fs.FS
}

// Store is a pool of connections to one database.
type Store struct {
	name      string
	settings  Settings
	driver    Driver
	connector driver.Connector
	db        *sql.DB
	guard     *guard.Guard
	log       *slog.Logger
	migrator  *migrator

	//resgen:with txchecks.go
	open sync.Map // the *sql.Tx of each open transaction

	// writeLock queues this process's writers, and is nil unless the database allows only one at a time. SQLite's own
	// lock is acquired by polling, so without this queue a busy consumer would starve every other writer.
	writeLock chan struct{}
}

// Open checks the address and the migrations' names. It doesn't reach the database: Start or the first call does.
func Open(spec Spec, d Driver, settings Settings, log *slog.Logger) (*Store, error) {
	raw, badAddress := d.Connector(settings)
	migrations, badMigrations := readMigrations(spec)
	if err := errors.Join(badAddress, badMigrations); err != nil {
		return nil, fmt.Errorf("store %s: %w", spec.Name, err)
	}
	//resgen:with SkipProjectMigrations
	if d.SkipProjectMigrations {
		migrations = nil
	}
	s := &Store{
		name:     spec.Name,
		settings: settings,
		driver:   d,
		guard:    guard.New(spec.Name, settings.Settings, log),
		log:      log.With("store", spec.Name),
	}
	s.connector = &connector{Connector: raw, store: s}
	s.db = sql.OpenDB(s.connector)
	s.db.SetMaxOpenConns(s.poolSize())
	s.db.SetMaxIdleConns(s.poolSize())
	if d.SingleWriter {
		s.writeLock = make(chan struct{}, 1)
	}
	s.migrator = &migrator{store: s, files: migrations, versionTable: versionTable(spec), failed: make(chan error, 1)}
	s.migrator.lifetime, s.migrator.stop = context.WithCancel(context.Background())
	return s, nil
}

// Name is the store's name in resgen.yaml.
func (s *Store) Name() string { return s.name }

// Settings returns the store's timeouts and limits.
func (s *Store) Settings() guard.Settings { return s.settings.Settings }

// Dialect returns the SQL that is particular to the database in use.
func (s *Store) Dialect() Dialect { return s.driver.Dialect }

// Guard returns the timeouts, retries, bulkhead and breaker that every call goes through.
func (s *Store) Guard() *guard.Guard { return s.guard }

// Start applies the migrations, and waits for them for at most total-timeout. Its only error is ErrMigrationBroken. If the database
// is down or the migrations take longer, they continue in the background, and calls fail with guard.ErrUnavailable meanwhile.
func (s *Store) Start(ctx context.Context) error {
	if err := s.migrator.await(ctx); errors.Is(err, ErrMigrationBroken) {
		return err
	}
	return nil
}

// Failed delivers the error of a broken migration. The process can't do its work after that.
func (s *Store) Failed() <-chan error { return s.migrator.failed }

// Check reports whether the database is migrated and responds. It fails while the breaker is open, and never opens it.
func (s *Store) Check(ctx context.Context) error {
	if err := s.migrator.await(ctx); err != nil {
		return err
	}
	return s.guard.Check(ctx, s.ping)
}

// Close stops any migration and closes the pool. It returns when ctx ends, even if a connection is stuck.
func (s *Store) Close(ctx context.Context) error {
	closed := make(chan error, 1)
	go func() {
		s.migrator.close()
		closed <- s.db.Close()
	}()
	select {
	case err := <-closed:
		return err
	case <-ctx.Done():
		return fmt.Errorf("store %s: connections were still in use: %w", s.name, ctx.Err())
	}
}

func (s *Store) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.settings.AttemptTimeout)
	defer cancel()
	err := s.db.PingContext(ctx)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		s.dropIdle()
	}
	return err
}

// do runs attempt through the guard, once the migrations have run.
func (s *Store) do(ctx context.Context, call guard.Call, attempt func(context.Context) error) error {
	if err := s.migrator.await(ctx); err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("store %s: waiting for migrations: %w", s.name, ctx.Err())
		}
		return guard.Unavailable(err, s.NextTry(nil))
	}
	err := s.guard.Do(ctx, call, attempt)
	if _, outage := guard.Outage(err); outage && s.Fault(err) != Refused && !errors.Is(err, guard.ErrFull) {
		s.dropIdle()
	}
	return err
}

// dropIdle empties the pool after an outage. Its connections may lead to a server that is gone,
// and each would otherwise fail one of the breaker's probes.
func (s *Store) dropIdle() {
	s.db.SetMaxIdleConns(0)
	s.db.SetMaxIdleConns(s.poolSize())
}

// poolSize is one more than the bulkhead admits, which keeps pings from queueing behind calls.
func (s *Store) poolSize() int { return s.settings.MaxConcurrent + 1 }

// lockForWrite queues a writer behind the others of this process, if the database takes one at a time.
// It waits until ctx ends, or for maxWait unless that is zero.
func (s *Store) lockForWrite(ctx context.Context, writes bool, maxWait time.Duration) (unlock func(), err error) {
	if !writes || s.writeLock == nil {
		return func() {}, nil
	}
	if left, ok := ctx.Value(bypassedTxKey{s}).(*transaction); ok && left.lifetime.Err() == nil {
		return nil, fmt.Errorf("store %s: %w", s.name, errOwnLock)
	}
	if maxWait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, maxWait)
		defer cancel()
	}
	select {
	case s.writeLock <- struct{}{}:
		return func() { <-s.writeLock }, nil
	case <-ctx.Done():
		return nil, s.errorForGuard(outcome{err: fmt.Errorf("%w of this process", ErrBusy), fault: Conflict})
	}
}

var (
	// ErrBusy means that a lock stayed taken for as long as the call could wait.
	ErrBusy = errors.New("the database is busy with another writer")

	// ErrOutcomeUnknown means that a write was sent and its reply was lost. It was not repeated.
	ErrOutcomeUnknown = errors.New("the write may or may not have been committed")

	// ErrTxEnded means that a transaction was ended from inside its function. Nothing of it was committed.
	ErrTxEnded = errors.New("the transaction was rolled back before its function returned: " +
		"don't commit it or roll it back yourself, and return the error of any statement that fails")

	// ErrTxEscaped means that a statement ended the transaction, and the database can't say how.
	ErrTxEscaped = errors.New("a COMMIT or ROLLBACK statement ended the transaction before its function returned, " +
		"so part of the work may be committed: remove that statement")
)

// IsDuplicate reports whether err is a violation of a primary key or a unique constraint, on any database.
func (s *Store) IsDuplicate(err error) bool {
	return err != nil && s.driver.Classify(err) == Duplicate
}

// Fault classifies an error that one of this store's calls returned. For any other error, such as one that a transaction's
// function created or got from another dependency, it returns Refused, which means that the database is healthy.
func (s *Store) Fault(err error) Fault {
	if failure, ok := errors.AsType[*faultError](err); ok && failure.store == s {
		return failure.fault
	}
	return Refused
}

// NextTry is how long background work should wait before it uses the store again after err: until the breaker's next probe
// if it is open, and otherwise the shorter of attempt-timeout and breaker-open.
func (s *Store) NextTry(err error) time.Duration {
	if nextProbe, ok := guard.Outage(err); ok && nextProbe > 0 {
		return nextProbe
	}
	return min(s.settings.AttemptTimeout, s.settings.BreakerOpen)
}

// faultError ties a fault to the store that it is about, since a transaction's function may use other stores.
type faultError struct {
	store *Store
	fault Fault
	err   error
}

func (e *faultError) Error() string { return e.err.Error() }
func (e *faultError) Unwrap() error { return e.err }

// outcome is how one attempt at a statement or a transaction ended.
type outcome struct {
	err         error
	fault       Fault
	sent        bool // a write or a commit was sent
	interrupted bool // time ran out or the connection was lost, possibly because the caller's function was slow
}

// errorForGuard wraps an attempt's error so that the guard retries it (Transient, InFlight) only if nothing was applied.
func (s *Store) errorForGuard(o outcome) error {
	if o.err == nil {
		return nil
	}
	failure := &faultError{store: s, fault: o.fault, err: o.err}
	switch {
	case errors.Is(o.err, ErrTxEscaped):
		return guard.Unusable(o.err) // not retried, since part may have committed; the breaker counts a success
	case o.fault == Unreachable && o.sent:
		failure.err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, o.err)
		return guard.Broken(failure) // not retried; counts against the breaker
	case o.fault == Unreachable:
		return guard.Transient(failure)
	case o.fault == Conflict:
		return guard.InFlight(failure, 0) // retried; the breaker counts a success
	case o.fault == Damaged:
		return guard.Broken(failure)
	}
	return o.err
}
