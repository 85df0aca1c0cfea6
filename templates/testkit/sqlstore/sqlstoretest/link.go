package sqlstoretest

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
)

// ErrDropped is the error of a connection that a Link broke.
var ErrDropped = errors.New("the test dropped the connection")

// Link sits between a database client (a store) and a real database, and injects failures. The zero Link is healthy.
//
// Each operation that passes through it is called a step. A step is named by its SQL text, or is one of connect, ping, begin,
// commit and rollback.
type Link struct {
	mu    sync.Mutex
	every fault
	once  map[string]fault
	steps []string
}

// fault decides what happens to a step. send passes it to the database.
type fault func(ctx context.Context, send func() error) error

func drop(context.Context, func() error) error { return ErrDropped }

func hang(ctx context.Context, _ func() error) error {
	<-ctx.Done()
	return ctx.Err()
}

func afterSending(then fault) fault {
	return func(ctx context.Context, send func() error) error {
		if err := send(); err != nil {
			return err
		}
		return then(ctx, nil)
	}
}

// Cut fails every step until Heal is called.
func (l *Link) Cut() { l.set(drop) }

// Hang holds every step until its context ends.
func (l *Link) Hang() { l.set(hang) }

// Heal ends Cut and Hang.
func (l *Link) Heal() { l.set(nil) }

// DropOnce fails the next step that starts with prefix, without sending it.
func (l *Link) DropOnce(prefix string) { l.setOnce(prefix, drop) }

// LoseReplyOnce sends the next step that starts with prefix, and then fails it.
func (l *Link) LoseReplyOnce(prefix string) { l.setOnce(prefix, afterSending(drop)) }

// StallReplyOnce sends the next step that starts with prefix, and then holds it until its context ends.
func (l *Link) StallReplyOnce(prefix string) { l.setOnce(prefix, afterSending(hang)) }

// Count is the number of steps so far that start with prefix, whether or not they were sent.
func (l *Link) Count(prefix string) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, step := range l.steps {
		if strings.HasPrefix(step, prefix) {
			n++
		}
	}
	return n
}

func (l *Link) set(f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.every = f
}

func (l *Link) setOnce(prefix string, f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.once == nil {
		l.once = map[string]fault{}
	}
	l.once[prefix] = f
}

func (l *Link) pass(ctx context.Context, step string, send func() error) error {
	l.mu.Lock()
	l.steps = append(l.steps, step)
	f := l.every
	for prefix, once := range l.once {
		if strings.HasPrefix(step, prefix) {
			f = once
			delete(l.once, prefix)
			break
		}
	}
	l.mu.Unlock()
	if f == nil {
		return send()
	}
	return f(ctx, send)
}

// Driver returns a driver whose connections go through the link.
func (l *Link) Driver(direct sqlstore.Driver) sqlstore.Driver {
	linked := direct
	linked.Connector = func(s sqlstore.Settings) (driver.Connector, error) {
		connector, err := direct.Connector(s)
		return linkConnector{connector, l}, err
	}
	linked.Watch = func(conn driver.Conn) sqlstore.TxWatch { return direct.Watch(conn.(linkConn).Conn) }
	if direct.BeginExpiring != nil {
		linked.BeginExpiring = func(ctx context.Context, conn driver.Conn, options driver.TxOptions, idle time.Duration) (driver.Tx, error) {
			return l.begin(ctx, func() (driver.Tx, error) { return direct.BeginExpiring(ctx, conn.(linkConn).Conn, options, idle) })
		}
	}
	linked.Classify = func(err error) sqlstore.Fault {
		if errors.Is(err, ErrDropped) {
			return sqlstore.Unreachable
		}
		return direct.Classify(err)
	}
	return linked
}

// passWithResult is Link.pass for a step that returns a result. If a fault fails the step after it was sent, the result is given to
// discard.
func passWithResult[T any](ctx context.Context, l *Link, step string, send func() (T, error), discard func(T) error) (T, error) {
	var result, none T
	sent := false
	err := l.pass(ctx, step, func() (err error) {
		result, err = send()
		sent = err == nil
		return err
	})
	if err == nil {
		return result, nil
	}
	if sent && discard != nil {
		_ = discard(result) // the step has failed anyway
	}
	return none, err
}

type linkConnector struct {
	driver.Connector
	link *Link
}

func (c linkConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := passWithResult(ctx, c.link, "connect", func() (driver.Conn, error) { return c.Connector.Connect(ctx) }, driver.Conn.Close)
	if err != nil {
		return nil, err
	}
	return linkConn{conn.(sqlstore.Conn), c.link}, nil
}

type linkConn struct {
	sqlstore.Conn
	link *Link
}

func (c linkConn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.Conn.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c linkConn) IsValid() bool {
	validator, ok := c.Conn.(driver.Validator)
	return !ok || validator.IsValid()
}

func (c linkConn) Ping(ctx context.Context) error {
	return c.link.pass(ctx, "ping", func() error { return c.Conn.Ping(ctx) })
}

func (c linkConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return passWithResult(ctx, c.link, query, func() (driver.Result, error) { return c.Conn.ExecContext(ctx, query, args) }, nil)
}

func (c linkConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return passWithResult(ctx, c.link, query, func() (driver.Rows, error) { return c.Conn.QueryContext(ctx, query, args) }, driver.Rows.Close)
}

func (c linkConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	return c.link.begin(ctx, func() (driver.Tx, error) { return c.Conn.BeginTx(ctx, options) })
}

func (l *Link) begin(ctx context.Context, send func() (driver.Tx, error)) (driver.Tx, error) {
	tx, err := passWithResult(ctx, l, "begin", send, driver.Tx.Rollback)
	if err != nil {
		return nil, err
	}
	return linkTx{tx, ctx, l}, nil
}

type linkTx struct {
	tx   driver.Tx
	ctx  context.Context
	link *Link
}

func (t linkTx) Commit() error   { return t.link.pass(t.ctx, "commit", t.tx.Commit) }
func (t linkTx) Rollback() error { return t.link.pass(t.ctx, "rollback", t.tx.Rollback) }
