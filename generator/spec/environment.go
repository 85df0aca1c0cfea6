package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
)

// EnvironmentsKey is the manifest's key for environments, and the first part of an override's path.
const EnvironmentsKey = "environments"

// MaxEnvironments bounds the work of a command, which validates and renders each environment.
const MaxEnvironments = 100

// Environment is a named set of overrides, such as "prod". Each component holds its own overrides.
type Environment struct {
	Name string
	At   Origin
}

// EnvironmentPath is the path of a setting's override in an environment.
func EnvironmentPath(environment, path string) string {
	return EnvironmentsKey + "." + environment + "." + path
}

// EnvFile returns the name of the generated file with an environment's variables. An empty name gives the file of the base
// values, which have no overrides.
func EnvFile(environment string) string {
	if environment == "" {
		return "service.env"
	}
	return "service." + environment + ".env"
}

// IsEnvironmentPath reports whether a path is under "environments".
func IsEnvironmentPath(path string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(path), ".")
	return strings.EqualFold(first, EnvironmentsKey)
}

// EnvironmentNamePattern matches a name that is valid in a path, a file name and a Compose project's name.
const EnvironmentNamePattern = `^[a-z]([a-z0-9-]{0,28}[a-z0-9])?$`

var environmentName = regexp.MustCompile(EnvironmentNamePattern)

// CheckEnvironmentName says what is wrong with an environment's name.
func CheckEnvironmentName(name string) error {
	switch {
	case !environmentName.MatchString(name):
		return fmt.Errorf("%q can't name an environment; use up to 30 lower-case letters, digits and hyphens, starting with a letter, such as prod", name)
	case slices.Contains(SectionKeys(), name):
		return fmt.Errorf("%q is a section, where an environment's name belongs; write %s", name, EnvironmentPath("NAME", name))
	}
	return nil
}

// Environments lists the environments in the order that they were added.
func (s *Spec) Environments() []Environment { return s.environments }

// EnvironmentNames lists the environments' names, sorted.
func (s *Spec) EnvironmentNames() []string {
	var all []string
	for _, e := range s.environments {
		all = append(all, e.Name)
	}
	slices.Sort(all)
	return all
}

// AddEnvironment creates an environment, unless it exists.
func (s *Spec) AddEnvironment(name string, at Origin) error {
	if s.RequireEnvironment(name) == nil {
		return nil
	}
	if err := CheckEnvironmentName(name); err != nil {
		return err
	}
	if len(s.environments) == MaxEnvironments {
		return fmt.Errorf("a project can have at most %d environments; remove one", MaxEnvironments)
	}
	s.environments = append(s.environments, Environment{Name: name, At: at})
	return nil
}

// RequireEnvironment returns an error if no environment has this name. The error suggests existing names.
func (s *Spec) RequireEnvironment(name string) error {
	switch existing := s.EnvironmentNames(); {
	case slices.Contains(existing, name):
		return nil
	case len(existing) == 0:
		return fmt.Errorf("there is no environment %q, nor any other; create one with \"resgen set --env NAME PATH=VALUE\"", name)
	default:
		return fmt.Errorf("there is no environment %q; %s", name, names.Hint(name, existing))
	}
}

// RemoveEnvironment drops an environment and its overrides.
func (s *Spec) RemoveEnvironment(name string) {
	s.environments = slices.DeleteFunc(s.environments, func(e Environment) bool { return e.Name == name })
	for _, c := range s.All() {
		maps.DeleteFunc(c.overrides, func(id overrideID, _ Value) bool { return id.environment == name })
	}
}

type overrideID struct{ environment, key string }

// Override is one setting's value in one environment.
type Override struct {
	Environment string
	Component   *Component
	Key         string
	Value
}

// Path is how the manifest and --set name the override.
func (o Override) Path() string {
	return EnvironmentPath(o.Environment, pathOf(o.Component.ref(o.Key)))
}

// Canonical is the value in its canonical spelling, or as it was typed if it is invalid.
func (o Override) Canonical() string {
	if s := o.Component.Setting(o.Key); s != nil {
		if parsed, err := s.Parse(o.Text); err == nil {
			return parsed.Text
		}
	}
	return o.Text
}

// Save records the override without checking it. Its environment must exist.
func (o Override) Save() {
	if o.Component.overrides == nil {
		o.Component.overrides = map[overrideID]Value{}
	}
	o.Component.overrides[overrideID{o.Environment, o.Key}] = o.Value
}

// Drop removes the override, and reports whether there was one.
func (o Override) Drop() bool {
	id := overrideID{o.Environment, o.Key}
	_, existed := o.Component.overrides[id]
	delete(o.Component.overrides, id)
	return existed
}

// Overrides lists a component's overrides in one environment: first those that apply, in package catalog's order, then any that don't.
func (c *Component) Overrides(environment string) []Override {
	var all []Override
	for id, value := range c.overrides {
		if id.environment == environment {
			all = append(all, Override{Environment: environment, Component: c, Key: id.key, Value: value})
		}
	}
	rank := func(o Override) uint { return uint(slices.Index(c.candidates(), c.Setting(o.Key))) } // -1 becomes the largest
	slices.SortFunc(all, func(a, b Override) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.Key, b.Key))
	})
	return all
}

// Overrides lists every override, environment by environment.
func (s *Spec) Overrides() (all []Override) {
	for _, e := range s.environments {
		for _, c := range s.All() {
			all = append(all, c.Overrides(e.Name)...)
		}
	}
	return all
}

// LocateOverride resolves a path such as "environments.prod.process.port". The environment needn't exist.
func (s *Spec) LocateOverride(path string) (Override, error) {
	parts := strings.SplitN(strings.TrimSpace(path), ".", 3)
	if len(parts) < 3 {
		return Override{}, fmt.Errorf("%q is not a path; write %s", path, EnvironmentPath("NAME", "SECTION.NAME.SETTING"))
	}
	if err := CheckEnvironmentName(parts[1]); err != nil {
		return Override{}, err
	}
	c, key, err := s.Locate(parts[2])
	return Override{Environment: parts[1], Component: c, Key: key}, err
}

// Override records a value at a path under "environments", and creates the environment if it is new.
func (s *Spec) Override(path string, value Value) error {
	o, err := s.LocateOverride(path)
	if err == nil {
		err = s.AddEnvironment(o.Environment, value.At)
	}
	if err == nil {
		o.Value = value
		o.Save()
	}
	return err
}

// InEnvironment returns a copy of the spec with an environment's overrides in place of the base values.
// The copy has no environments of its own. Overrides of settings that can't be overridden are left out.
func (s *Spec) InEnvironment(name string) *Spec {
	resolved := s.Clone()
	resolved.environments, resolved.environment = nil, name
	for _, c := range resolved.All() {
		applied := map[overrideID]Value{}
		for _, o := range c.Overrides(name) {
			if c.CheckOverridable(o.Key) == nil {
				applied[overrideID{name, o.Key}] = o.Value
				c.Set(o.Key, o.Value)
			}
		}
		c.overrides = applied
	}
	return resolved
}

// Environment is the name that InEnvironment was given, or empty for the base.
func (s *Spec) Environment() string { return s.environment }

// IsOverridden reports whether the environment overrides a setting. The component must come from the result of InEnvironment.
func (c *Component) IsOverridden(key string) bool {
	_, overridden := c.overrides[overrideID{c.spec.environment, key}]
	return overridden
}

// CheckOverridable says why an environment can't have its own value of a setting.
func (c *Component) CheckOverridable(key string) error {
	switch s := c.Setting(key); {
	case s == nil || s.Place == catalog.Environment:
		return c.Check(key, "")
	case s.TurnsOn && !c.Named(key):
		return fmt.Errorf("turns on code that every environment shares; set %s for all of them first, and then override its value here", c.Path(key))
	case c.Section.Overridable(s):
		return nil
	case c.Section == catalog.Deploy:
		return fmt.Errorf("decides which resources are deployed, so it is the same in every environment; remove it, or set %s for all of them", c.Path(key))
	default:
		return fmt.Errorf("changes the generated code, which every environment shares; remove it, or set %s for all of them", c.Path(key))
	}
}

// validateEnvironments reports invalid overrides, and settings that only an override has made necessary.
func (s *Spec) validateEnvironments() (problems Problems) {
	for _, e := range s.environments {
		resolved, before := s.InEnvironment(e.Name), len(problems)
		for _, c := range s.All() {
			for _, o := range c.Overrides(e.Name) {
				if err := o.check(resolved.Component(c.ref(o.Key))); err != nil {
					problems = append(problems, Problem{At: o.At, Path: o.Path(), Message: err.Error(), Environment: e.Name})
				}
				if len(problems) >= MaxProblems {
					return problems
				}
			}
		}
		if len(problems) > before {
			continue
		}
		for _, q := range resolved.Missing() {
			cause := q.Setting.NeededWhen
			if base := s.Component(q.Component.ref(q.Setting.Key)); (Question{base, q.Setting}).Open() {
				continue // the setting is missing from the base values too, and is reported there
			}
			problems = append(problems, Problem{
				At: q.Component.values[cause].At, Path: EnvironmentPath(e.Name, q.Path()), Environment: e.Name,
				Message: fmt.Sprintf("is missing (%s), and is needed since %s is %s; give it for %s, or for every environment",
					q.Setting.Help, cause, q.Component.Text(cause), e.Name),
			})
		}
	}
	return problems
}

// check says what is wrong with the override. Its argument is the component as the override's environment sees it.
func (o Override) check(resolved *Component) error {
	c := o.Component
	if err := c.CheckOverridable(o.Key); err != nil {
		return err
	}
	if err := resolved.Check(o.Key, o.Text); err != nil {
		return err
	}
	// The binary embeds the list of optional variables that it requires, and every environment runs the same binary.
	if s := c.Setting(o.Key); s != nil && s.Optional && !s.TurnsOn && o.Canonical() == catalog.Deferred && c.Text(o.Key) != catalog.Deferred {
		return errors.New("is optional, so a blank would turn it off without warning; give a value here, or set " + c.Path(o.Key) + " to env for every environment")
	}
	return nil
}

// InEnvironmentPrefix starts the message about a rule that is broken in one environment.
func InEnvironmentPrefix(name string) string { return "in the environment " + name + ", " }
