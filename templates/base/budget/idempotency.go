//resgen:optional

package budget

import (
	"fmt"

	"github.com/resgen/resgen/templates/base/setting"
)

// IdempotencyRules apply to a service that accepts idempotency keys.
var IdempotencyRules = []Rule{retentionCoversRequest}

func retentionCoversRequest(s *Sheet) {
	for _, c := range s.Section(Idempotency) {
		request := s.Duration(c, setting.KeyRequestTimeout)
		if !request.Known {
			request = s.Duration(s.Process(), setting.KeyRequestTimeout)
		}
		if route := s.longest(s.Section(Routes), setting.KeyRequestTimeout); route.Value > request.Value {
			request = route
		}
		retention, recording := s.Duration(c, setting.KeyRetention), s.Duration(s.Linked(c, setting.KeyStore), setting.KeyTotalTimeout)
		if takeover := request.Value + recording.Value; Known(retention, request, recording) && retention.Value <= takeover {
			s.Report(Finding{
				Rule: "retention-covers-request", Settings: Refs(retention, request, recording),
				Problem: fmt.Sprintf("a request can hold its key for %s + %s = %s; %s is not longer, so the key could be deleted while in use",
					request, recording, setting.FormatDuration(takeover), retention),
				Remedy: fmt.Sprintf("make %s above %s, and longer than any caller keeps retrying", retention.Name, setting.FormatDuration(takeover)),
			})
		}
	}
}
