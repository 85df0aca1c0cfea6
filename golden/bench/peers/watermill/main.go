// Watermill is a benchmark baseline: a deduplicating consumer on Watermill's router and NATS subscriber, with no
// middleware. It waits for each ack.
package main

import (
	"context"

	"github.com/ThreeDotsLabs/watermill"
	subscriber "github.com/ThreeDotsLabs/watermill-nats/v2/pkg/nats"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go"

	"github.com/resgen/resgen/golden/bench/peers/ledger"
)

func main() {
	l, logger := ledger.Open(), watermill.NewStdLogger(false, false)
	options := []nats.SubOpt{nats.ManualAck(), nats.AckExplicit(), nats.AckWait(l.Lease)}
	if !l.Prefetch {
		options = append(options, nats.MaxAckPending(l.Concurrency))
	}
	source := ledger.Must(subscriber.NewSubscriber(subscriber.SubscriberConfig{
		URL: l.BrokerURL, QueueGroupPrefix: "watermill", SubscribersCount: l.Concurrency, AckWaitTimeout: l.Lease,
		JetStream: subscriber.JetStreamConfig{DurablePrefix: "watermill", SubscribeOptions: options},
	}, logger))

	router := ledger.Must(message.NewRouter(message.RouterConfig{}, logger))
	router.AddConsumerHandler("placed", l.Queue, source, func(m *message.Message) error { return l.Record(m.UUID, m.Payload) })
	ledger.Check(router.Run(context.Background()))
}
