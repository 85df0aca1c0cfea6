//resgen:optional

package servicebus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/ordering"
)

const conditionSessionLocked amqp.ErrCond = "com.microsoft:session-cannot-be-locked"

// lockMarginDivisor divides the lock duration to give a safety margin. The lock began before the reply to the accept
// arrived, so it ends earlier than this process measures.
const lockMarginDivisor = 4 * broker.RenewalsPerLease

// PublishInOrder gives a message with no key a session of its own, since Service Bus refuses one that has none.
func (c *client) PublishInOrder(ctx context.Context, to broker.Destination, m broker.Message) error {
	m.OrderingKey = cmp.Or(m.OrderingKey, m.ID, rand.Text())
	return c.Publish(ctx, to, m)
}

// SubscribeInOrder reads a queue or subscription that has sessions. Each ordering key is one session.
func (c *client) SubscribeInOrder(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	s, err := c.subscribeToSessions(ctx, q, nil)
	if err != nil {
		return nil, err
	}
	return c.withRedriveQueue(s.ended, s, q, func(ctx context.Context) (broker.Subscription, error) {
		return c.subscribeToSessions(ctx, redriveQueueOf(q), &q)
	}), nil
}

// sessionReader accepts a session for each message, and closes it once that message is completed, abandoned or dead-lettered.
// So a busy key can't monopolise a worker, and the session's lock stops every replica from receiving the key's later messages.
type sessionReader struct {
	*connection
	queue broker.Queue
	// origin is set when this reads a redrive queue (see redriveQueueOf), and is the subscription that the messages came from.
	// The session with the same key is locked there too, so that a key has one handler at a time.
	origin *broker.Queue

	// A request to accept a session can't be cancelled, so each runs in a goroutine that may outlast its Fetch.
	accepting atomic.Int32
	latest    atomic.Pointer[time.Time] // when the latest accept's message was enqueued; nil if it found none
	found     chan broker.Delivery
	missed    chan struct{} // an accept has ended without a delivery
	failed    chan error
	held      sync.Map // maps each *session with a message in flight to that message's enqueue time

	mu     sync.Mutex
	lease  lockLease
	paused chan struct{} // closed by Pause; nil from then until the next Fetch
}

func (c *client) subscribeToSessions(ctx context.Context, q broker.Queue, origin *broker.Queue) (*sessionReader, error) {
	if err := checkName(q.Name); err != nil {
		return nil, err
	}
	use := receiverPurpose(q)
	use.sessions = true
	// Accepting a session that nobody uses shows that the queue exists, has sessions, and may be read.
	conn, err := c.connect(ctx, use, func(ctx context.Context, sdk *azservicebus.Client) error {
		unused, err := acceptSession(ctx, sdk, q, rand.Text())
		if err != nil {
			return err
		}
		return unused.Close(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to %q: %w", q.Name, err)
	}
	return &sessionReader{
		connection: conn, queue: q, origin: origin, lease: lockLease{period: q.Lease},
		found: make(chan broker.Delivery), missed: make(chan struct{}, 1), failed: make(chan error, 1),
	}, nil
}

// acceptSession locks the session with the given id or, if id is empty, the next session that has a message.
func acceptSession(ctx context.Context, sdk *azservicebus.Client, q broker.Queue, id string) (*azservicebus.SessionReceiver, error) {
	switch {
	case q.Group == "" && id == "":
		return sdk.AcceptNextSessionForQueue(ctx, q.Name, nil)
	case q.Group == "":
		return sdk.AcceptSessionForQueue(ctx, q.Name, id, nil)
	case id == "":
		return sdk.AcceptNextSessionForSubscription(ctx, q.Name, q.Group, nil)
	default:
		return sdk.AcceptSessionForSubscription(ctx, q.Name, q.Group, id, nil)
	}
}

func (s *sessionReader) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	s.mu.Lock()
	if s.paused == nil {
		s.paused = make(chan struct{})
	}
	s.mu.Unlock()

	for empty := time.After(s.client.settings.Timeout); ctx.Err() == nil; {
		// While the queue is idle, keep only one accept request open, instead of one for each worker.
		wanted := 1
		if s.latest.Load() != nil {
			wanted = limit
		}
		for range wanted - int(s.accepting.Load()) {
			s.accepting.Add(1)
			go s.acceptAndOffer()
		}
		select {
		case d := <-s.found:
			s.accepting.Add(-1)
			take(d)
			return nil
		case <-s.missed:
		case err := <-s.failed:
			return fmt.Errorf("fetch: %w", err)
		case <-s.ended.Done():
			return fmt.Errorf("fetch: %w", connectionEndedError{})
		case <-empty:
			return nil
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (s *sessionReader) acceptAndOffer() {
	held, m, err := s.acceptMessage()
	if m == nil {
		s.latest.Store(nil)
	} else if s.latest.Store(m.EnqueuedTime); s.offer(held, m) {
		return
	}
	held.close() // Service Bus doesn't count a delivery whose session is closed
	if err != nil {
		trySend(s.failed, err)
		return
	}
	s.accepting.Add(-1)
	trySend(s.missed, struct{}{})
}

// acceptMessage returns no message if none comes within the broker's timeout. The caller closes the session in any case.
func (s *sessionReader) acceptMessage() (held *session, m *azservicebus.ReceivedMessage, err error) {
	held = &session{from: s}
	timeout := s.client.settings.Timeout
	const steps = 3 // presenting tokens, waiting for a session, and attaching its management link
	wait, cancel := context.WithTimeout(s.ended, steps*timeout)
	defer cancel()
	err = s.call(rollingDeadline{wait, timeout}, func(ctx context.Context) (err error) {
		if held.SessionReceiver, err = acceptSession(ctx, s.sdk, s.queue, ""); hasCode(err, azservicebus.CodeTimeout) {
			return nil
		}
		return err
	})
	if err != nil || held.SessionReceiver == nil {
		return held, nil, err
	}
	held.renewed = time.Now()
	if s.origin != nil {
		err = s.roundTrip(s.ended, func(ctx context.Context) (err error) {
			if held.origin, err = acceptSession(ctx, s.sdk, *s.origin, held.SessionID()); hasCondition(err, conditionSessionLocked) {
				return nil
			}
			return err
		})
		if err == nil && held.origin == nil { // the key is being handled, and closing at once would bring it straight back
			select {
			case <-time.After(min(s.client.settings.BackoffBase, timeout)):
			case <-s.ended.Done():
			}
		}
		if held.origin == nil {
			return held, nil, err
		}
	}
	messages, err := receiver{s.connection, held}.receive(s.ended, 1)
	if len(messages) == 0 {
		return held, nil, err
	}
	messages[0].EnqueuedTime = cmp.Or(messages[0].EnqueuedTime, new(time.Now()))
	messages[0].LockedUntil = new(held.LockedUntil()) // a session's lock covers its messages
	return held, messages[0], nil
}

// rollingDeadline ends with its context, but reports a deadline that is always one timeout away. The SDK asks Service Bus
// to wait for a session until the deadline, and go-amqp writes nothing after it, so a fixed one would fail an idle accept.
type rollingDeadline struct {
	context.Context
	timeout time.Duration
}

func (r rollingDeadline) Deadline() (time.Time, bool) { return time.Now().Add(r.timeout), true }

// offer reports whether a Fetch took the message before its lock was due for renewal.
func (s *sessionReader) offer(held *session, m *azservicebus.ReceivedMessage) bool {
	s.mu.Lock()
	s.lease.learn(m, &s.queue, s.client.log)
	lease, paused := s.lease.period, s.paused
	s.mu.Unlock()
	if paused == nil {
		return false
	}
	s.held.Store(held, *m.EnqueuedTime)
	held.start(lease)
	d := newDelivery(receiver{s.connection, held}, &s.queue, lease, m)
	select {
	case s.found <- ordering.Fence(sessionDelivery{d}, lease):
		return true
	case <-time.After(min(s.client.settings.Timeout, lease/broker.RenewalsPerLease)):
	case <-paused:
	case <-s.ended.Done():
	}
	return false
}

// OldestAge considers only the messages in flight and the latest one received, since the SDK can't peek across sessions.
func (s *sessionReader) OldestAge(context.Context) (age time.Duration, err error) {
	if latest := s.latest.Load(); latest != nil {
		age = max(time.Since(*latest), 0)
	}
	for _, enqueued := range s.held.Range {
		age = max(age, time.Since(enqueued.(time.Time)))
	}
	return age, nil
}

func (s *sessionReader) Lease() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lease.period
}

func (s *sessionReader) Pause(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused != nil {
		close(s.paused)
		s.paused = nil
	}
	return nil
}

// Close lets the session locks of messages in flight expire. Closing those sessions would let another replica take a key
// while its handler may still be running.
func (s *sessionReader) Close(ctx context.Context) error {
	for range s.held.Range {
		s.abort()
	}
	s.closeGracefully(ctx)
	return nil
}

type sessionDelivery struct{ *delivery }

// Redelivered is always true, since Service Bus doesn't count a delivery whose session was closed.
func (sessionDelivery) Redelivered() bool { return true }

// session is the AMQP link for one delivery. Completing, abandoning or dead-lettering the message closes it. If that request
// fails, the same message is the next one delivered for its key.
type session struct {
	*azservicebus.SessionReceiver
	origin *azservicebus.SessionReceiver // see sessionReader.origin
	from   *sessionReader

	mu      sync.Mutex
	lease   time.Duration
	renewed time.Time
	expiry  *time.Timer // frees the links of a delivery that is never settled
	closed  bool
}

func (s *session) start(lease time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease, s.expiry = lease, time.AfterFunc(2*lease, s.close)
}

// close doesn't wait for Service Bus's answer. If that never comes, the lock expires.
func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if s.closed = true; s.expiry != nil {
		s.expiry.Stop()
		s.from.held.Delete(s)
	}
	go func() {
		ctx, cancel := s.from.client.settings.Bound(s.from.ended)
		defer cancel()
		for _, link := range []*azservicebus.SessionReceiver{s.SessionReceiver, s.origin} {
			if link != nil {
				_ = link.Close(ctx)
			}
		}
	}()
}

// whileLocked runs request unless the lock may have expired. In that case the SDK would silently accept the session again.
func (s *session) whileLocked(request func() error) error {
	s.mu.Lock()
	lost := s.closed || time.Since(s.renewed) > s.lease-s.lease/lockMarginDivisor
	s.mu.Unlock()
	if lost {
		return fmt.Errorf("the session's lock has ended: %w", &azservicebus.Error{Code: azservicebus.CodeLockLost})
	}
	return request()
}

func (s *session) RenewMessageLock(ctx context.Context, _ *azservicebus.ReceivedMessage, _ *azservicebus.RenewMessageLockOptions) error {
	asked := time.Now()
	return s.whileLocked(func() error {
		err := s.RenewSessionLock(ctx, nil)
		if s.origin != nil {
			err = errors.Join(err, s.origin.RenewSessionLock(ctx, nil))
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil && !s.closed {
			s.renewed = asked
			s.expiry.Reset(2 * s.lease)
		}
		return err
	})
}

func (s *session) CompleteMessage(ctx context.Context, m *azservicebus.ReceivedMessage, o *azservicebus.CompleteMessageOptions) error {
	defer s.close()
	return s.whileLocked(func() error { return s.SessionReceiver.CompleteMessage(ctx, m, o) })
}

func (s *session) AbandonMessage(ctx context.Context, m *azservicebus.ReceivedMessage, o *azservicebus.AbandonMessageOptions) error {
	defer s.close()
	return s.whileLocked(func() error { return s.SessionReceiver.AbandonMessage(ctx, m, o) })
}

// DeadLetterMessage keeps the session after a failure, for the Retry that follows.
func (s *session) DeadLetterMessage(ctx context.Context, m *azservicebus.ReceivedMessage, o *azservicebus.DeadLetterOptions) error {
	err := s.whileLocked(func() error { return s.SessionReceiver.DeadLetterMessage(ctx, m, o) })
	if err == nil {
		s.close()
	}
	return err
}
