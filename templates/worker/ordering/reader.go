//resgen:optional

package ordering

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
)

var errClosed = broker.Lost(errors.New("the subscription has closed"))

// reader reads the messages of one Source. It keeps each message until it is acknowledged or dead-lettered, and redelivers
// it in this process meanwhile. So a retried message keeps its place in the order, and the broker doesn't count a Release.
type reader struct {
	from      *subscription
	subscribe func(context.Context) (Source, error)
	forwards  bool // its messages go to the partitions, and not to the consumer
	log       *slog.Logger

	source    atomic.Pointer[Source] // the latest, which may be closed
	connected bool
}

func (r *reader) latest() Source { return *r.source.Load() }

func (r *reader) connect(ctx context.Context) error {
	if r.connected {
		return nil
	}
	source, err := r.subscribe(ctx)
	if r.connected = err == nil; r.connected {
		r.source.Store(&source)
	}
	return err
}

func (r *reader) disconnect() {
	if r.connected {
		r.connected = false
		_ = r.latest().Close(context.WithoutCancel(r.from.open)) // this fails only if the connection has already failed
	}
}

func (r *reader) run() {
	for open := r.from.open; open.Err() == nil; {
		err := r.from.Settings.Reconnect(open, r.log, func() error {
			err := r.next(open)
			if err != nil {
				r.disconnect()
			}
			return err
		})
		if errors.Is(err, broker.ErrMisconfigured) {
			select {
			case r.from.fatal <- err:
			case <-open.Done():
			}
			return
		}
	}
}

// next waits for one message, and returns when this process has finished with it.
func (r *reader) next(ctx context.Context) error {
	if !r.forwards { // a paused replica goes on forwarding, since it may be the only one that gets the queue's messages
		if err := r.from.awaitResume(); err != nil {
			return err
		}
	}
	if err := r.connect(ctx); err != nil {
		return err
	}
	var first broker.Delivery
	err := r.latest().Fetch(ctx, 1, func(d broker.Delivery) { first = d })
	switch {
	case first == nil:
		return err
	case r.forwards:
		return r.forward(ctx, first)
	}
	return r.hold(ctx, newFence(first, r.from.lease))
}

func (r *reader) forward(ctx context.Context, d broker.Delivery) error {
	key := keyFromHeader(d.Message()).OrderingKey
	if key == "" {
		r.from.warnOfNoKey.Do(func() {
			r.log.Warn("a message has no ordering key, and all such messages share one partition; " +
				"give its publisher ordered: true and an OrderingKey, or have its producer set the header " + HeaderKey)
		})
	}
	ctx = context.WithoutCancel(ctx) // a shutdown between the copy and the ack would leave a duplicate
	switch err := r.from.Copy(ctx, d, partitionOf(key, r.from.Queue.Partitions)); {
	case errors.Is(err, broker.ErrRejected):
		r.log.Error("a message doesn't fit its partition, and is being dead-lettered", "id", d.Message().ID, "error", err)
		return d.DeadLetter(ctx, broker.CleanReason(err.Error()))
	case err != nil:
		_ = d.Release(ctx, 0) // otherwise it comes back when its lease ends
		return fmt.Errorf("move a message to its partition: %w", err)
	}
	return d.Ack(ctx)
}

// hold delivers a partition's first message until it is finished or lost.
func (r *reader) hold(ctx context.Context, head *fence) error {
	count, due := head.Count(), time.Now()
	for repeated := false; ; repeated = true {
		d := &delivery{from: r.from, head: head, count: count, repeated: repeated, settled: make(chan settlement, 1)}
		if err := r.offer(ctx, d, due); err != nil {
			return err
		}
		select {
		case s := <-d.settled:
			if s.final || s.err != nil {
				return s.err
			}
			if due = time.Now().Add(s.delay); s.counts {
				count++
			} else { // a release's delay grows during an outage, and the whole partition has to wait for it
				due = time.Now().Add(min(s.delay, max(r.from.Queue.BackoffMax, r.from.Settings.BackoffMax)))
			}
		case <-ctx.Done():
			if len(d.settled) > 0 { // if not, the handler may still be running, so the lease is left to expire
				if s := <-d.settled; !s.final && s.err == nil {
					_ = head.Release(context.WithoutCancel(ctx), s.delay) // if this fails, the lease expires
				}
			}
			return ctx.Err()
		}
	}
}

// offer waits until the delivery is due and a worker takes it. Meanwhile it renews the lease twice as often as the consumer
// does, because the consumer's first renewal comes a whole renewal period after it takes the delivery.
func (r *reader) offer(ctx context.Context, d *delivery, due time.Time) error {
	var arrivals chan *delivery // nil until it is due
	period := d.head.period() / 2
	for isDue, renewAt := time.After(time.Until(due)), d.head.renewed.Add(period); ; {
		if !time.Now().Before(renewAt) {
			renewAt = time.Now().Add(period)
			if err := d.head.Renew(ctx); errors.Is(err, broker.ErrLost) {
				return err
			}
		}
		select {
		case <-isDue:
			arrivals = r.from.arrivals
		case <-time.After(time.Until(renewAt)):
		case arrivals <- d:
			return nil
		case <-ctx.Done():
			if !d.head.expired() {
				_ = d.head.Release(context.WithoutCancel(ctx), time.Until(due)) // otherwise it comes back when its lease ends
			}
			return ctx.Err()
		}
	}
}

// settlement is what the consumer did with a delivery.
type settlement struct {
	final  bool  // the reader has no more to do with the message
	err    error // the source failed, or lost the message
	delay  time.Duration
	counts bool // true if the delivery counts towards max-deliveries
}

// delivery is one delivery of a message that a reader holds.
type delivery struct {
	from     *subscription
	head     *fence
	count    int
	repeated bool
	lost     error
	settled  chan settlement
}

func (d *delivery) Message() broker.Message { return keyFromHeader(d.head.Message()) }
func (d *delivery) Count() int              { return d.count }
func (d *delivery) Redelivered() bool       { return d.repeated || d.head.Redelivered() }

func (d *delivery) Renew(ctx context.Context) error {
	if d.from.open.Err() != nil {
		return errClosed
	}
	err := d.head.Renew(ctx)
	if errors.Is(err, broker.ErrLost) {
		d.lost = err
	}
	return err
}

func (d *delivery) Ack(ctx context.Context) error {
	err := d.head.Ack(ctx)
	d.settled <- settlement{final: true, err: err}
	return err
}

func (d *delivery) DeadLetter(ctx context.Context, reason string) error {
	d.from.SetCount(d.head.Delivery, d.count)
	err := d.head.DeadLetter(ctx, reason)
	if err == nil { // otherwise a Retry follows
		d.settled <- settlement{final: true}
	}
	return err
}

func (d *delivery) Retry(_ context.Context, delay time.Duration) error {
	d.settled <- settlement{err: d.lost, delay: delay, counts: true}
	return d.lost
}

func (d *delivery) Release(_ context.Context, delay time.Duration) error {
	d.settled <- settlement{err: d.lost, delay: delay}
	return d.lost
}
