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

// subscription is one channel. When that closes, the broker takes back whatever is unsettled.
type subscription struct {
	client   *client
	queue    broker.Queue
	source   string // the queue that the channel reads: queue.Name, or one of its partitions
	channel  *amqp.Channel
	closing  chan *amqp.Error
	consumer *channelConsumer // nil before the first Fetch and during a pause

	request      sync.Mutex // the SDK can't tell apart the answers to two requests on one channel
	warnHoldOnce sync.Once

	mu        sync.Mutex      // keeps releasing from gaining a goroutine once Close has begun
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

	unsettled atomic.Int64 // deliveries that the consumer has yet to settle
	unacked   atomic.Int64 // those whose settlement the broker has yet to be sent, which use up the prefetch
	acking    sync.RWMutex // read-locked to send a settlement
}

func (c *client) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	if err := broker.CheckQueueNames(q, checkName); err != nil {
		return nil, err
	}
	// A wait queue is declared only when a message needs it.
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
		// A worker is free, but the prefetch is used up by a message that waits to see whether an outage follows. The
		// queue would look empty, which gets that message dead-lettered. A new basic.consume has a prefetch of its own.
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

// stopConsumer releases the messages that were pushed but never fetched. If the channel closed on them, each would count
// as a delivery.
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
	if err != nil { // the channel has closed, and the broker has them back
		return s.client.redact.Error(err)
	}
	for raw := range c.deliveries {
		pushed = append(pushed, s.newDelivery(c, raw))
	}
	var each sync.WaitGroup
	for _, d := range pushed {
		each.Go(func() { _ = d.Release(context.Background(), 0) }) // it fails only with the channel
	}
	each.Wait()
	return nil
}

// awaitPushed takes the messages that earlier acks have made room for. A quorum queue requeues one that is on its way when
// its consumer is cancelled, and counts that as a delivery. None is on its way once the prefetch is used up. If that
// takes a tenth of the timeout, the queue is taken to be empty.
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
	return s.client.cleanUp(ctx, func() { // or the channel would keep its messages
		s.releasing.Wait()
		s.request.Lock()
		defer s.request.Unlock()
		_ = s.channel.Close() // it fails only on a channel that has ended
	})
}
