// Package inbox makes a message's database writes happen once, however often the message is delivered.
//
// The message's key and the handler's writes commit in one transaction, and the message is acknowledged only after that.
// A duplicate finds the key and never reaches the handler. A concurrent duplicate waits for the first transaction to end.
package inbox

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/records"
)

// Handler writes through tx, or by calling the store with ctx, which joins tx. The inbox commits or rolls back.
type Handler = func(ctx context.Context, tx *sql.Tx, m consumer.Message) error

type inbox struct {
	*records.Sweeper
	store    *sqlstore.Store
	spec     consumer.Spec
	handle   Handler
	claimSQL string // a duplicate locks the row, so that its commit too waits until a synchronous standby has the key
	log      *slog.Logger
}

// New wraps handle in this package's deduplication, and has the store create its table.
func New(store *sqlstore.Store, spec consumer.Spec, settings consumer.Settings, handle Handler, log *slog.Logger) consumer.Mode {
	store.UseTable(sqlstore.InboxTable)
	return &inbox{
		Sweeper: records.NewSweeper(store, "resgen_inbox", spec, settings, log),
		store:   store, spec: spec, handle: handle, log: log.With("consumer", spec.Name),
		claimSQL: `INSERT INTO resgen_inbox (service, consumer, message_key, recorded_at) VALUES ($1, $2, $3, ` + store.Dialect().NowMillis + `)
			ON CONFLICT (service, consumer, message_key) DO UPDATE SET recorded_at = excluded.recorded_at WHERE FALSE`,
	}
}

func (in *inbox) Handle(ctx context.Context, m consumer.Message) error {
	var begun, called bool
	var handlerErr error
	key := []any{in.spec.Service, in.spec.Name, m.Key}
	//resgen:with sqlstore/firstexec.go
	ctx = context.WithValue(ctx, sqlstore.FirstExecKey{}, &sqlstore.FirstExec{Query: in.claimSQL, Args: key})
	err := in.store.Hold(ctx, func(ctx context.Context, tx *sql.Tx) error {
		begun = true
		result, err := tx.ExecContext(ctx, in.claimSQL, key...)
		if err != nil {
			return fmt.Errorf("record the key: %w", err)
		} else if inserted, err := result.RowsAffected(); err != nil || inserted == 0 {
			return err
		}
		//resgen:with sqlstore/firstexec.go
		ctx = context.WithValue(ctx, sqlstore.FirstExecKey{}, nil) // the handler may begin other transactions
		called = true
		handlerErr = in.handle(ctx, tx, m)
		return cmp.Or(handlerErr, guard.KeyError(ctx))
	})
	switch {
	case err == nil && !called:
		consumer.NoteDuplicate(ctx)
		in.log.DebugContext(ctx, "duplicate absorbed", "key", m.Key)
	case errors.Is(err, sqlstore.ErrTxEscaped):
		// The key may be committed without all the work, and then a redelivery would be taken for a duplicate.
		return consumer.Permanent(err)
	case in.store.Fault(err) == sqlstore.Refused && !called && begun && ctx.Err() != nil:
		return consumer.Postpone(fmt.Errorf("another delivery of this key is still being handled: %w", err), in.store.NextTry(err))
	case in.store.Fault(err) != sqlstore.Refused, !called:
		return records.Classify(in.store, err)
	case handlerErr == nil && errors.Is(err, sqlstore.ErrOutcomeUnknown):
		// Time ran out during the commit. The next delivery finds out whether it committed.
		return consumer.Postpone(err, 0)
	}
	return err
}
