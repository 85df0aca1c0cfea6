// Package eventqueue stores one webhook's events in a database table. Its Queue is a broker.Broker, so that the consumer
// loop and the dead-letters command work on it as on any queue.
package eventqueue

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/sweep"
)

// Queue is safe for concurrent use, by any number of replicas.
type Queue struct {
	store         *sqlstore.Store
	service, name string
	poll          time.Duration
	now           string        // the SQL expression for the database's current time in milliseconds
	added         chan struct{} // signals a new event, so that Fetch doesn't wait for the next poll
}

// New returns a queue that is polled at the interval poll, and has the store create its table.
func New(store *sqlstore.Store, service, name string, poll time.Duration) *Queue {
	store.UseTable(sqlstore.WebhooksTable)
	return &Queue{store: store, service: service, name: name, poll: poll, now: store.Dialect().NowMillis, added: make(chan struct{}, 1)}
}

// thisQueue is the condition for this queue's rows, given the first two arguments of every statement.
const thisQueue = "service = $1 AND webhook = $2"

// exec reports whether the statement changed a row.
func (q *Queue) exec(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	result, err := q.store.Exec(ctx, statement, append([]any{q.service, q.name}, args...)...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// Add stores an event, unless one with the same ID is waiting, is dead-lettered, or was handled within the retention period.
func (q *Queue) Add(ctx context.Context, m broker.Message) (isNew bool, err error) {
	headers, _ := json.Marshal(m.Headers) // a map of strings can't fail
	if m.Body == nil {
		m.Body = []byte{} // nil would be NULL
	}
	isNew, err = q.exec(ctx, `INSERT INTO resgen_webhooks (service, webhook, event_id, headers, body, recorded_at, due_at)
		VALUES ($1, $2, $3, $4, $5, `+q.now+`, `+q.now+`) ON CONFLICT DO NOTHING`, m.ID, string(headers), m.Body)
	if isNew {
		select {
		case q.added <- struct{}{}:
		default:
		}
	}
	return isNew, err
}

// Publish is Add. The queue has one destination.
func (q *Queue) Publish(ctx context.Context, _ broker.Destination, m broker.Message) error {
	_, err := q.Add(ctx, m)
	return err
}

// Subscribe returns a subscription, and fetches no event yet.
func (q *Queue) Subscribe(context.Context, broker.Queue) (broker.Subscription, error) {
	return subscription{q}, nil
}

// DeadLetters reads the dead-lettered events one at a time, since there may be more than fit in memory.
func (q *Queue) DeadLetters(ctx context.Context, of broker.Queue, visit func(broker.DeadLetter) (redrive bool, err error)) error {
	var began int64
	if err := q.store.QueryRow(ctx, "SELECT "+q.now).Scan(&began); err != nil {
		return err
	}
	scan := func(row sqlstore.Scanner) (d broker.DeadLetter, err error) {
		var sent, dead int64
		d.Message, err = scanMessage(row, &d.Deliveries, &d.Reason, &sent, &dead)
		d.Reader, d.SentAt, d.DeadAt = of.Reader(), time.UnixMilli(sent), time.UnixMilli(dead)
		return d, err
	}
	for last := (broker.DeadLetter{DeadAt: time.UnixMilli(0)}); ; {
		next, err := sqlstore.Query(ctx, q.store, scan, `SELECT event_id, headers, body, deliveries, reason, recorded_at, dead_at FROM resgen_webhooks
			WHERE `+thisQueue+` AND dead_at <= $3 AND (dead_at, event_id) > ($4, $5) ORDER BY dead_at, event_id LIMIT 1`,
			q.service, q.name, began, last.DeadAt.UnixMilli(), last.ID)
		if err != nil || len(next) == 0 {
			return err
		}
		last = next[0]
		redrive, err := visit(last)
		if err == nil && redrive {
			_, err = q.exec(ctx, `UPDATE resgen_webhooks SET due_at = `+q.now+`, deliveries = 0, dead_at = NULL, reason = NULL
				WHERE `+thisQueue+` AND event_id = $3 AND dead_at IS NOT NULL`, last.ID)
		}
		if err != nil {
			return err
		}
	}
}

// scanMessage reads event_id, headers and body, and then the row's other columns.
func scanMessage(row sqlstore.Scanner, others ...any) (m broker.Message, err error) {
	var headers string
	if err := row.Scan(append([]any{&m.ID, &headers, &m.Body}, others...)...); err != nil {
		return m, err
	}
	_ = json.Unmarshal([]byte(headers), &m.Headers) // a row that was edited by hand must not stop the others
	return m, nil
}

// Sweeper deletes the ids of events that were handled longer ago than the retention. It leaves dead letters.
func (q *Queue) Sweeper(s sweep.Settings, log *slog.Logger) *sweep.Sweeper {
	table := sweep.Table{Name: "resgen_webhooks", Owner: "webhook", Key: "event_id", Since: "handled_at"}
	return sweep.New(q.store, table, q.service, q.name, s, log)
}

// Check reports whether the store answers.
func (q *Queue) Check(ctx context.Context) error {
	if err := q.store.Check(ctx); err != nil {
		return fmt.Errorf("the events of %s: %w", q.name, err)
	}
	return nil
}

// Close does nothing, since the connections are the store's.
func (*Queue) Close(context.Context) error { return nil }

// Settings derives the broker settings from the store's. While the store is down, the wait between fetches grows from the
// poll interval to the time that the store's circuit breaker stays open.
func (q *Queue) Settings() broker.Settings {
	s := q.store.Settings()
	return broker.Settings{Timeout: s.TotalTimeout, BackoffBase: q.poll, BackoffMax: max(q.poll, s.BreakerOpen), Jitter: s.Jitter}
}
