package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/resgen/resgen/templates/worker/broker"
)

// offsetRange is a partition's offsets. It includes first and excludes end.
type offsetRange struct{ first, end int64 }

// recordLocation identifies a dead letter by its partition, and by its offset as written in a redrive marker.
type recordLocation struct {
	partition int32
	offset    string
}

// DeadLetters reads the dead-letter topic twice. Kafka can't delete one record, so a redrive (sending a message back to its
// topic) appends a marker record instead. The first pass collects the markers, and the second visits the unmarked records.
func (c *client) DeadLetters(ctx context.Context, q broker.Queue, visit func(broker.DeadLetter) (bool, error)) error {
	if err := broker.CheckQueueNames(q, checkName); err != nil {
		return err
	}
	topic := q.DeadLetterName()
	switch found, err := c.exists(ctx, topic); {
	case err != nil, !found && q.Declare: // the consumer has never run
		return err
	case !found:
		return missingTopic(topic)
	}
	offsetRanges, err := c.offsetRanges(ctx, topic)
	if err != nil {
		return fmt.Errorf("read the topic %q: %w", topic, err)
	}

	redriven := map[recordLocation]bool{}
	err = c.scan(ctx, topic, offsetRanges, func(_ *kgo.Client, r *kgo.Record) error {
		if offset, isMarker := header(r, headerRedriven); isMarker {
			redriven[recordLocation{r.Partition, offset}] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.scan(ctx, topic, offsetRanges, func(sdk *kgo.Client, r *kgo.Record) error {
		at := recordLocation{r.Partition, strconv.FormatInt(r.Offset, 10)}
		dead, belongs := c.readDeadLetter(q, r)
		if !belongs || redriven[at] {
			return nil
		}
		if redrive, err := visit(dead); err != nil || !redrive {
			return err
		}
		message := copyTo(q.Name, r)
		if dead.Reader != "" { // otherwise its group is unknown, so every group gets it
			addHeader(message, headerRedrivenFor, groupOf(q))
		}
		if err := c.store(ctx, message); err != nil {
			return fmt.Errorf("redrive: %w", err)
		}
		marker := kgo.Record{Topic: topic, Partition: r.Partition, Key: []byte(headerRedriven + at.offset), Value: []byte{}}
		addHeader(&marker, headerRedriven, at.offset)
		if err := c.produce(ctx, sdk, marker); err != nil {
			return fmt.Errorf("the message is back on the topic, but is also still a dead letter: %w", err)
		}
		return nil
	})
}

// readDeadLetter reports whether a record is a dead letter of this consumer and queue, since others can share the topic.
// A record without the adapter's headers, from another program or with no room for them, belongs to every consumer.
func (c *client) readDeadLetter(q broker.Queue, r *kgo.Record) (dead broker.DeadLetter, belongs bool) {
	if _, isMarker := header(r, headerRedriven); isMarker {
		return dead, false
	}
	dead = broker.DecodeDeadLetter(c.decode(r))
	origin, ours := header(r, headerOrigin)
	if !ours {
		dead.DeadAt = r.Timestamp
		return dead, true
	}
	return dead, dead.Reader == q.Reader() && strings.HasPrefix(origin, q.Name+"/")
}

// offsetRanges returns the range of offsets in each partition that isn't empty.
func (c *client) offsetRanges(ctx context.Context, topic string) (map[int32]offsetRange, error) {
	admin := kadm.NewClient(c.shared)
	var firsts, ends kadm.ListedOffsets
	err := c.roundTrip(ctx, func(ctx context.Context) (err error) {
		if firsts, err = admin.ListStartOffsets(ctx, topic); err == nil {
			ends, err = admin.ListEndOffsets(ctx, topic)
		}
		return errors.Join(err, firsts.Error(), ends.Error())
	})
	if err != nil {
		return nil, err
	}
	offsetRanges := map[int32]offsetRange{}
	for id, end := range ends[topic] {
		if first := firsts[topic][id]; first.Offset < end.Offset {
			offsetRanges[id] = offsetRange{first.Offset, end.Offset}
		}
	}
	return offsetRanges, nil
}

// scan calls each for every record in offsetRanges, without a consumer group. The SDK client that it passes to the callback
// produces to the partition set in the record.
func (c *client) scan(ctx context.Context, topic string, offsetRanges map[int32]offsetRange, each func(*kgo.Client, *kgo.Record) error) error {
	if len(offsetRanges) == 0 {
		return nil
	}
	unread := map[int32]bool{}
	starts := map[int32]kgo.Offset{}
	for id, offsetRange := range offsetRanges {
		unread[id], starts[id] = true, kgo.NewOffset().At(offsetRange.first)
	}
	sdk, err := c.connect(c.lifetime, append(noRetries(c.settings),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}), kgo.DisableFetchSessions(),
		kgo.KeepControlRecords(), // the last offset can be a transaction's marker
		kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	if err != nil {
		return err
	}
	defer sdk.Close()

	for len(unread) > 0 {
		wait, cancel := c.settings.Bound(ctx)
		fetches := sdk.PollFetches(wait)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read the topic %q: %w", topic, c.explain(err))
		}
		for r := range fetches.RecordsAll() {
			end := offsetRanges[r.Partition].end
			if r.Offset >= end-1 {
				delete(unread, r.Partition)
			}
			if r.Offset >= end || r.Attrs.IsControl() {
				continue
			}
			if err := each(sdk, r); err != nil {
				return err
			}
		}
	}
	return nil
}
