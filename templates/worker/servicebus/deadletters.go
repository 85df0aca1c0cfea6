package servicebus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/resgen/resgen/templates/worker/broker"
)

const maxPeek = 250 // Service Bus's quota for one peek

// deadLetterScan is one pass over a dead-letter sub-queue. It lists by peeking, which locks nothing. But only a received
// message can be removed, and receiving starts at the front, so a redrive (sending a message back to its queue) keeps locks
// on the messages that it skips.
type deadLetterScan struct {
	receiver
	queue    broker.Queue
	target   string                                  // the queue that a redrive sends to
	noTarget error                                   // set if there is no queue to redrive to
	present  map[int64]bool                          // the sequence numbers at the start
	skipped  map[int64]bool                          // those visited and not yet received
	locked   map[int64]*azservicebus.ReceivedMessage // by sequence number
}

func (c *client) DeadLetters(ctx context.Context, q broker.Queue, visit func(broker.DeadLetter) (bool, error)) error {
	own, err := c.scanDeadLetters(ctx, q)
	if err != nil {
		return err
	}
	defer own.finish(context.WithoutCancel(ctx))
	if q.Group == "" {
		return own.visitAll(ctx, visit)
	}

	// A subscription's message that failed again after a redrive is a dead letter of the redrive queue.
	redriven, err := c.scanDeadLetters(ctx, redriveQueueOf(q))
	if errors.Is(err, broker.ErrMisconfigured) {
		own.target, own.noTarget = redriveQueueOf(q).Name, noRedriveQueue(q, err)
		c.log.Warn("no redrive queue", "error", own.noTarget)
		return own.visitAll(ctx, visit)
	}
	if err != nil {
		return err
	}
	defer redriven.finish(context.WithoutCancel(ctx))
	own.target = redriven.target
	if err := redriven.visitAll(ctx, visit); err != nil {
		return err
	}
	return own.visitAll(ctx, visit)
}

// scanDeadLetters starts a scan by noting which dead letters exist now. Otherwise a message that is redriven and
// fails again would be visited twice.
func (c *client) scanDeadLetters(ctx context.Context, q broker.Queue) (*deadLetterScan, error) {
	r, err := c.newReceiver(ctx, q, &azservicebus.ReceiverOptions{SubQueue: azservicebus.SubQueueDeadLetter})
	if err != nil {
		return nil, fmt.Errorf("open the dead letters of %q: %w", q.Name, err)
	}
	s := &deadLetterScan{
		receiver: r, queue: q, target: q.Name,
		present: map[int64]bool{}, skipped: map[int64]bool{}, locked: map[int64]*azservicebus.ReceivedMessage{},
	}
	err = s.peekAll(ctx, func(m *azservicebus.ReceivedMessage) error {
		s.present[sequenceOf(m)] = true
		return nil
	})
	if err != nil {
		s.finish(context.WithoutCancel(ctx))
		return nil, err
	}
	return s, nil
}

func (s *deadLetterScan) visitAll(ctx context.Context, visit func(broker.DeadLetter) (bool, error)) error {
	if len(s.present) == 0 {
		return nil
	}
	return s.peekAll(ctx, func(m *azservicebus.ReceivedMessage) error {
		if !s.present[sequenceOf(m)] {
			return nil
		}
		if s.locked[sequenceOf(m)] == nil {
			s.skipped[sequenceOf(m)] = true
		}
		dead := readDeadLetter(m)
		dead.RedriveTo = s.target
		if redrive, err := visit(dead); err != nil || !redrive {
			return err
		}
		return s.redrive(ctx, sequenceOf(m))
	})
}

func (s *deadLetterScan) peekAll(ctx context.Context, each func(*azservicebus.ReceivedMessage) error) error {
	var next int64
	for {
		page, err := s.peek(ctx, next, maxPeek)
		if err != nil {
			return fmt.Errorf("read the dead letters of %q: %w", s.queue.Name, err)
		}
		if len(page) == 0 {
			return nil
		}
		for _, m := range page {
			next = max(next, sequenceOf(m)+1)
			if err := each(m); err != nil {
				return err
			}
		}
	}
}

// readDeadLetter also reads messages that Service Bus or another program dead-lettered, which have a reason and a
// description.
func readDeadLetter(m *azservicebus.ReceivedMessage) broker.DeadLetter {
	message := decode(m)
	message.Headers[broker.HeaderDetails] = asText(m.ApplicationProperties[broker.HeaderDetails])
	dead := broker.DecodeDeadLetter(message)
	dead.Reason = valueOf(m.DeadLetterReason)
	if description := valueOf(m.DeadLetterErrorDescription); description != "" {
		dead.Reason = strings.TrimPrefix(dead.Reason+": "+description, ": ")
	}
	if dead.SentAt.IsZero() {
		dead.SentAt = valueOf(m.EnqueuedTime)
	}
	return dead
}

func (s *deadLetterScan) redrive(ctx context.Context, sequence int64) error {
	if s.noTarget != nil {
		return s.noTarget
	}
	m, err := s.lock(ctx, sequence)
	if err != nil {
		return fmt.Errorf("take the dead letter: %w", err)
	}
	if err := s.client.send(ctx, s.target, copyOf(m)); err != nil {
		return fmt.Errorf("redrive to %q: %w", s.target, err)
	}
	if err := s.roundTrip(ctx, func(ctx context.Context) error { return s.link.CompleteMessage(ctx, m, nil) }); err != nil {
		return fmt.Errorf("the message is back on the queue, but is also still a dead letter: %w", err)
	}
	delete(s.locked, sequence)
	return nil
}

// lock returns a dead letter with a fresh lock.
func (s *deadLetterScan) lock(ctx context.Context, sequence int64) (*azservicebus.ReceivedMessage, error) {
	if m := s.locked[sequence]; m != nil {
		err := s.roundTrip(ctx, func(ctx context.Context) error { return s.link.RenewMessageLock(ctx, m, nil) })
		if !errors.Is(err, broker.ErrLost) {
			return m, err
		}
		delete(s.locked, sequence)
	}
	// When a lock expires, its message returns to the front. The scan can still make progress if it receives each such
	// message once more, but not twice.
	for repeats := 0; repeats <= len(s.present); {
		// Asking for more messages than are known to exist would leave unused AMQP link credit, which would lock the messages again
		// after s.finish has unlocked them.
		messages, err := s.receive(ctx, min(max(len(s.skipped), 1), maxPeek))
		if err != nil {
			return nil, err
		}
		if len(messages) == 0 {
			return nil, errors.New("another program holds it or has removed it; run this again when that has finished")
		}
		for _, m := range messages {
			if s.locked[sequenceOf(m)] != nil {
				repeats++
			}
			s.locked[sequenceOf(m)] = m
			delete(s.skipped, sequenceOf(m))
		}
		if m := s.locked[sequence]; m != nil {
			return m, nil
		}
	}
	return nil, errors.New("the dead letters before it can't all be skipped within the queue's lock duration; redrive or remove some of those first")
}

// finish unlocks the messages that stay. If it can't, their locks expire, and a listing shows them meanwhile.
func (s *deadLetterScan) finish(ctx context.Context) {
	for _, m := range s.locked {
		_ = s.roundTrip(ctx, func(ctx context.Context) error { return s.link.AbandonMessage(ctx, m, nil) })
	}
	s.closeGracefully(ctx)
}
