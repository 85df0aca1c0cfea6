// Package servicebuslimits validates names and lock durations against Service Bus's limits. It imports no SDK, so
// the resgen CLI can use it too.
package servicebuslimits

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/broker/queuerules"
)

// Kind is the name of this broker kind in resgen.yaml.
const Kind = "servicebus"

// From Service Bus's quotas, and Azure's naming rules for Microsoft.ServiceBus.
const (
	// MinLock and MaxLock bound a queue's lock duration.
	MinLock, MaxLock = 5 * time.Second, 5 * time.Minute
	// MaxID is the most characters in a message's or a session's id.
	MaxID = 128
	// MaxReceive is the most messages that azservicebus lets one receive ask for.
	MaxReceive = 5000
	// MaxDeliveryCount is the highest value of a queue's own delivery limit, and the one to use. That limit counts messages that
	// are returned to the queue during an outage, while the consumer's max-deliveries doesn't.
	MaxDeliveryCount = math.MaxInt32

	maxQueueName        = 260
	maxSubscriptionName = 50
)

// Rules are the validation rules for the consumers and publishers on Service Bus brokers.
var Rules = []budget.Rule{
	queuerules.NamesFit(Kind, CheckQueue, setting.KeyQueue), queuerules.NamesFit(Kind, CheckSubscription, setting.KeyGroup),
	locksFit, oneReader.Check,
}

var entityName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._/-]*[A-Za-z0-9])?$`)

// CheckQueue returns an error if name isn't valid for a queue or a topic.
func CheckQueue(name string) error {
	switch {
	case !entityName.MatchString(name):
		return errors.New("is not a Service Bus name; use letters, digits and . _ / -, with a letter or digit at each end")
	case strings.Contains(strings.ToLower(name), "/subscriptions/"):
		return errors.New("is the path of a subscription; give its topic as queue, and its own name as group")
	case len(name) > maxQueueName:
		return fmt.Errorf("is too long for Service Bus; keep it to %d characters", maxQueueName)
	}
	return nil
}

// CheckSubscription returns an error if name isn't valid for a subscription.
func CheckSubscription(name string) error {
	switch {
	case !entityName.MatchString(name) || strings.Contains(name, "/"):
		return errors.New("is not a subscription's name; use letters, digits and . _ -, with a letter or digit at each end")
	case len(name) > maxSubscriptionName:
		return fmt.Errorf("is too long for a subscription; keep it to %d characters", maxSubscriptionName)
	}
	return nil
}

// RedriveQueue names the queue to which a subscription's dead letters are sent to be handled again. Its consumer reads both.
func RedriveQueue(topic, subscription string) string { return topic + ".redrive." + subscription }

func locksFit(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, Kind) {
		s.Limit(s.Duration(c, setting.KeyLease), float64(MinLock), float64(MaxLock), "the range of Service Bus's lock duration")
	}
}

var oneReader = queuerules.OneReader{
	Kinds: []string{Kind}, Remedy: "make it a topic, and give each a subscription of its own as group",
	Source: func(c *budget.Component) string { // Service Bus ignores case in names
		return strings.ToLower(c.Choices[setting.KeyQueue] + " " + c.Choices[setting.KeyGroup])
	},
}
