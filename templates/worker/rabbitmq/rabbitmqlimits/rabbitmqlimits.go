// Package rabbitmqlimits validates names, counts and timeouts against RabbitMQ's limits. It imports no SDK, so
// the resgen CLI can use it too.
package rabbitmqlimits

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/broker/queuerules"
)

// Kind is the name of this broker kind in resgen.yaml.
const Kind = "rabbitmq"

const (
	// MaxShortString is the most bytes in a queue's name, a message id or a header's name (AMQP 0-9-1, section 4.2.5.3).
	MaxShortString = 255
	// MaxPrefetch is the largest prefetch count that basic.qos can carry.
	MaxPrefetch = math.MaxUint16
	// MaxPartitions is half of the server's default channel_max. Each partition takes a channel, on a connection that consumers share.
	MaxPartitions = 2047 / 2

	maxExpiry       = 315_360_000_000 * time.Millisecond // ten years, the server's longest TTL
	consumerTimeout = 1_800_000 * time.Millisecond       // the server's default consumer_timeout
	// maxName leaves room for the longest suffix of a wait queue, which holds messages during their retry delay.
	maxName = MaxShortString - len(".wait.549755813888ms")
)

// Rules are the validation rules for the consumers and publishers on RabbitMQ brokers.
var Rules = []budget.Rule{
	queuerules.NamesFit(Kind, CheckName, setting.KeyQueue, setting.KeyDeadLetter), queuerules.DeadLettersStayApart(Kind),
	countsAndBackoffFit, acksComeInTime, oneReader.Check,
}

// CheckName returns an error if name isn't a valid queue name.
func CheckName(name string) error {
	switch {
	case name == "" || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("is empty or holds a control character; use printable characters")
	case strings.HasPrefix(name, "amq."):
		return errors.New("starts with amq., which RabbitMQ keeps for itself; choose another prefix")
	case len(name) > maxName:
		return fmt.Errorf("is too long for RabbitMQ, with the suffixes of its wait queues; keep it to %d bytes", maxName)
	}
	return nil
}

// PartitionQueue names a partition of an ordered consumer's queue, numbered from zero.
func PartitionQueue(queue string, partition int) string {
	return fmt.Sprintf("%s.partition.%d", queue, partition)
}

// IsPartitionOf reports whether PartitionQueue gives the name for some partition of the queue.
func IsPartitionOf(queue, name string) bool {
	partition, err := strconv.Atoi(name[strings.LastIndex(name, ".")+1:])
	return err == nil && name == PartitionQueue(queue, partition)
}

func countsAndBackoffFit(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, Kind) {
		s.Limit(s.Count(c, setting.KeyConcurrency), 1, MaxPrefetch, "the range of AMQP's prefetch count")
		s.Limit(s.Count(c, setting.KeyPartitions), 1, MaxPartitions, "what a connection's channels leave room for")
		// Jitter can double a delay.
		s.Limit(s.Duration(c, setting.KeyBackoffMax), 0, float64(maxExpiry/2), "the longest that RabbitMQ can delay a message, with room for jitter")
	}
}

// acksComeInTime warns if a message can stay unacknowledged for RabbitMQ's default consumer_timeout or longer. It isn't an
// error, since the server's limit can be raised.
func acksComeInTime(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, Kind) {
		terms := []budget.Term{s.Duration(c, setting.KeyHandlerTimeout)}
		held, how := terms[0].Value, terms[0].String()
		if backoff := s.Duration(c, setting.KeyBackoffMax); backoff.Known && c.Choices[setting.KeyDeclare] == "false" {
			terms = append(terms, backoff)
			held += backoff.Value * (1 + c.Numbers[setting.KeyJitter])
			how += fmt.Sprintf(" and, with no wait queue, %s with its jitter", backoff)
		}
		if terms[0].Known && held >= float64(consumerTimeout) {
			s.Report(budget.Finding{
				Rule: "ack-within-consumer-timeout", Warning: true, Settings: budget.Refs(terms...),
				Problem: fmt.Sprintf("a message can stay unacknowledged for %s, counting %s; by default RabbitMQ takes it back after %s",
					setting.FormatDuration(held), how, setting.FormatDuration(float64(consumerTimeout))),
				Remedy: "shorten that, or raise consumer_timeout at the server",
			})
		}
	}
}

var oneReader = queuerules.OneReader{Kinds: []string{Kind}, Remedy: "give each its own queue, and bind both to one exchange"}
