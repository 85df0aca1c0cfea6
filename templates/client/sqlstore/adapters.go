//resgen:optional

package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/resgen/resgen/templates/client/guard"
)

// ReadRows is [Query] for an adapter package, such as sqldb, that needs the *sql.Rows itself. Each attempt calls read
// again. read holds the connection while it runs, so it must not call the store.
func ReadRows(ctx context.Context, s *Store, read func(*sql.Rows) error, query string, args ...any) error {
	return s.statement(ctx, isWrite(query), func(ctx context.Context, on querier) error {
		rows, err := on.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		return cmp.Or(read(rows), rows.Err(), rows.Close())
	}, func() error { return nil })
}

// JoinedTx returns the transaction in ctx that the store's calls join, or nil.
func JoinedTx(ctx context.Context, s *Store) *sql.Tx {
	if outer := s.scopeOf(ctx); outer != nil {
		return outer.tx
	}
	return nil
}

// ManualTx is a transaction that its caller commits or rolls back, for libraries that have a Begin method.
type ManualTx struct {
	scope    *scope
	decision chan error // Commit sends nil and Rollback an error, for the transaction's function to return; only the first counts
	done     chan struct{}
	err      error // set before done is closed
}

var errRollback = errors.New("the caller rolled back")

// BeginManual is [Store.TxWith] for a caller that commits or rolls back by itself. It is never retried, since the caller's code
// can't be run again. It rolls back when ctx ends or attempt-timeout passes. Inside another transaction it is a savepoint.
func BeginManual(ctx context.Context, s *Store, options sql.TxOptions) (*ManualTx, error) {
	begun := make(chan *scope)
	m := &ManualTx{decision: make(chan error, 1), done: make(chan struct{})}
	go func() {
		defer close(m.done)
		m.err = s.runTx(ctx, guard.Call{}, options, func(ctx context.Context, _ *sql.Tx) error {
			opened := s.scopeOf(ctx)
			begun <- opened
			select {
			case err := <-m.decision:
				return err
			case <-ctx.Done():
				return ctx.Err()
			case <-opened.lifetime.Done():
				return opened.lifetime.Err()
			}
		})
	}()
	select {
	case m.scope = <-begun:
		return m, nil
	case <-m.done:
		return nil, m.err
	}
}

// Tx is the underlying transaction. End it with the ManualTx's own methods.
func (m *ManualTx) Tx() *sql.Tx { return m.scope.tx }

// Run calls work, which sends statements through tx. If time runs out or the connection is lost, the transaction ends, and
// the error is the one that [Store.Tx] would return.
func (m *ManualTx) Run(ctx context.Context, work TxFunc) error {
	select {
	case <-m.done:
		if m.err == nil || errors.Is(m.err, errRollback) {
			return sql.ErrTxDone
		}
		return m.err
	default:
	}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, scopeKey{m.scope.store}, m.scope))
	defer cancel()
	defer context.AfterFunc(m.scope.lifetime, cancel)() // ctx may have no deadline of its own
	err := work(ctx, m.scope.tx)
	if seen := m.scope.result(err); err != nil && (seen.interrupted || seen.fault == Unreachable || m.scope.lifetime.Err() != nil) {
		if ended := m.end(err); ended != nil {
			return ended
		}
	}
	return err
}

// Commit returns an error that matches [ErrOutcomeUnknown] if the reply is lost.
func (m *ManualTx) Commit() error { return m.end(nil) }

// Rollback returns nil unless the transaction had failed already.
func (m *ManualTx) Rollback() error {
	if err := m.end(errRollback); !errors.Is(err, errRollback) {
		return err
	}
	return nil
}

func (m *ManualTx) end(decision error) error {
	select {
	case m.decision <- decision:
	default:
	}
	<-m.done
	return m.err
}
