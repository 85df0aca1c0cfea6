//resgen:optional

package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"

	"github.com/pressly/goose/v3"
)

// InOrder makes o send each ordering key's messages in the order of their commits, and returns o. Call it before o is used.
// A message that the broker rejects then blocks later messages with the same key.
func InOrder(o *Outbox) *Outbox {
	o.beforeInsert = o.lockKey
	// Leave blocked messages out of a batch, so that they can't fill it and delay other keys.
	o.notBlockedSQL = `AND NOT EXISTS (SELECT 1 FROM resgen_outbox earlier WHERE earlier.service = $1 AND earlier.publisher = $2
		AND earlier.ordering_key = candidate.ordering_key AND earlier.id < candidate.id AND earlier.due_at > ` + o.store.Dialect().NowMillis + `)`
	return o
}

// lockKey waits for other transactions that have enqueued a message with the key. Row ids are assigned at the insert, so
// without the lock the transaction that commits first could have the higher id.
func (o *Outbox) lockKey(ctx context.Context, tx *sql.Tx, key string) error {
	if key == "" || o.store.Dialect().Name != goose.DialectPostgres { // SQLite has one writer at a time
		return nil
	}
	lock := fnv.New64a()
	_, _ = fmt.Fprintf(lock, "%q %q %q", o.spec.Service, o.spec.Name, key) // a hash's Write never fails
	_, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock($1)", int64(lock.Sum64()))
	return err
}
