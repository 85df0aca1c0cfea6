package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/resgen/resgen/templates/worker/broker"
)

var errRevoked = broker.Lost(errors.New("its partition is no longer assigned to this process"))

// delivery is the first unfinished record of a partition. Ack, Retry and Release change only the partition's position in
// memory, which is committed later.
type delivery struct {
	from      *subscription
	partition *partition
	record    *kgo.Record
	count     int
	inBacklog bool // see partition.backlogEnd
	settled   bool // guarded by from.mu; a second Ack would skip the next record
}

func (d *delivery) Message() broker.Message { return d.from.client.decode(d.record) }
func (d *delivery) Count() int              { return d.count }

// Redelivered is true for every record that the partition's previous owner could have started, since Kafka doesn't
// record which ones it did start.
func (d *delivery) Redelivered() bool { return d.inBacklog }

func (d *delivery) heldLocked() error {
	if d.settled || d.from.partitions[d.partition.id] != d.partition {
		return errRevoked
	}
	return nil
}

// Renew only checks that the partition is still assigned to this process.
func (d *delivery) Renew(context.Context) error {
	d.from.mu.Lock()
	defer d.from.mu.Unlock()
	return d.heldLocked()
}

// settle updates the position, and lets the partition deliver again after delay.
func (d *delivery) settle(delay time.Duration, move func(*partition)) (err error) {
	d.from.update(func() {
		if err = d.heldLocked(); err == nil {
			move(d.partition)
			d.settled = true
			d.partition.inFlight, d.partition.due = false, time.Now().Add(delay)
		}
	})
	return err
}

func (d *delivery) Ack(context.Context) error { return d.settle(0, d.from.advanceLocked) }

func (d *delivery) Retry(_ context.Context, delay time.Duration) error {
	return d.settle(delay, func(p *partition) { p.keepFirst(d.count) })
}

// Release caps the delay, which grows during an outage, since the whole partition has to wait for it.
func (d *delivery) Release(_ context.Context, delay time.Duration) error {
	return d.settle(min(delay, d.from.client.settings.BackoffMax), func(p *partition) { p.keepFirst(d.count - 1) })
}

func (d *delivery) DeadLetter(ctx context.Context, reason string) error {
	if err := d.Renew(ctx); err != nil {
		return err
	}
	q, r := d.from.queue, d.record
	dead := copyTo(q.DeadLetterName(), r)
	details := broker.DeadLetter{Reason: reason, Reader: q.Reader(), Deliveries: d.count, SentAt: r.Timestamp, DeadAt: time.Now()}
	for name, value := range details.Encode().Headers {
		addHeader(dead, name, value)
	}
	addHeader(dead, headerOrigin, fmt.Sprintf("%s/%d/%d", r.Topic, r.Partition, r.Offset))
	err := d.from.client.store(ctx, dead)
	if errors.Is(err, broker.ErrRejected) { // the added headers don't fit, and the record would block its partition for ever
		if err = d.from.client.store(ctx, copyTo(q.DeadLetterName(), r)); err == nil {
			broker.WarnReasonOmitted(ctx, d.from.client.log, d.Message().ID, reason)
		}
	}
	if err != nil {
		return err
	}
	if err := d.Ack(ctx); err != nil {
		return err
	}
	d.from.commitOrWarn(ctx) // commit now, since a second dead letter would not be deduplicated
	return nil
}
