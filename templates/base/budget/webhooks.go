//resgen:optional

package budget

import (
	"fmt"

	"github.com/resgen/resgen/templates/base/setting"
)

// WebhookRules apply to a service that has a webhook. The rules for consumers in rules.go apply to webhooks too.
var WebhookRules = []Rule{checkWebhooks}

func checkWebhooks(s *Sheet) {
	var stores []*Component
	for _, c := range s.Section(Webhooks) {
		stores = append(stores, s.Linked(c, setting.KeyStore))
		// A signature is accepted from tolerance before its timestamp until tolerance after it.
		retention, tolerance := s.Duration(c, setting.KeyDedupRetention), s.Duration(c, setting.KeyTolerance)
		if accepted := 2 * tolerance.Value; Known(retention, tolerance) && retention.Value <= accepted {
			s.Report(Finding{
				Rule: "retention-covers-tolerance", Settings: Refs(retention, tolerance),
				Problem: fmt.Sprintf("a signature is accepted for 2 x %s; %s is not longer, so a replayed request is handled again", tolerance, retention),
				Remedy:  fmt.Sprintf("make %s above %s, and longer than the provider keeps retrying", retention.Name, setting.FormatDuration(accepted)),
			})
		}
	}
	if grace, release := s.Duration(s.Process(), setting.KeyShutdownGrace), s.longest(stores, setting.KeyTotalTimeout); Known(grace, release) {
		s.requireBeforeKill(Finding{
			Rule:    "release-within-kill-deadline",
			Problem: "an unfinished event is released after the shutdown grace, by %s = %s at the latest, which must be below %s",
		}, s.Duration(s.Process(), setting.KeyDrainDelay), grace, release)
	}
}
