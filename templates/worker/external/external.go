// Package external deduplicates messages for a handler whose effect lies outside the database, such as sending an email.
//
// The message's key is recorded as in progress, the handler is called, and the record is completed with the handler's outcome.
// While one attempt is running, duplicates wait; after it has completed, they are acknowledged. If the process dies between
// the call and the completion, the call is made again, so the external service must deduplicate it by its idempotency key.
package external

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/claim"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/records"
)

// Handler performs the effect, and returns an outcome to store, such as the external service's receipt. The outcome may be nil.
type Handler = func(ctx context.Context, m consumer.Message) (outcome []byte, err error)

var (
	// ErrInProgress means that an attempt has the key and has not completed.
	ErrInProgress = errors.New("another attempt at this key is in progress")
	// ErrNoOutcome means that the key was never handled, or failed, or is older than dedup-retention.
	ErrNoOutcome = errors.New("no outcome is recorded for this key")
)

// Takeover is how long a key stays locked by an attempt that may have crashed. It is twice handler-timeout: once for the
// handler and once for recording its result.
func Takeover(s consumer.Settings) time.Duration { return 2 * s.HandlerTimeout }

// Outcome returns what the handler returned for a key, or else ErrInProgress or ErrNoOutcome.
func Outcome(ctx context.Context, store *sqlstore.Store, spec consumer.Spec, key string) ([]byte, error) {
	store.UseTable(sqlstore.ExternalTable) // this process may run none of the consumers
	var outcome []byte
	var completed bool
	err := store.QueryRow(ctx, `SELECT outcome, takeover_at IS NULL FROM resgen_external WHERE `+thisKey,
		spec.Service, spec.Name, key).Scan(&outcome, &completed)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, ErrNoOutcome
	case err == nil && !completed:
		return nil, ErrInProgress
	}
	return outcome, err
}

const (
	table   = "resgen_external"
	thisKey = `service = $1 AND consumer = $2 AND message_key = $3`
)

var keyColumns = []string{"service", "consumer", "message_key"}

type external struct {
	*records.Sweeper
	store    *sqlstore.Store
	spec     consumer.Spec
	takeover time.Duration
	handle   Handler
	now      string
	log      *slog.Logger
}

// New wraps handle in this package's deduplication, and has the store create its table.
func New(store *sqlstore.Store, spec consumer.Spec, settings consumer.Settings, handle Handler, log *slog.Logger) consumer.Mode {
	store.UseTable(sqlstore.ExternalTable)
	return &external{
		Sweeper: records.NewSweeper(store, table, spec, settings, log),
		store:   store, spec: spec, takeover: Takeover(settings), handle: handle,
		now: store.Dialect().NowMillis, log: log.With("consumer", spec.Name),
	}
}

func (e *external) Handle(ctx context.Context, m consumer.Message) error {
	attempt := claim.New(e.store, table, keyColumns, e.spec.Service, e.spec.Name, m.Key)
	// The attempt's result is recorded even after ctx ends. The store's own timeouts still apply.
	detached := guard.WithoutAdaptiveLimit(context.WithoutCancel(ctx))
	free := func() { // lets the next delivery start at once
		if err := attempt.Free(detached); err != nil {
			e.log.WarnContext(ctx, "a failed attempt's key stays claimed until the claim expires", "key", m.Key, "takeover", e.takeover.String(), "error", err)
		}
	}

	switch taken, err := attempt.Take(ctx, e.takeover, ""); {
	case err != nil:
		if errors.Is(err, sqlstore.ErrOutcomeUnknown) {
			free()
		}
		return records.Classify(e.store, fmt.Errorf("record the key: %w", err))
	case taken == claim.Refused:
		return e.duplicate(ctx, m.Key)
	case taken == claim.TakenOver:
		guard.MarkRepeated(ctx)
	}

	succeeded := false
	defer func() {
		if !succeeded { // it failed or panicked
			free()
		}
	}()
	outcome, err := e.handle(ctx, m)
	if err = cmp.Or(err, guard.KeyError(ctx)); err != nil {
		return err
	}
	succeeded = true

	// If another attempt took over, failed and freed the key, this outcome still counts.
	completed, err := attempt.Exec(detached, `INSERT INTO resgen_external AS r (service, consumer, message_key, attempt, outcome, recorded_at)
		VALUES ($1, $2, $3, $4, $5, `+e.now+`)
		ON CONFLICT (service, consumer, message_key) DO UPDATE
		SET takeover_at = NULL, outcome = excluded.outcome, recorded_at = excluded.recorded_at
		WHERE r.attempt = excluded.attempt`, outcome)
	if err != nil {
		return records.Classify(e.store, fmt.Errorf("record the outcome: %w", err))
	}
	if !completed {
		e.log.WarnContext(ctx, "the handler finished after its key was taken over; its outcome is dropped", "key", m.Key)
		return e.duplicate(detached, m.Key)
	}
	return nil
}

// duplicate handles a message whose key another attempt has claimed. It is acknowledged only if that attempt has completed.
func (e *external) duplicate(ctx context.Context, key string) error {
	var millisLeft sql.NullInt64
	err := e.store.QueryRow(ctx, `SELECT takeover_at - `+e.now+` FROM resgen_external WHERE `+thisKey,
		e.spec.Service, e.spec.Name, key).Scan(&millisLeft)
	switch {
	case errors.Is(err, sql.ErrNoRows): // the other attempt has just failed
		return consumer.Postpone(ErrInProgress, 0)
	case err != nil:
		return records.Classify(e.store, fmt.Errorf("look up the key: %w", err))
	case millisLeft.Valid:
		// By the takeover time the other attempt has ended either way. Checking sooner would use up deliveries.
		return consumer.Postpone(ErrInProgress, time.Duration(max(millisLeft.Int64, 0))*time.Millisecond)
	}
	consumer.NoteDuplicate(ctx)
	e.log.DebugContext(ctx, "duplicate absorbed", "key", key)
	return nil
}
