//resgen:optional

package natsbroker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/natsbroker/natslimits"
	"github.com/resgen/resgen/templates/worker/ordering"
)

func (c *client) PublishInOrder(ctx context.Context, to broker.Destination, m broker.Message) error {
	return c.Publish(ctx, to, ordering.WithKeyHeader(m))
}

// SubscribeInOrder reads the queue and each partition through a durable consumer that allows one unacknowledged message. The
// partitions are the subjects of a work-queue stream that belongs to this consumer alone.
func (c *client) SubscribeInOrder(ctx context.Context, q broker.Queue) (broker.Subscription, error) {
	if err := checkNames(q); err != nil {
		return nil, err
	}
	durable := cmp.Or(q.Group, natslimits.DurableName(q.Service, q.Consumer))
	stream := natslimits.PartitionStream(q.Name, durable)
	if err := c.ensurePartitions(ctx, q, stream); err != nil {
		return nil, err
	}
	return ordering.Partitions{
		Queue: q, Settings: c.Settings(), Log: c.log,
		OpenQueue: func(ctx context.Context) (ordering.Source, error) {
			if q.Partitions == 1 {
				return c.subscribeOnePending(ctx, q, "1")
			}
			return c.subscribeOnePending(ctx, q, stream)
		},
		OpenPartition: func(ctx context.Context, i int) (ordering.Source, error) {
			partition := q
			partition.Name, partition.Stream, partition.Group = partitionSubject(stream, i), stream, natslimits.PartitionDurable(i)
			partition.DeadLetter = q.DeadLetterName()
			return c.subscribeOnePending(ctx, partition, "")
		},
		Copy: func(ctx context.Context, d broker.Delivery, i int) error {
			original := d.(*delivery)
			return c.storeCopy(ctx, partitionSubject(stream, i), original.raw, original.origin(), nil)
		},
		SetCount: func(d broker.Delivery, count int) { d.(*delivery).meta.NumDelivered = uint64(count) },
	}.Subscribe(ctx)
}

func partitionSubject(stream string, i int) string {
	return "partitions." + stream + "." + strconv.Itoa(i)
}

// ensurePartitions finds or creates the partitions' stream. It rejects a change in the number of partitions, since that
// would move ordering keys between them.
func (c *client) ensurePartitions(ctx context.Context, q broker.Queue, name string) error {
	wanted := jetstream.StreamConfig{
		Name: name, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, Replicas: c.settings.Replicas, Discard: jetstream.DiscardNew,
	}
	for i := 0; i < q.Partitions && q.Partitions > 1; i++ {
		wanted.Subjects = append(wanted.Subjects, partitionSubject(name, i))
	}
	stream, err := roundTrip(ctx, c, func(ctx context.Context, conn *connection) (jetstream.Stream, error) {
		stream, err := conn.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) && q.Declare && q.Partitions > 1 {
			return conn.js.CreateStream(ctx, wanted)
		}
		return stream, err
	})
	switch missing := errors.Is(err, jetstream.ErrStreamNotFound); {
	case missing && q.Partitions <= 1:
		return nil
	case hasCode(err, codeReplicasNeedCluster):
		return broker.Misconfiguredf("the server is not a cluster, so it can't keep %d replicas; set %sREPLICAS to 1", wanted.Replicas, c.settings.EnvPrefix)
	case missing, hasCode(err, codeInvalidStream, codeMaxBytesRequired, codeAccountStreamLimit, codeSubjectsOverlap):
		return broker.Misconfiguredf("the partitions of %q need the stream %s (%w); create it as a work queue with each subject from %s to %s",
			q.Name, name, err, wanted.Subjects[0], wanted.Subjects[q.Partitions-1])
	case err != nil:
		return fmt.Errorf("find the stream %s: %w", name, err)
	}
	if found := stream.CachedInfo().Config.Subjects; !slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(wanted.Subjects))) {
		return broker.Misconfiguredf("%q has %d partitions, and %d would move keys between them; set %sPARTITIONS to %[2]d, "+
			"or let them empty, stop every replica and delete the stream %[5]s", q.Name, len(found), q.Partitions, q.EnvPrefix, name)
	}
	return nil
}

// subscribeOnePending subscribes through a durable that allows one unacknowledged message. It stores partitions in the
// durable's metadata: the name of the partitions' stream, or "1" if the queue is the only partition. A consumer that isn't
// ordered refuses a durable with that metadata.
func (c *client) subscribeOnePending(ctx context.Context, q broker.Queue, partitions string) (ordering.Source, error) {
	subscribed, err := c.Subscribe(ctx, q)
	if err != nil {
		return nil, err
	}
	s := subscribed.(*subscription)
	s.workQueue = false // otherwise Release could replace a message with a copy at the back of the queue
	stream := s.durable.CachedInfo().Stream
	switch {
	case !q.Declare && s.config.MaxAckPending != 1:
		return nil, broker.Misconfiguredf("the durable %s on the stream %s delivers several messages at once, which keeps no order; "+
			"set its max ack pending to 1, or %sDECLARE to true", s.config.Name, stream, q.EnvPrefix)
	case !q.Declare, s.config.MaxAckPending == 1 && s.config.Metadata[metadataPartitions] == partitions:
		return s, nil
	}
	metadata := map[string]string{}
	maps.Copy(metadata, s.config.Metadata)
	if metadata[metadataPartitions] = partitions; partitions == "" {
		delete(metadata, metadataPartitions)
	}
	s.config.MaxAckPending, s.config.Metadata = 1, metadata
	s.durable, err = roundTrip(ctx, c, func(ctx context.Context, conn *connection) (jetstream.Consumer, error) {
		return conn.js.UpdateConsumer(ctx, stream, s.config)
	})
	if err != nil {
		return nil, fmt.Errorf("limit the durable %s to one pending message: %w", s.config.Name, err)
	}
	return s, nil
}
