// Package fit searches for round values of some timeouts, retry counts and limits, so that the validation rules pass while the
// other settings stay as they are.
//
// It treats the rules as a black box and runs them on trial values, so a new rule needs no code here.
package fit

import (
	"strings"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
)

// Goal says which settings may change, and which validation rules must then pass.
type Goal struct {
	Movable func(budget.Ref) bool
	// Required reports whether a finding must be resolved. Findings that the manifest waives never reach it.
	Required func(budget.Finding) bool
	// Quick accepts any values that pass, and gives up sooner in a large project. It is for searches that run on every command.
	Quick bool
}

// Change is a new value for one setting.
type Change struct {
	Ref budget.Ref `json:"-"`
	// Environment is set if the change is an override in one environment. Path never includes it.
	Environment string `json:"environment,omitempty"`
	Path        string `json:"path"`
	From        string `json:"from"`
	To          string `json:"to"`
}

func newChange(s *spec.Spec, ref budget.Ref, to string) Change {
	c := s.Component(ref)
	path := strings.TrimPrefix(c.Path(ref.Key), spec.EnvironmentPath(s.Environment(), ""))
	return Change{Ref: ref, Environment: s.Environment(), Path: path, From: c.Text(ref.Key), To: to}
}

// FullPath is the path under "environments" for an override, and otherwise Path.
func (c Change) FullPath() string {
	if c.Environment == "" {
		return c.Path
	}
	return spec.EnvironmentPath(c.Environment, c.Path)
}

// Conflict explains why no values were found.
type Conflict struct {
	// Values lists, as PATH=VALUE, the settings that may not change and are involved in the rules that still fail.
	Values []string
	refs   []budget.Ref
}

func newConflict(s *spec.Spec, refs []budget.Ref) *Conflict {
	conflict := &Conflict{refs: refs}
	for _, ref := range refs {
		c := s.Component(ref)
		conflict.Values = append(conflict.Values, c.Path(ref.Key)+"="+c.Text(ref.Key))
	}
	return conflict
}

// RefOf names one setting of a component as the validation rules do.
func RefOf(c *spec.Component, key string) budget.Ref {
	return budget.Ref{Section: c.Section.Key, Name: c.Name, Key: key}
}

// Apply writes changes into a spec.
func Apply(s *spec.Spec, changes []Change) {
	for _, change := range changes {
		c, value := s.Component(change.Ref), spec.Value{Text: change.To}
		if change.Environment == s.Environment() {
			c.Set(change.Ref.Key, value)
		} else {
			spec.Override{Environment: change.Environment, Component: c, Key: change.Ref.Key, Value: value}.Save()
		}
	}
}

// Solve returns changes that meet the goal, and doesn't modify s. It prefers few, small and round changes, and every change that it
// returns is necessary. The search is deterministic and bounded, so a Conflict doesn't prove that no solution exists.
func Solve(s *spec.Spec, goal Goal) ([]Change, *Conflict) {
	m := newModel(s, goal)
	for i, pass := range passes {
		if goal.Quick && i == 0 {
			continue // the first pass looks for the smallest changes
		}
		if found, ok := m.search(pass); ok {
			return m.changes(m.trim(found)), nil
		}
	}
	return nil, newConflict(s, m.blockers)
}

// Assignments formats changes as the PATH=VALUE arguments of `resgen set`. environment is that command's --env, or "" if it has none.
func Assignments(changes []Change, environment string) []string {
	words := make([]string, len(changes))
	for i, change := range changes {
		if change.Environment == environment {
			change.Environment = ""
		}
		words[i] = change.FullPath() + "=" + change.To
	}
	return words
}

// Differences lists the settings whose value in fitted is new or differs from the one in s.
func Differences(s, fitted *spec.Spec) (changes []Change) {
	for _, c := range fitted.All() {
		for _, key := range c.GivenKeys() {
			if ref := RefOf(c, key); c != fitted.Project && s.Component(ref).Text(key) != c.Text(key) {
				changes = append(changes, newChange(s, ref, c.Text(key)))
			}
		}
	}
	return changes
}
