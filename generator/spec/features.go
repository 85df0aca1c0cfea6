package spec

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog"
)

// Uses reports whether a setting applies and has a value. For a setting with TurnsOn, that means that its feature is on.
func (c *Component) Uses(key string) bool { return c.Named(key) && c.Setting(key) != nil }

// Reads reports whether the process reads a setting of the component from an environment variable.
func (c *Component) Reads(s *catalog.Setting) bool {
	return s.Place != catalog.Structure && (!s.TurnsOn || c.Named(s.Key))
}

// CanTurnOn reports whether the feature that key turns on is off, and every setting that has a value would still apply with it on.
func (c *Component) CanTurnOn(key string) bool {
	if c.Named(key) || c.Setting(key) == nil {
		return false
	}
	applied := slices.DeleteFunc(c.GivenKeys(), func(given string) bool { return c.Setting(given) == nil })
	for id := range c.overrides {
		if c.Setting(id.key) != nil {
			applied = append(applied, id.key)
		}
	}
	c.Set(key, Value{Text: catalog.Deferred})
	defer c.Unset(key)
	return !slices.ContainsFunc(applied, func(given string) bool { return c.Setting(given) == nil })
}
