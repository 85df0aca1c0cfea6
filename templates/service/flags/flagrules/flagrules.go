// Package flagrules validates the settings of feature flag sources. It imports no SDK, so that resgen itself can import it.
package flagrules

import (
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Section is the key in resgen.yaml that lists the flag sources.
const Section = "flag-sources"

// Rules check a source's timeout against the request timeout, if reading a flag may have to wait for the source's server.
var Rules = []budget.Rule{readsFitRequests}

func readsFitRequests(s *budget.Sheet) {
	for _, source := range s.Section(Section) {
		if source.Numbers[setting.KeyMaxTargets] > 0 {
			s.Require(budget.Order{
				Rule: "flag-within-request", Low: s.Duration(source, setting.KeyTimeout), High: s.Duration(s.Process(), setting.KeyRequestTimeout),
				Otherwise: "a request can spend all of its time waiting for a flag",
			})
		}
	}
}
