//resgen:optional

package testbroker

import (
	"context"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

// SubscribeInOrder returns a subscription that fails the test if it delivers a message while an earlier one with the same ordering
// key is waiting for redelivery. A real ordered queue never does that.
func (c connection) SubscribeInOrder(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	s, err := c.Subscribe(ctx, q)
	return &orderedSubscription{Subscription: s, connection: c, consumer: q.Consumer, returned: map[string]broker.Message{}}, err
}

func (c connection) PublishInOrder(ctx context.Context, to broker.Destination, m broker.Message) error {
	return c.Publish(ctx, to, m)
}

type orderedSubscription struct {
	broker.Subscription
	connection connection
	consumer   string
	returned   map[string]broker.Message // by ordering key, the message that went back to the queue; the Broker's lock guards it
}

func (s *orderedSubscription) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	return s.Subscription.Fetch(ctx, limit, func(d broker.Delivery) {
		m := d.Message()
		s.connection.mu.Lock()
		first, isWaiting := s.returned[m.OrderingKey]
		delete(s.returned, m.OrderingKey)
		s.connection.mu.Unlock()
		if isWaiting && m.OrderingKey != "" && (first.ID != m.ID || m.ID == "" && string(first.Body) != string(m.Body)) {
			s.connection.env.Errorf("%s is ordered, so no message with the ordering key %q arrives before %q, which is waiting for its next delivery; "+
				"deliver that again until it is acknowledged or dead-lettered", s.consumer, m.OrderingKey, first.ID)
		}
		take(orderedDelivery{d, s})
	})
}

type orderedDelivery struct {
	broker.Delivery
	from *orderedSubscription
}

func (d orderedDelivery) Retry(context.Context, time.Duration) error {
	d.from.connection.mu.Lock()
	defer d.from.connection.mu.Unlock()
	d.from.returned[d.Message().OrderingKey] = d.Message()
	return nil
}

func (d orderedDelivery) Release(ctx context.Context, delay time.Duration) error {
	return d.Retry(ctx, delay)
}
