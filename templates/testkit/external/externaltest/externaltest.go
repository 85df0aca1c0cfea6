// Package externaltest lets consumertest run a consumer in the external idempotency mode, which records a message's key before the
// handler calls another system, and the outcome afterwards.
package externaltest

import (
	"context"
	"log/slog"
	"testing"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/testkit/sqlstore/sqlstoretest"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/external"
)

// Mode is a value for consumertest.Subject.Mode. Its database is a temporary SQLite file.
func Mode(t *testing.T, spec consumer.Spec, s consumer.Settings, handle consumertest.Handler, log *slog.Logger) consumer.Mode {
	return external.New(sqlstoretest.Temp(t, log), spec, s, func(ctx context.Context, m consumer.Message) ([]byte, error) {
		return nil, handle(ctx, m)
	}, log)
}
