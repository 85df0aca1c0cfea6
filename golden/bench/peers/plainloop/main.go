// Plainloop is a benchmark baseline: a minimal deduplicating consumer. Each worker takes a message, commits it to the database,
// acknowledges it, and waits for the broker to confirm.
package main

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/resgen/resgen/golden/bench/peers/ledger"
)

func main() {
	l, ctx := ledger.Open(), context.Background()
	js := ledger.Must(jetstream.New(ledger.Must(nats.Connect(l.BrokerURL))))
	durable := ledger.Must(js.CreateConsumer(ctx, l.Stream, jetstream.ConsumerConfig{
		Durable: "plainloop", FilterSubject: l.Queue, AckPolicy: jetstream.AckExplicitPolicy, AckWait: l.Lease, MaxAckPending: -1,
	}))

	next := func() (jetstream.Msg, error) { return durable.Next() }
	if l.Prefetch {
		messages := make(chan jetstream.Msg)
		ledger.Must(durable.Consume(func(m jetstream.Msg) { messages <- m }))
		next = func() (jetstream.Msg, error) { return <-messages, nil }
	}
	var workers sync.WaitGroup
	for range l.Concurrency {
		workers.Go(func() {
			for {
				m := ledger.Must(next())
				ledger.Check(l.Record(m.Headers().Get(jetstream.MsgIDHeader), m.Data()))
				ledger.Check(m.DoubleAck(ctx))
			}
		})
	}
	workers.Wait()
}
