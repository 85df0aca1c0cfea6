package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/worker/broker"
)

var errStuck = errors.New("the handler ignored its context and is still running")

// task processes one delivery, from its arrival until it is settled: acknowledged, retried, released or dead-lettered.
type task struct {
	*Consumer
	run      runContexts
	delivery broker.Delivery
	slot     *slot // nil if fetching is paused
	message  Message
	history  history
	result   Result
	arrived  time.Time

	mayHold, rerun bool // whether holdForPermit may keep the message, and whether it has

	duplicate    atomic.Bool // set by the handler, which can outlive its delivery
	stopRenewing func()
}

// start gives a delivery to a worker, without blocking.
func (c *Consumer) start(run runContexts, d broker.Delivery, lease time.Duration) {
	t := &task{Consumer: c, run: run, delivery: d, slot: c.flow.acquire(), stopRenewing: func() {}}
	c.working.Add(1)
	c.tasks.run(func() {
		defer c.working.Done()
		if t.slot != nil {
			defer c.flow.free(t.slot)
		}
		m := d.Message()
		if c.observer != nil {
			defer t.observe(m)()
		}
		switch err := t.read(m); {
		case err != nil:
			t.deadLetter(err.Error())
		case t.slot == nil:
			t.release(c.flow.remainingPause())
		case run.intake.Err() != nil:
			t.release(0)
		case c.settings.DeliveryLimit > 0 && t.message.Delivery > c.settings.DeliveryLimit:
			t.deadLetter(fmt.Sprintf("passed the delivery limit of %d without being settled; it may be crashing the process", c.settings.DeliveryLimit))
		default:
			t.work(lease)
		}
	})
}

func (t *task) observe(m broker.Message) (end func()) {
	ctx, done := t.observer.Delivery(t.run.work, m)
	t.run.work, t.result.Settlement = ctx, Unsettled
	return func() {
		t.result.Duplicate = t.duplicate.Load()
		done(t.result)
	}
}

func (t *task) read(m broker.Message) error {
	key, err := t.spec.KeyOf(m)
	t.history = t.uncounted.take(key, t.delivery.Count())
	t.message = Message{Key: key, Delivery: t.history.brokerCount - t.history.uncounted, Body: m.Body, ID: m.ID, Headers: m.Headers, OrderingKey: m.OrderingKey}
	return err
}

// log adds the message's fields when a line is written, since most deliveries write none.
func (t *task) log() *slog.Logger {
	return t.Consumer.log.With("key", t.message.Key, "delivery", t.message.Delivery)
}

func (t *task) work(lease time.Duration) {
	leased, loseLease := context.WithCancelCause(t.run.work)
	defer loseLease(nil)
	t.startRenewing(lease/broker.RenewalsPerLease, loseLease)
	defer t.stopRenewing()
	// Brokers with a lease count a release as a delivery. Kafka, whose lease is a session, doesn't.
	t.mayHold, t.arrived = lease > 0 && t.settings.SessionTimeout == 0, time.Now()
	for t.try(leased) {
		t.rerun = true
	}
}

// try runs the handler and settles the message. It returns true instead if the handler should run again after a rate limit.
func (t *task) try(leased context.Context) (again bool) {
	ctx, cancel := context.WithTimeout(context.WithValue(leased, duplicateKey{}, &t.duplicate), t.settings.HandlerTimeout)
	defer cancel()
	flagged, hasFlag := t.delivery.(interface{ Redelivered() bool })
	repeated := t.rerun || t.history.brokerCount > 1 || t.history.releases > 0 || hasFlag && flagged.Redelivered()
	workCtx := guard.WithWork(ctx, guard.Work{Service: t.spec.Service, Component: t.spec.Name, Key: t.message.Key, Repeated: repeated})
	result := make(chan error, 1)
	t.handlers.run(func() { t.handle(workCtx, result) })

	err := t.await(ctx, result)
	switch t.result.Err = err; {
	case err != nil && t.run.work.Err() != nil:
		t.abandon(t.message.Key)
		t.log().WarnContext(t.run.work, "shutdown-grace has passed; releasing the unfinished message")
		t.release(0)
		return false
	case err != nil && leased.Err() != nil:
		t.log().WarnContext(t.run.work, "the lease was lost, so the handler was stopped; the broker will deliver the message again")
		t.release(0)
	case errors.Is(err, guard.ErrRateLimited) && t.holdForPermit(leased, err):
		return true
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		t.settle(fmt.Errorf("handler-timeout (%s) passed: %w", t.settings.HandlerTimeout, err))
	default:
		t.settle(err)
	}
	if errors.Is(err, errStuck) { // the handler keeps its worker slot, or stuck handlers would pile up without limit
		t.log().ErrorContext(t.run.work, "a handler is ignoring its context, and holds a worker until it returns; pass ctx to everything that it waits on")
		select {
		case <-result:
		case <-t.run.work.Done():
			t.abandon(t.message.Key)
		}
	}
	return false
}

// holdForPermit waits after a rate limit refused a call, and reports whether to run the handler again. With no retry-after
// time, the handler may need more permits than it can ever get, so reruns stop after max-deliveries x handler-timeout.
func (t *task) holdForPermit(leased context.Context, err error) bool {
	wait, hasRetryAfter := guard.RetryAfter(err)
	tooLong := !hasRetryAfter && time.Since(t.arrived)/t.settings.HandlerTimeout >= time.Duration(t.settings.MaxDeliveries)
	if postponed, ok := errors.AsType[*postponedError](err); ok {
		wait, tooLong = max(wait, postponed.wait), tooLong || postponed.wait > t.settings.HandlerTimeout
	}
	if _, outage := outageOf(err); outage || tooLong || !t.mayHold {
		return false
	}
	sleep(t.run.intake, cmp.Or(wait, t.minDelay()))
	return t.run.intake.Err() == nil && leased.Err() == nil
}

func (t *task) handle(ctx context.Context, result chan<- error) {
	err := errors.New("the handler ended its goroutine without returning")
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			t.log().ErrorContext(t.run.work, "the handler panicked", "error", err, "stack", string(debug.Stack()))
		}
		result <- err
	}()
	if err = t.mode.Handle(ctx, t.message); err == nil {
		err = guard.KeyError(ctx) // a call was refused for reusing an idempotency key, and the handler ignored the error
	}
	if value := reflect.ValueOf(err); value.Kind() == reflect.Pointer && value.IsNil() { // its methods could crash the process
		err = fmt.Errorf("the handler returned a nil %T as its error; return a plain nil to acknowledge the message", err)
	}
}

// await returns the handler's result. After ctx ends it waits one more broker timeout, since a late success still counts,
// but never past the shutdown grace period.
func (t *task) await(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-time.After(t.broker.Settings().Timeout):
	case <-t.run.work.Done():
	}
	if len(result) > 0 {
		return <-result
	}
	return errStuck
}

// startRenewing renews the lease until stopRenewing is called. stopRenewing waits for a renewal in progress, because a
// cancelled renewal could reach the broker after a Retry and undo its delay.
func (t *task) startRenewing(period time.Duration, loseLease context.CancelCauseFunc) {
	if period <= 0 {
		return
	}
	// Most messages are settled before the first renewal, and so never need a goroutine for it.
	stop, stopped := make(chan struct{}), make(chan struct{})
	first := time.AfterFunc(period, func() {
		defer close(stopped)
		for ticks := time.Tick(period); t.renew(loseLease); {
			select {
			case <-stop:
				return
			case <-ticks:
			}
		}
	})
	t.stopRenewing = sync.OnceFunc(func() {
		if !first.Stop() {
			close(stop)
			<-stopped
		}
	})
}

func (t *task) renew(loseLease context.CancelCauseFunc) (again bool) {
	switch err := t.delivery.Renew(t.run.work); {
	case errors.Is(err, broker.ErrLost):
		loseLease(err)
		return false
	case err != nil && t.run.work.Err() == nil:
		t.log().WarnContext(t.run.work, "could not renew the lease", "error", err)
	}
	return t.run.work.Err() == nil
}

func outageOf(err error) (nextProbe time.Duration, outage bool) {
	if unavailable, ok := errors.AsType[*unavailableError](err); ok {
		return unavailable.nextProbe, true
	}
	return guard.Outage(err)
}

// settle acts on the handler's result. It looks for outages and local limits before Permanent, so that a handler
// which marks all its errors as permanent still dead-letters nothing in an outage.
func (t *task) settle(err error) {
	nextProbe, outage := outageOf(err)
	postponed, isPostponed := errors.AsType[*postponedError](err)
	switch {
	case errors.Is(err, ErrUnwritten):
		if t.flow.stop() {
			t.log().WarnContext(t.run.work, "the handler is not written yet, so messages stay on the queue; write Handle in its handler.go, and restart")
		}
		t.release(0)
	case outage:
		nextProbe = cmp.Or(max(nextProbe, 0), t.broker.Settings().BackoffBase) // zero while another caller makes the breaker's probe
		if t.flow.pause(t.slot, nextProbe) {
			t.log().WarnContext(t.run.work, "a dependency is down; intake is paused until the next probe", "error", err, "pause", nextProbe.String())
		}
		t.releaseForOutage(nextProbe)
	case isPostponed:
		t.log().InfoContext(t.run.work, "message postponed", "reason", err)
		t.releaseOrReport(cmp.Or(max(postponed.wait, 0), t.minDelay()), err,
			"if it may never succeed, return a plain error, which counts towards max-deliveries")
	case errors.Is(err, guard.ErrFull), errors.Is(err, guard.ErrRateLimited):
		t.log().WarnContext(t.run.work, "a call was refused by this process's own limits; releasing the message", "error", err)
		t.releaseOrReport(t.minDelay(), err,
			"if one message needs more calls than the client allows, raise the client's max-concurrent, rate-limit or max-wait")
		sleep(t.run.intake, t.minDelay()) // the worker pauses too, or the whole backlog would hit the same limit
	default:
		if t.flow.recordHandled(t.slot, err == nil, t.duplicate.Load()) {
			t.log().InfoContext(t.run.work, "a probe message found no dependency down; intake resumes")
		}
		t.settleCounted(err)
	}
}

// settleCounted settles a delivery that counts towards max-deliveries.
func (t *task) settleCounted(err error) {
	switch {
	case err == nil:
		if t.send("acknowledge", Acknowledged, t.delivery.Ack) && t.Consumer.log.Enabled(t.run.work, slog.LevelDebug) && !t.duplicate.Load() {
			t.log().DebugContext(t.run.work, "message handled")
		}
	case IsPermanent(err):
		t.deadLetter(err.Error())
	case t.message.Delivery < t.settings.MaxDeliveries:
		retryAfter, _ := guard.RetryAfter(err)
		delay := max(t.settings.redeliveryDelay(t.message.Delivery), min(retryAfter, t.settings.BackoffMax)) // the validation rules rely on the cap
		t.log().WarnContext(t.run.work, "the handler failed; the message will be delivered again", "error", err, "wait", delay.String())
		t.retry(delay)
	case guard.IsFailure(err) && t.outageFollows():
		t.releaseForOutage(t.flow.remainingPause())
	case t.run.intake.Err() != nil: // the handler's dependencies may be shutting down too, so the next process decides
		t.log().WarnContext(t.run.work, "the handler failed during shutdown; releasing the message", "error", err)
		t.release(0)
	default:
		t.deadLetter(err.Error())
	}
}

// outageFollows delays dead-lettering for at most handler-timeout, while later messages show whether the dependency is down.
func (t *task) outageFollows() bool {
	ctx, cancel := context.WithTimeout(t.run.intake, t.settings.HandlerTimeout)
	defer cancel()
	return t.flow.outageFollows(ctx, t.slot)
}

// minDelay keeps a released message from returning in a tight loop. If max-deliveries is 1, the broker's backoff is used.
func (t *task) minDelay() time.Duration {
	return cmp.Or(t.settings.BackoffBase, t.broker.Settings().BackoffBase)
}

// releaseForOutage adds one more pause to the message's delay with each release. Brokers offer redeliveries first, so
// otherwise every probe would use the same few messages, and if the dependency always fails those, the outage would never end.
func (t *task) releaseForOutage(pause time.Duration) {
	t.release(pause + pause*time.Duration(t.history.releases+1))
}

// releaseOrReport releases the message, and logs an error after every max-deliveries releases. Releases don't count as
// deliveries, so nothing else would reveal a handler that causes one every time.
func (t *task) releaseOrReport(delay time.Duration, err error, remedy string) {
	if releases := t.history.releases; releases > 0 && releases%max(t.settings.MaxDeliveries, 1) == 0 {
		t.log().ErrorContext(t.run.work, "this message keeps being released, which never dead-letters it; "+remedy, "releases", releases, "error", err)
	}
	t.release(delay)
}

func (t *task) release(delay time.Duration) {
	t.history.releases, t.history.released = t.history.releases+1, true
	t.uncounted.keep(t.message.Key, t.history, delay)
	t.send("release", Released, func(ctx context.Context) error { return t.delivery.Release(ctx, delay) })
}

func (t *task) retry(delay time.Duration) {
	t.uncounted.keep(t.message.Key, t.history, delay)
	t.send("schedule a retry of", Retried, func(ctx context.Context) error { return t.delivery.Retry(ctx, delay) })
}

func (t *task) deadLetter(reason string) {
	t.result.Reason = broker.CleanReason(reason)
	if t.send("dead-letter", DeadLettered, func(ctx context.Context) error { return t.delivery.DeadLetter(ctx, t.result.Reason) }) {
		t.log().ErrorContext(t.run.work, "message dead-lettered", "id", t.message.ID, "reason", t.result.Reason)
		return
	}
	t.retry(max(t.settings.redeliveryDelay(t.delivery.Count()), t.minDelay()))
}

// send makes one attempt to settle the message. If that fails, the broker redelivers, and the idempotency mode deduplicates.
func (t *task) send(action string, as Settlement, settle func(context.Context) error) (ok bool) {
	t.stopRenewing()
	if err := settle(t.run.settle); err != nil {
		t.log().WarnContext(t.run.work, "could not "+action+" the message; the broker will deliver it again", "error", err)
		return false
	}
	t.result.Settlement = as
	return true
}
