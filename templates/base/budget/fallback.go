//resgen:optional

package budget

import (
	"fmt"

	"github.com/resgen/resgen/templates/base/setting"
)

// FallbackRules apply to a service in which a client has a fallback.
var FallbackRules = []Rule{checkFallbacks}

func checkFallbacks(s *Sheet) {
	for _, c := range s.Section(Clients) {
		if c.Choices[setting.KeyBackground] != "true" {
			fallbackFitsRequest(s, c)
		}
		s.Require(Order{
			Rule: "store-within-fallback", Warning: true,
			Low: s.Duration(s.Linked(c, setting.KeyStaleStore), setting.KeyAttemptTimeout), High: s.Duration(c, setting.KeyFallbackTimeout),
			Otherwise: "looking for a stale answer in a hung store never opens that store's breaker",
		})
	}
}

func fallbackFitsRequest(s *Sheet, c *Component) {
	total, fallback := s.Duration(c, setting.KeyTotalTimeout), s.Duration(c, setting.KeyFallbackTimeout)
	request := s.Duration(s.Process(), setting.KeyRequestTimeout)
	both := total.Value + fallback.Value
	// If total-timeout alone is too long, the rule total-within-request reports it.
	if !Known(total, fallback, request) || both < request.Value || total.Value >= request.Value {
		return
	}
	s.Report(Finding{
		Rule: "fallback-within-request", Settings: Refs(fallback, total, request),
		Problem: fmt.Sprintf("%s + %s = %s must be below %s, otherwise the API's caller is gone before the fallback answers",
			total, fallback, setting.FormatDuration(both), request),
		Remedy: fmt.Sprintf("make %s below %s, or %s above %s",
			fallback.Name, setting.FormatDuration(request.Value-total.Value), request.Name, setting.FormatDuration(both)),
	})
}
