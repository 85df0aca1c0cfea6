package servicebus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/resgen/resgen/templates/worker/broker"
)

// releasesFormat formats the property that counts a message's calls to Release. It includes the sequence number, so that a
// copy made by another tool doesn't inherit the count.
const releasesFormat = "%d of #%d"

type delivery struct {
	from     receiver
	queue    *broker.Queue
	raw      *azservicebus.ReceivedMessage
	message  broker.Message
	releases int
	lease    time.Duration
	lockedAt time.Time // when the lock was taken or last renewed
}

func newDelivery(from receiver, q *broker.Queue, lease time.Duration, raw *azservicebus.ReceivedMessage) *delivery {
	return &delivery{from: from, queue: q, raw: raw, message: decode(raw), releases: releases(raw), lease: lease, lockedAt: time.Now()}
}

func releases(m *azservicebus.ReceivedMessage) (count int) {
	var sequence int64
	if _, err := fmt.Sscanf(asText(m.ApplicationProperties[propertyReleases]), releasesFormat, &count, &sequence); err != nil ||
		sequence != sequenceOf(m) {
		return 0
	}
	return count
}

func (d *delivery) Message() broker.Message { return d.message }
func (d *delivery) Count() int              { return max(int(d.raw.DeliveryCount)-d.releases, 1) }

// roundTrip limits a request about this message to the broker's timeout, since the SDK would keep trying for about a minute.
func (d *delivery) roundTrip(ctx context.Context, request func(context.Context) error) error {
	err := d.from.roundTrip(ctx, request)
	if d.from.ended.Err() != nil { // a lock is lost when its connection ends
		return broker.Lost(err)
	}
	return err
}

func (d *delivery) Ack(ctx context.Context) error {
	return d.roundTrip(ctx, func(ctx context.Context) error { return d.from.link.CompleteMessage(ctx, d.raw, nil) })
}

func (d *delivery) Renew(ctx context.Context) error {
	asked := time.Now()
	err := d.roundTrip(ctx, func(ctx context.Context) error { return d.from.link.RenewMessageLock(ctx, d.raw, nil) })
	if err == nil {
		d.lockedAt = asked
	}
	return err
}

func (d *delivery) DeadLetter(ctx context.Context, reason string) error {
	dead := broker.DeadLetter{Reader: d.queue.Reader(), Deliveries: d.Count(), SentAt: valueOf(d.raw.EnqueuedTime), DeadAt: time.Now()}
	// The details come first, since redrive-window needs their time. The reason is cut to the room that is left.
	options, room := &azservicebus.DeadLetterOptions{}, propertyRoom(d.raw)
	details := dead.Encode().Headers[broker.HeaderDetails]
	if size := len(broker.HeaderDetails + details); size <= room {
		options.PropertiesToModify, room = map[string]any{broker.HeaderDetails: details}, room-size
	}
	options.Reason = new(strings.ToValidUTF8(reason[:min(len(reason), max(room, 0))], ""))
	err := d.roundTrip(ctx, func(ctx context.Context) error { return d.from.link.DeadLetterMessage(ctx, d.raw, options) })
	if err == nil && *options.Reason != reason {
		broker.WarnReasonOmitted(ctx, d.from.client.log, d.message.ID, reason)
	}
	return err
}

func (d *delivery) Retry(ctx context.Context, delay time.Duration) error {
	return d.abandonAfter(ctx, delay, nil)
}

// Release records in the message that this delivery doesn't count, for whichever replica gets it next.
func (d *delivery) Release(ctx context.Context, delay time.Duration) error {
	note := fmt.Sprintf(releasesFormat, d.releases+1, sequenceOf(d.raw))
	if len(propertyReleases+note) > propertyRoom(d.raw) { // without the note, only this process knows not to count the delivery
		return d.abandonAfter(ctx, delay, nil)
	}
	return d.abandonAfter(ctx, delay, &azservicebus.AbandonMessageOptions{PropertiesToModify: map[string]any{propertyReleases: note}})
}

// abandonAfter keeps the message locked during the delay, and then abandons it. Scheduling a copy instead wouldn't work: it
// would reach every subscription of a topic, and be dropped by a queue that detects duplicates.
func (d *delivery) abandonAfter(ctx context.Context, delay time.Duration, options *azservicebus.AbandonMessageOptions) error {
	if delay <= 0 || d.from.ended.Err() != nil {
		return d.abandon(ctx, options)
	}
	// Free the body: a whole backlog can be waiting at once, and only the locks are needed.
	held := *d
	held.message, d.raw.Body = broker.Message{}, nil
	clear(d.raw.RawAMQPMessage.Body.Data)
	go held.hold(delay, options)
	return nil
}

// hold renews the lock until delay has passed, and then abandons the message. It stops if the connection ends, and the
// message is then redelivered when its lock expires.
func (d *delivery) hold(delay time.Duration, options *azservicebus.AbandonMessageOptions) {
	ended, period := d.from.ended, d.lease/broker.RenewalsPerLease
	due, renewal := time.After(delay), time.After(time.Until(d.lockedAt.Add(period)))
	for {
		select {
		case <-ended.Done():
			return
		case <-renewal:
			renewal = time.After(period)
			if errors.Is(d.Renew(ended), broker.ErrLost) {
				return
			}
		case <-due:
			if err := d.abandon(ended, options); err != nil && ended.Err() == nil {
				d.from.client.log.Warn("could not abandon a message after its delay; it is redelivered when its lock expires", "error", err)
			}
			return
		}
	}
}

func (d *delivery) abandon(ctx context.Context, options *azservicebus.AbandonMessageOptions) error {
	return d.roundTrip(ctx, func(ctx context.Context) error { return d.from.link.AbandonMessage(ctx, d.raw, options) })
}

// Redelivered uses Service Bus's own delivery count, which includes deliveries that ended in Release.
func (d *delivery) Redelivered() bool { return d.raw.DeliveryCount > 1 }
