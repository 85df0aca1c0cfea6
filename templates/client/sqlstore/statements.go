package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/resgen/resgen/templates/client/guard"
)

// Scanner is the current row of a query.
type Scanner interface {
	Scan(dest ...any) error
}

// Exec runs one statement that writes. If its reply is lost, it is not repeated, and the error matches [ErrOutcomeUnknown].
func (s *Store) Exec(ctx context.Context, query string, args ...any) (result sql.Result, err error) {
	err = s.statement(ctx, true, func(ctx context.Context, on querier) (err error) {
		result, err = on.ExecContext(ctx, query, args...)
		return err
	}, func() error { return nil })
	return result, err
}

// Query calls scan for each row, and returns the results. All rows are read inside the attempt, and a retry starts from the first.
//
// An INSERT, UPDATE or other write is retried only as Exec would be. Use [Store.Tx] for a SELECT that calls
// a function which writes.
func Query[T any](ctx context.Context, s *Store, scan func(Scanner) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := s.query(ctx, query, args, func(rows *sql.Rows) error {
		for all = nil; rows.Next(); {
			item, err := scan(rows)
			if err != nil {
				return err
			}
			all = append(all, item)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// QueryRow returns the first row of a query. The query runs when Scan is called, and is retried as in [Query].
// With no rows, Scan returns sql.ErrNoRows.
func (s *Store) QueryRow(ctx context.Context, query string, args ...any) Scanner {
	return scanFunc(func(dest ...any) error {
		return s.query(ctx, query, args, func(rows *sql.Rows) error {
			if !rows.Next() {
				return sql.ErrNoRows
			}
			return rows.Scan(dest...)
		})
	})
}

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }

func (s *Store) query(ctx context.Context, query string, args []any, read func(*sql.Rows) error) error {
	var rows *sql.Rows
	var readErr error // kept apart from the database's errors, so that it is never classified as one
	err := s.statement(ctx, isWrite(query), func(ctx context.Context, on querier) (err error) {
		rows, err = on.QueryContext(ctx, query, args...) //nolint:rowserrcheck // the next function checks it
		return err
	}, func() error {
		defer func() { _ = rows.Close() }() // if read panics
		readErr = read(rows)
		return cmp.Or(rows.Err(), rows.Close())
	})
	return cmp.Or(err, readErr)
}

// querier is a *sql.DB, *sql.Conn or *sql.Tx.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// statement calls send and then receive. It joins the context's transaction, or else applies the timeouts, retries and breaker.
func (s *Store) statement(ctx context.Context, writes bool, send func(context.Context, querier) error, receive func() error) error {
	if outer, err := s.join(ctx); err != nil {
		return err
	} else if outer != nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(outer.lifetime, cancel)() // ctx may have no deadline of its own
		if err := outer.savepoint(ctx, sql.TxOptions{}, func(ctx context.Context, tx *sql.Tx) error {
			if writes && outer.readOnly {
				return fmt.Errorf("store %s: %w", s.name, errReadOnly)
			}
			return send(ctx, tx)
		}); err != nil {
			return err
		}
		return receive() // the rows are buffered and the scope is unlocked by now, so a scan function may call the store
	}
	return s.do(ctx, guard.Call{Repeatable: true}, func(ctx context.Context) error {
		unlock, err := s.lockForWrite(ctx, writes, s.settings.LockWait())
		if err != nil {
			return err
		}
		defer unlock()
		// Get the connection separately, to tell a write that was never sent from one whose reply was lost.
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return s.errorForGuard(outcome{err: err, fault: s.driver.classify(err)})
		}
		defer func() { _ = conn.Close() }() // only returns it to the pool
		if err = send(ctx, conn); err == nil {
			err = receive()
		}
		return s.errorForGuard(outcome{err: err, fault: s.driver.classify(err), sent: writes})
	})
}

var writeVerbs = []string{"insert", "update", "delete", "merge", "replace", "call"}

// isWrite reports whether a statement in query, or in one of its WITH clauses, starts with a verb that writes.
func isWrite(query string) bool {
	atStart, afterVerb := true, false
	for query != "" {
		token := query[:tokenSize(query)]
		query = query[len(token):]
		if token[0] <= ' ' || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") {
			continue
		}
		if afterVerb && !strings.ContainsAny(token[:1], "(),.:=<>!+-*/|") { // otherwise it was a function or a column
			return true
		}
		afterVerb = atStart && slices.ContainsFunc(writeVerbs, func(verb string) bool { return strings.EqualFold(verb, token) })
		atStart = token == "(" || token == ")" || token == ";"
	}
	return false
}

// tokenSize is the length of the word, literal, quoted name, comment or single character that text starts with.
func tokenSize(text string) int {
	through := func(from int, closer string) int {
		_, rest, _ := strings.Cut(text[from:], closer)
		return len(text) - len(rest)
	}
	word := len(text) - len(strings.TrimLeftFunc(text[1:], inWord))
	switch {
	case strings.ContainsAny(text[:1], "'\"`"): // a doubled quote reads as two literals, which does no harm
		return through(1, text[:1])
	case strings.HasPrefix(text, "--"):
		return through(0, "\n")
	case strings.HasPrefix(text, "/*"):
		return through(len("/*"), "*/")
	//resgen:with postgres BeginExpiring SetReadOnly
	case text[0] == '$' && strings.HasPrefix(text[word:], "$"): // PostgreSQL's $tag$literal$tag$
		return through(word+1, text[:word+1])
	//resgen:with postgres BeginExpiring SetReadOnly
	case strings.HasPrefix(text, "E'"), strings.HasPrefix(text, "e'"): // PostgreSQL's literal with backslash escapes
		return len(escapedLiteral.FindString(text))
	case inWord(rune(text[0])):
		return word
	}
	return 1
}

func inWord(r rune) bool {
	return r == '_' || r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r)
}
