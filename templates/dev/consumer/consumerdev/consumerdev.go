// Package consumerdev lets `make run` hand a message to a consumer.
package consumerdev

import (
	"context"
	"crypto/rand"

	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// Input publishes to the consumer's queue. A message with no valid deduplication key is still sent, and is then dead-lettered.
func Input(spec consumer.Spec, s consumer.Settings, b broker.Broker) dev.Input {
	// The key is random, or the sample would be skipped as a duplicate of the one sent in the last `make run`.
	sample := spec.Sample(rand.Text())
	return dev.Input{
		Name: spec.Name, Hint: string(sample.Body), Headers: sample.Headers,
		Send: func(ctx context.Context, id string, headers map[string]string, body []byte) error {
			return b.Publish(ctx, consumer.Queue(spec, s).Destination(), broker.Message{ID: id, Headers: headers, Body: body})
		},
	}
}
