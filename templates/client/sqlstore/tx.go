package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
)

// TxFunc is the body of a transaction, which commits if it returns nil and rolls back if it fails or panics. Calls to
// the store that pass ctx join the transaction. Calling tx.Commit rolls back and returns [ErrTxEnded].
type TxFunc func(ctx context.Context, tx *sql.Tx) error

// Tx runs work in a transaction that must end within attempt-timeout. After a conflict or a lost connection work may
// run again, up to max-retries times, so it should change nothing outside the transaction. A commit is never
// repeated: if its reply is lost, the error matches [ErrOutcomeUnknown].
//
// Inside another transaction of this store, work runs once in a savepoint. If it fails, only its own writes roll back.
func (s *Store) Tx(ctx context.Context, work TxFunc) error {
	return s.TxWith(ctx, sql.TxOptions{}, work)
}

// TxWith is Tx with an isolation level, or read-only. A nested transaction can't raise the isolation level.
func (s *Store) TxWith(ctx context.Context, options sql.TxOptions, work TxFunc) error {
	return s.runTx(ctx, guard.Call{Repeatable: true}, options, work)
}

func (s *Store) runTx(ctx context.Context, call guard.Call, options sql.TxOptions, work TxFunc) error {
	if outer, err := s.join(ctx); err != nil {
		return err
	} else if outer != nil {
		return outer.savepoint(ctx, options, work)
	}
	return s.do(ctx, call, func(ctx context.Context) error {
		unlock, err := s.lockForWrite(ctx, !options.ReadOnly, s.settings.LockWait())
		if err != nil {
			return err
		}
		result := s.transact(ctx, options, unlock, work)
		if result.interrupted { // as for a single statement, this counts as the database's failure
			result.fault = Unreachable
		}
		return s.errorForGuard(result)
	})
}

// Hold runs work once, in a transaction that lasts as long as ctx allows, such as a message handler's. It nests as Tx does.
//
// A timeout may then mean slow work or a hung database. So Hold pings the database on another connection, and counts
// a failure against the breaker only if the ping fails too.
func (s *Store) Hold(ctx context.Context, work TxFunc) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if outer, err := s.join(ctx); err != nil {
		return err
	} else if outer != nil {
		return outer.savepoint(ctx, sql.TxOptions{}, work)
	}
	// The guard ignores a failure once its context has ended, so give it a later deadline that leaves time for the ping.
	guarded := context.WithoutCancel(ctx)
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		guarded, cancel = context.WithDeadline(guarded, deadline.Add(s.settings.TotalTimeout))
		defer cancel()
	}
	return s.do(guarded, guard.Call{Held: true}, func(guarded context.Context) error {
		unlock, err := s.lockForWrite(ctx, true, 0)
		if err != nil {
			return err
		}
		guarded, cancel := context.WithCancel(guarded)
		defer cancel()
		// sync.OnceValue would wait on a mutex, which stops the clock of a test under testing/synctest.
		pinged, pingErr := make(chan struct{}), error(nil)
		startPing := sync.OnceFunc(func() { go func() { pingErr = s.ping(guarded); close(pinged) }() })
		ping := func() error { startPing(); <-pinged; return pingErr }
		if deadline, ok := ctx.Deadline(); ok {
			// Ping early enough to have the result by the deadline, but never in the first half of the time.
			left := time.Until(deadline)
			defer time.AfterFunc(max(left-s.settings.AttemptTimeout, left/2), startPing).Stop()
		}
		result := s.transact(ctx, sql.TxOptions{}, unlock, work)
		switch {
		case result.err != nil && errors.Is(ctx.Err(), context.Canceled):
			return guard.Neutral(result.err)
		case result.interrupted && ping() != nil:
			result.fault, result.err = Unreachable, fmt.Errorf("%w, and the database doesn't answer: %w", result.err, ping())
		case result.interrupted && result.sent:
			result.err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, result.err)
		}
		return s.errorForGuard(result)
	})
}

// transact runs work in a new transaction, and calls unlock when that ends.
func (s *Store) transact(ctx context.Context, options sql.TxOptions, unlock func(), work TxFunc) outcome {
	t := &transaction{store: s, options: options}
	root := t.newScope(nil, options.ReadOnly)
	defer close(root.done)
	lifetime, cancel := context.WithCancel(context.WithValue(ctx, beginKey{}, t))
	t.lifetime, t.innermost = lifetime, root
	// database/sql rolls back when lifetime ends, so release the write lock then too. A stuck function then blocks no other writer.
	unlock = sync.OnceFunc(unlock)
	defer cancel()
	defer context.AfterFunc(lifetime, unlock)()
	defer unlock()

	// BEGIN is limited to attempt-timeout even if the transaction may take longer, since a healthy database begins at once.
	hangTimer := time.AfterFunc(s.settings.AttemptTimeout, cancel)
	tx, err := s.db.BeginTx(lifetime, &options)
	switch inTime := hangTimer.Stop(); {
	case !inTime:
		return outcome{err: fmt.Errorf("begin: %w", context.DeadlineExceeded), fault: Unreachable}
	case err != nil && ctx.Err() != nil:
		return outcome{err: fmt.Errorf("begin: %w", ctx.Err()), interrupted: true}
	case err != nil:
		return outcome{err: fmt.Errorf("begin: %w", err), fault: s.driver.classify(err)}
	}
	defer func() { _ = tx.Rollback() }() // if work panics
	t.tx = tx
	//resgen:with txchecks.go
	s.open.Store(tx, nil)
	//resgen:with txchecks.go
	defer s.open.Delete(tx)

	if err = root.run(ctx, work); err == nil {
		t.mayCommit.Store(true)
		if err = tx.Commit(); err == nil {
			root.committed = true
			return outcome{}
		}
		if errors.Is(err, sql.ErrTxDone) {
			err = cmp.Or(ctx.Err(), ErrTxEnded)
		}
		err = fmt.Errorf("commit: %w", err)
	} else {
		hangTimer.Reset(s.settings.AttemptTimeout)
		_ = tx.Rollback() // the connection records a failure in t
		hangTimer.Stop()
	}
	result := t.result(err)
	if result.fault != Refused {
		return result
	}
	// This connection saw no database failure. If work got one on another connection, this transaction's locks may have
	// caused it, and every retry would get it again. So it is treated as an application error from work.
	switch fault := s.Fault(err); {
	case fault == Conflict && s.writeLock != nil && !options.ReadOnly:
		return outcome{err: &faultError{store: s, err: fmt.Errorf("%w: %w", errOwnLock, result.err)}}
	case fault != Refused:
		result.err = &faultError{store: s, err: result.err}
	}
	result.interrupted = result.interrupted || ctx.Err() != nil
	return result
}

// beginKey passes a *transaction to the connection that begins it.
type beginKey struct{}

// transaction holds the failures that the connection has seen during a transaction. The store relies on these instead
// of the error from the TxFunc, which may have ignored or replaced an error, or got one from another dependency.
type transaction struct {
	store      *Store
	options    sql.TxOptions
	tx         *sql.Tx
	lifetime   context.Context // ends with the transaction
	mayCommit  atomic.Bool     // the TxFunc has returned nil, so a commit comes from the store and not from user code
	commitSent atomic.Bool

	mu          sync.Mutex
	innermost   *scope
	aborted     error // why no more statements may run
	fault       Fault // of the statements so far
	interrupted bool
}

// setInnermost makes sc the innermost scope, and returns hasOuterStatement of the scope that it replaces.
func (t *transaction) setInnermost(sc *scope) (hasOuterStatement bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	hasOuterStatement, t.innermost = t.innermost.hasOuterStatement, sc
	return hasOuterStatement
}

// abort fails every later statement and the commit, unless err is nil.
func (t *transaction) abort(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.aborted == nil || errors.Is(err, ErrTxEscaped) {
		t.aborted = err
	}
}

// admit is called before each statement, and returns an error if the transaction was aborted.
func (t *transaction) admit(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.innermost.parent != nil {
		sender := t.store.scopeOf(ctx)
		for sc := t.innermost; sender != nil && sender.transaction == t && sc != nil && sc != sender; sc = sc.parent {
			sc.hasOuterStatement = true
		}
	}
	return t.aborted
}

// recordFailure records a statement's failure. It ignores those after a lost connection or an interruption, which caused them.
func (t *transaction) recordFailure(fault Fault, interrupted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.interrupted, t.fault == Unreachable:
	case interrupted:
		t.interrupted, t.fault = true, Refused
	// A write in a read-only transaction gets the same error as one on a replica, but doesn't show a damaged database.
	case fault == Unreachable, fault == Conflict, fault == Damaged && !t.innermost.readOnly:
		t.fault = fault
	}
}

// result combines the TxFunc's error with the failures that the connection saw.
func (t *transaction) result(err error) outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case !errors.Is(t.aborted, ErrTxEscaped):
		return outcome{err: err, fault: t.fault, sent: t.commitSent.Load(), interrupted: t.interrupted}
	case errors.Is(err, ErrTxEscaped):
		return outcome{err: err}
	}
	return outcome{err: fmt.Errorf("%w, after which: %w", ErrTxEscaped, err)}
}

var (
	errRolledBack = errors.New("the transaction in this context did not commit; to work outside it, pass the store's WithoutTx(ctx)")
	errReadOnly   = errors.New("the transaction in this context is read-only; to write outside it, pass the store's WithoutTx(ctx)")
	errOuterCtx   = errors.New("inside a nested Tx, use the context that its function is given; from goroutines, call the store instead of tx")
	errOwnLock    = errors.New("SQLite has one writer, so a write outside a transaction can't run while that transaction is open; " +
		"pass the context that the handler or Tx function is given, or write after it returns")
)

// The context's keys hold the store, so that a store joins only its own transactions.
type (
	scopeKey      struct{ store *Store } // the *scope that calls join
	bypassedTxKey struct{ store *Store } // the write *transaction that was in the context passed to WithoutTx
)

// WithoutTx returns a context whose calls don't join this store's transaction in ctx, and so commit by themselves.
// On SQLite they can only read while that transaction holds the write lock.
func (s *Store) WithoutTx(ctx context.Context) context.Context {
	if outer := s.scopeOf(ctx); outer != nil && !outer.options.ReadOnly {
		ctx = context.WithValue(ctx, bypassedTxKey{s}, outer.transaction)
	}
	return context.WithValue(ctx, scopeKey{s}, nil)
}

func (s *Store) scopeOf(ctx context.Context) *scope {
	found, _ := ctx.Value(scopeKey{s}).(*scope)
	return found
}

// scope is a transaction, or a savepoint within one. The calls that join it run one at a time, each in a savepoint of
// its own. So a call that fails undoes only its own work, and doesn't abort the transaction on PostgreSQL.
type scope struct {
	*transaction
	parent   *scope // nil for the transaction itself
	readOnly bool
	busy     chan struct{} // full while a call has the scope locked
	done     chan struct{}

	committed         bool // set before done is closed
	hasOuterStatement bool // an outer scope sent a statement through tx while this savepoint was open; needs transaction.mu
}

func (t *transaction) newScope(parent *scope, readOnly bool) *scope {
	return &scope{transaction: t, parent: parent, readOnly: readOnly, busy: make(chan struct{}, 1), done: make(chan struct{})}
}

// join locks and returns the scope that a call under ctx joins, or nil if there is none. If ctx's scope has committed, the
// call joins the enclosing one. If it has rolled back, the call fails, so a goroutine's late write never survives a rollback.
func (s *Store) join(ctx context.Context) (*scope, error) {
	for outer := s.scopeOf(ctx); outer != nil; outer = outer.parent {
		if locked, err := outer.lock(ctx); locked || err != nil {
			return outer, err
		}
		if !outer.committed {
			return nil, fmt.Errorf("store %s: %w", s.name, errRolledBack)
		}
	}
	return nil, nil
}

// lock waits for the call that is running in the scope, for at most total-timeout. It returns false if the scope has ended.
func (sc *scope) lock(ctx context.Context) (locked bool, err error) {
	select {
	case sc.busy <- struct{}{}:
		return true, nil
	case <-sc.done:
		return false, nil
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, sc.store.settings.TotalTimeout)
	defer cancel()
	select {
	case sc.busy <- struct{}{}:
		return true, nil
	case <-sc.done:
		return false, nil
	case <-ctx.Done():
		return false, fmt.Errorf("store %s: waiting for another call in this transaction: %w; %w", sc.store.name, ctx.Err(), errOuterCtx)
	}
}

// run calls work with the scope in its context. It then locks the scope permanently, so that it never ends during a call.
func (sc *scope) run(ctx context.Context, work TxFunc) (err error) {
	defer func() {
		if _, stuck := sc.lock(sc.lifetime); stuck != nil {
			sc.abort(stuck)
		} else if err == nil && ctx.Err() != nil {
			err = fmt.Errorf("commit: %w", ctx.Err())
		}
	}()
	return work(context.WithValue(ctx, scopeKey{sc.store}, sc), sc.tx)
}

// savepoint runs work as a nested transaction, and then unlocks the scope.
func (sc *scope) savepoint(ctx context.Context, options sql.TxOptions, work TxFunc) (err error) {
	defer func() { <-sc.busy }()
	//resgen:with postgres BeginExpiring SetReadOnly
	if sc.store.writeLock == nil && options.Isolation > max(sc.options.Isolation, sql.LevelReadCommitted) { // one writer is always serializable
		return fmt.Errorf("store %s: a nested transaction can't raise the isolation level to %s; "+
			"set it on the outer transaction, or pass the store's WithoutTx(ctx)", sc.store.name, options.Isolation)
	}
	begin := "SAVEPOINT resgen"
	//resgen:with SetReadOnly
	if options.ReadOnly {
		begin += "; " + sc.store.driver.Dialect.SetReadOnly
	}
	inner := sc.newScope(sc, sc.readOnly || options.ReadOnly)
	sc.setInnermost(inner)
	if _, err := sc.tx.ExecContext(sc.lifetime, begin); err != nil {
		sc.setInnermost(sc)
		return err
	}
	defer func() { // also after a panic
		var failure error
		if !inner.committed {
			_, failure = sc.tx.ExecContext(sc.lifetime, "ROLLBACK TO resgen; RELEASE resgen")
		}
		if hasOuterStatement := sc.setInnermost(sc); failure != nil {
			sc.abort(fmt.Errorf("a nested call could not be rolled back: %w", failure))
		} else if hasOuterStatement && !inner.committed {
			sc.abort(fmt.Errorf("rolling back a nested call undid a statement of the outer transaction; %w", errOuterCtx))
		}
		close(inner.done)
	}()
	if err = inner.run(ctx, work); err == nil {
		_, err = sc.tx.ExecContext(sc.lifetime, "RELEASE resgen")
	}
	inner.committed = err == nil
	if result := sc.result(err); err != nil && result.fault != Refused {
		return &faultError{store: sc.store, fault: result.fault, err: err}
	}
	return err
}
