//resgen:optional

package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/ordering"
	"github.com/resgen/resgen/templates/worker/rabbitmq/rabbitmqlimits"
)

// PublishInOrder publishes with the ordering key in a header. It declares a missing queue with a single active consumer.
func (c *client) PublishInOrder(ctx context.Context, to broker.Destination, m broker.Message) error {
	existing := to
	existing.Declare, m = false, ordering.WithKeyHeader(m)
	err := c.Publish(ctx, existing, m)
	if !errors.Is(err, broker.ErrMisconfigured) || !to.Declare || checkName(to.Queue) != nil || !errors.Is(c.find(ctx, to.Queue), errQueueMissing) {
		return err
	}
	if err := c.ensureSingleActive(ctx, to, broker.Queue{Name: to.Queue}.DeadLetterName()); err != nil {
		return err
	}
	return c.Publish(ctx, existing, m)
}

// SubscribeInOrder reads the queue and each partition as its single active consumer, with a prefetch of one.
func (c *client) SubscribeInOrder(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	if err := broker.CheckQueueNames(q, checkName); err != nil {
		return nil, err
	}
	if err := c.ensurePartitions(ctx, q); err != nil {
		return nil, err
	}
	return ordering.Partitions{
		Queue: q, Settings: c.Settings(), Log: c.log,
		OpenQueue: func(ctx context.Context) (ordering.Source, error) {
			return c.subscribeSingleActive(ctx, q, q.Destination())
		},
		OpenPartition: func(ctx context.Context, i int) (ordering.Source, error) {
			return c.subscribeSingleActive(ctx, q, partition(q, i))
		},
		Copy: func(ctx context.Context, d broker.Delivery, i int) error {
			return c.send(ctx, partition(q, i).Queue, copyOf(&d.(headDelivery).raw))
		},
		SetCount: func(d broker.Delivery, count int) { d.(headDelivery).setCount(count) },
	}.Subscribe(ctx)
}

func partition(q broker.Queue, i int) broker.Destination {
	return destination(q, rabbitmqlimits.PartitionQueue(q.Name, i))
}

// ensurePartitions finds or declares the partition queues. It rejects a change in their number, since that would move
// ordering keys between them. They are declared from the last to the first, so all exist if the first does.
func (c *client) ensurePartitions(ctx context.Context, q broker.Queue) error {
	if err := c.ensureSingleActive(ctx, q.Destination(), q.DeadLetterName()); err != nil {
		return err
	}
	if err := c.ensure(ctx, q, q.DeadLetterName(), ""); err != nil {
		return err
	}
	wanted := q.Partitions
	if wanted <= 1 {
		wanted = 0
	}
	exists := func(i int) (bool, error) {
		err := c.find(ctx, partition(q, i).Queue)
		if errors.Is(err, errQueueMissing) {
			return false, nil
		}
		return err == nil, err
	}
	hasFirst, firstErr := exists(0)
	hasLast, lastErr := exists(max(wanted-1, 0))
	hasMore, moreErr := exists(wanted)
	if err := cmp.Or(firstErr, lastErr, moreErr); err != nil {
		return err
	}
	if hasMore || hasFirst && !hasLast {
		return broker.Misconfiguredf("%q has another number of partitions than %d, and a change would move keys between them; set %sPARTITIONS to the number of "+
			"queues named %[1]s.partition.N, or let those empty, stop every replica and delete them", q.Name, q.Partitions, q.EnvPrefix)
	}
	for i := wanted - 1; i >= 0 && !hasFirst; i-- {
		if err := c.ensureSingleActive(ctx, partition(q, i), q.DeadLetterName()); err != nil {
			return err
		}
	}
	return nil
}

// ensureSingleActive finds or declares a queue, and refuses one that isn't a quorum queue with a single active consumer.
func (c *client) ensureSingleActive(ctx context.Context, to broker.Destination, deadLetterTo string) error {
	if to.Declare {
		arguments := quorumArguments(deadLetterTo)
		arguments[amqp.SingleActiveConsumerArg] = true
		err := c.declareWith(ctx, to.Queue, arguments)
		if _, differs := refusal(err, amqp.PreconditionFailed); !differs {
			return explainDenial("declare the queue", to.Queue, err)
		}
	} else if err := c.find(ctx, to.Queue); errors.Is(err, errQueueMissing) {
		return missingQueue(to.Queue, to.EnvPrefix)
	} else if err != nil {
		return err
	}
	// AMQP can't read a queue's arguments, but only such a queue refuses basic.get. On any other queue, closing the channel
	// requeues the message that this takes.
	err := c.onChannel(ctx, func(channel *amqp.Channel) error {
		_, _, err := channel.Get(to.Queue, false)
		return err
	})
	if reason, locked := refusal(err, amqp.ResourceLocked); locked && strings.Contains(reason, "single active consumer") {
		return nil
	} else if err != nil {
		return explainDenial("read the queue", to.Queue, err)
	}
	return broker.Misconfiguredf("the queue %q delivers to several consumers at once, which keeps no order; set %sQUEUE to a new name, "+
		"or let it empty and create it again as a quorum queue with %s", to.Queue, to.EnvPrefix, amqp.SingleActiveConsumerArg)
}

// singleActive is a channel that waits to become a queue's single active consumer. Its queue field names the consumer's main
// queue even when it reads a partition, so that dead letters are listed under, and sent back to, the main queue.
type singleActive struct {
	*subscription
	// active is nil before the first Fetch. It is separate from subscription.consumer, whose messages Close replaces with copies.
	active *channelConsumer
}

func (c *client) subscribeSingleActive(ctx context.Context, q broker.Queue, from broker.Destination) (ordering.Source, error) {
	if err := c.ensureSingleActive(ctx, from, q.DeadLetterName()); err != nil {
		return nil, err
	}
	s, err := c.newSubscription(ctx, q, from.Queue)
	if err != nil {
		return nil, err
	}
	return &singleActive{subscription: s}, nil
}

// Lease is one heartbeat, since the broker drops a connection that misses two. Renew only checks that the channel is
// open, so that the handler is stopped if it isn't.
func (s *singleActive) Lease() time.Duration { return timeoutsPerHeartbeat * s.client.settings.Timeout }

func (s *singleActive) Fetch(ctx context.Context, _ int, take func(broker.Delivery)) error {
	if s.active == nil {
		// From RabbitMQ 4.0 the consumer with the highest priority takes a queue over once its message is acknowledged.
		// A random one spreads the partitions over the replicas. Otherwise the first replica would get them all.
		s.active = s.startConsumer(1, amqp.Table{"x-priority": rand.Int32()})
		wait, cancel := s.client.settings.Bound(ctx)
		defer cancel()
		if err := s.awaitStart(wait, s.active); err != nil {
			return err
		}
	}
	select {
	case raw, open := <-s.active.deliveries:
		if !open {
			return s.whyEnded()
		}
		take(headDelivery{s.newDelivery(s.active, raw)})
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// headDelivery is the first message of an ordered queue. It is never replaced by a copy, which would go to the back.
type headDelivery struct{ *delivery }

func (d headDelivery) setCount(count int) {
	if d.raw.Headers == nil {
		d.raw.Headers = amqp.Table{}
	}
	d.raw.Headers[headerEarlierDeliveries], d.raw.Headers[headerDeliveryCount] = int32(count-1), int32(0)
}

// Release does nothing, because Close always follows, and closing the channel returns the message to the head of its queue.
func (headDelivery) Release(context.Context, time.Duration) error { return nil }
