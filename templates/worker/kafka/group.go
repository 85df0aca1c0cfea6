package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/kafka/kafkalimits"
)

// countPrefix starts a commit's metadata, which carries a record's delivery count across restarts and rebalances.
const countPrefix = "deliveries="

func (s *subscription) join() error {
	lifetime, disconnect := context.WithCancel(s.client.lifetime)
	joined := make(chan struct{}) // the SDK can run the callbacks before s.sdk is set
	defer close(joined)
	sdk, err := s.client.connect(lifetime,
		kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.queue.Name), kgo.ClientID(s.queue.Reader()),
		// With no committed offset, or one that is no longer in the log, starting anywhere but the beginning would skip messages.
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(s.queue.Lease), kgo.HeartbeatInterval(s.heartbeat()),
		kgo.RebalanceTimeout(s.rebalanceTimeout()),
		kgo.OnOffsetsFetched(s.loadCounts),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			<-joined
			s.revoke(revoked[s.queue.Name])
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			<-joined
			s.drop(lost[s.queue.Name])
		}),
	)
	if err != nil {
		disconnect()
		return broker.Misconfiguredf("join the group %q: %w", s.group, err)
	}
	s.sdk, s.disconnect = sdk, disconnect
	s.background.Go(s.poll)
	s.background.Go(func() { s.every(s.heartbeat(), func() { s.commitOrWarn(s.open) }) })
	s.background.Go(func() { s.every(s.queue.Lease, s.checkTopic) })
	// A leader that is cut off from its peers answers fetches with no records and no error. Only metadata shows that it was replaced.
	s.background.Go(func() { s.every(s.queue.Lease, sdk.ForceMetadataRefresh) })
	return nil
}

func (s *subscription) heartbeat() time.Duration {
	return s.queue.Lease / kafkalimits.HeartbeatsPerSession
}

// rebalanceTimeout gives a member time to learn of a rebalance from a heartbeat, finish its deliveries and commit.
// It allows a whole session-timeout for the heartbeat, since Event Hubs requires this timeout to be the longer one.
func (s *subscription) rebalanceTimeout() time.Duration {
	const protocolMax = math.MaxInt32 * time.Millisecond
	return min(s.queue.Lease+s.longestDelivery()+s.client.settings.Timeout, protocolMax)
}

// longestDelivery is how long a delivery can take: handler-timeout for the handler, the same again while the consumer waits
// to see if a dependency is down, and a broker round trip after each.
func (s *subscription) longestDelivery() time.Duration {
	return 2 * (s.queue.HandlerTimeout + s.client.settings.Timeout)
}

// loadCounts reads the delivery counts of newly assigned partitions.
func (s *subscription) loadCounts(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	s.update(func() {
		for _, topic := range response.Topics {
			for _, stored := range topic.Partitions {
				if stored.Metadata == nil || s.partitions[stored.Partition] != nil {
					continue
				}
				text, ours := strings.CutPrefix(*stored.Metadata, countPrefix)
				if count, err := strconv.ParseUint(text, 10, 30); ours && err == nil {
					at := position{kgo.EpochOffset{Epoch: stored.LeaderEpoch, Offset: stored.Offset}, int(count)}
					s.partitions[stored.Partition] = &partition{id: stored.Partition, position: at, committed: at}
				}
			}
		}
	})
	return nil
}

// revoke waits for the handlers on revoked partitions, so that the next owner never runs at the same time as they do.
func (s *subscription) revoke(ids []int32) {
	if len(ids) == 0 {
		return
	}
	defer s.drop(ids)
	wait, cancel := context.WithTimeout(s.open, s.longestDelivery())
	defer cancel()
	for wait.Err() == nil {
		busy := false
		s.mu.Lock()
		for id, p := range s.partitions {
			if slices.Contains(ids, id) {
				p.revoking, busy = true, busy || p.inFlight
			}
		}
		changed := s.changed
		s.mu.Unlock()
		if !busy {
			break
		}
		select {
		case <-changed:
		case <-wait.Done():
		}
	}
	s.commitOrWarn(s.client.lifetime)
}

// drop forgets partitions. Their next owner, even if it is this process, starts from the last commit.
func (s *subscription) drop(ids []int32) {
	s.update(func() {
		for _, id := range ids {
			delete(s.partitions, id)
		}
		s.sdk.ResumeFetchPartitions(s.topicPartitions(ids...)) // the SDK would keep a partition paused even if it were assigned again
	})
}

// every repeats a task until Close.
func (s *subscription) every(period time.Duration, task func()) {
	for ticks := time.Tick(period); ; {
		select {
		case <-s.open.Done():
			return
		case <-ticks:
			task()
		}
	}
}

// commitOrWarn only logs a failure, since the next commit includes the same offsets.
func (s *subscription) commitOrWarn(ctx context.Context) {
	if err := s.commit(ctx); err != nil && ctx.Err() == nil {
		s.client.log.Warn("finished messages may be delivered again", "error", err)
	}
}

// commit stores every position that has changed. A commit that arrives late can only repeat messages, never skip one.
func (s *subscription) commit(ctx context.Context) error {
	ctx, cancel := s.client.settings.Bound(ctx)
	defer cancel()
	select {
	case s.committing <- struct{}{}:
		defer func() { <-s.committing }()
	case <-ctx.Done():
		return fmt.Errorf("commit for the group %q: %w", s.group, ctx.Err())
	}

	moved, owners := map[int32]position{}, []*partition{}
	s.mu.Lock()
	for id, p := range s.partitions {
		if p.position != p.committed {
			moved[id], owners = p.position, append(owners, p)
		}
	}
	s.mu.Unlock()
	if len(moved) == 0 {
		return nil
	}
	if err := s.client.roundTrip(ctx, func(ctx context.Context) error { return s.sendCommit(ctx, moved) }); err != nil {
		return fmt.Errorf("commit for the group %q: %w", s.group, err)
	}
	s.update(func() {
		for _, p := range owners {
			p.committed = moved[p.id]
		}
	})
	return nil
}

func (s *subscription) sendCommit(ctx context.Context, positions map[int32]position) (err error) {
	offsets := map[int32]kgo.EpochOffset{}
	for id, at := range positions {
		offsets[id] = at.EpochOffset
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i, each := range topic.Partitions {
				topic.Partitions[i].Metadata = new(countPrefix + strconv.Itoa(positions[each.Partition].deliveries))
			}
		}
		return nil
	})
	s.sdk.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{s.queue.Name: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
			if err = failure; err != nil {
				return
			}
			for _, topic := range response.Topics {
				for _, each := range topic.Partitions {
					if refusal := kerr.ErrorForCode(each.ErrorCode); !errors.Is(err, refusal) {
						err = errors.Join(err, refusal)
					}
				}
			}
		})
	return err
}
