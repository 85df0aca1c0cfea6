package servicebus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/servicebus/servicebuslimits"
)

// receiver is a connection to one queue or subscription, or to its dead letters.
type receiver struct {
	*connection
	link link
}

// link is the SDK's receiver, or a session.
type link interface {
	ReceiveMessages(context.Context, int, *azservicebus.ReceiveMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
	PeekMessages(context.Context, int, *azservicebus.PeekMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
	RenewMessageLock(context.Context, *azservicebus.ReceivedMessage, *azservicebus.RenewMessageLockOptions) error
	CompleteMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.CompleteMessageOptions) error
	AbandonMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.AbandonMessageOptions) error
	DeadLetterMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.DeadLetterOptions) error
}

func receiverPurpose(q broker.Queue) purpose {
	use := purpose{role: receiverRole, entity: q.Name, prefix: q.EnvPrefix}
	if q.Group != "" {
		use.entity += "/Subscriptions/" + q.Group
	}
	return use
}

// newReceiver peeks, which locks nothing, to show that the queue exists and that the identity may read it.
func (c *client) newReceiver(ctx context.Context, q broker.Queue, options *azservicebus.ReceiverOptions) (r receiver, err error) {
	if err := checkName(q.Name); err != nil {
		return r, err
	}
	r.connection, err = c.connect(ctx, receiverPurpose(q), func(ctx context.Context, sdk *azservicebus.Client) (err error) {
		if q.Group == "" {
			r.link, err = sdk.NewReceiverForQueue(q.Name, options)
		} else {
			r.link, err = sdk.NewReceiverForSubscription(q.Name, q.Group, options)
		}
		if err == nil {
			_, err = r.link.PeekMessages(ctx, 1, nil)
		}
		return err
	})
	return r, err
}

// receive returns nothing if no message comes within the broker's timeout.
func (r receiver) receive(ctx context.Context, limit int) (messages []*azservicebus.ReceivedMessage, err error) {
	timeout := r.client.settings.Timeout
	wait, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// After a link has failed, the SDK closes it with no deadline.
	defer time.AfterFunc(2*timeout, r.abort).Stop()
	err = r.call(wait, func(ctx context.Context) (err error) {
		messages, err = r.link.ReceiveMessages(ctx, min(limit, servicebuslimits.MaxReceive), nil)
		if err == nil && len(messages) == 0 { // how the SDK reports a lost link
			return errors.New("the connection was lost")
		}
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, nil
	}
	return messages, err
}

// peek locks nothing, and shows locked messages too.
func (r receiver) peek(ctx context.Context, fromSequence int64, limit int) (messages []*azservicebus.ReceivedMessage, err error) {
	err = r.roundTrip(ctx, func(ctx context.Context) (err error) {
		messages, err = r.link.PeekMessages(ctx, limit, &azservicebus.PeekMessagesOptions{FromSequenceNumber: &fromSequence})
		return err
	})
	return messages, err
}

type subscription struct {
	receiver
	queue     broker.Queue
	lease     lockLease
	warnOfKey sync.Once
}

func (c *client) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	s, err := c.subscribe(ctx, q)
	if err != nil {
		return nil, err
	}
	return c.withRedriveQueue(s.ended, s, q, func(ctx context.Context) (broker.Subscription, error) {
		return c.subscribe(ctx, redriveQueueOf(q))
	}), nil
}

func (c *client) subscribe(ctx context.Context, q broker.Queue) (*subscription, error) {
	r, err := c.newReceiver(ctx, q, nil)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %q: %w", q.Name, err)
	}
	return &subscription{receiver: r, queue: q, lease: lockLease{period: q.Lease}}, nil
}

func (s *subscription) Lease() time.Duration { return s.lease.period }

// Pause does nothing. Between receives the SDK releases messages that arrive, and Service Bus doesn't count those deliveries.
func (s *subscription) Pause(context.Context) error { return nil }

func (s *subscription) Close(ctx context.Context) error {
	s.closeGracefully(ctx)
	return nil
}

func (s *subscription) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	messages, err := s.receive(ctx, limit)
	if err != nil {
		return fmt.Errorf("fetch: %w", err)
	}
	for _, m := range messages {
		s.lease.learn(m, &s.queue, s.client.log)
		if valueOf(m.SessionID) != "" {
			s.warnOfKey.Do(func() {
				s.client.log.Warn("a message has an OrderingKey, which this consumer ignores; to keep order, give it ordered: true and a queue with sessions",
					"queue", s.queue.Name)
			})
		}
		take(newDelivery(s.receiver, &s.queue, s.lease.period, m))
	}
	return nil
}

// lockLease is the consumer's lease, or the queue's lock duration if a lock would end before the second renewal is due.
type lockLease struct {
	period time.Duration
	warn   sync.Once
}

// learn infers the queue's lock duration from a message, since reading the queue's setting needs an owner role. If the local
// clock is ahead, the only cost is more renewals.
func (l *lockLease) learn(m *azservicebus.ReceivedMessage, q *broker.Queue, log *slog.Logger) {
	if m.LockedUntil == nil {
		return
	}
	lock := max(time.Until(*m.LockedUntil).Round(time.Second), servicebuslimits.MinLock)
	if l.period = q.Lease; lock >= q.Lease-q.Lease/broker.RenewalsPerLease {
		return
	}
	l.period = lock
	l.warn.Do(func() {
		log.Warn("the queue's locks are shorter than "+q.EnvPrefix+"LEASE, so they will be renewed sooner; make the two agree",
			"queue", q.Name, "lock", lock.String(), "lease", q.Lease.String())
	})
}
