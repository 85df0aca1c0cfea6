// Package inboxtest lets consumertest run a consumer in the inbox idempotency mode, which records a message's key in the handler's
// own transaction.
package inboxtest

import (
	"context"
	"database/sql"
	"log/slog"
	"testing"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/inbox"
)

// Mode is a value for consumertest.Subject.Mode. Its database is a temporary SQLite file.
func Mode(t *testing.T, spec consumer.Spec, s consumer.Settings, handle consumertest.Handler, log *slog.Logger) consumer.Mode {
	return inbox.New(sqlstoretest.Temp(t, log), spec, s, func(ctx context.Context, _ *sql.Tx, m consumer.Message) error {
		return handle(ctx, m)
	}, log)
}
