// Package pgxoutbox adapts an outbox to pgx.Tx, for a store that uses pgx.
package pgxoutbox

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/resgen/resgen/templates/client/pgxdb"
	"github.com/resgen/resgen/templates/worker/outbox"
)

// Outbox enqueues messages in a pgx.Tx. If you have a *sql.Tx, call Enqueue on the embedded outbox.Outbox.
type Outbox struct{ *outbox.Outbox }

// New wraps an outbox.
func New(o *outbox.Outbox) *Outbox { return &Outbox{o} }

// Enqueue writes the message in tx, so that it is sent if and only if tx commits.
func (o *Outbox) Enqueue(ctx context.Context, tx pgx.Tx, m outbox.Message) error {
	return pgxdb.WithSQLTx(ctx, tx, func(ctx context.Context, tx *sql.Tx) error { return o.Outbox.Enqueue(ctx, tx, m) })
}
