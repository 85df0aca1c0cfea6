// Package fit finds round values for some of a spec's numbers, so that the validation rules hold while the rest stay as they are.
//
// It knows no rule's formula. It runs the rules on trial values, so a new rule needs no code here.
package fit

import (
	"strings"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
)

// Goal says which numbers may change, and which rules must then hold.
type Goal struct {
	Movable func(budget.Ref) bool
	// Required reports whether a finding must be resolved. Findings that the manifest waives never reach it.
	Required func(budget.Finding) bool
	// Quick accepts any values that fit, and gives up sooner in a large project. It is for a search that every command makes.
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

// Conflict is the reason that no values were found.
type Conflict struct {
	// Values are the numbers that may not change and take part in the rules that stayed broken, as PATH=VALUE.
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

// Solve returns changes that meet the goal, and leaves s as it is. It prefers few, small and round changes, and none of
// those that it returns can be left out. The search is deterministic and bounded, so a conflict means that it found no
// values, which isn't a proof that there are none.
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

// Assignments writes changes as the arguments of `resgen set`, whose --env is the environment, or absent if that is empty.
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

// Differences lists the numbers that fitted has, and that s lacks or has another value for.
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
