//resgen:optional

package rabbitmq

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Depth counts the messages that are ready. AMQP doesn't report those that a consumer holds.
func (s *subscription) Depth(ctx context.Context) (int64, error) {
	var queue amqp.Queue
	err := s.client.onChannel(ctx, func(channel *amqp.Channel) (err error) {
		queue, err = channel.QueueDeclarePassive(s.source, true, false, false, false, nil)
		return err
	})
	if err != nil {
		return 0, err
	}
	return int64(queue.Messages), nil
}
