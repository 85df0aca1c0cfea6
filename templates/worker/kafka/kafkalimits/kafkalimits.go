// Package kafkalimits validates names, timeouts and counts against the limits of Kafka and Event Hubs. It imports no SDK, so
// the resgen CLI can use it too.
package kafkalimits

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/broker/queuerules"
)

// The names of these broker kinds in resgen.yaml.
const (
	Kind          = "kafka"
	EventHubsKind = "eventhubs"
)

// HeartbeatsPerSession is the ratio of Kafka's default session timeout (45s) to its heartbeat interval (3s). Offsets are
// committed once for each heartbeat.
const HeartbeatsPerSession = 15

const (
	deadSuffix = ".dead"
	maxTopic   = 249 - len(deadSuffix) // Kafka's Topic.MAX_NAME_LENGTH, with room for the suffix

	// The range that franz-go accepts for a request timeout. The minimum also applies to the session timeout.
	minTimeout, maxTimeout = 100 * time.Millisecond, 15 * time.Minute
	// maxOnWire is the most that the protocol's 32 bits of milliseconds hold.
	maxOnWire = math.MaxInt32 * time.Millisecond
	// The server's default group.min.session.timeout.ms and group.max.session.timeout.ms.
	minSession, maxSession = 6_000 * time.Millisecond, 1_800_000 * time.Millisecond
	// maxHubSession is from Event Hubs' "Recommended configurations for Apache Kafka clients". The minimum is Kafka's.
	maxHubSession = 300_000 * time.Millisecond
)

// Rules are the validation rules for both kinds of broker, and for the consumers and publishers on them.
var Rules = []budget.Rule{
	queuerules.NamesFit(Kind, CheckTopic, setting.KeyQueue, setting.KeyDeadLetter), queuerules.NamesFit(EventHubsKind, checkHub, setting.KeyQueue, setting.KeyDeadLetter),
	queuerules.DeadLettersStayApart(Kind), queuerules.DeadLettersStayApart(EventHubsKind),
	timeoutsFit, sessionsFit, oneReader.Check, breakersOpenInTime,
	queuerules.NamesFit(EventHubsKind, checkHubGroup, setting.KeyGroup), hubsFitStandardTier, hubCommitsFit,
}

// GroupName names the group of a consumer that sets none.
func GroupName(service, consumer string) string { return service + "." + consumer }

// DeadLetterName names the dead-letter topic of a consumer that sets none.
func DeadLetterName(queue string) string { return queue + deadSuffix }

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// CheckTopic returns an error if name isn't a valid topic name.
func CheckTopic(name string) error {
	switch {
	case !topicName.MatchString(name) || name == "." || name == "..":
		return errors.New("is not a name that Kafka accepts; use ASCII letters, digits, dots, hyphens and underscores")
	case len(name) > maxTopic:
		return fmt.Errorf("is too long for Kafka, with the suffix of its dead letters; keep it to %d characters", maxTopic)
	}
	return nil
}

func timeoutsFit(s *budget.Sheet) {
	for _, b := range s.Section(budget.Brokers) {
		if b.Kind == Kind || b.Kind == EventHubsKind {
			s.Limit(s.Duration(b, setting.KeyTimeout), float64(minTimeout), float64(maxTimeout), "the range that franz-go accepts")
		}
	}
	for _, c := range queuerules.Consumers(s, Kind, EventHubsKind) {
		s.Limit(s.Duration(c, setting.KeyHandlerTimeout), 0, float64((maxOnWire/2 - 2*maxTimeout).Truncate(time.Hour)),
			"what Kafka's rebalance timeout can cover")
	}
}

// sessionsFit checks the range of session-timeout. Kafka's default range gives only a warning, since a cluster can change it.
func sessionsFit(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, EventHubsKind) {
		s.Limit(s.Duration(c, setting.KeySessionTimeout), float64(minSession), float64(maxHubSession), "the range that Event Hubs accepts")
	}
	for _, c := range queuerules.Consumers(s, Kind) {
		switch session := s.Duration(c, setting.KeySessionTimeout); {
		case session.Value < float64(minTimeout) || session.Value > float64(maxOnWire):
			s.Limit(session, float64(minTimeout), float64(maxOnWire), "the range that franz-go accepts")
		case session.Value < float64(minSession) || session.Value > float64(maxSession):
			s.Report(budget.Finding{
				Rule: "session-within-cluster-range", Warning: true, Settings: budget.Refs(session),
				Problem: fmt.Sprintf("%s is outside %s to %s, so by default Kafka refuses the consumer",
					session, setting.FormatDuration(float64(minSession)), setting.FormatDuration(float64(maxSession))),
				Remedy: "bring it into that range, or change group.min.session.timeout.ms or group.max.session.timeout.ms at the cluster",
			})
		}
	}
}

var oneReader = queuerules.OneReader{
	Kinds: []string{Kind, EventHubsKind}, Key: setting.KeyGroup, Remedy: "give each its own group, or leave group out",
	Source: queuerules.NamedGroup,
}

func breakersOpenInTime(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, Kind, EventHubsKind) {
		s.RequireBreakersOpenInTime(c)
	}
}
