package consumer_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/testkit/consumer/consumertest"
	"github.com/resgen/resgen/templates/worker/consumer"
)

func (f *fixture) runControlled(handle consumertest.Handler) (p *consumertest.Process, control *consumer.Control) {
	c := consumer.New(f.Spec, f.Settings, f.Broker, consumer.Natural(f.calls.Record(handle)), f.Log.Logger)
	control = consumer.ControlOf(c)
	p = f.StartConsumer(c)
	synctest.Wait()
	return p, control
}

func (f *fixture) wantActivity(control *consumer.Control, want consumer.Activity, inFlight int) {
	f.T.Helper()
	synctest.Wait()
	if got := control.Snapshot(); got.Activity != want || got.InFlight != inFlight {
		f.T.Fatalf("the consumer is %s with %d in flight, want %s with %d", got.Activity, got.InFlight, want, inFlight)
	}
}

func slow(ctx context.Context, _ consumer.Message) error {
	time.Sleep(5 * time.Second) // longer than the lease, which must still be renewed
	return ctx.Err()
}

func TestAPausedConsumerFinishesWhatItHoldsAndSpendsNoDelivery(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fixture) {
		f.Settings.Concurrency = 2
		keys := consumertest.Keys("k", 6)
		f.Send(keys...)
		_, control := f.runControlled(slow)
		if !control.Pause(t.Context()) || control.Pause(t.Context()) {
			t.Error("want only the first pause to be a change")
		}
		f.wantActivity(control, consumer.ActivityPaused, 2)
		time.Sleep(time.Hour)
		f.wantActivity(control, consumer.ActivityPaused, 0)
		f.wantAllHandledOnce(keys[:2])
		f.wantCalls(keys[2], 0)

		if !control.Resume() || control.Resume() {
			t.Error("want only the first resume to be a change")
		}
		f.wantActivity(control, consumer.ActivityRunning, 2)
		time.Sleep(time.Minute)
		f.wantAllHandledOnce(keys)
	})
}

func TestAPauseWaitsForTheFetchInProgressAndHandlesItsMessage(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fixture) {
		f.Settings.Concurrency = 2
		_, control := f.runControlled(slow)
		answered := make(chan bool, 1)
		go func() { answered <- control.Pause(t.Context()) }()
		if f.wantActivity(control, consumer.ActivityPausing, 0); len(answered) > 0 {
			t.Fatal("Pause returned while a fetch could still bring a message")
		}
		f.Send("during")
		<-answered
		f.Send("after")
		time.Sleep(time.Hour)
		f.wantAllHandledOnce([]string{"during"})
		f.wantCalls("after", 0)
	})
}

func TestAPauseLastsAfterItsCallerLeaves(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fixture) {
		_, control := f.runControlled(nil)
		left, leave := context.WithCancel(t.Context())
		leave()
		control.Pause(left)
		f.wantActivity(control, consumer.ActivityPausing, 0)
		time.Sleep(brokerTimeout)
		f.wantActivity(control, consumer.ActivityPaused, 0)
	})
}

func TestAPausedConsumerDrainsAtTheSignal(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fixture) {
		f.Settings.Concurrency = 2
		f.Send("held")
		p, control := f.runControlled(slow)
		control.Pause(t.Context())
		f.wantActivity(control, consumer.ActivityPaused, 1)
		p.Stop()
		f.wantAllHandledOnce([]string{"held"})
	})
}

// Without later messages the consumer can't tell an outage from a bad message, and an operator often pauses for an outage.
func TestAPauseDoesNotLetADependencysFailureDeadLetterAMessage(t *testing.T) {
	for _, arrives := range []string{"before the pause", "in the last fetch"} {
		t.Run(arrives, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T, f *fixture) {
				f.Settings.MaxDeliveries = 1
				back := time.Now().Add(time.Minute)
				_, control := f.runControlled(f.calling(dependencySettings(), func(context.Context, consumer.Message) error {
					if time.Sleep(time.Second / 2); time.Now().Before(back) {
						return guard.Transient(errDown)
					}
					return nil
				}))
				if arrives == "before the pause" {
					f.Send("k")
					synctest.Wait()
					control.Pause(t.Context())
				} else {
					go control.Pause(t.Context())
					synctest.Wait()
					f.Send("k")
				}
				time.Sleep(time.Hour)
				f.wantCalls("k", 1)
				control.Resume()
				time.Sleep(time.Minute)
				f.wantAllHandledOnce([]string{"k"})
			})
		})
	}
}

func TestAnOutageOutlastsAResumeButNotProbeNow(t *testing.T) {
	onFakeClock(t, func(t *testing.T, f *fixture) {
		f.Send("first", "second")
		_, control := f.runControlled(func(ctx context.Context, m consumer.Message) error {
			if m.Key == "first" {
				return consumer.Unavailable(errDown, time.Hour)
			}
			return slow(ctx, m)
		})
		control.Pause(t.Context())
		control.Resume()
		if f.wantActivity(control, consumer.ActivityOutage, 0); time.Until(control.Snapshot().NextProbe) != time.Hour {
			t.Errorf("the next probe is at %s, want it in an hour", control.Snapshot().NextProbe)
		}
		control.ProbeNow()
		f.wantActivity(control, consumer.ActivityProbing, 1)
		time.Sleep(time.Minute)
		f.wantActivity(control, consumer.ActivityRunning, 0)
	})
}
