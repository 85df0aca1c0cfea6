//resgen:optional

package budget

import "github.com/resgen/resgen/templates/base/setting"

// RequireBreakersOpenInTime warns if a client's breaker-failures exceeds the consumer's max-deliveries. Use it for a
// consumer in which a failing message blocks the messages behind it. That message's failures alone must open the
// breaker, or an outage dead-letters it as if it were a poison message.
func (s *Sheet) RequireBreakersOpenInTime(consumer *Component) {
	var slowest Term
	for _, c := range s.All() {
		if failures := s.Count(c, setting.KeyBreakerFailures); failures.Value > slowest.Value && c.Choices[setting.KeyOutbox] == "" {
			slowest = failures
		}
	}
	s.Require(Order{
		Rule: "breaker-opens-before-dead-letter", Warning: true, MayEqual: true,
		Low: slowest, High: s.Count(consumer, setting.KeyMaxDeliveries),
		Otherwise: "an outage can dead-letter the message at the head of a partition before the breaker opens",
	})
}
