package explain

import (
	"time"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// alerts adds a Fact on when a component's alert fires. For the process, it adds the error budget that availability-target allows.
func (ch *chart) alerts() {
	for _, key := range []string{setting.KeyAlertAge, setting.KeyAlertOverdue} {
		if longest, what, known := spec.LongestWithoutAlert(ch.self.Budget()); has(ch.self, key) && known {
			ch.addNumberFact("alert", ch.own(key).value, "fires after the %s of %s; %s can take %s", key, ch.self.Text(key), what, setting.FormatDuration(longest))
		}
	}
	if has(ch.self, setting.KeyAvailabilityTarget) {
		numbers := ch.self.Budget().Numbers
		allowed := (1 - numbers[setting.KeyAvailabilityTarget]) * numbers[setting.KeyAvailabilityPeriod]
		fastest := catalog.BurnRates[0]
		ch.addNumberFact("error budget", seconds(allowed), "%s of full outage in %s; a full outage pages after %s", toSeconds(allowed),
			ch.self.Text(setting.KeyAvailabilityPeriod), toSeconds(allowed*fastest.Rate/fastest.Windows))
	}
}

func toSeconds(nanoseconds float64) string {
	return setting.FormatDuration(float64(time.Duration(nanoseconds).Round(time.Second)))
}
