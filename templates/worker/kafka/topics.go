package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/kafka/kafkalimits"
)

const (
	clusterDefault = -1 // CreateTopics' value for the default number of partitions or replicas
	sizeLimit      = "max.message.bytes"
	// deadLetterExtraBytes is the extra bytes allowed for a dead letter. It is well above the size of the added headers.
	deadLetterExtraBytes = 4096
)

func checkName(topic string) error {
	return broker.BadName("topic", topic, kafkalimits.CheckTopic(topic))
}

func missingTopic(topic string) error {
	return broker.Misconfiguredf("the topic %q does not exist; create it, or correct the name", topic)
}

// exists reports whether the topic exists. It never triggers auto-creation, whatever the cluster's auto.create.topics.enable.
func (c *client) exists(ctx context.Context, topic string) (bool, error) {
	err := c.roundTrip(ctx, func(ctx context.Context) error {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
		response, err := request.RequestWith(ctx, c.shared)
		if err != nil {
			return err
		}
		if len(response.Topics) == 0 {
			return kerr.UnknownTopicOrPartition
		}
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	})
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, fmt.Errorf("look for the topic %q: %w", topic, err)
	}
	return err == nil, nil
}

// topicConfig is how a topic is created.
type topicConfig struct {
	partitions int32
	configs    map[string]*string
}

func defaultTopicConfig() topicConfig { return topicConfig{partitions: clusterDefault} }

// ensure checks that a topic exists, and creates a missing one if declare is true. It never changes an existing topic.
func (c *client) ensure(ctx context.Context, topic string, declare bool, wanted func() topicConfig) error {
	switch found, err := c.exists(ctx, topic); {
	case found || err != nil:
		return err
	case !declare:
		return missingTopic(topic)
	}
	config := wanted()
	err := c.roundTrip(ctx, func(ctx context.Context) error {
		created, err := kadm.NewClient(c.shared).CreateTopic(ctx, config.partitions, clusterDefault, config.configs, topic)
		if err != nil && created.ErrMessage != "" { // such as which other topic the name collides with
			return fmt.Errorf("%w (%s)", err, created.ErrMessage)
		}
		return err
	})
	switch {
	case errors.Is(err, kerr.PolicyViolation): // ErrMisconfigured only here: on other requests, it is how Event Hubs throttles
		return broker.Misconfiguredf("declare the topic %q: %w; %s", topic, err, createItYourself)
	case err != nil && !errors.Is(err, kerr.TopicAlreadyExists):
		return fmt.Errorf("declare the topic %q: %w", topic, err)
	}
	c.awaitLeaders(ctx, topic)
	return nil
}

// awaitLeaders waits until each partition of a new topic answers. Kafka confirms a topic before its nodes have learnt of it,
// so the first publish would often fail. If the wait fails, the first use of the topic reports the error.
func (c *client) awaitLeaders(ctx context.Context, topic string) {
	ctx, cancel := c.settings.Bound(ctx)
	defer cancel()
	const unlimited = -1
	retry := retrypolicy.NewBuilder[any]().WithMaxRetries(unlimited).WithDelay(metadataAge(c.settings)).
		HandleIf(func(_ any, err error) bool { return kerr.IsRetriable(err) }).Build()
	_, _ = failsafe.With(retry).WithContext(ctx).Get(func() (any, error) { return c.offsetRanges(ctx, topic) })
}

// deadLetterTopicConfig has one partition, unlimited retention, and room for the largest message of the source topic.
func (c *client) deadLetterTopicConfig(ctx context.Context, source string) topicConfig {
	wanted := topicConfig{partitions: 1, configs: map[string]*string{"retention.ms": new("-1"), "cleanup.policy": new("delete")}}
	var described kadm.ResourceConfigs
	err := c.roundTrip(ctx, func(ctx context.Context) (err error) {
		described, err = kadm.NewClient(c.shared).DescribeTopicConfigs(ctx, source)
		return err
	})
	if err != nil { // a user who may not read the topic's configuration gets the cluster's default
		return wanted
	}
	topic, _ := described.On(source, nil)
	for _, config := range topic.Configs {
		if bytes, err := strconv.Atoi(config.MaybeValue()); config.Key == sizeLimit && err == nil {
			wanted.configs[sizeLimit] = new(strconv.Itoa(min(bytes, maxRequest) + deadLetterExtraBytes))
		}
	}
	return wanted
}
