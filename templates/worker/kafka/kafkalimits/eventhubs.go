package kafkalimits

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/worker/broker/queuerules"
)

// From Event Hubs' quotas, and its "Apache Kafka troubleshooting guide".
const (
	maxStandardHubs     = 10 // in one namespace
	maxCommitsPerSecond = 4  // for each partition
	maxHubGroup         = 256
)

var hubName = regexp.MustCompile(`^[A-Za-z0-9](.*[A-Za-z0-9])?$`)

func checkHub(name string) error {
	if err := CheckTopic(name); err != nil || hubName.MatchString(name) {
		return err
	}
	return errors.New("is not a name that Event Hubs accepts; start and end it with a letter or digit")
}

func checkHubGroup(name string) error {
	if len([]rune(name)) > maxHubGroup {
		return fmt.Errorf("is too long for Event Hubs; keep it to %d characters", maxHubGroup)
	}
	return nil
}

// hubsFitStandardTier warns if a broker needs more event hubs than the Standard tier allows. It isn't an error, since the
// namespace may be on a higher tier.
func hubsFitStandardTier(s *budget.Sheet) {
	for _, b := range s.Section(budget.Brokers) {
		hubs := map[string]bool{}
		var settings []budget.Ref
		for _, c := range s.All() {
			queue := c.Choices[setting.KeyQueue]
			if b.Kind != EventHubsKind || c.Choices[setting.KeyBroker] != b.Name || queue == "" {
				continue
			}
			hubs[strings.ToLower(queue)], settings = true, append(settings, queuerules.Ref(c, setting.KeyQueue))
			if c.Section == budget.Consumers {
				hubs[strings.ToLower(cmp.Or(c.Choices[setting.KeyDeadLetter], DeadLetterName(queue)))] = true
			}
		}
		if len(hubs) > maxStandardHubs {
			s.Report(budget.Finding{
				Rule: "hubs-within-standard-tier", Warning: true, Settings: settings,
				Problem: fmt.Sprintf("%s needs %d event hubs, counting those for dead letters, and a Standard namespace allows %d", b.Name, len(hubs), maxStandardHubs),
				Remedy:  "give several consumers the same dead-letter, add a second broker, or use a Premium or Dedicated namespace",
			})
		}
	}
}

// hubCommitsFit warns if delivery-limit, which adds an offset commit before each message, could exceed Event Hubs' commit
// rate. It isn't an error, since the traffic may be light or spread over many partitions. Without delivery-limit there is
// one commit for each heartbeat, which is within the limit at any session-timeout that Event Hubs accepts.
func hubCommitsFit(s *budget.Sheet) {
	for _, c := range queuerules.Consumers(s, EventHubsKind) {
		limit, rate, session := s.Count(c, setting.KeyDeliveryLimit), s.Term(c, setting.KeyRateLimit, setting.PerPeriod), s.Duration(c, setting.KeySessionTimeout)
		periodic := HeartbeatsPerSession / max(time.Duration(session.Value), minSession).Seconds()
		if !limit.Known || rate.Known && rate.Value+periodic <= maxCommitsPerSecond {
			continue
		}
		s.Report(budget.Finding{
			Rule: "commits-within-hub-limit", Warning: true, Settings: budget.Refs(limit, rate, session),
			Problem: fmt.Sprintf("%s adds a commit before each message, and Event Hubs throttles a partition above %d commits a second", limit, maxCommitsPerSecond),
			Remedy:  fmt.Sprintf("leave %s out, or set a rate-limit of at most %d/s", limit.Name, int(maxCommitsPerSecond-periodic)),
		})
	}
}
