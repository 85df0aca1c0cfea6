package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/kafka/kafkalimits"
)

// subscription is one member of a consumer group.
//
// Unlike in other adapters, the SDK does the reconnecting, with the configured backoff. Fetch returns only errors that the SDK
// can't recover from. A new subscription would be a new member, and the group would stall until the old member's session expired.
type subscription struct {
	client *client
	queue  broker.Queue
	group  string

	sdk        *kgo.Client // nil until the first Fetch
	disconnect context.CancelFunc
	open       context.Context // ends at Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	committing chan struct{} // held during a commit, so that commits arrive in order

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced on every change
	partitions map[int32]*partition
	fatal      error
}

func groupOf(q broker.Queue) string {
	return cmp.Or(q.Group, kafkalimits.GroupName(q.Service, q.Consumer))
}

func (c *client) Subscribe(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	if err := broker.CheckQueueNames(q, checkName); err != nil {
		return nil, err
	}
	if err := c.ensure(ctx, q.Name, q.Declare, defaultTopicConfig); err != nil {
		return nil, err
	}
	if err := c.ensure(ctx, q.DeadLetterName(), q.Declare, func() topicConfig { return c.deadLetterTopicConfig(ctx, q.Name) }); err != nil {
		return nil, err
	}
	s := &subscription{
		client: c, queue: q, group: groupOf(q),
		committing: make(chan struct{}, 1), changed: make(chan struct{}), partitions: map[int32]*partition{},
	}
	s.open, s.cancel = context.WithCancel(c.lifetime)
	return s, nil
}

// Lease is the session timeout. The SDK's heartbeats renew it.
func (s *subscription) Lease() time.Duration { return s.queue.Lease }

// Pause keeps the partitions: an outage affects every replica, and a shutdown still has offsets to commit.
func (s *subscription) Pause(context.Context) error { return nil }

// update runs change under the lock, and wakes whoever waits.
func (s *subscription) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *subscription) Fetch(ctx context.Context, limit int, take func(broker.Delivery)) error {
	if s.sdk == nil {
		if err := s.join(); err != nil {
			return err
		}
	}
	wait, cancel := s.client.settings.Bound(ctx)
	defer cancel()
	for wait.Err() == nil {
		s.mu.Lock()
		if s.fatal != nil {
			defer s.mu.Unlock()
			return s.fatal
		}
		taken, nextDue := s.nextDeliveriesLocked(limit)
		changed := s.changed
		s.mu.Unlock()

		if len(taken) > 0 {
			if s.queue.DeliveryLimit > 0 { // commit the count first, or a record that crashes the process would never be counted
				s.commitOrWarn(ctx)
			}
			for _, d := range taken {
				take(d)
			}
			return nil
		}
		select {
		case <-changed:
		case <-nextDue:
		case <-wait.Done():
		}
	}
	return ctx.Err()
}

// nextDeliveriesLocked takes the first record of each partition that is due. Partitions that have waited longest go first,
// so none starves, and during a dependency's outage each probe message comes from a different partition.
func (s *subscription) nextDeliveriesLocked(limit int) (taken []*delivery, nextDue <-chan time.Time) {
	var ready []*partition
	for _, p := range s.partitions {
		for p.ready() && s.forAnotherGroup(p.records[0]) {
			s.advanceLocked(p)
		}
		if p.ready() {
			ready = append(ready, p)
		}
	}
	slices.SortFunc(ready, func(a, b *partition) int { return a.due.Compare(b.due) })
	for _, p := range ready[:min(limit, len(ready))] {
		if left := time.Until(p.due); left > 0 {
			return taken, time.After(left)
		}
		d := &delivery{from: s, partition: p, record: p.records[0], count: p.deliveries() + 1, inBacklog: p.records[0].Offset < p.backlogEnd}
		p.inFlight = true
		if s.queue.DeliveryLimit > 0 {
			p.keepFirst(d.count)
		}
		taken = append(taken, d)
	}
	return taken, nil
}

func (s *subscription) forAnotherGroup(r *kgo.Record) bool {
	group, redriven := header(r, headerRedrivenFor)
	return redriven && group != s.group
}

func (s *subscription) advanceLocked(p *partition) {
	p.advance()
	if p.paused && len(p.records) <= p.lastFetch {
		p.paused = false
		s.sdk.ResumeFetchPartitions(s.topicPartitions(p.id))
	}
}

func (s *subscription) topicPartitions(partitions ...int32) map[string][]int32 {
	return map[string][]int32{s.queue.Name: partitions}
}

// poll moves records from the SDK to their partitions until Close. No rebalance runs between PollFetches and
// AllowRebalance, so a record is never added to a revoked partition.
func (s *subscription) poll() {
	for s.open.Err() == nil {
		fetches := s.sdk.PollFetches(s.open)
		s.update(func() {
			fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
				if len(fetched.Records) == 0 {
					return
				}
				p := s.partitions[fetched.Partition]
				if p == nil {
					p = &partition{id: fetched.Partition}
					s.partitions[p.id] = p
				}
				p.backlogEnd = cmp.Or(p.backlogEnd, fetched.HighWatermark)
				if p.add(fetched.Records) {
					p.paused = true
					s.sdk.PauseFetchPartitions(s.topicPartitions(p.id))
				}
			})
		})
		s.sdk.AllowRebalance()
		fetches.EachError(func(_ string, _ int32, err error) { s.report(err) })
	}
}

func (s *subscription) report(cause error) {
	if s.open.Err() != nil {
		return
	}
	err := fmt.Errorf("consume %q in the group %q: %w%s", s.queue.Name, s.group, s.client.explain(cause), envVarHint(cause, s.queue))
	switch {
	case errors.Is(err, broker.ErrMisconfigured):
		s.update(func() { s.fatal = err })
	case errors.Is(cause, kerr.UnknownTopicID):
		s.abandonTopic()
	default:
		s.client.log.Warn("broker unavailable; will try again", "error", err)
	}
}

// checkTopic detects a deleted topic, for which the SDK would wait without reporting an error.
func (s *subscription) checkTopic() {
	if found, err := s.client.exists(s.open, s.queue.Name); !found && err == nil {
		s.abandonTopic()
	}
}

// abandonTopic makes the consumer subscribe again, since this SDK client would never read a new topic of the same name.
// It drops the positions, which in a new topic would skip messages.
func (s *subscription) abandonTopic() {
	s.update(func() {
		s.fatal = fmt.Errorf("the topic %q was deleted", s.queue.Name)
		clear(s.partitions)
	})
}

// Close commits what is finished, and leaves the group so that its partitions move at once.
func (s *subscription) Close(ctx context.Context) error {
	closed := s.open.Err() != nil
	s.cancel()
	if closed || s.sdk == nil {
		return nil
	}
	s.background.Wait()
	ctx, cancel := s.client.settings.Bound(ctx)
	defer cancel()
	err := s.commit(ctx)
	s.update(func() { clear(s.partitions) })
	if left := s.client.roundTrip(ctx, s.sdk.LeaveGroupContext); left != nil {
		s.client.log.Warn("could not leave the group; its partitions move when the session ends", "group", s.group, "error", left)
	}
	s.disconnect()
	s.sdk.Close()
	return err
}
