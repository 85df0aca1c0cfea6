package rabbitmq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/rabbitmq/rabbitmqlimits"
)

// subscription is one AMQP channel. When the channel closes, the broker requeues its unacknowledged messages.
type subscription struct {
	client   *client
	queue    broker.Queue
	source   string // the queue that the channel reads: queue.Name, or one of its partitions
	channel  *amqp.Channel
	closing  chan *amqp.Error
	consumer *channelConsumer // nil before the first Fetch and during a pause

	request      sync.Mutex // the SDK can't tell apart the answers to two requests on one channel
	warnHoldOnce sync.Once

	mu        sync.Mutex      // prevents goroutines from being added to releasing once Close has begun
	open      context.Context // ends at Close
	cancel    context.CancelFunc
	releasing sync.WaitGroup
}

// channelConsumer is one basic.consume. Its results are set by the time started is closed.
type channelConsumer struct {
	tag        string
	started    chan struct{}
	deliveries <-chan amqp.Delivery
	err        error

	unsettled atomic.Int64 // deliveries that the consumer loop hasn't finished with
	unacked   atomic.Int64 // deliveries whose ack, nack or reject hasn't been sent; each occupies a prefetch slot
	acking    sync.RWMutex // read-locked while sending an ack, nack or reject
}

func (c *client) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	if err := broker.CheckQueueNames(q, checkName); err != nil {
		return nil, err
	}
	// Wait queues, which hold messages during a retry delay, are declared only when a message needs one.
	if err := c.ensure(ctx, q, q.Name, q.DeadLetterName()); err != nil {
		return nil, err
	}
	if err := c.ensure(ctx, q, q.DeadLetterName(), ""); err != nil {
		return nil, err
	}
	s, err := c.newSubscription(ctx, q, q.Name)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (c *client) newSubscription(ctx context.Context, q broker.Queue, source string) (*subscription, error) {
	channel, err := c.openChannel(ctx)
	if err != nil {
		return nil, err
	}
	s := &subscription{client: c, queue: q, source: source, channel: channel, closing: channel.NotifyClose(make(chan *amqp.Error, 1))}
	s.open, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

func (s *subscription) Lease() time.Duration { return 0 }

func (s *subscription) prefetch() int { return min(s.queue.Concurrency, rabbitmqlimits.MaxPrefetch) }

func (s *subscription) startConsumer(prefetch int, arguments amqp.Table) *channelConsumer {
	c := &channelConsumer{tag: rand.Text(), started: make(chan struct{})}
	go func() {
		defer close(c.started)
		s.request.Lock()
		defer s.request.Unlock()
		if c.err = s.channel.Qos(prefetch, 0, false); c.err == nil {
			c.deliveries, c.err = s.channel.Consume(s.source, c.tag, false, false, false, false, arguments)
		}
	}()
	return c
}

func (s *subscription) Fetch(ctx context.Context, _ int, take func(broker.Delivery)) error {
	wait, cancel := s.client.settings.Bound(ctx)
	defer cancel()
	if s.consumer != nil && s.consumer.unsettled.Load() >= int64(s.queue.Concurrency) {
		// A worker is free, but a failed message still occupies its prefetch slot while the consumer waits to see whether a
		// dependency is down. The queue would look empty, and the consumer would then dead-letter that message. A new
		// basic.consume has its own prefetch.
		s.stopConsumer()
	}
	if s.consumer == nil {
		s.consumer = s.startConsumer(s.prefetch(), nil)
	}
	if err := s.awaitStart(wait, s.consumer); err != nil {
		return err
	}
	select {
	case raw, open := <-s.consumer.deliveries:
		if !open {
			return s.whyEnded()
		}
		take(s.newDelivery(s.consumer, raw))
		return nil
	case <-wait.Done():
		return ctx.Err()
	}
}

func (s *subscription) awaitStart(ctx context.Context, c *channelConsumer) error {
	select {
	case <-c.started:
		return explainDenial("consume from", s.source, s.client.redact.Error(c.err))
	case <-ctx.Done():
		return fmt.Errorf("consume from %q: %w", s.source, ctx.Err())
	}
}

func (s *subscription) newDelivery(c *channelConsumer, raw amqp.Delivery) *delivery {
	c.unsettled.Add(1)
	c.unacked.Add(1)
	return &delivery{from: s, consumer: c, raw: raw, settled: sync.OnceFunc(func() { c.unsettled.Add(-1) })}
}

func (s *subscription) whyEnded() error {
	err := errors.New("the broker cancelled the subscription, as it does when the queue is deleted or its node goes down")
	select {
	case cause := <-s.closing:
		if err = errClosed; cause != nil {
			err = s.client.redact.Error(cause)
		}
	default:
	}
	return fmt.Errorf("consume from %q: %w", s.source, err)
}

// goRelease runs work that releases messages, and that Close waits for. It returns false once Close has begun.
func (s *subscription) goRelease(work func()) (started bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return false
	}
	s.releasing.Go(work)
	return true
}

// stopConsumer cancels the basic.consume, and calls Release on the messages that were prefetched but never passed to a
// worker. If the channel closed while it held them, each would count as a delivery.
func (s *subscription) stopConsumer() (stopped <-chan error) {
	c, result := s.consumer, make(chan error, 1)
	s.consumer = nil
	if c == nil || !s.goRelease(func() { result <- s.drain(c) }) {
		result <- nil
	}
	return result
}

func (s *subscription) drain(c *channelConsumer) error {
	if <-c.started; c.err != nil {
		return nil
	}
	c.acking.Lock()
	pushed := s.awaitPushed(c)
	s.request.Lock()
	err := s.channel.Cancel(c.tag, false)
	s.request.Unlock()
	c.acking.Unlock()
	if err != nil { // the channel has closed, so the broker has requeued the messages
		return s.client.redact.Error(err)
	}
	for raw := range c.deliveries {
		pushed = append(pushed, s.newDelivery(c, raw))
	}
	var each sync.WaitGroup
	for _, d := range pushed {
		each.Go(func() { _ = d.Release(context.Background(), 0) }) // fails only if the channel has closed
	}
	each.Wait()
	return nil
}

// awaitPushed receives the messages that the broker is still pushing after earlier acks. If a consumer is cancelled while a
// message is in transit, a quorum queue requeues the message and counts a delivery. None is in transit once the prefetch is
// full. If it isn't full within a tenth of the timeout, the queue is assumed to be empty.
func (s *subscription) awaitPushed(c *channelConsumer) (pushed []*delivery) {
	for empty := time.After(s.client.settings.Timeout / 10); c.unacked.Load() < int64(s.prefetch()); {
		select {
		case raw, open := <-c.deliveries:
			if !open {
				return pushed
			}
			pushed = append(pushed, s.newDelivery(c, raw))
		case <-empty:
			return pushed
		}
	}
	return pushed
}

func (s *subscription) Pause(ctx context.Context) error {
	stopped := s.stopConsumer()
	return s.client.withTimeout(ctx, func(context.Context) error { return <-stopped })
}

func (s *subscription) Close(ctx context.Context) error {
	s.stopConsumer()
	s.mu.Lock()
	wasClosed := s.open.Err() != nil
	s.cancel()
	s.mu.Unlock()
	if wasClosed {
		return nil
	}
	return s.client.cleanUp(ctx, func() { // runs even if ctx has ended, since an open channel would keep its messages
		s.releasing.Wait()
		s.request.Lock()
		defer s.request.Unlock()
		_ = s.channel.Close() // it fails only on a channel that has ended
	})
}
