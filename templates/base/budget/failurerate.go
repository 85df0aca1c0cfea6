//resgen:optional

package budget

import (
	"fmt"

	"github.com/resgen/resgen/templates/base/setting"
)

// FailureRateRules apply to a service in which a client has breaker-failure-rate.
var FailureRateRules = []Rule{checkFailureRates}

func checkFailureRates(s *Sheet) {
	for _, c := range s.Section(Clients) {
		window := s.Duration(c, setting.KeyBreakerWindow)
		s.Require(Order{
			Rule: "window-outlasts-attempt", Warning: true, Low: s.Duration(c, setting.KeyAttemptTimeout), High: window,
			Otherwise: "one stall leaves nothing but timeouts in the window, and opens the breaker",
		})
		s.Require(Order{
			Rule: "min-calls-above-retries", Warning: true, Low: s.Count(c, setting.KeyMaxRetries), High: s.Count(c, setting.KeyBreakerMinCalls),
			Otherwise: "one failing call opens the breaker",
		})
		for _, consumer := range s.Section(Consumers) {
			deliveriesOutlastWindow(s, consumer, window)
		}
	}
}

// deliveriesOutlastWindow warns if a message can be dead-lettered before breaker-window has passed. It assumes the
// fastest case: a handler that fails at once, and the shortest backoff delays.
func deliveriesOutlastWindow(s *Sheet, consumer *Component, window Term) {
	worst, known := consumer.Redeliveries()
	jitter := consumer.Numbers[setting.KeyJitter]
	shortest := worst.Backoff / (1 + jitter) * (1 - jitter)
	if !known || !window.Known || window.Value <= shortest {
		return
	}
	deliveries := s.Count(consumer, setting.KeyMaxDeliveries)
	remedy := "raise " + deliveries.Name
	if shortest > 0 {
		remedy += fmt.Sprintf(", or make %s at most %s", window.Name, setting.FormatDuration(shortest))
	}
	s.Report(Finding{
		Rule: "deliveries-outlast-window", Warning: true, Settings: append(Refs(deliveries, window), s.backoffRefs(consumer)...),
		Problem: fmt.Sprintf("a message can use up %s in %s, and a breaker can take %s to open, so an outage can dead-letter it",
			deliveries, setting.FormatDuration(shortest), window),
		Remedy: remedy,
	})
}
