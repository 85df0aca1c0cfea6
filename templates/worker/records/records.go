// Package records is shared by the inbox and external packages, which record handled messages in a database. It classifies
// database errors for the consumer, and deletes the records of messages that can no longer be redelivered.
package records

import (
	"errors"
	"log/slog"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/sweep"
)

// Classify wraps a store's error so that the delivery doesn't count against max-deliveries. If the store is only
// busy, this message is postponed. Otherwise fetching pauses. It returns nil for nil.
func Classify(store *sqlstore.Store, err error) error {
	_, outage := guard.Outage(err)
	busy := store.Fault(err) == sqlstore.Conflict || errors.Is(err, guard.ErrFull) || errors.Is(err, guard.ErrRateLimited)
	if busy && !outage {
		return consumer.Postpone(err, store.NextTry(err))
	}
	return consumer.Unavailable(err, store.NextTry(err))
}

// Sweeper deletes one consumer's records once they are older than dedup-retention.
type Sweeper = sweep.Sweeper

// NewSweeper returns the sweeper of resgen_inbox or resgen_external. The table's name goes into SQL as it is.
func NewSweeper(store *sqlstore.Store, table string, spec consumer.Spec, settings consumer.Settings, log *slog.Logger) *Sweeper {
	return sweep.New(store, sweep.Table{Name: table, Owner: "consumer", Key: "message_key", Since: "recorded_at"}, spec.Service, spec.Name,
		sweep.Settings{Retention: settings.DedupRetention, Interval: settings.SweepInterval, Batch: settings.SweepBatch},
		log.With("consumer", spec.Name))
}
