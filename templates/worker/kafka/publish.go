package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/resgen/resgen/templates/worker/broker"
)

func (c *client) Publish(ctx context.Context, to broker.Destination, m broker.Message) error {
	if _, known := c.topics.Load(to.Queue); !known {
		if err := checkName(to.Queue); err != nil {
			return err
		}
		if err := c.ensure(ctx, to.Queue, to.Declare, defaultTopicConfig); err != nil {
			return err
		}
		c.topics.Store(to.Queue, true)
	}
	return c.store(ctx, encode(to.Queue, m))
}

func refusesRecord(err error) bool {
	return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord)
}

// store returns nil once every in-sync replica has the record.
func (c *client) store(ctx context.Context, r *kgo.Record) error {
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	err := c.produce(ctx, c.shared, *r)
	if refusesRecord(err) {
		// The broker refuses a whole batch, and the SDK has a size limit of its own. Sending the record alone shows
		// whether it is the cause.
		select {
		case c.largeLock <- struct{}{}:
			err = c.produce(ctx, c.large, *r)
			<-c.largeLock
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.InvalidRecord):
		err = broker.Rejectedf("%w; a compacted topic needs an ordering key", err)
	case errors.Is(err, kerr.PolicyViolation):
		err = fmt.Errorf("%w; on Event Hubs this means throttling, so send less or add throughput units", err)
	case refusesRecord(err):
		err = broker.Rejectedf("%w; send less, or raise the topic's %s", err, sizeLimit)
	case isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID):
		// It was deleted. Unless the SDK forgets it, a new topic of that name would be refused as well.
		c.topics.Delete(r.Topic)
		c.shared.PurgeTopicsFromProducing(r.Topic)
		c.large.PurgeTopicsFromProducing(r.Topic)
	}
	return fmt.Errorf("publish to %q: %w", r.Topic, err)
}

// produce takes the record by value, because the SDK modifies it and may keep it after produce has returned.
func (c *client) produce(ctx context.Context, sdk *kgo.Client, r kgo.Record) error {
	return c.roundTrip(ctx, func(context.Context) error {
		// Don't use the caller's context: cancelling it would fail every record in the partition's buffer.
		return sdk.ProduceSync(c.lifetime, &r).FirstErr()
	})
}
