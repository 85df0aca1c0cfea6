//resgen:optional

package budget

import "github.com/resgen/resgen/templates/base/setting"

// OverloadRules apply to a service in which a client or the API has an adaptive limit.
var OverloadRules = []Rule{checkAdaptiveLimits}

func checkAdaptiveLimits(s *Sheet) {
	checkAdaptiveLimit(s, s.Process(), setting.KeyMinInFlight, setting.KeyMaxInFlight, setting.KeyRequestTimeout)
	for _, c := range s.Section(Clients) {
		timeout := setting.KeyAttemptTimeout
		if !s.Duration(c, timeout).Known { // a client behind a service mesh, for example, has no attempt-timeout
			timeout = setting.KeyTotalTimeout
		}
		checkAdaptiveLimit(s, c, setting.KeyMinConcurrent, setting.KeyMaxConcurrent, timeout)
	}
}

func checkAdaptiveLimit(s *Sheet, c *Component, floorKey, ceilingKey, timeoutKey string) {
	s.Require(Order{
		Rule: "min-within-max", Low: s.Count(c, floorKey), High: s.Count(c, ceilingKey), MayEqual: true,
		Otherwise: "no value is left for the adaptive limit",
	})
	s.Require(Order{
		Rule: "target-within-timeout", Low: s.Duration(c, setting.KeyLatencyTarget), High: s.Duration(c, timeoutKey), Warning: true,
		Otherwise: "work times out before the adaptive limit sees that it is slow",
	})
}
