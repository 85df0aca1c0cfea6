package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
)

// hasValue returns the condition that a setting has one of the values.
func hasValue(key string, values ...string) func(Answers) bool {
	return func(a Answers) bool { return slices.Contains(values, a.Text(key)) }
}

// isSet returns the condition that the manifest has a setting, with any value.
func isSet(key string) func(Answers) bool {
	return func(a Answers) bool { return a.Named(key) }
}

func not(condition func(Answers) bool) func(Answers) bool {
	return func(a Answers) bool { return !condition(a) }
}

// when returns a copy of the setting that applies only if the condition is true too.
func (s *Setting) when(condition func(Answers) bool) *Setting {
	return s.with(func(narrowed *Setting) {
		narrowed.Applies = func(a Answers) bool { return condition(a) && (s.Applies == nil || s.Applies(a)) }
	})
}

// onlyWhen calls Setting.when on each of the settings.
func onlyWhen(condition func(Answers) bool, settings ...*Setting) []*Setting {
	narrowed := make([]*Setting, len(settings))
	for i, s := range settings {
		narrowed[i] = s.when(condition)
	}
	return narrowed
}

// optionalFeature returns the settings of a feature. Giving first any value turns the feature on, and the others apply only then.
func optionalFeature(first *Setting, others ...*Setting) []*Setting {
	first = first.with(func(s *Setting) { s.Optional, s.TurnsOn = true, true })
	return append([]*Setting{first}, onlyWhen(isSet(first.Key), others...)...)
}

// linked returns the component that a's setting key refers to, such as its store. It returns an empty component if there is none.
func linked(a Answers, key, section string) *budget.Component {
	for _, other := range a.Others(section) {
		if c := other.Budget(); c.Name == a.Text(key) {
			return c
		}
	}
	return &budget.Component{}
}
