package sqsbroker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/sqsbroker/sqslimits"
)

// queueInfo describes a consumer's queue and dead-letter queue.
type queueInfo struct {
	deadLetters string // the name of the dead-letter queue
	waiting     int    // about how many dead letters there are
	retention   time.Duration

	// The queue's redrive policy, if it has one: after maxReceives receives, SQS moves a message to policyTarget.
	policyTarget string
	maxReceives  int
}

func checkName(queue string) error { return broker.BadName("queue", queue, sqslimits.CheckName(queue)) }

// describe finds a consumer's two queues, and fails if either is absent.
func (c *client) describe(ctx context.Context, q broker.Queue) (info queueInfo, err error) {
	if err := checkName(q.Name); err != nil {
		return info, err
	}
	source, err := c.attributes(ctx, q.Name)
	if err != nil {
		return info, err
	}
	retention, _ := strconv.Atoi(source[string(types.QueueAttributeNameMessageRetentionPeriod)])
	info.retention = time.Duration(retention) * time.Second
	if text := source[string(types.QueueAttributeNameRedrivePolicy)]; text != "" {
		var policy struct {
			Target      string      `json:"deadLetterTargetArn"`
			MaxReceives json.Number `json:"maxReceiveCount"` // a number or a string, as it was set
		}
		if err := json.Unmarshal([]byte(text), &policy); err != nil {
			return info, fmt.Errorf("read the redrive policy of %q: %w", q.Name, err)
		}
		info.policyTarget = nameIn(policy.Target)
		info.maxReceives, _ = strconv.Atoi(policy.MaxReceives.String())
	}

	info.deadLetters = cmp.Or(q.DeadLetter, info.policyTarget, sqslimits.DeadLetterName(q.Name))
	if err := sqslimits.CheckName(info.deadLetters); err != nil {
		return info, broker.Misconfiguredf("the dead-letter queue %q %w, and name it in %sDEAD_LETTER", info.deadLetters, err, q.EnvPrefix)
	}
	dead, err := c.attributes(ctx, info.deadLetters)
	if err != nil {
		return info, fmt.Errorf("find the dead letters of %q (%sDEAD_LETTER can name another queue): %w", q.Name, q.EnvPrefix, err)
	}
	info.waiting = messageCount(dead)
	return info, nil
}

// messageCount is SQS's estimate of a queue's messages, visible or not.
func messageCount(attributes map[string]string) int {
	visible, _ := strconv.Atoi(attributes[string(types.QueueAttributeNameApproximateNumberOfMessages)])
	hidden, _ := strconv.Atoi(attributes[string(types.QueueAttributeNameApproximateNumberOfMessagesNotVisible)])
	return visible + hidden
}

// nameIn returns the name of the queue that an ARN stands for.
func nameIn(arn string) string { return arn[strings.LastIndex(arn, ":")+1:] }

// verify rejects a queue that would move or delete a message before the consumer has used all of max-deliveries.
func (c *client) verify(q broker.Queue, info queueInfo) error {
	if info.maxReceives > 0 && info.maxReceives < q.MaxDeliveries {
		return broker.Misconfiguredf("the redrive policy of %q takes a message away after %d receives, before the consumer's %d deliveries are used; "+
			"raise its maxReceiveCount, or lower %sMAX_DELIVERIES", q.Name, info.maxReceives, q.MaxDeliveries, q.EnvPrefix)
	}
	if info.policyTarget != "" && info.policyTarget != info.deadLetters {
		c.log.Warn("the queue's redrive policy and "+q.EnvPrefix+"DEAD_LETTER name different queues, so dead-letters won't list what SQS moves",
			"queue", q.Name, "policy", info.policyTarget, "dead_letter", info.deadLetters)
	}
	if backoff := totalBackoff(q); info.retention > 0 && backoff >= info.retention {
		return broker.Misconfiguredf("the queue %q deletes a message after %s, and the delays between %d deliveries add up to more, so a failing message "+
			"would vanish with no dead letter; raise its MessageRetentionPeriod, or lower %sMAX_DELIVERIES", q.Name, info.retention, q.MaxDeliveries, q.EnvPrefix)
	}
	return nil
}

// totalBackoff adds up the delays between all of a message's deliveries, before jitter.
func totalBackoff(q broker.Queue) (total time.Duration) {
	delay, left := q.BackoffBase, q.MaxDeliveries-1
	for ; left > 0 && delay > 0 && delay < q.BackoffMax; left-- {
		total, delay = total+delay, 2*delay
	}
	return total + time.Duration(max(left, 0))*q.BackoffMax
}
