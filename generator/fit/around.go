package fit

import (
	"slices"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// dependencyFacts are settings that record a dependency's own limits. Changing one in the manifest wouldn't change the real limit.
var dependencyFacts = []string{setting.KeyQuotaRate, setting.KeyQuotaConnections, setting.KeyKeyLifetime}

func isAdjustable(ref budget.Ref) bool { return !slices.Contains(dependencyFacts, ref.Key) }

// Around returns the further changes that make after, an edited copy of before, pass the validation rules. It doesn't change the
// settings for which kept is true. Where it can, it also avoids any finding of `resgen check` that before didn't have.
func Around(before, after *spec.Spec, kept func(budget.Ref) bool) ([]Change, *Conflict) {
	movable := func(ref budget.Ref) bool { return !kept(ref) && isAdjustable(ref) }
	changes, conflict := Solve(after, Goal{Movable: movable, Required: stopsGeneration})
	if conflict != nil {
		return nil, narrow(after, movable, conflict)
	}
	fitted := after.Clone()
	Apply(fitted, changes)
	// First try for no new findings at all. Failing that, accept the warnings that the edit itself causes, but add no others.
	had := before.AuditFindings()
	for _, accepted := range [][]budget.Finding{had, slices.Concat(had, after.AuditFindings())} {
		required := errorOrNew(accepted)
		if !slices.ContainsFunc(fitted.AuditFindings(), required) {
			break
		}
		if better, conflict := Solve(after, Goal{Movable: movable, Required: required}); conflict == nil {
			return better, nil
		}
	}
	return changes, nil
}

// Everywhere is like Around, for a manifest with environments. It adjusts the base values first, and then adds overrides to each
// environment that needs them. It keeps every value that differs between before and after, or that was given on the command line.
func Everywhere(before, after *spec.Spec) ([]Change, *Conflict) {
	changes, conflict := Around(before, after, edited(before, after))
	if conflict != nil {
		return nil, conflict
	}
	fitted := after.Clone()
	Apply(fitted, changes)
	for _, environment := range after.Environments() {
		was, resolved := before.InEnvironment(environment.Name), fitted.InEnvironment(environment.Name)
		overrides, conflict := Around(was, resolved, edited(was, after.InEnvironment(environment.Name)))
		if conflict != nil {
			return nil, conflict
		}
		changes = append(changes, overrides...)
	}
	return changes, nil
}

func edited(before, after *spec.Spec) func(budget.Ref) bool {
	return func(ref budget.Ref) bool {
		was, now := before.Component(ref), after.Component(ref)
		given, _ := now.Given(ref.Key)
		return given.At.Flag != "" || was == nil || was.Text(ref.Key) != now.Text(ref.Key)
	}
}

func stopsGeneration(f budget.Finding) bool { return !f.Warning && f.Rule != spec.QuotaExceeded }

// errorOrNew returns a Goal.Required function that is true for every error, and for every other finding that isn't in accepted.
func errorOrNew(accepted []budget.Finding) func(budget.Finding) bool {
	return func(f budget.Finding) bool {
		return stopsGeneration(f) ||
			!slices.ContainsFunc(accepted, func(other budget.Finding) bool { return other.Rule == f.Rule && spec.Subject(other) == spec.Subject(f) })
	}
}

// narrow removes the irrelevant settings from a conflict: those for which the search still fails when it may change them too.
func narrow(s *spec.Spec, movable func(budget.Ref) bool, conflict *Conflict) *Conflict {
	const mostNarrowed = 6 // each costs a search
	if len(conflict.refs) < 3 || len(conflict.refs) > mostNarrowed {
		return conflict
	}
	needed := slices.DeleteFunc(slices.Clone(conflict.refs), func(freed budget.Ref) bool {
		_, fits := newModel(s, Goal{Movable: func(ref budget.Ref) bool { return movable(ref) || ref == freed }, Required: stopsGeneration}).search(quickPass)
		return !fits
	})
	if len(needed) == 0 {
		return conflict
	}
	return newConflict(s, needed)
}
