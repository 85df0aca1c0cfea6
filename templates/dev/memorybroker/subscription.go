package memorybroker

import (
	"context"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

type subscription struct {
	*client
	queue    broker.Queue
	eligible func([]*entry) []*entry // nil if any message may be delivered
}

func (s *subscription) Lease() time.Duration        { return s.queue.Lease }
func (s *subscription) Pause(context.Context) error { return nil }

func (s *subscription) Close(context.Context) error {
	s.server.update(func() { s.server.requeueHeld(func(d *delivery) bool { return d.from == s }) })
	return nil
}

func (s *subscription) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	giveUp := time.Now().Add(s.settings.Timeout)
	for {
		s.server.mu.Lock()
		err, changed := s.server.reachable(ctx), s.server.changed
		if err != nil {
			s.server.mu.Unlock()
			return err
		}
		claimed, wake := s.claim(limit, giveUp)
		s.server.mu.Unlock()

		for _, d := range claimed {
			take(d)
		}
		if len(claimed) > 0 || !time.Now().Before(giveUp) {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(time.Until(wake)):
		case <-ctx.Done():
		}
	}
}

// claim takes the oldest entries that are due. It returns the earlier of wake and the time at which the next one is due.
func (s *subscription) claim(limit int, wake time.Time) ([]*delivery, time.Time) {
	var claimed []*delivery
	now, queue := time.Now(), s.server.queues[s.queue.Name]
	if s.eligible != nil {
		queue = s.eligible(queue)
	}
	for _, e := range queue {
		switch {
		case len(claimed) == limit:
			return claimed, wake
		case e.holder != nil && s.queue.Lease == 0:
		case e.due.After(now):
			if e.due.Before(wake) {
				wake = e.due
			}
		default:
			e.count++
			e.due, e.holder = now.Add(s.queue.Lease), &delivery{from: s, entry: e, count: e.count}
			claimed = append(claimed, e.holder)
		}
	}
	return claimed, wake
}

type delivery struct {
	from  *subscription
	entry *entry
	count int
}

func (d *delivery) Message() broker.Message { return clone(d.entry.message) }
func (d *delivery) Count() int              { return d.count }

func (d *delivery) whileHeld(ctx context.Context, change func()) error {
	return d.from.server.call(ctx, func() error {
		if d.entry.holder != d {
			return broker.ErrLost
		}
		change()
		return nil
	})
}

func (d *delivery) remove() {
	queues, name := d.from.server.queues, d.from.queue.Name
	at := slices.Index(queues[name], d.entry)
	queues[name], d.entry.holder = slices.Delete(queues[name], at, at+1), nil
}

func (d *delivery) Ack(ctx context.Context) error { return d.whileHeld(ctx, d.remove) }

func (d *delivery) Renew(ctx context.Context) error {
	return d.whileHeld(ctx, func() { d.entry.due = time.Now().Add(d.from.queue.Lease) })
}

func (d *delivery) Retry(ctx context.Context, delay time.Duration) error {
	return d.whileHeld(ctx, func() { d.entry.holder, d.entry.due = nil, time.Now().Add(delay) })
}

// Release uses up a delivery just as Retry does, because it does on most real brokers.
func (d *delivery) Release(ctx context.Context, delay time.Duration) error {
	return d.Retry(ctx, delay)
}

func (d *delivery) DeadLetter(ctx context.Context, reason string) error {
	return d.whileHeld(ctx, func() {
		d.remove()
		q, dead := d.from.queue, d.from.server.dead
		dead[q.Name] = append(dead[q.Name], &broker.DeadLetter{
			Message: d.entry.message, Reason: reason, Reader: q.Reader(),
			Deliveries: d.count, SentAt: d.entry.sentAt, DeadAt: time.Now(),
		})
	})
}
