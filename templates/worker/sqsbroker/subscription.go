package sqsbroker

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/sqsbroker/sqslimits"
)

// From the SQS API reference: ReceiveMessage.
const (
	maxBatch    = 10
	maxLongPoll = 20 * time.Second
)

type subscription struct {
	client *client
	queue  broker.Queue
	queueInfo
	polling sync.WaitGroup
}

func (c *client) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	info, err := c.describe(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := c.verify(q, info); err != nil {
		return nil, err
	}
	return &subscription{client: c, queue: q, queueInfo: info}, nil
}

// Lease returns the consumer's lease setting. Each receive sets it, overriding the queue's own visibility timeout.
func (s *subscription) Lease() time.Duration        { return s.queue.Lease }
func (s *subscription) Pause(context.Context) error { return nil }

// Fetch leaves its long poll running if ctx ends, and releases what the poll returns. SQS would continue a cancelled poll, and
// hide the next message for a whole lease. That is likely to be a message that this process returns to the queue as it shuts down.
func (s *subscription) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	if sqslimits.FIFO(s.queue.Name) {
		limit = 1 // a larger batch can hold several messages of one group, which would then be handled side by side
	}
	type batch struct {
		deliveries []*delivery
		err        error
	}
	polled, detached := make(chan batch), context.WithoutCancel(ctx)
	s.polling.Go(func() {
		requestedAt := time.Now()
		wait := min(max(s.client.settings.Timeout.Truncate(time.Second), time.Second), maxLongPoll)
		messages, err := s.client.receive(detached, s.queue.Name, limit, wait, s.queue.Lease)
		b := batch{err: err}
		for _, m := range messages {
			b.deliveries = append(b.deliveries, &delivery{from: s, received: received{m}, requestedAt: requestedAt})
		}
		select {
		case polled <- b:
		case <-ctx.Done():
			for _, d := range b.deliveries {
				_ = d.Release(detached, 0) // otherwise it comes back when its lease ends
			}
		}
	})
	select {
	case b := <-polled:
		for _, d := range b.deliveries {
			take(d)
		}
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close waits for a long poll that Fetch left running. Giving up on it loses nothing.
func (s *subscription) Close(ctx context.Context) error {
	_ = broker.Await(ctx, s.polling.Wait)
	return nil
}

func (c *client) receive(ctx context.Context, queue string, limit int, wait, hide time.Duration) ([]types.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+c.settings.Timeout)
	defer cancel()
	output, err := roundTripUntil(ctx, c, call{"ReceiveMessage", queue}, c.api.ReceiveMessage, &sqs.ReceiveMessageInput{
		QueueUrl: c.queueURL(queue), MaxNumberOfMessages: int32(min(limit, maxBatch)),
		WaitTimeSeconds: seconds(wait), VisibilityTimeout: seconds(hide),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return nil, err
	}
	return output.Messages, nil
}

// seconds rounds up, so that no delay or lease is cut short.
func seconds(d time.Duration) int32 { return int32((max(d, 0) + time.Second - 1) / time.Second) }
