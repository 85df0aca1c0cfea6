//resgen:optional

package memorybroker

import (
	"context"

	"github.com/resgen/resgen/templates/worker/broker"
)

// SubscribeInOrder holds back each message until all earlier ones with the same ordering key have left the queue.
func (c *client) SubscribeInOrder(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	if err := c.Check(ctx); err != nil {
		return nil, err
	}
	return &subscription{client: c, queue: q, eligible: firstOfEachKey}, nil
}

func (c *client) PublishInOrder(ctx context.Context, to broker.Destination, m broker.Message) error {
	return c.Publish(ctx, to, m)
}

func firstOfEachKey(queue []*entry) (first []*entry) {
	seen := map[string]bool{}
	for _, e := range queue {
		if key := e.message.OrderingKey; key == "" || !seen[key] {
			seen[key], first = true, append(first, e)
		}
	}
	return first
}
