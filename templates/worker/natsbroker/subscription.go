package natsbroker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/resgen/resgen/templates/worker/broker"
)

type subscription struct {
	client    *client
	conn      *connection // the connection that durable is bound to
	queue     broker.Queue
	durable   jetstream.Consumer
	config    jetstream.ConsumerConfig
	workQueue bool // the stream has work-queue retention, so no other consumer sees its messages

	inbox    *nats.Subscription // nil before the first pull, and after one that was left unfinished
	arrivals chan *nats.Msg
}

func (c *client) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	if err := checkNames(q); err != nil {
		return nil, err
	}
	// If this connection ends before the durable is bound to it, the first Fetch fails and the caller starts again.
	conn, err := roundTrip(ctx, c, func(_ context.Context, conn *connection) (*connection, error) { return conn, nil })
	if err != nil {
		return nil, err
	}
	stream, err := c.queueStream(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := c.ensureDeadLetters(ctx, q); err != nil {
		return nil, err
	}
	durable, err := c.ensureDurable(ctx, stream.Name, q)
	if err != nil {
		return nil, err
	}
	config := durable.CachedInfo().Config
	if err := verifyDurable(config, stream, q); err != nil {
		return nil, err
	}
	if q.Declare && q.Lease > 0 && config.AckWait != q.Lease {
		config.AckWait = q.Lease
		durable, err = roundTrip(ctx, c, func(ctx context.Context, conn *connection) (jetstream.Consumer, error) {
			return conn.js.UpdateConsumer(ctx, stream.Name, config)
		})
		if err != nil {
			return nil, fmt.Errorf("change the lease of the durable %s: %w", config.Name, err)
		}
	}
	return &subscription{client: c, conn: conn, queue: q, durable: durable, config: config, workQueue: stream.Retention == jetstream.WorkQueuePolicy}, nil
}

func (s *subscription) Lease() time.Duration        { return s.config.AckWait }
func (s *subscription) Pause(context.Context) error { return nil }

func (s *subscription) Close(context.Context) error {
	s.closeInbox()
	return nil
}

// Fetch speaks the pull protocol directly, to keep one inbox for all pulls. The SDK subscribes to a new one for each,
// and a busy consumer pulls for nearly every message.
func (s *subscription) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	finished, err := s.pull(ctx, limit, take)
	if !finished {
		s.closeInbox() // the server drops a pull that nobody listens to
		// Deliver the messages that have already arrived, or they would stay undelivered until their leases end.
		for len(s.arrivals) > 0 {
			_ = s.deliver(<-s.arrivals, take) // this fails only for a status message, which can be ignored here
		}
	}
	if err != nil {
		return fmt.Errorf("fetch: %w", s.client.explain(s.conn, err))
	}
	return nil
}

// pull makes one pull request, and reports whether the server is known to have finished with it.
func (s *subscription) pull(ctx context.Context, limit int, take func(broker.Delivery)) (finished bool, err error) {
	if err := ctx.Err(); err != nil {
		return true, err
	}
	timeout := s.client.settings.Timeout
	wait, limit := min(timeout, cmp.Or(s.config.MaxRequestExpires, timeout)), min(limit, cmp.Or(s.config.MaxRequestBatch, limit))
	if err := s.request(limit, wait); err != nil {
		return false, err
	}

	// Wait longer than the server does. A client that stopped at the same time could miss a message sent at the last moment,
	// which would stay undelivered until its lease ends.
	overdue := time.After(wait + timeout)
	for range limit {
		select {
		case msg := <-s.arrivals:
			if msg.Reply == "" { // every delivery has an address for its ack
				err := statusError(msg.Header)
				return err == nil, err
			}
			if err := s.deliver(msg, take); err != nil {
				return false, err
			}
		case <-overdue:
			s.client.disconnectIfIsolated(s.conn)
			return false, nil
		case <-s.conn.ended.Done():
			return false, nats.ErrConnectionClosed
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	return true, nil
}

func (s *subscription) deliver(msg *nats.Msg, take func(broker.Delivery)) error {
	meta, err := msg.Metadata()
	if err == nil {
		take(&delivery{from: s, meta: meta, raw: msg})
	}
	return err
}

func (s *subscription) request(limit int, wait time.Duration) (err error) {
	if s.inbox == nil || cap(s.arrivals) < limit { // the SDK drops what doesn't fit
		s.closeInbox()
		s.arrivals = make(chan *nats.Msg, max(limit, s.queue.Concurrency))
		if s.inbox, err = s.conn.ChanSubscribe(s.conn.NewInbox(), s.arrivals); err != nil {
			return err
		}
	}
	durable := s.durable.CachedInfo()
	return s.conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.MSG.NEXT."+durable.Stream+"."+durable.Name, s.inbox.Subject,
		fmt.Appendf(nil, `{"batch":%d,"expires":%d}`, limit, wait.Nanoseconds()))
}

func (s *subscription) closeInbox() {
	if s.inbox != nil {
		_ = s.inbox.Unsubscribe() // fails only if the connection has gone, and the inbox with it
		s.inbox = nil
	}
}

// statusError converts a pull's status message to an error. It returns nil if the queue simply had no more messages.
func statusError(header nats.Header) error {
	switch status := header.Get("Status"); status {
	case "404", "408": // no messages, or expired; the SDK exports no names for these
		return nil
	case "503":
		return nats.ErrNoResponders
	default:
		return fmt.Errorf("the server ended the pull: %s %s", status, header.Get("Description"))
	}
}

type delivery struct {
	from *subscription
	meta *nats.MsgMetadata
	raw  *nats.Msg
}

func (d *delivery) Message() broker.Message { return decode(d.raw.Header, d.raw.Data) }
func (d *delivery) Count() int              { return int(d.meta.NumDelivered) }

// reply speaks the acknowledgement protocol directly. The SDK's methods wait for no confirmation, except for an ack,
// and are tied to the connection that the message came on.
func (d *delivery) reply(ctx context.Context, verb string) error {
	_, err := roundTrip(ctx, d.from.client, func(ctx context.Context, conn *connection) (*nats.Msg, error) {
		return conn.RequestWithContext(ctx, d.raw.Reply, []byte(verb))
	})
	return err
}

func (d *delivery) Ack(ctx context.Context) error   { return d.reply(ctx, "+ACK") }
func (d *delivery) Renew(ctx context.Context) error { return d.reply(ctx, "+WPI") }

func (d *delivery) Retry(ctx context.Context, delay time.Duration) error {
	if delay <= 0 {
		return d.reply(ctx, "-NAK")
	}
	return d.reply(ctx, fmt.Sprintf(`-NAK {"delay": %d}`, delay.Nanoseconds()))
}

// Release increases the delivery count, since NATS counts every delivery. So that an outage can't take a message past the
// delivery limit, a message at the limit is replaced by a fresh copy, unless another consumer would see that copy.
func (d *delivery) Release(ctx context.Context, delay time.Duration) error {
	q := d.from.queue
	if q.DeliveryLimit > 0 && d.Count() >= q.DeliveryLimit && d.from.workQueue {
		if err := d.from.client.storeCopy(ctx, q.Name, d.raw, d.origin(), nil); err == nil {
			return d.Ack(ctx)
		}
	}
	return d.Retry(ctx, delay)
}

func (d *delivery) DeadLetter(ctx context.Context, reason string) error {
	q := d.from.queue
	details := broker.DeadLetter{Reason: reason, Reader: q.Reader(), Deliveries: d.Count(), SentAt: d.meta.Timestamp, DeadAt: time.Now()}
	err := d.from.client.storeCopy(ctx, q.DeadLetterName(), d.raw, d.origin(), details.Encode().Headers)
	if err != nil {
		// If the stream has been deleted, declare it again for the next try.
		if cause := d.from.client.ensureDeadLetters(ctx, q); cause != nil {
			err = cause
		}
		return fmt.Errorf("store the dead letter on %q: %w", q.DeadLetterName(), err)
	}
	return d.Ack(ctx)
}

// origin is the same for every delivery of one stored message to one durable.
func (d *delivery) origin() string {
	return fmt.Sprintf("%s %s %d %d", d.meta.Stream, d.meta.Consumer, d.meta.Sequence.Stream, d.meta.Timestamp.UnixNano())
}
