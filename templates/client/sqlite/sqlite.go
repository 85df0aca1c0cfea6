// Package sqlite is the SQLite driver for sqlstore. It is pure Go, and needs no C compiler.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/pressly/goose/v3"
	modernc "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/client/sqlstore"
)

// tableDialect translates the CREATE TABLE statements of resgen's own tables from PostgreSQL's dialect to SQLite's.
var tableDialect = strings.NewReplacer(
	"BIGINT  GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT",
	"BIGINT", "INTEGER", "BYTEA", "BLOB", ` COLLATE "C"`, "", "/* WITHOUT ROWID */", "WITHOUT ROWID")

// Driver opens the file that a store's URL names, as a path or as a file: URL.
func Driver() sqlstore.Driver {
	return sqlstore.Driver{
		Dialect: sqlstore.Dialect{
			Name:      goose.DialectSQLite3,
			NowMillis: "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
			FindTable: "SELECT TRUE FROM sqlite_schema WHERE name = $1",
		},
		Connector:      newConnector,
		Classify:       classify,
		Watch:          watch,
		LockMigrations: lockMigrations,
		TranslateTable: tableDialect.Replace,
		SingleWriter:   true,
	}
}

// primaryCode masks an extended result code: https://www.sqlite.org/rescode.html#pve.
const primaryCode = 0xff

func classify(err error) sqlstore.Fault {
	if errors.Is(err, errOption) {
		return sqlstore.Damaged
	}
	failure, ok := errors.AsType[*modernc.Error](err)
	if !ok {
		return sqlstore.Refused
	}
	switch failure.Code() {
	case sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY, sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_ROWID:
		return sqlstore.Duplicate
	}
	switch failure.Code() & primaryCode {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL:
		return sqlstore.Conflict
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_INTERRUPT:
		return sqlstore.Unreachable
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		return sqlstore.Damaged
	}
	return sqlstore.Refused
}

// txWatch turns any commit into a rollback until it is stopped. It also notices the rollbacks that SQLite makes
// by itself, after an interrupted write, a full disk or ON CONFLICT ROLLBACK.
type txWatch struct {
	hooks modernc.HookRegisterer
	ended atomic.Bool
}

func watch(conn driver.Conn) sqlstore.TxWatch {
	w := &txWatch{hooks: conn.(modernc.HookRegisterer)}
	w.hooks.RegisterRollbackHook(func() { w.ended.Store(true) })
	w.hooks.RegisterCommitHook(func() int32 {
		w.ended.Store(true)
		return sqlite3.SQLITE_ABORT
	})
	return w
}

func (w *txWatch) Ended() error {
	if w.ended.Load() {
		return sqlstore.ErrTxEnded
	}
	return nil
}

func (w *txWatch) Stop() {
	w.hooks.RegisterRollbackHook(nil)
	w.hooks.RegisterCommitHook(nil)
}

// lockMigrations holds the write lock of a second, empty database file, because the real database's lock is released
// between one migration and the next. The operating system releases the lock if the process dies.
func lockMigrations(ctx context.Context, conn *sql.Conn, _ sqlstore.Settings) (func(context.Context) error, error) {
	var file string
	if err := conn.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&file); err != nil {
		return nil, err
	}
	connector, err := modernc.NewConnector(fileURL(file+"-migrate") + "?_txlock=immediate")
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	tx, err := db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		if classify(err) == sqlstore.Conflict {
			err = fmt.Errorf("%w: another process is migrating it", sqlstore.ErrBusy)
		}
		return nil, errors.Join(err, db.Close())
	}
	return func(context.Context) error { return errors.Join(tx.Rollback(), db.Close()) }, nil
}

var (
	errOption   = errors.New("was refused: check its name and value against modernc.org/sqlite's")
	otherScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)
	keywords    = regexp.MustCompile(`(^|\s)(host|dbname|user|password)\s*=`)
	// fixedOptions and fixedPragmas may not be set in the URL, because the store's guarantees depend on them.
	fixedOptions = []string{"_txlock", "_busy_timeout", "_timeout", "_journal_mode", "_journal", "cache"}
	fixedPragmas = regexp.MustCompile(`(?i)^\s*(\w+\.)?(busy_timeout|journal_mode|locking_mode)\b`)
)

func newConnector(s sqlstore.Settings) (driver.Connector, error) {
	file, options, err := parseAddress(s)
	if err != nil {
		return nil, err
	}
	// A deferred transaction that reads and then writes fails at once, despite the busy timeout, if another wrote in between.
	options.Set("_txlock", "immediate")
	options.Set("_busy_timeout", strconv.FormatInt(max(s.LockWait().Milliseconds(), 1), 10))
	options["_pragma"] = append([]string{"journal_mode(WAL)", "foreign_keys(ON)"}, options["_pragma"]...)
	if !options.Has("_time_format") {
		options.Set("_time_format", "sqlite") // one that SQLite's date functions can read
	}
	opener, err := modernc.NewConnector(file + "?" + options.Encode())
	if err != nil {
		return nil, fmt.Errorf("an option in %sURL %w", s.EnvPrefix, errOption)
	}
	return connector{opener, s.EnvPrefix}, nil
}

// parseAddress returns a file: URL without its query, and the query.
func parseAddress(s sqlstore.Settings) (file string, options url.Values, err error) {
	address := strings.TrimSpace(s.URL)
	const scheme = "file:"
	if len(address) < len(scheme) || !strings.EqualFold(address[:len(scheme)], scheme) {
		switch {
		case otherScheme.MatchString(address), keywords.MatchString(address):
			return "", nil, errors.New(s.EnvPrefix + "URL is not a SQLite address: give a file's path, or a file: URL")
		case strings.Contains(address, "?"):
			return "", nil, errors.New(s.EnvPrefix + "URL is a path with a question mark: to give options, write it as file:PATH?OPTIONS")
		}
		address = fileURL(address)
	}
	path, query, _ := strings.Cut(address[len(scheme):], "?")
	if options, err = url.ParseQuery(query); err != nil || strings.Contains(path, "#") {
		return "", nil, errors.New(s.EnvPrefix + "URL is not a valid file: URL: percent-encode any # % or ; in it")
	}
	if host, ok := strings.CutPrefix(path, "//"); ok && !strings.HasPrefix(host, "/") && !strings.HasPrefix(host, "localhost/") {
		return "", nil, errors.New(s.EnvPrefix + "URL names a host: write file:///absolute/path or file:relative/path")
	}
	if path == "" || path == ":memory:" || options.Get("mode") == "memory" || options.Get("vfs") == "memdb" {
		return "", nil, errors.New(s.EnvPrefix + "URL names no file, and a database in memory would be lost with its connection: give a file's path")
	}
	if slices.ContainsFunc(fixedOptions, options.Has) || slices.ContainsFunc(options["_pragma"], fixedPragmas.MatchString) {
		return "", nil, errors.New(s.EnvPrefix + "URL sets the locking, journal, cache or busy wait: remove that option, " +
			"since the store uses WAL and immediate transactions, and derives its wait from " + s.EnvPrefix + "ATTEMPT_TIMEOUT")
	}
	return scheme + path, options, nil
}

// fileURL escapes what https://www.sqlite.org/uri.html#the_uri_path says to.
func fileURL(path string) string {
	escaped := strings.NewReplacer("%", "%25", "?", "%3f", "#", "%23").Replace(path)
	if strings.HasPrefix(escaped, "/") {
		return "file://" + escaped
	}
	return "file:" + escaped
}

// connector rewords the errors of opening a file, which can quote the address.
type connector struct {
	driver.Connector
	prefix string // of the store's environment variables, for error messages
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	switch failure, isSQLite := errors.AsType[*modernc.Error](err); {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !isSQLite || classify(err) == sqlstore.Refused:
		return nil, fmt.Errorf("an option in %sURL %w", c.prefix, errOption)
	case classify(err) == sqlstore.Conflict:
		return nil, redact.WithText(modernc.ErrorCodeString[failure.Code()&primaryCode], failure)
	default:
		return nil, redact.WithText(fmt.Sprintf("%s: check that the folder in %sURL exists and is writable, and that the file is a SQLite database",
			modernc.ErrorCodeString[failure.Code()&primaryCode], c.prefix), failure)
	}
}
