// Package outbox publishes a message if, and only if, a transaction commits.
//
// Enqueue writes the message in the caller's transaction. A relay, which any number of replicas may run, sends it and
// deletes it once the broker has confirmed. After a crash or a lost reply it is sent again, under the same id.
package outbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/publisher"
)

// maxOrderingKey is in bytes. It must fit, beside two names, in an entry of a PostgreSQL B-tree index, which holds about 2,700.
const maxOrderingKey = 1024

// Spec names an outbox. Its rows in resgen_outbox are identified by the service name and the publisher name.
type Spec struct{ Service, Name string }

// Settings are read from the environment variables of a publisher that has an outbox.
type Settings struct {
	publisher.Settings
	PollInterval time.Duration `env:"POLL_INTERVAL"`
	BatchSize    int           `env:"BATCH_SIZE"`
}

// Message is what an outbox sends. Only Body is needed.
type Message = publisher.Message

// Outbox is safe for concurrent use. It is a service.Dependency, and its Run is the relay, a service.Worker.
type Outbox struct {
	spec         Spec
	settings     Settings
	store        *sqlstore.Store
	publisher    *publisher.Publisher
	log          *slog.Logger
	restoreTrace func(context.Context, Message) context.Context // may be nil

	// These are zero unless the outbox is ordered; see ordered.go.
	beforeInsert  func(ctx context.Context, tx *sql.Tx, orderingKey string) error
	notBlockedSQL string // an SQL condition that excludes the row aliased as candidate while an earlier one with its key isn't due
}

// New returns an outbox, and has the store create its table. The store and the broker must be closed by the caller.
func New(store *sqlstore.Store, spec Spec, s Settings, b broker.Broker, log *slog.Logger) *Outbox {
	store.UseTable(sqlstore.OutboxTable)
	return &Outbox{
		spec: spec, settings: s, store: store, log: log.With("publisher", spec.Name),
		publisher: publisher.New(publisher.Spec{Name: spec.Name}, s.Settings, b, log),
	}
}

// Enqueue adds a message to tx. It is an error if tx is not a transaction of the outbox's store. The broker is not
// involved, so this works while it is down.
//
// A message with no ID gets one. In a message handler the ID derives from the operation name, so use a different name for each:
//
//	err := d.Shipments.Enqueue(guard.WithOperation(ctx, "request-shipment"), tx, outbox.Message{Body: body})
func (o *Outbox) Enqueue(ctx context.Context, tx *sql.Tx, m Message) error {
	if err := o.store.CheckTx(tx); err != nil {
		return fmt.Errorf("outbox %s: %w", o.spec.Name, err)
	}
	m, err := o.publisher.PrepareIn(ctx, tx, m)
	if err != nil {
		return err
	}
	m = o.publisher.Traced(ctx, m)
	if err := checkStorable(m); err != nil {
		return broker.Rejected(fmt.Errorf("outbox %s: %w", o.spec.Name, err))
	}
	headers := []byte("{}")
	if len(m.Headers) > 0 {
		headers, _ = json.Marshal(m.Headers) // a map of strings can't fail
	}
	if m.Body == nil {
		m.Body = []byte{} // nil would be NULL
	}
	if o.beforeInsert != nil {
		if err := o.beforeInsert(ctx, tx, m.OrderingKey); err != nil {
			return fmt.Errorf("outbox %s: wait for the ordering key: %w", o.spec.Name, err)
		}
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO resgen_outbox (service, publisher, message_id, ordering_key, headers, body, recorded_at)
		VALUES ($1, $2, $3, NULLIF($4, ''), $5, $6, `+o.store.Dialect().NowMillis+`)`,
		o.spec.Service, o.spec.Name, m.ID, m.OrderingKey, string(headers), m.Body)
	if err != nil {
		return fmt.Errorf("outbox %s: %w", o.spec.Name, err)
	}
	return nil
}

// checkStorable rejects an ordering key or a header that the table can't store unchanged.
func checkStorable(m Message) error {
	if len(m.OrderingKey) > maxOrderingKey || !utf8.ValidString(m.OrderingKey) || strings.ContainsRune(m.OrderingKey, 0) {
		return fmt.Errorf("the ordering key must be at most %d bytes of UTF-8, with no NUL", maxOrderingKey)
	}
	for name, value := range m.Headers {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return errors.New("a header is not valid UTF-8: encode binary values, for example as base64")
		}
	}
	return nil
}

// Backlog describes the messages that have not been sent yet.
type Backlog struct {
	Waiting  int           // all of them
	Rejected int           // those that the broker has said it can never take
	Oldest   time.Duration // how long the oldest has waited
}

// Backlog counts the unsent messages, for a metric or an alert.
func (o *Outbox) Backlog(ctx context.Context) (Backlog, error) {
	var b Backlog
	var millis int64
	err := o.store.QueryRow(ctx, `SELECT count(*), count(NULLIF(rejections, 0)), COALESCE(`+o.store.Dialect().NowMillis+` - min(recorded_at), 0)
		FROM resgen_outbox WHERE service = $1 AND publisher = $2`, o.spec.Service, o.spec.Name).Scan(&b.Waiting, &b.Rejected, &millis)
	b.Oldest = time.Duration(millis) * time.Millisecond
	return b, err
}

// Guard returns the guard (circuit breaker, timeouts and limits) around the relay's publishes. If it has an observer,
// Enqueue stores that observer's trace headers with each message.
func (o *Outbox) Guard() *guard.Guard { return o.publisher.Guard() }

// SetResume sets the function that restores a message's trace context from its stored headers. Call it before Run.
func (o *Outbox) SetResume(resume func(context.Context, Message) context.Context) {
	o.restoreTrace = resume
}

// Check returns an error while the circuit breaker between the relay and the broker is open.
func (o *Outbox) Check(ctx context.Context) error { return o.publisher.Check(ctx) }

// Close does nothing, since the connections are the store's and the broker's.
func (o *Outbox) Close(context.Context) error { return nil }
