// Package sqslimits validates names and durations against SQS's limits. It imports no SDK, so the resgen CLI can use it too.
package sqslimits

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/broker/queuerules"
)

// Kind is the name of this broker kind in resgen.yaml.
const Kind = "sqs"

// From the SQS API reference: CreateQueue and ChangeMessageVisibility.
const (
	// MaxVisibility is the longest that one receive can keep a message hidden, renewals and backoff included.
	MaxVisibility = 12 * time.Hour

	maxRetention = 14 * 24 * time.Hour
	maxName      = 80
	fifoSuffix   = ".fifo"
)

// Rules are the validation rules for the consumers and publishers on SQS brokers.
var Rules = []budget.Rule{
	queuerules.NamesFit(Kind, CheckName, setting.KeyQueue, setting.KeyDeadLetter), queuerules.DeadLettersStayApart(Kind),
	deadLetterQueueTypeMatches, visibilityFits, retentionFits, oneReader.Check,
}

var queueName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.fifo)?$`)

// CheckName returns an error if name isn't a valid queue name.
func CheckName(name string) error {
	switch {
	case strings.Contains(name, "://") || strings.HasPrefix(name, "arn:"):
		return errors.New("is a URL or an ARN; give only its last part, since the broker's address has the region and account")
	case !queueName.MatchString(name):
		return errors.New("holds a character that SQS refuses; use letters, digits, - and _, and end a FIFO queue's name with .fifo")
	case len(name) > maxName:
		return fmt.Errorf("is too long for SQS; keep it to %d characters", maxName)
	}
	return nil
}

// FIFO reports whether a queue keeps order.
func FIFO(queue string) bool { return strings.HasSuffix(queue, fifoSuffix) }

// DeadLetterName is where dead letters go if neither the consumer nor the queue's redrive policy names a place.
func DeadLetterName(queue string) string {
	if stem, fifo := strings.CutSuffix(queue, fifoSuffix); fifo {
		return stem + "-dead" + fifoSuffix
	}
	return queue + "-dead"
}

func deadLetterQueueTypeMatches(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, Kind) {
		queue, dead := c.Choices[setting.KeyQueue], c.Choices[setting.KeyDeadLetter]
		if queue != "" && dead != "" && FIFO(queue) != FIFO(dead) {
			s.Report(budget.Finding{
				Rule: "broker-name", Settings: []budget.Ref{queuerules.Ref(c, setting.KeyDeadLetter), queuerules.Ref(c, setting.KeyQueue)},
				Problem: fmt.Sprintf("only one of the queues of %s (%q and %q) is FIFO, and SQS wants a dead-letter queue of its source's type", c.Name, queue, dead),
				Remedy:  "end both names with .fifo, or neither",
			})
		}
	}
}

func visibilityFits(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, Kind) {
		s.Limit(s.Duration(c, setting.KeyLease), float64(time.Second), float64(MaxVisibility), "the range of SQS's visibility timeout")

		handler, backoff := s.Duration(c, setting.KeyHandlerTimeout), s.Duration(c, setting.KeyBackoffMax)
		hidden := handler.Value + backoff.Value*(1+c.Numbers[setting.KeyJitter])
		if hidden <= float64(MaxVisibility) {
			continue
		}
		var parts []string
		if handler.Known {
			parts = append(parts, handler.String())
		}
		if backoff.Known {
			parts = append(parts, backoff.String()+" with its jitter")
		}
		s.Report(budget.Finding{
			Rule: "broker-limit", Settings: budget.Refs(backoff, handler),
			Problem: fmt.Sprintf("one delivery can keep a message hidden for %s, counting %s; SQS allows %s",
				setting.FormatDuration(hidden), strings.Join(parts, " and "), setting.FormatDuration(float64(MaxVisibility))),
			Remedy: "shorten that by " + setting.FormatDuration(hidden-float64(MaxVisibility)),
		})
	}
}

func retentionFits(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, Kind) {
		if worst, known := c.Redeliveries(); known && worst.Total() > float64(maxRetention) {
			s.Report(budget.Finding{
				Rule: "broker-limit", Settings: budget.Refs(s.Count(c, setting.KeyMaxDeliveries), s.Duration(c, setting.KeyBackoffMax)),
				Problem: fmt.Sprintf("the deliveries of %s can take %s (%s), and SQS deletes a message after %s at most, leaving no dead letter",
					c.Name, setting.FormatDuration(worst.Total()), worst, setting.FormatDuration(float64(maxRetention))),
				Remedy: "allow fewer deliveries, or a shorter backoff",
			})
		}
		if window := s.Duration(c, setting.KeyRedriveWindow); window.Value > float64(maxRetention) {
			s.Report(budget.Finding{
				Rule: "redrive-within-retention", Warning: true, Settings: budget.Refs(window),
				Problem: fmt.Sprintf("%s promises more than SQS keeps: it deletes a dead letter after %s at most", window, setting.FormatDuration(float64(maxRetention))),
				Remedy:  fmt.Sprintf("make %s at most that", window.Name),
			})
		}
	}
}

var oneReader = queuerules.OneReader{Kinds: []string{Kind}, Remedy: "give each its own queue, and subscribe both to one SNS topic"}
