package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
)

// is returns the condition that a choice has one of the values.
func is(key string, values ...string) func(Answers) bool {
	return func(a Answers) bool { return slices.Contains(values, a.Text(key)) }
}

// named returns the condition that the manifest names a setting, with any value.
func named(key string) func(Answers) bool {
	return func(a Answers) bool { return a.Named(key) }
}

func not(condition func(Answers) bool) func(Answers) bool {
	return func(a Answers) bool { return !condition(a) }
}

// when returns a copy of the setting that also requires the condition in order to apply.
func (s *Setting) when(condition func(Answers) bool) *Setting {
	return s.with(func(narrowed *Setting) {
		narrowed.Applies = func(a Answers) bool { return condition(a) && (s.Applies == nil || s.Applies(a)) }
	})
}

// only is when for several settings.
func only(condition func(Answers) bool, settings ...*Setting) []*Setting {
	narrowed := make([]*Setting, len(settings))
	for i, s := range settings {
		narrowed[i] = s.when(condition)
	}
	return narrowed
}

// feature returns a setting that turns a feature on by being named, and the settings that apply only then.
func feature(first *Setting, others ...*Setting) []*Setting {
	first = first.with(func(s *Setting) { s.Optional, s.TurnsOn = true, true })
	return append([]*Setting{first}, only(named(first.Key), others...)...)
}

// linked returns the component of a section that one of a's settings names, or an empty component.
func linked(a Answers, key, section string) *budget.Component {
	for _, other := range a.Others(section) {
		if c := other.Budget(); c.Name == a.Text(key) {
			return c
		}
	}
	return &budget.Component{}
}
