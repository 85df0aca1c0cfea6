package spec

import (
	"fmt"
	"math"
	"time"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// alertRules finds thresholds at which an alert could never fire, or would fire while the service works as configured. The
// generated process doesn't run these rules, since it reads no alert threshold.
func (s *Spec) alertRules(sheet *budget.Sheet) {
	window := sheet.Duration(sheet.Process(), setting.KeyAlertWindow)
	windowHoldsSamples(sheet, window)
	burnRatesFit(sheet, window)
	for _, c := range sheet.All() {
		threshold := sheet.Duration(c, setting.KeyAlertAge)
		if c.Section == budget.Jobs {
			threshold = sheet.Duration(c, setting.KeyAlertOverdue)
		}
		if !threshold.Known {
			continue
		}
		if longest, what, known := LongestWithoutAlert(c); known && threshold.Value <= longest {
			sheet.Report(budget.Finding{
				Rule: "alert-outlasts-retries", Warning: true, Settings: budget.Refs(threshold),
				Problem: fmt.Sprintf("%s should be above %s (%s), otherwise the alert fires for work that may still succeed by itself",
					threshold, what, setting.FormatDuration(longest)),
				Remedy: fmt.Sprintf("make %s above %s", threshold.Name, setting.FormatDuration(longest)),
			})
		}
	}
}

// LongestWithoutAlert returns how long one message, job run or saga of a component can take within its settings, in
// nanoseconds. what describes that sum, for messages.
func LongestWithoutAlert(c *budget.Component) (longest float64, what string, known bool) {
	switch c.Section {
	case budget.Consumers, budget.Webhooks:
		worst, known := c.Redeliveries()
		return worst.Total(), "all of a message's deliveries", known
	case budget.Jobs:
		worst, known := c.Attempts()
		return worst.Total(), "all of a run's attempts", known
	case budget.Sagas:
		worst, known := c.Attempts()
		return worst.Total() * float64(len(catalog.StepNames(c.Choices[setting.KeySteps]))), "all attempts at every step", known
	default:
		poll, hasPoll := c.Numbers[setting.KeyPollInterval]
		send, hasSend := c.Numbers[setting.KeyTotalTimeout]
		return poll + send, "poll-interval + total-timeout", hasPoll && hasSend
	}
}

// windowHoldsSamples checks that alert-window holds the two samples that a rate needs. The manifest has no scrape
// interval, so for scraped metrics it assumes the shortest usual one, a second.
func windowHoldsSamples(sheet *budget.Sheet, window budget.Term) {
	interval := sheet.Duration(sheet.Process(), setting.KeyMetricInterval)
	least, between := 2*float64(time.Second), "a scrape every second"
	if interval.Known {
		least, between = 2*interval.Value, interval.String()
	}
	if window.Known && window.Value < least {
		sheet.Report(budget.Finding{
			Rule: "alert-window-holds-samples", Settings: budget.Refs(window, interval),
			Problem: fmt.Sprintf("%s must hold two samples at %s, otherwise no alert on a rate can fire", window, between),
			Remedy:  fmt.Sprintf("make %s at least %s", window.Name, setting.FormatDuration(least)),
		})
	}
}

func burnRatesFit(sheet *budget.Sheet, window budget.Term) {
	fastest := catalog.BurnRates[0]
	target := sheet.Term(sheet.Process(), setting.KeyAvailabilityTarget, setting.Fraction)
	if target.Known && fastest.Rate*(1-target.Value) >= 1 {
		sheet.Report(budget.Finding{
			Rule: "burn-rate-reachable", Warning: true, Settings: budget.Refs(target),
			Problem: fmt.Sprintf("with %s, %g times the error budget is more than all requests, so the fastest alert on it can never fire", target, fastest.Rate),
			Remedy:  fmt.Sprintf("make %s at least %.2f", target.Name, math.Ceil(100*(1-1/fastest.Rate))/100),
		})
	}
	period := sheet.Duration(sheet.Process(), setting.KeyAvailabilityPeriod)
	if budget.Known(period, window) && period.Value < fastest.Windows*window.Value {
		sheet.Report(budget.Finding{
			Rule: "alert-window-within-burn", Settings: budget.Refs(window, period),
			Problem: fmt.Sprintf("%s must be at most 1/%g of %s, which is the range of the fastest alert on the error budget", window, fastest.Windows, period),
			Remedy: fmt.Sprintf("make %s at most %s, or %s at least %s",
				window.Name, setting.FormatDuration(period.Value/fastest.Windows), period.Name, setting.FormatDuration(window.Value*fastest.Windows)),
		})
	}
}
