package outbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/worker/broker"
)

// Run sends the outbox's messages to the broker until the intake context ends. It then finishes the current batch, unless
// the work context ends first. It keeps running through outages of the store or the broker.
func (o *Outbox) Run(intake, work context.Context) error {
	// Yield waits while the process's API is shedding requests.
	for guard.Yield(intake); intake.Err() == nil; guard.Yield(intake) {
		wait, err := o.relay(intake, work)
		switch {
		case err != nil && work.Err() != nil:
			return fmt.Errorf("outbox %s: a batch was abandoned, and will be sent again when its claim expires: %w", o.spec.Name, err)
		case err != nil:
			wait = max(o.settings.PollInterval, o.store.NextTry(err))
			o.log.Warn("the relay can't use its store; messages wait there", "error", err, "wait", wait.String())
		}
		select {
		case <-intake.Done():
		case <-time.After(wait):
		}
	}
	return nil
}

// claimPeriod is how long a batch stays reserved for a relay that may have crashed. It allows the store's total-timeout twice (to
// claim the batch and to record the results), and the publisher's total-timeout twice (to start the sends and to finish them).
func (o *Outbox) claimPeriod() time.Duration {
	return 2 * (o.store.Settings().TotalTimeout + o.settings.TotalTimeout)
}

// relay sends one batch, and says how long to wait before the next. It holds no transaction while it talks to the broker.
func (o *Outbox) relay(intake, work context.Context) (wait time.Duration, err error) {
	if wait := o.brokerPause(work); wait > 0 {
		return wait, nil
	}
	claim := rand.Text()
	batch, err := o.take(guard.AsBackground(work), claim)
	if err != nil || len(batch) == 0 {
		return o.settings.PollInterval, err
	}
	starting, stop := context.WithTimeout(intake, o.settings.TotalTimeout)
	defer stop()
	// WithWork turns off the publisher's retries, since a later batch retries a failed message.
	sending := guard.WithWork(work, guard.Work{Service: o.spec.Service, Component: o.spec.Name})
	var senders errgroup.Group
	senders.SetLimit(o.settings.MaxConcurrent)
	for _, group := range orderedGroups(batch) {
		senders.Go(func() error {
			o.send(starting, sending, group)
			return nil
		})
	}
	_ = senders.Wait() // each entry has its own result

	wait = max(o.settings.PollInterval, o.brokerPause(work))
	// Failed messages skip the next batch, so that one which always fails isn't used for every probe of the circuit breaker.
	madeProgress, err := o.recordResults(guard.WithoutAdaptiveLimit(work), claim, batch, 2*wait)
	if madeProgress {
		wait = 0
	}
	return wait, err
}

// brokerPause is how long the publisher's breaker stays open.
func (o *Outbox) brokerPause(ctx context.Context) time.Duration {
	pause, _ := guard.Outage(o.publisher.Check(ctx))
	return pause
}

// orderedGroups splits a batch into groups that may be sent concurrently: one for each ordering key, and one for each message with none.
func orderedGroups(batch []*entry) [][]*entry {
	var all [][]*entry
	position := map[string]int{}
	for _, e := range batch {
		if at, ok := position[e.OrderingKey]; ok && e.OrderingKey != "" {
			all[at] = append(all[at], e)
			continue
		}
		position[e.OrderingKey] = len(all)
		all = append(all, []*entry{e})
	}
	return all
}

// send publishes a group in order, using the context sending. It starts no new message once the context starting has ended.
func (o *Outbox) send(starting, sending context.Context, group []*entry) {
	for i, e := range group {
		if starting.Err() != nil {
			return
		}
		switch e.err = o.publish(sending, e); {
		case e.err == nil:
			e.result = confirmed
		case errors.Is(e.err, broker.ErrRejected):
			if e.result = rejected; o.isOrdered() {
				return
			}
		case neverSent(e.err):
			return
		default:
			for _, behind := range group[i:] {
				behind.result = failed
			}
			return
		}
	}
}

func (o *Outbox) publish(ctx context.Context, e *entry) error {
	if err := json.Unmarshal([]byte(e.headers), &e.Headers); err != nil {
		return broker.Rejected(fmt.Errorf("the headers column is not a JSON object of strings: %w", err))
	}
	if o.restoreTrace != nil {
		ctx = o.restoreTrace(ctx, e.Message)
	}
	return o.publisher.Publish(ctx, e.Message)
}

func (o *Outbox) isOrdered() bool { return o.notBlockedSQL != "" }

func neverSent(err error) bool {
	failure, guarded := errors.AsType[*guard.Error](err)
	return guarded && failure.Attempts == 0
}
