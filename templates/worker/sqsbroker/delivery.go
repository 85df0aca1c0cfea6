package sqsbroker

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/sqsbroker/sqslimits"
)

const maxSendDelay = 15 * time.Minute // SendMessage's DelaySeconds

// What this adapter adds to a dead letter's details.
const (
	detailQueue = "queue" // the source queue, since several queues can share one dead-letter queue
	detailGroup = "group"
)

type delivery struct {
	from *subscription
	received
	requestedAt time.Time // no later than when SQS delivered it
}

func (d *delivery) Message() broker.Message { return d.decode() }

func (d *delivery) Count() int {
	count, _ := strconv.Atoi(d.system(types.MessageSystemAttributeNameApproximateReceiveCount))
	return max(count, 1)
}

func (d *delivery) Ack(ctx context.Context) error {
	return d.from.client.remove(ctx, d.from.queue.Name, d.received)
}

func (d *delivery) Renew(ctx context.Context) error { return d.hide(ctx, d.from.queue.Lease) }

func (d *delivery) Retry(ctx context.Context, delay time.Duration) error { return d.hide(ctx, delay) }

// Release increases the delivery count, since SQS counts every receive. So that an outage can't take a message past
// delivery-limit or the redrive policy's maxReceiveCount, a message with fewer than max-deliveries receives left is replaced
// by a fresh copy. That isn't done on a FIFO queue, where the copy would lose its place.
func (d *delivery) Release(ctx context.Context, delay time.Duration) error {
	q := d.from.queue
	near := func(limit int) bool { return limit > 0 && d.Count()+q.MaxDeliveries > limit }
	if (near(q.DeliveryLimit) || near(d.from.maxReceives)) && !sqslimits.FIFO(q.Name) {
		err := d.from.client.sendCopy(ctx, messageCopy{received: d.received, to: q.Name, group: d.group(), delay: seconds(min(delay, maxSendDelay))})
		if err == nil {
			return d.Ack(ctx)
		}
		d.from.client.log.Warn("could not replace a released message with a fresh copy, so it nears the delivery limit", "error", err)
	}
	return d.hide(ctx, delay)
}

func (d *delivery) DeadLetter(ctx context.Context, reason string) error {
	q := d.from.queue
	details := broker.DeadLetter{Reason: reason, Reader: q.Reader(), Deliveries: d.Count(), SentAt: d.sentAt(), DeadAt: time.Now()}
	headers := details.Encode().Headers
	headers[broker.HeaderDetails] += "&" + url.Values{detailQueue: {q.Name}, detailGroup: {d.group()}}.Encode()
	// Each dead letter goes in a group of its own, or on a FIFO queue the first would hide the rest from a listing.
	err := d.from.client.sendCopy(ctx, messageCopy{received: d.received, to: d.from.deadLetters, extra: headers, plainGroup: d.group()})
	if err != nil {
		return fmt.Errorf("store the dead letter in %q: %w", d.from.deadLetters, err)
	}
	return d.Ack(ctx)
}

// hide sets the message's visibility timeout. It caps the period, since SQS refuses one that would exceed its maximum.
func (d *delivery) hide(ctx context.Context, period time.Duration) error {
	c, queue := d.from.client, d.from.queue.Name
	left := sqslimits.MaxVisibility - time.Since(d.requestedAt) - c.settings.Timeout
	_, err := roundTrip(ctx, c, call{"ChangeMessageVisibility", queue}, c.api.ChangeMessageVisibility, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: c.queueURL(queue), ReceiptHandle: d.ReceiptHandle, VisibilityTimeout: seconds(min(period, left.Truncate(time.Second))),
	})
	return lostIfStale(err)
}

func (c *client) remove(ctx context.Context, queue string, m received) error {
	_, err := roundTrip(ctx, c, call{"DeleteMessage", queue}, c.api.DeleteMessage,
		&sqs.DeleteMessageInput{QueueUrl: c.queueURL(queue), ReceiptHandle: m.ReceiptHandle})
	return lostIfStale(err)
}

// lostIfStale marks the error for an expired receipt handle as ErrLost. That includes InvalidParameterValue,
// which SQS often returns for one.
func lostIfStale(err error) error {
	if hasCode(err, staleReceipt, badValue) {
		return broker.Lost(err)
	}
	return err
}
