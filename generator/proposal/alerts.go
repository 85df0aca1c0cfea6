package proposal

import (
	"math"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func alertWindow(p *solver, process *spec.Component) choice {
	window := catalogDefaultOr(process, setting.KeyAlertWindow, choice{}).
		atMost(roundDown(p.given(process, setting.KeyAvailabilityPeriod, unlimited)/catalog.BurnRates[0].Windows), "within the fastest burn")
	if process.Setting(setting.KeyMetricInterval) == nil {
		return window
	}
	return window.atLeast(2*p.value(process, setting.KeyMetricInterval), "2 x metric-interval")
}

func availabilityPeriod(p *solver, process *spec.Component) choice {
	return catalogDefaultOr(process, setting.KeyAvailabilityPeriod, choice{}).
		atLeast(p.value(process, setting.KeyAlertWindow)*catalog.BurnRates[0].Windows, "720 x alert-window")
}

// alertAge proposes an alert threshold that leaves time for all retries, plus alert-window, rounded up to a minute.
func alertAge(p *solver, c *spec.Component) choice {
	keys := []string{setting.KeyMaxDeliveries, setting.KeyMaxAttempts, timeoutKey(c), setting.KeyBackoffBase, setting.KeyBackoffMax, setting.KeyJitter}
	source := "retries + alert-window"
	if c.Section == catalog.Publishers {
		keys, source = []string{setting.KeyPollInterval, setting.KeyTotalTimeout}, "a send + alert-window"
	}
	longest, _, _ := spec.LongestWithoutAlert(p.budgetOf(c, keys...)) // keys has every setting that it needs
	return choice{math.Ceil((longest+p.value(p.spec.Process, setting.KeyAlertWindow))/minute) * minute, source}
}
