package consumer_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// slowAck is confirmed only when the test allows it.
type slowAck struct {
	broker.Delivery
	confirm chan struct{}
}

func (d slowAck) Ack(ctx context.Context) error {
	<-d.confirm
	return d.Delivery.Ack(ctx)
}

// sendWithSlowAcks sends a message for each key, and returns a function that confirms one's ack. Each has its own channel, since
// acks that overlap may start to wait in either order.
func (f *fixture) sendWithSlowAcks(keys ...string) (confirm func(key string)) {
	confirmed := map[string]chan struct{}{}
	for _, key := range keys {
		confirmed[key] = make(chan struct{}, 1)
		f.Send(key)
	}
	f.Broker = altered{f.Broker, func(d broker.Delivery) broker.Delivery { return slowAck{d, confirmed[d.Message().ID]} }}
	return func(key string) { confirmed[key] <- struct{}{} }
}

func succeed(context.Context, consumer.Message) error { return nil }

func TestOneAckForEachWorkerOverlapsWithTheNextMessage(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, f *fixture) {
		keys := []string{"a", "b", "c", "d", "e"}
		confirm := f.sendWithSlowAcks(keys...)
		defer confirm("e")
		f.run(succeed)
		for _, handled := range []int{2, 4} {
			synctest.Wait()
			f.wantCalls(keys[handled-1], 1)
			f.wantCalls(keys[handled], 0)
			confirm(keys[handled-2])
			synctest.Wait()
			confirm(keys[handled-1])
		}
	})
}

func TestADrainWaitsForAnAckThatOverlaps(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fixture) {
		confirm := f.sendWithSlowAcks("a")
		p := f.run(succeed)
		synctest.Wait()
		f.wantCalls("a", 1)
		const ackTime = brokerTimeout / 2
		began := time.Now()
		time.AfterFunc(ackTime, func() { confirm("a") })
		if p.Stop(); time.Since(began) != ackTime {
			t.Errorf("the drain took %s, and the ack %s", time.Since(began), ackTime)
		}
	})
}
