package sqsbroker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/sqsbroker/sqslimits"
)

// shortestLongPoll is the shortest wait that queries all of SQS's servers. A poll with no wait queries only some.
const shortestLongPoll = time.Second

// deadLetterScan is one pass over a dead-letter queue. SQS can't show a message without hiding it, so the scan hides each
// one until none is left, and then makes those that stay visible again.
type deadLetterScan struct {
	client *client
	queue  broker.Queue
	queueInfo
	began  time.Time
	seen   map[string]bool    // by SQS's id
	hidden map[string]*string // receipt handles, by SQS's id
}

func (c *client) DeadLetters(ctx context.Context, q broker.Queue, visit func(broker.DeadLetter) (bool, error)) error {
	s := &deadLetterScan{client: c, queue: q, began: time.Now(), seen: map[string]bool{}, hidden: map[string]*string{}}
	var err error
	if s.queueInfo, err = c.describe(ctx, q); err != nil {
		return err
	}
	err = s.visitAll(ctx, visit)
	if err == nil && len(s.seen) < s.waiting {
		c.log.Warn("SQS counts more dead letters than it returned. Its count can lag by a minute, another listing may be hiding them, "+
			"or on a FIFO queue they wait behind others of their group; run this again later",
			"queue", s.deadLetters, "reached", len(s.seen), "about", s.waiting)
	}
	return errors.Join(err, s.unhide(context.WithoutCancel(ctx)))
}

func (s *deadLetterScan) visitAll(ctx context.Context, visit func(broker.DeadLetter) (bool, error)) error {
	hide := s.queue.Lease + s.client.settings.Timeout + shortestLongPoll
	for {
		messages, err := s.receive(ctx, min(hide, sqslimits.MaxVisibility))
		if err != nil || len(messages) == 0 {
			return err
		}
		var fresh []received
		for _, m := range messages {
			id := aws.ToString(m.MessageId)
			if !s.seen[id] {
				fresh = append(fresh, received{m})
			}
			s.seen[id], s.hidden[id] = true, m.ReceiptHandle
		}
		if len(fresh) < len(messages) { // hidden messages are reappearing, so the scan would never find the queue empty
			hide = max(hide, 2*time.Since(s.began))
		}
		for _, m := range fresh {
			if err := s.visitOne(ctx, m, visit); err != nil {
				return err
			}
		}
	}
}

// receive returns nothing at the end of the queue. A poll with a short wait is sometimes empty while messages remain, so
// if SQS counts more messages than the scan has seen, it polls again with the longest wait.
func (s *deadLetterScan) receive(ctx context.Context, hide time.Duration) ([]types.Message, error) {
	messages, err := s.client.receive(ctx, s.deadLetters, maxBatch, shortestLongPoll, hide)
	if err != nil || len(messages) > 0 {
		return messages, err
	}
	attributes, err := s.client.attributes(ctx, s.deadLetters)
	if s.waiting = max(s.waiting, messageCount(attributes)); err != nil || len(s.seen) >= s.waiting {
		return nil, err
	}
	return s.client.receive(ctx, s.deadLetters, maxBatch, maxLongPoll, hide)
}

func (s *deadLetterScan) visitOne(ctx context.Context, m received, visit func(broker.DeadLetter) (bool, error)) error {
	details, _ := url.ParseQuery(m.attribute(broker.HeaderDetails))
	movedFrom := nameIn(m.system(types.MessageSystemAttributeNameDeadLetterQueueSourceArn))
	if cmp.Or(movedFrom, details.Get(detailQueue), s.queue.Name) != s.queue.Name || m.sentAt().After(s.began) {
		return nil
	}

	message := m.decode()
	if details.Has(detailGroup) {
		message.OrderingKey = details.Get(detailGroup)
	}
	message.Headers[broker.HeaderReason], message.Headers[broker.HeaderDetails] = m.attribute(broker.HeaderReason), m.attribute(broker.HeaderDetails)
	dead := broker.DecodeDeadLetter(message)
	if dead.SentAt.IsZero() {
		dead.SentAt = m.sentAt()
	}
	if dead.Reason == "" && movedFrom != "" {
		dead.Reason = "SQS moved it, after the redrive policy's maxReceiveCount"
	}

	if redrive, err := visit(dead); err != nil || !redrive {
		return err
	}
	if err := s.client.sendCopy(ctx, messageCopy{received: m, to: s.queue.Name, group: message.OrderingKey}); err != nil {
		return fmt.Errorf("redrive to %q: %w", s.queue.Name, err)
	}
	if err := s.client.remove(ctx, s.deadLetters, m); err != nil {
		return fmt.Errorf("the message is back on the queue, but is also still a dead letter: %w", err)
	}
	delete(s.hidden, aws.ToString(m.MessageId))
	return nil
}

func (s *deadLetterScan) unhide(ctx context.Context) error {
	c := s.client
	for receipts := range slices.Chunk(slices.Collect(maps.Values(s.hidden)), maxBatch) {
		input := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: c.queueURL(s.deadLetters)}
		for i, receipt := range receipts {
			input.Entries = append(input.Entries,
				types.ChangeMessageVisibilityBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: receipt, VisibilityTimeout: 0})
		}
		// An entry fails if its message is already visible.
		if _, err := roundTrip(ctx, c, call{"ChangeMessageVisibility", s.deadLetters}, c.api.ChangeMessageVisibilityBatch, input); err != nil {
			return fmt.Errorf("some dead letters stay hidden until their visibility timeout ends: %w", err)
		}
	}
	return nil
}
