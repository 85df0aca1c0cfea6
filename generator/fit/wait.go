package fit

import (
	"slices"
	"sort"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// WithWait returns the changes that let a burst of calls queue for a client's bulkhead, without causing another finding. It
// returns nil if it finds none.
//
// It sets max-wait to the longest round value, up to attempt-timeout, that needs no other change than a longer total-timeout. If the
// deadlines leave less than a tenth of attempt-timeout, or the burst needs more, it also changes other settings, except those in kept.
func WithWait(s *spec.Spec, client *spec.Component, kept ...budget.Ref) []Change {
	numbers := client.Budget().Numbers
	most, known := numbers[setting.KeyAttemptTimeout]
	if !known { // behind a service mesh, the wait and the single attempt share total-timeout
		most, known = numbers[setting.KeyTotalTimeout]
		most /= 2
	}
	if !known {
		return nil
	}
	least := RoundUp(setting.Duration, max(most/10, numbers[setting.KeyMaxWait]))
	isBurst := func(f budget.Finding) bool { return f.Rule == spec.BurstRefused && spec.Subject(f) == client.Name }
	required := errorOrNew(slices.DeleteFunc(s.AuditFindings(), isBurst))

	// with returns a copy of s with max-wait set to wait and solved for goal, and whether a solution was found.
	with := func(wait float64, goal Goal) (*spec.Spec, bool) {
		trial := s.Clone()
		trial.Find(client.Name).Set(setting.KeyMaxWait, spec.Value{Text: format(setting.Duration, wait)})
		changes, conflict := Solve(trial, goal)
		Apply(trial, changes)
		return trial, conflict == nil
	}
	onlyTotal := Goal{
		Movable:  func(ref budget.Ref) bool { return ref == RefOf(client, setting.KeyTotalTimeout) },
		Required: func(f budget.Finding) bool { return !isBurst(f) && required(f) },
	}
	waits := slices.DeleteFunc(roundValuesFrom(setting.Duration, most+1, false), func(wait float64) bool { return wait < least })
	start := least
	if i := sort.Search(len(waits), func(i int) bool { _, fits := with(waits[i], onlyTotal); return fits }); i < len(waits) {
		start = waits[i]
		if fitted, _ := with(start, onlyTotal); !slices.ContainsFunc(fitted.AuditFindings(), required) {
			return Differences(s, fitted)
		}
	}
	movable := func(ref budget.Ref) bool { return isAdjustable(ref) && !slices.Contains(kept, ref) }
	if fitted, fits := with(start, Goal{Movable: movable, Required: required}); fits {
		return Differences(s, fitted)
	}
	return nil
}
