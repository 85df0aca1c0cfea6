//resgen:optional

package brokertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
	"github.com/resgen/resgen/templates/worker/ordering"
)

// BenchmarkOrder measures how fast one consumer with an empty handler works through a backlog, both unordered and ordered.
func BenchmarkOrder(b *testing.B, plain broker.Broker) {
	const workers = 16
	for _, partitions := range []int{0, 1, workers} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			spec, s, used := consumer.Spec{Service: "bench", Name: "reader", Key: "message-id"}, consumertest.Settings(rand.Text()), plain
			if s.Concurrency, s.Partitions = workers, partitions; partitions > 0 {
				used = ordering.Keep(plain)
			}
			for i := range b.N {
				m := broker.Message{ID: strconv.Itoa(i), OrderingKey: strconv.Itoa(i), Body: []byte("{}")}
				if err := used.Publish(b.Context(), consumer.Queue(spec, s).Destination(), m); err != nil {
					b.Fatal(err)
				}
			}
			intake, stop := context.WithCancel(b.Context())
			defer stop()
			var handled atomic.Int64
			count := consumer.Natural(func(context.Context, consumer.Message) error {
				if handled.Add(1) == int64(b.N) {
					stop()
				}
				return nil
			})
			c := consumer.New(spec, s, used, count, slog.New(slog.DiscardHandler))
			var running sync.WaitGroup
			defer running.Wait()
			running.Go(func() {
				defer stop()
				if err := c.Run(intake, b.Context()); err != nil {
					b.Error(err)
				}
			})
			<-c.Started()
			b.ResetTimer()
			<-intake.Done()
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
		})
	}
}
