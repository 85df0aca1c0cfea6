package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/budget"
)

// Component is the project, the process, or one named part of the service.
type Component struct {
	Section *catalog.Section
	Name    string // empty for the project and the process
	At      Origin

	spec   *Spec
	values map[string]Value
	// overrides holds the values that differ in an environment.
	overrides map[overrideID]Value
	// settings caches the result of candidates. Any change to the spec's values invalidates it.
	settings []*catalog.Setting
	cachedAt int
	prefix   string // caches Prefix, which validation calls for every setting
}

// copyFor returns a copy of the component that looks up other components in s. It doesn't add the copy to s.
func (c *Component) copyFor(s *Spec) *Component {
	return &Component{Section: c.Section, Name: c.Name, At: c.At, spec: s, values: maps.Clone(c.values), overrides: maps.Clone(c.overrides)}
}

func (c *Component) String() string {
	if c.Section.Single {
		return "the " + c.Section.Noun
	}
	return fmt.Sprintf("%s %q", c.Section.Noun, c.Name)
}

// Path is how the manifest and --set name one of the component's settings.
func (c *Component) Path(key string) string {
	if c.IsOverridden(key) {
		return EnvironmentPath(c.spec.environment, pathOf(c.ref(key)))
	}
	return pathOf(c.ref(key))
}

func (c *Component) ref(key string) budget.Ref {
	return budget.Ref{Section: c.Section.Key, Name: c.Name, Key: key}
}

func pathOf(ref budget.Ref) string {
	if ref.Section == catalog.Project.Key {
		return ref.Key
	}
	return strings.Join(slices.DeleteFunc([]string{ref.Section, ref.Name, ref.Key}, func(part string) bool { return part == "" }), ".")
}

// Prefix returns the prefix of the component's environment variables.
func (c *Component) Prefix() string {
	if c.Section.Single {
		return ""
	}
	if c.prefix == "" {
		c.prefix = names.Variable(c.Name) + "_"
	}
	return c.prefix
}

// Variable returns the environment variable from which the process reads a setting.
func (c *Component) Variable(key string) string {
	return c.Prefix() + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

// Set records a setting's value without checking it.
func (c *Component) Set(key string, value Value) {
	c.values[key] = value
	c.spec.changes++
}

// Unset removes a setting's value.
func (c *Component) Unset(key string) {
	delete(c.values, key)
	c.spec.changes++
}

// Given returns a setting's value as it was typed.
func (c *Component) Given(key string) (Value, bool) {
	value, ok := c.values[key]
	return value, ok
}

// Named reports whether a setting was given, with any value.
func (c *Component) Named(key string) bool {
	_, given := c.values[key]
	return given
}

// GivenKeys lists the keys that have a value: first those that apply, in package catalog's order, then any that don't.
func (c *Component) GivenKeys() []string {
	var keys []string
	for _, s := range c.Settings() {
		if c.Named(s.Key) {
			keys = append(keys, s.Key)
		}
	}
	known := len(keys)
	for _, key := range slices.Sorted(maps.Keys(c.values)) {
		if !slices.Contains(keys[:known], key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Text returns a setting's value in its canonical spelling, or else the default. It is empty if the value is invalid.
func (c *Component) Text(key string) string {
	s := catalog.Find(c.candidates(), key)
	if s == nil {
		return ""
	}
	given, ok := c.values[key]
	if !ok {
		return s.Default
	}
	if linked := c.Linked(key); s.Link != nil && linked != nil {
		return linked.Name
	}
	parsed, _ := s.Parse(given.Text) // Validate reports the error
	return parsed.Text
}

// Kind is nil until a valid kind is given.
func (c *Component) Kind() *catalog.Kind {
	if c.Section.NamedByKind() {
		return c.Section.KindNamed(c.Name)
	}
	return c.Section.Kind(c.values[c.Section.KindKey].Text)
}

// Linked returns the component that a setting such as "store" names, or nil.
func (c *Component) Linked(key string) *Component { return c.spec.Find(c.values[key].Text) }

// candidates lists the settings that may apply: those of the component's section, of its kind, and those added by
// components that it refers to, such as its broker.
func (c *Component) candidates() []*catalog.Setting {
	if c.settings != nil && c.cachedAt == c.spec.changes {
		return c.settings
	}
	var all []*catalog.Setting
	if kind := c.Section.KindSetting(); kind != nil {
		all = append(all, kind)
	}
	all = append(all, c.Section.Settings...)
	if kind := c.Kind(); kind != nil {
		all = append(all, kind.Settings...)
	}
	for _, s := range all {
		if s.Link == nil {
			continue
		}
		if linked := c.Linked(s.Key); linked != nil && linked.Kind() != nil {
			all = append(all, linked.Kind().LinkedSettings[c.Section.Key]...)
		}
	}
	c.settings, c.cachedAt = catalog.InOrder(all), c.spec.changes
	return c.settings
}

// Settings lists the settings that apply, given the values so far, in the order to ask for them.
func (c *Component) Settings() []*catalog.Setting {
	return slices.DeleteFunc(slices.Clone(c.candidates()), func(s *catalog.Setting) bool { return s.Applies != nil && !s.Applies(c) })
}

// Setting returns the setting with this key if it applies, or nil.
func (c *Component) Setting(key string) *catalog.Setting {
	for _, s := range c.candidates() {
		if s.Key == key && (s.Applies == nil || s.Applies(c)) {
			return s
		}
	}
	return nil
}

// SettingsKnown reports whether the component's kind and the kinds of the components that it must refer to are known. Only
// then is Settings complete.
func (c *Component) SettingsKnown() bool {
	if c.Kind() == nil || c == c.spec.Process && c.spec.Project.Kind() == nil {
		return false
	}
	return !slices.ContainsFunc(c.Settings(), func(s *catalog.Setting) bool {
		if s.Link == nil || s.Optional {
			return false
		}
		linked := c.Linked(s.Key)
		return linked == nil || linked.Kind() == nil
	})
}

// Budget returns the component's values in the form that the validation rules read.
func (c *Component) Budget() *budget.Component {
	b := &budget.Component{Section: c.Section.Key, Name: c.Name, Numbers: map[string]float64{}, Choices: map[string]string{}}
	if kind := c.Kind(); kind != nil {
		b.Kind = kind.Name
	}
	for _, s := range c.Settings() {
		switch text := c.Text(s.Key); {
		case text == "" || text == catalog.Deferred:
		case s.Type.IsNumber():
			parsed, _ := s.Type.Parse(text) // Text is empty unless it parses
			b.Numbers[s.Key] = parsed.Number
		default:
			b.Choices[s.Key] = text
		}
	}
	return b
}

// Deferred lists the settings that are left to deploy time, and that the process won't start without.
func (c *Component) Deferred() []string {
	var keys []string
	for _, s := range c.Settings() {
		if c.Text(s.Key) == catalog.Deferred && s.Place == catalog.Variable && (Question{c, s}).HasEffect() {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// Others lists a section's components. Package catalog uses it to decide which settings apply, and to compute suggested values.
func (c *Component) Others(section string) []catalog.Answers {
	var others []catalog.Answers
	for _, other := range c.spec.In(catalog.SectionByKey(section)) {
		others = append(others, other)
	}
	return others
}
