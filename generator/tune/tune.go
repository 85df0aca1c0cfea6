// Package tune compares the timeouts, pool sizes and breaker thresholds in resgen.yaml with the running service's Prometheus metrics.
//
// The metrics are totals since the process started, and durations are only as precise as the histogram buckets. When that isn't enough
// to be sure, the result is "undecided" with the reason, and no change is suggested.
package tune

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/fit"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
)

// Status says whether the metrics support a setting's value.
type Status string

// The statuses.
const (
	Contradicted Status = "contradicted"
	Undecided    Status = "undecided"
	Holds        Status = "holds"
)

// The rule ids.
const (
	timeoutUnderTail = "timeout-under-p999"
	poolFull         = "pool-full"
	breakerFlaps     = "breaker-flaps"
	requestsRefused  = "requests-shed"
)

// Finding is the result for one setting.
type Finding struct {
	Rule   string `json:"rule"`
	Status Status `json:"status"`
	Path   string `json:"path"`
	Value  string `json:"value"`
	// Message says what was observed, and what to do about it.
	Message string `json:"message"`
}

// Report is the result of Compare.
type Report struct {
	Findings []Finding `json:"findings"`
	// Changes fix the Contradicted findings, and pass the validation rules in every environment.
	Changes []fit.Change `json:"changes"`
	// Notes are about metrics that the manifest has no component for.
	Notes []string `json:"notes"`
}

type tuner struct {
	metrics Metrics
	// running has the values that the service ran with. fitted is a copy with the changes suggested so far.
	running, fitted *spec.Spec
	// chosen are the settings that were changed because of the metrics. Later adjustments must leave them as they are.
	chosen []budget.Ref
	report Report
	// sawHang is set once a dependency has spent most of its time in attempts that timed out.
	sawHang bool
}

// Compare checks one environment's settings against the metrics, or the base values if environment is empty.
// It doesn't modify manifest.
func Compare(manifest *spec.Spec, environment string, metrics Metrics) Report {
	s := manifest
	if environment != "" {
		s = manifest.InEnvironment(environment)
	}
	t := &tuner{metrics: metrics, running: s, fitted: s.Clone(), report: Report{Findings: []Finding{}, Changes: []fit.Change{}, Notes: []string{}}}
	var dependencies []dependency
	for _, c := range slices.Concat(s.In(catalog.Clients), s.In(catalog.Publishers)) {
		dependencies = append(dependencies, t.measure(c))
	}
	// Check timeouts first, since max-wait can only use the time that they leave.
	for i := range dependencies {
		t.attemptTimeout(&dependencies[i])
	}
	t.workDeadlines()
	for _, d := range dependencies {
		t.breaker(d)
		t.pool(d)
	}
	t.shedding()
	for _, name := range metrics.dependencies() {
		if s.Find(name) == nil {
			t.report.Notes = append(t.report.Notes, fmt.Sprintf("the metrics have a dependency %q that resgen.yaml lacks; the service may be of another version", name))
		}
	}

	t.report.Changes = append(t.report.Changes, fit.Differences(s, t.fitted)...)
	if environment == "" && len(t.report.Changes) > 0 { // environments inherit these changes, and may need their own
		overrides, conflict := fit.Everywhere(manifest, t.fitted)
		t.report.Changes = append(t.report.Changes, overrides...)
		if conflict != nil {
			t.report.Changes = []fit.Change{}
			t.report.Notes = append(t.report.Notes, fmt.Sprintf("no command is given, since %v would conflict in an environment; pass --env to tune one alone", conflict.Values))
		}
	}
	return t.report
}

func (t *tuner) add(rule string, status Status, c *spec.Component, key, format string, args ...any) {
	t.report.Findings = append(t.report.Findings, Finding{Rule: rule, Status: status, Path: c.Path(key), Value: c.Text(key), Message: fmt.Sprintf(format, args...)})
}

// raise increases a setting to want, rounded up, and adjusts other settings so that the validation rules pass. It
// returns the advice to print.
func (t *tuner) raise(c *spec.Component, key string, want float64) (advice string) {
	if c.Text(key) == catalog.Deferred {
		return "raise " + c.Variable(key) + " in the deployment"
	}
	as, ref, trial := c.Setting(key).Type, fit.RefOf(c, key), t.fitted.Clone()
	text := as.Format(max(fit.RoundUp(as, want), trial.Component(ref).Budget().Numbers[key]))
	if err := c.Check(key, text); err != nil {
		return "it can't be raised further"
	}
	trial.Component(ref).Set(key, spec.Value{Text: text})
	chosen := append(slices.Clone(t.chosen), ref)
	changes, conflict := fit.Around(t.fitted, trial, func(ref budget.Ref) bool { return slices.Contains(chosen, ref) })
	if conflict != nil {
		return fmt.Sprintf("it needs %s, but no values were found that fit %v", text, conflict.Values)
	}
	if fit.Apply(trial, changes); exceededQuotas(trial) > exceededQuotas(t.fitted) {
		return fmt.Sprintf("it needs %s, which is over a dependency's quota; have that raised first", text)
	}
	t.fitted, t.chosen = trial, chosen
	return "try " + text
}

func exceededQuotas(s *spec.Spec) int {
	return len(slices.DeleteFunc(s.AuditFindings(), func(f budget.Finding) bool { return f.Rule != spec.QuotaExceeded }))
}

// exceeds reports whether count is above share x total by more than chance: by two standard deviations, with a count of at least 5.
func exceeds(count, total, share float64) bool {
	return count >= 5 && count-2*math.Sqrt(count) > share*total
}

// outOf writes a count as a part of a total, such as "12 of 400 attempts (3%)".
func outOf(count, total float64, noun string) string {
	percent, _ := strconv.ParseFloat(strconv.FormatFloat(100*count/max(total, 1), 'g', 2, 64), 64) // two significant digits
	return fmt.Sprintf("%.0f of %.0f %s (%s%%)", count, total, noun, strconv.FormatFloat(percent, 'f', -1, 64))
}
