package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
)

var errChannelEnded = broker.Lost(errors.New("the channel that it came on has closed"))

type delivery struct {
	from     *subscription
	consumer *channelConsumer
	raw      amqp.Delivery
	settled  func()
}

func (d *delivery) Message() broker.Message { return decode(&d.raw) }
func (d *delivery) Count() int              { return deliveries(&d.raw) }

// Renew has no lease to renew, and only checks that this process still holds the delivery.
func (d *delivery) Renew(context.Context) error {
	if d.from.channel.IsClosed() {
		return errChannelEnded
	}
	return nil
}

// sendSettlement sends an ack, nack or reject. It doesn't wait for a confirmation, since AMQP has none. It sends even after
// ctx ends, since an unacknowledged message would occupy a prefetch slot for as long as the channel lasts.
func (d *delivery) sendSettlement(ctx context.Context, settle func() error) error {
	ctx, cancel := d.from.client.settings.Bound(ctx)
	defer cancel()
	return broker.Call(ctx, func(context.Context) error {
		d.consumer.acking.RLock()
		defer d.consumer.acking.RUnlock()
		defer d.consumer.unacked.Add(-1)
		return broker.Lost(d.from.client.redact.Error(settle()))
	})
}

func (d *delivery) Ack(ctx context.Context) error {
	d.settled()
	return d.sendSettlement(ctx, func() error { return d.raw.Ack(false) })
}

// Retry republishes the message. If that fails it uses basic.reject, which every RabbitMQ version counts as a delivery.
// RabbitMQ 4.3 doesn't count a nack.
func (d *delivery) Retry(ctx context.Context, delay time.Duration) error {
	return d.redeliver(ctx, delay, d.Count(), func() error { return d.raw.Reject(true) })
}

// Release caps the delay, which grows during an outage, to limit the number of queues that hold delayed messages (see waitQueue).
func (d *delivery) Release(ctx context.Context, delay time.Duration) error {
	delay = min(delay, max(d.from.queue.BackoffMax, d.from.client.settings.BackoffMax))
	return d.redeliver(ctx, delay, d.Count()-1, func() error { return d.raw.Nack(false, true) })
}

// redeliver replaces the message with a copy, which records how many of its deliveries count towards max-deliveries.
// It calls requeue if no copy can be stored.
func (d *delivery) redeliver(ctx context.Context, delay time.Duration, counted int, requeue func() error) error {
	d.settled()
	if err := d.Renew(ctx); err != nil {
		return err
	}
	s := d.from
	c, q := s.client, s.queue
	p := copyOf(&d.raw)
	p.Headers[headerEarlierDeliveries] = int32(counted)
	if delay <= 0 {
		if c.store(ctx, q.Destination(), q.DeadLetterName(), p) != nil {
			return d.sendSettlement(ctx, requeue)
		}
		return d.Ack(ctx)
	}

	p.Expiration = strconv.FormatInt(milliseconds(delay), 10)
	// The time left in an outage's pause can be arbitrarily short. Very short delays share the wait queue of the shortest backoff.
	wait := waitQueue(q.Name, max(delay, cmp.Or(q.BackoffBase, c.settings.BackoffBase)/2))
	err := c.store(ctx, destination(q, wait), q.Name, p)
	if err == nil {
		return d.Ack(ctx)
	}
	s.warnHoldOnce.Do(func() {
		c.log.Warn("a message can't be stored in a wait queue, so this process holds it until its delay ends, which uses up a prefetch slot", "queue", q.Name, "error", err)
	})
	held := s.goRelease(func() {
		select {
		case <-time.After(delay):
		case <-s.open.Done():
		}
		_ = d.redeliver(context.Background(), 0, counted, requeue) // fails only if the channel has closed, which requeues the message
	})
	if !held {
		return errChannelEnded
	}
	return nil
}

func (d *delivery) DeadLetter(ctx context.Context, reason string) error {
	if err := d.Renew(ctx); err != nil {
		return err
	}
	q := d.from.queue
	details := broker.DeadLetter{Reason: reason, Reader: q.Reader(), Deliveries: d.Count(), SentAt: d.raw.Timestamp, DeadAt: time.Now()}
	p, hasReason := deadLetterCopy(&d.raw, details, q.Name)
	if err := d.from.client.store(ctx, destination(q, q.DeadLetterName()), "", p); err != nil {
		return err
	}
	if !hasReason {
		broker.WarnReasonOmitted(ctx, d.from.client.log, p.MessageId, reason)
	}
	return d.Ack(ctx)
}

// Redelivered is also true of a copy that Release made, whose count may be 1.
func (d *delivery) Redelivered() bool {
	return d.raw.Redelivered || d.raw.Headers[headerEarlierDeliveries] != nil
}
