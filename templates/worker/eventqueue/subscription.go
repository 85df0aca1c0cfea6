package eventqueue

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/sqlstore"
	"github.com/resgen/resgen/templates/worker/broker"
)

type subscription struct{ queue *Queue }

// lease returns how long a fetched event stays reserved. It is long enough for each renewal to take the store's whole total-timeout.
func (q *Queue) lease() time.Duration {
	return broker.RenewalsPerLease * q.store.Settings().TotalTimeout
}

func (s subscription) Lease() time.Duration      { return s.queue.lease() }
func (subscription) Pause(context.Context) error { return nil }
func (subscription) Close(context.Context) error { return nil }

func (s subscription) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	for empty := time.After(s.queue.Settings().Timeout); ctx.Err() == nil; {
		// Shutdown doesn't cancel the query. A cancelled one might still commit, and its events would wait for the lease to end.
		claimed, err := s.claim(guard.AsBackground(context.WithoutCancel(ctx)), limit)
		for _, d := range claimed {
			take(d)
		}
		if err != nil || len(claimed) > 0 {
			return err
		}
		select {
		case <-s.queue.added:
		case <-time.After(s.queue.poll):
		case <-empty:
			return nil
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// claim leases the events that have been due the longest.
func (s subscription) claim(ctx context.Context, limit int) ([]delivery, error) {
	q, claim := s.queue, rand.Text()
	// Without MATERIALIZED, PostgreSQL may run the subquery once for each row, and exceed the limit.
	claimed, err := sqlstore.Query(ctx, q.store, func(row sqlstore.Scanner) (d delivery, err error) {
		d.queue, d.claim = q, claim
		d.message, err = scanMessage(row, &d.count, &d.fetches, &d.recorded)
		return d, err
	}, `WITH due AS MATERIALIZED (
			SELECT event_id FROM resgen_webhooks WHERE `+thisQueue+` AND due_at <= `+q.now+` ORDER BY due_at LIMIT $3 `+q.store.Dialect().SkipLocked+`)
		UPDATE resgen_webhooks SET claim = $4, due_at = `+q.now+` + $5, deliveries = deliveries + 1, fetches = fetches + 1
		WHERE `+thisQueue+` AND event_id IN (SELECT event_id FROM due) RETURNING event_id, headers, body, deliveries, fetches, recorded_at`,
		q.service, q.name, limit, claim, s.Lease().Milliseconds())
	slices.SortFunc(claimed, func(a, b delivery) int { return cmp.Compare(a.recorded, b.recorded) })
	return claimed, err
}

// Depth counts the events that are neither handled nor dead-lettered.
func (s subscription) Depth(ctx context.Context) (waiting int64, err error) {
	q := s.queue
	err = q.store.QueryRow(ctx, `SELECT count(*) FROM resgen_webhooks WHERE `+thisQueue+` AND due_at IS NOT NULL`, q.service, q.name).Scan(&waiting)
	return waiting, err
}

// OldestAge is how long the oldest event that is neither handled nor dead-lettered has waited.
func (s subscription) OldestAge(ctx context.Context) (time.Duration, error) {
	q := s.queue
	var millis int64
	err := q.store.QueryRow(ctx, `SELECT COALESCE(`+q.now+` - min(recorded_at), 0) FROM resgen_webhooks WHERE `+thisQueue+` AND due_at IS NOT NULL`,
		q.service, q.name).Scan(&millis)
	return time.Duration(millis) * time.Millisecond, err
}

type delivery struct {
	queue          *Queue
	message        broker.Message
	claim          string
	count, fetches int
	recorded       int64
}

func (d delivery) Message() broker.Message { return d.message }
func (d delivery) Count() int              { return d.count }

// Redelivered reports whether the event was fetched before. Count can't show that, since Release and a redrive lower it.
func (d delivery) Redelivered() bool { return d.fetches > 1 }

// update changes the event's row, unless another fetch has claimed it since. In assignments, $5 stands for argument.
func (d delivery) update(ctx context.Context, assignments string, argument any) error {
	held, err := d.queue.exec(guard.WithoutAdaptiveLimit(ctx),
		`UPDATE resgen_webhooks SET `+assignments+` WHERE `+thisQueue+` AND event_id = $3 AND claim = $4`, d.message.ID, d.claim, argument)
	if err == nil && !held {
		return broker.ErrLost
	}
	return err
}

func (d delivery) Ack(ctx context.Context) error {
	return d.update(ctx, `claim = NULL, due_at = NULL, handled_at = `+d.queue.now+`, headers = '{}', body = $5`, []byte{})
}

func (d delivery) Retry(ctx context.Context, delay time.Duration) error {
	return d.update(ctx, `claim = NULL, due_at = `+d.queue.now+` + $5`, delay.Milliseconds())
}

func (d delivery) Release(ctx context.Context, delay time.Duration) error {
	return d.update(ctx, `claim = NULL, deliveries = deliveries - 1, due_at = `+d.queue.now+` + $5`, delay.Milliseconds())
}

func (d delivery) DeadLetter(ctx context.Context, reason string) error {
	return d.update(ctx, `claim = NULL, due_at = NULL, dead_at = `+d.queue.now+`, reason = $5`, reason)
}

func (d delivery) Renew(ctx context.Context) error {
	return d.update(ctx, `due_at = `+d.queue.now+` + $5`, d.queue.lease().Milliseconds())
}
