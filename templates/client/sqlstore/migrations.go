package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/pressly/goose/v3"
)

// ErrMigrationBroken means that the database refused a migration, so that trying again can't help.
var ErrMigrationBroken = errors.New("a migration is broken")

// migrator brings the database up to date in the background, and keeps trying during an outage.
type migrator struct {
	store        *Store
	files        fs.FS // the project's migrations, or nil
	versionTable string
	failed       chan error

	lifetime context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	tables  []Table
	current *progress // nil until the migrations are first waited for
}

// progress is the state of one run that creates resgen's tables and applies the project's migrations.
type progress struct {
	waitOver <-chan struct{} // closed at the first result, or after total-timeout
	problem  error           // why the run hasn't succeeded yet, or nil once it has; protected by migrator.mu
}

// UseTable has the store create one of resgen's tables at Start, or before its next call.
func (s *Store) UseTable(table Table) {
	m := s.migrator
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.tables, table) {
		m.tables, m.current = append(m.tables, table), nil
	}
}

// await starts the migrations unless they have started, and returns nil once they have run. It waits only for the
// first try, and only during the first total-timeout.
func (m *migrator) await(ctx context.Context) error {
	m.mu.Lock()
	if m.current == nil {
		m.current = m.launch(m.tables)
	}
	p := m.current
	problem := p.problem
	m.mu.Unlock()
	if problem == nil {
		return nil
	}
	select {
	case <-p.waitOver:
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if p.problem == nil {
		return nil
	}
	return fmt.Errorf("store %s is not migrated: %w", m.store.name, p.problem)
}

func (m *migrator) close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.running.Wait()
}

// launch starts the migrations in the background. It is called with mu held.
func (m *migrator) launch(tables []Table) *progress {
	waiting, stopWaiting := context.WithTimeout(m.lifetime, m.store.settings.TotalTimeout)
	p := &progress{waitOver: waiting.Done(), problem: errors.New("the migrations are still running")}
	publish := func(problem error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		p.problem = problem
		// A Conflict means that another replica is migrating, so callers keep waiting.
		if m.store.driver.classify(problem) != Conflict {
			stopWaiting()
		}
	}
	if m.lifetime.Err() != nil {
		p.problem = errors.New("it is closed")
		return p
	}
	retry := retrypolicy.NewBuilder[any]().
		AbortOnErrors(ErrMigrationBroken).
		WithMaxRetries(-1).
		WithDelay(m.store.NextTry(nil) / 2).
		ReturnLastFailure().
		OnRetryScheduled(func(e failsafe.ExecutionScheduledEvent[any]) {
			if m.lifetime.Err() == nil {
				m.store.log.Warn("migrations have not run yet; trying again", "error", e.LastError(), "wait", e.Delay.String())
			}
			publish(e.LastError())
		}).
		Build()
	m.running.Go(func() {
		err := failsafe.With(retry).WithContext(m.lifetime).Run(func() error { return m.try(tables) })
		if errors.Is(err, ErrMigrationBroken) {
			select {
			case m.failed <- fmt.Errorf("store %s: %w", m.store.name, err):
			default:
			}
		}
		publish(err)
	})
	return p
}

func (m *migrator) try(tables []Table) (err error) {
	ctx, cancel := context.WithCancelCause(m.lifetime)
	defer cancel(nil)
	//resgen:with abort.go
	ctx = context.WithValue(ctx, abortKey{}, cancel)
	m.running.Go(func() { m.watchDatabase(ctx, cancel) })

	// A separate pool, so that what a migration sets for its session affects no call.
	db := sql.OpenDB(m.store.connector)
	defer func() { _ = db.Close() }() // the outcome is known by now
	var step string
	for i := 0; i < len(tables) && err == nil; i++ {
		step, err = tables[i].name, m.createTable(ctx, db, tables[i])
	}
	if err == nil && m.files != nil {
		step, err = "migrations/"+m.store.name, m.apply(ctx, db, m.files, goose.WithTableName(m.versionTable))
	}
	switch fault := m.store.driver.classify(err); {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil, fault != Refused && fault != Duplicate:
		return err
	//resgen:with Remedy
	case m.store.driver.Remedy != "":
		err = fmt.Errorf("%w (%s)", err, m.store.driver.Remedy)
	}
	return fmt.Errorf("%w: %s: %w", ErrMigrationBroken, step, err)
}

// watchDatabase cancels the migration attempt after breaker-failures pings in a row go unanswered. A migration has no
// deadline of its own, since it may take hours.
func (m *migrator) watchDatabase(ctx context.Context, giveUp context.CancelCauseFunc) {
	ticker := time.NewTicker(m.store.settings.AttemptTimeout)
	defer ticker.Stop()
	for missed := 0; missed < m.store.settings.BreakerFailures; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		missed++
		if m.store.driver.classify(m.store.ping(ctx)) != Unreachable {
			missed = 0
		}
	}
	giveUp(errors.New("the database stopped answering"))
}

func (m *migrator) apply(ctx context.Context, db *sql.DB, files fs.FS, options ...goose.ProviderOption) error {
	provider, err := goose.NewProvider(m.store.driver.Dialect.Name, db, files,
		append(options, goose.WithDisableGlobalRegistry(true), goose.WithSessionLocker(&migrationLock{store: m.store}))...)
	if err != nil {
		return err
	}
	applied, err := provider.Up(ctx)
	if partial, ok := errors.AsType[*goose.PartialError](err); ok {
		applied, err = partial.Applied, fmt.Errorf("%s: %w", cmp.Or(partial.Failed.Source.Path, "create"), partial.Err)
	}
	for _, result := range applied {
		if file := result.Source.Path; file != "" {
			m.store.log.Info("migration applied", "of", "migrations/"+m.store.name, "file", file, "took", result.Duration.String())
		}
	}
	return err
}

// migrationLock hands the driver's lock to goose, which takes it only if there is something to apply.
type migrationLock struct {
	store  *Store
	unlock func(context.Context) error
}

func (l *migrationLock) SessionLock(ctx context.Context, conn *sql.Conn) (err error) {
	l.unlock, err = l.store.driver.LockMigrations(ctx, conn, l.store.settings)
	return err
}

func (l *migrationLock) SessionUnlock(ctx context.Context, _ *sql.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, l.store.settings.AttemptTimeout)
	defer cancel()
	return l.unlock(ctx)
}

// Table is one of resgen's own tables, which all services in a schema share. Its times are milliseconds since 1970 on
// the database's clock. Existing databases never run its SQL again, so that must not change.
type Table struct {
	name   string
	create string // in PostgreSQL's dialect
}

// sharedVersionTable is where earlier resgen releases, which create all six of their tables at once, record having done so.
const sharedVersionTable = "resgen_schema_version"

var errNoPrivileges = errors.New("another role owns the table")

// createTable creates a table unless it exists. If it exists, neither the migration lock nor the CREATE privilege is needed.
func (m *migrator) createTable(ctx context.Context, db *sql.DB, table Table) error {
	//resgen:with MessagingTables
	if files := m.store.driver.MessagingTables; files != nil {
		return m.apply(ctx, db, files, goose.WithTableName(sharedVersionTable))
	}
	if exists, err := m.hasTable(ctx, db, table.name); exists || err != nil {
		return err
	}
	// An earlier resgen release would fail on a table that already exists, so record that release's two migrations as
	// applied. If another role owns the version table, that role has already done so.
	_, err := m.hasTable(ctx, db, sharedVersionTable)
	if err == nil {
		err = m.apply(ctx, db, nil, goose.WithTableName(sharedVersionTable),
			goose.WithGoMigrations(goose.NewGoMigration(1, nil, nil), goose.NewGoMigration(2, nil, nil)))
	}
	if err != nil && !errors.Is(err, errNoPrivileges) {
		return err
	}
	create := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		exists, err := m.hasTable(ctx, tx, table.name) // again, under the lock
		if !exists && err == nil {
			m.store.log.Info("creating a table", "table", table.name)
			_, err = tx.ExecContext(ctx, m.store.driver.TranslateTable(table.create))
		}
		return err
	}}
	return m.apply(ctx, db, nil, goose.WithDisableVersioning(true), goose.WithGoMigrations(goose.NewGoMigration(1, create, nil)))
}

func (m *migrator) hasTable(ctx context.Context, on querier, name string) (bool, error) {
	var usable bool
	err := on.QueryRowContext(ctx, m.store.driver.Dialect.FindTable, name).Scan(&usable)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	//resgen:with postgres BeginExpiring SetReadOnly
	if err == nil && !usable {
		err = fmt.Errorf("%w; give this service a schema of its own, or have the owner run "+
			"GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO this service's role", errNoPrivileges, name)
	}
	return true, err
}

// readMigrations returns the store's folder, or nil if it has no migrations yet. goose skips a file
// that is misplaced or misnamed, and the service would start without its tables, so those are refused here.
func readMigrations(spec Spec) (fs.FS, error) {
	if spec.Migrations == nil {
		return nil, nil
	}
	var problems []error
	versions, files := map[int64]string{}, fstest.MapFS{}
	err := fs.WalkDir(spec.Migrations, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.EqualFold(path.Ext(name), ".sql") || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		folder, _, _ := strings.Cut(name, "/")
		version, misnamed := goose.NumericComponent(entry.Name())
		switch {
		case path.Dir(name) == ".":
			problems = append(problems, fmt.Errorf("migrations/%s belongs to no store: move it into its store's folder, as migrations/%s/%[1]s", name, spec.Name))
		case !strings.EqualFold(folder, spec.Name):
		case path.Dir(name) != spec.Name:
			problems = append(problems, fmt.Errorf("migrations/%s would never run: move it to migrations/%s/%s", name, spec.Name, entry.Name()))
		case misnamed != nil:
			problems = append(problems, fmt.Errorf("migrations/%s would never run: name it like 0001_create_orders.sql, "+
				"with a number above zero, an underscore, and .sql in lower case", name))
		case versions[version] != "":
			problems = append(problems, fmt.Errorf("migrations/%s and migrations/%s have the same number: renumber the one that has not run yet", versions[version], name))
		default:
			text, err := fs.ReadFile(spec.Migrations, name)
			// Some editors write a byte order mark, which would hide goose's first annotation.
			versions[version], files[entry.Name()] = name, &fstest.MapFile{Data: bytes.TrimPrefix(text, []byte("\ufeff"))}
			return err
		}
		return nil
	})
	if err := errors.Join(append(problems, err)...); err != nil || len(versions) == 0 {
		return nil, err
	}
	return files, nil
}

// maxIdentifier is where PostgreSQL cuts a name off (NAMEDATALEN - 1).
const maxIdentifier = 63

var notIdentifier = regexp.MustCompile(`[^a-z0-9]+`)

// versionTable names the table that lists the store's applied migrations. Services that share a database each number
// their migrations from 1, so each needs its own table. Existing databases depend on these names: they must never change.
func versionTable(spec Spec) string {
	if spec.Service == "" {
		return goose.DefaultTablename
	}
	word := func(name string) string { return notIdentifier.ReplaceAllString(strings.ToLower(name), "_") }
	name := "goose_" + word(spec.Service) + "__" + word(spec.Name)
	if len(name) <= maxIdentifier {
		return name
	}
	digest := fmt.Sprintf("_%.8x", sha256.Sum256([]byte(name)))
	return name[:maxIdentifier-len(digest)] + digest
}
