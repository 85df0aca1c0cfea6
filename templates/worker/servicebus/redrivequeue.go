package servicebus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/servicebus/servicebuslimits"
)

// redriveQueueOf returns the redrive queue: where a topic subscription's dead letters are sent to be handled again. Service
// Bus can't send to one subscription, and a copy sent to the topic would reach them all.
func redriveQueueOf(q broker.Queue) broker.Queue {
	q.Name, q.Group = servicebuslimits.RedriveQueue(q.Name, q.Group), ""
	return q
}

func noRedriveQueue(q broker.Queue, cause error) error {
	return fmt.Errorf("the dead letters of the subscription %q can't be redriven until the queue %q exists, with the subscription's "+
		"properties, and the identity may receive from it and send to it: %w", q.Group, redriveQueueOf(q).Name, cause)
}

// topicSubscription reads a subscription and its redrive queue. That queue is read in the background, one message at a
// time, so that it costs the subscription nothing when it is empty or absent.
type topicSubscription struct {
	broker.Subscription
	client *client

	fetching, pausing chan struct{} // each holds a signal from the latest call of Fetch or Pause
	arrived           chan struct{} // can be received from while a redriven message waits
	redriven          chan broker.Delivery
	redriveLease      atomic.Int64

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// withRedriveQueue wraps own so that it also reads the redrive queue, if q is a topic subscription. It reads that queue
// until Close, or until ctx ends.
func (c *client) withRedriveQueue(ctx context.Context, own broker.Subscription, q broker.Queue, open func(context.Context) (broker.Subscription, error)) broker.Subscription {
	if q.Group == "" {
		return own
	}
	s := &topicSubscription{
		Subscription: own, client: c,
		fetching: make(chan struct{}, 1), pausing: make(chan struct{}, 1), arrived: make(chan struct{}), redriven: make(chan broker.Delivery),
	}
	s.redriveLease.Store(int64(q.Lease))
	ctx, s.stop = context.WithCancel(ctx)
	s.stopped.Go(func() {
		var absent sync.Once
		_ = c.settings.Reconnect(ctx, slog.New(slog.DiscardHandler), func() error { // ends only with ctx
			err := s.readRedriveQueue(ctx, open)
			if errors.Is(err, broker.ErrMisconfigured) {
				absent.Do(func() { c.log.Warn("no redrive queue", "error", noRedriveQueue(q, err)) })
				return errors.New("no redrive queue") // it may be created later
			}
			if ctx.Err() == nil {
				c.log.Warn("redrive queue unavailable; will try again", "error", err)
			}
			return err
		})
	})
	return s
}

func (s *topicSubscription) readRedriveQueue(ctx context.Context, open func(context.Context) (broker.Subscription, error)) error {
	queue, err := open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = queue.Close(context.WithoutCancel(ctx)) }() // never fails
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.fetching:
		}
		var d broker.Delivery
		if err := queue.Fetch(ctx, 1, func(fetched broker.Delivery) { d = fetched }); err != nil {
			return err
		}
		if d != nil {
			s.redriveLease.Store(int64(queue.Lease()))
			s.offer(ctx, d, queue.Lease())
		}
	}
}

// offer keeps a message locked until Fetch takes it. If it were released whenever the workers are busy, a backlog in the
// subscription would keep it waiting for ever. After a failure, Service Bus redelivers it when its lock expires.
func (s *topicSubscription) offer(ctx context.Context, d broker.Delivery, lease time.Duration) {
	renewals := time.Tick(lease / broker.RenewalsPerLease)
	for {
		select {
		case s.redriven <- d:
			return
		case s.arrived <- struct{}{}:
			continue
		case <-renewals:
			if d.Renew(ctx) != nil {
				return
			}
			continue
		case <-s.pausing:
		case <-ctx.Done():
		}
		_ = d.Release(context.WithoutCancel(ctx), 0)
		return
	}
}

// signal leaves a signal in one channel, and none in the other.
func signal(set, unset chan struct{}) {
	select {
	case <-unset:
	default:
	}
	trySend(set, struct{}{})
}

// trySend drops the value if the channel is full.
func trySend[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (s *topicSubscription) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	signal(s.fetching, s.pausing)
	select {
	case d := <-s.redriven:
		take(d)
		return nil
	default:
	}

	wait, interrupt := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var interrupted, took bool
	watching.Go(func() {
		select {
		case <-s.arrived:
			interrupted = true
			interrupt()
		case <-wait.Done():
		}
	})
	err := s.Subscription.Fetch(wait, limit, func(d broker.Delivery) { took = true; take(d) })
	interrupt()
	watching.Wait()
	if !interrupted || took || err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	ctx, cancel := s.client.settings.Bound(ctx)
	defer cancel()
	select {
	case d := <-s.redriven:
		take(d)
	case <-ctx.Done():
	}
	return nil
}

func (s *topicSubscription) Lease() time.Duration {
	return min(s.Subscription.Lease(), time.Duration(s.redriveLease.Load()))
}

func (s *topicSubscription) Pause(ctx context.Context) error {
	signal(s.pausing, s.fetching)
	return s.Subscription.Pause(ctx)
}

func (s *topicSubscription) Close(ctx context.Context) error {
	s.stop()
	err := s.Subscription.Close(ctx)
	_ = broker.Await(ctx, s.stopped.Wait) // if this times out, a redriven message comes back when its lock expires
	return err
}
