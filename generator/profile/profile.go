// Package profile reads, writes and applies a profile: a file of the timeouts, retry counts and limits that a team has
// agreed on, by kind of component.
package profile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
)

// unset is the value which says that an optional setting isn't set.
const unset = "none"

// Profile holds a team's agreed values for numeric settings.
type Profile struct {
	// File is the path as the user gave it.
	File   string
	blocks []*block
}

// block holds the values for one kind. If component is set, it holds only the values in which that component differs from its kind.
type block struct {
	kind      kind
	component string
	// comment says which components the values came from.
	comment string
	// values are by key. Each one's Note is the comment beside it.
	values map[string]spec.Value
}

func (p *Profile) find(k kind, component string) *block {
	for _, b := range p.blocks {
		if b.kind == k && names.Package(b.component) == names.Package(component) {
			return b
		}
	}
	return nil
}

// blocksFor returns the blocks that apply to a component, the one with its name first.
func (p *Profile) blocksFor(c *spec.Component) []*block {
	k, known := kindOf(c)
	if !known {
		return nil
	}
	return slices.DeleteFunc([]*block{p.find(k, c.Name), p.find(k, "")}, func(b *block) bool { return b == nil })
}

func (p *Profile) lookup(c *spec.Component, s *catalog.Setting) (spec.Value, bool) {
	for _, b := range p.blocksFor(c) {
		if value, found := b.values[s.Key]; found && checkShareable(c.Section, s) == nil {
			return value, true
		}
	}
	return spec.Value{}, false
}

// Answer implements spec.Profile.
func (p *Profile) Answer(q spec.Question) (spec.Value, bool) {
	value, found := p.lookup(q.Component, q.Setting)
	if !found || value.Text == unset {
		return spec.Value{}, false
	}
	value.Note = p.notePrefix() + strconv.Itoa(value.At.Line)
	return value, true
}

// notePrefix starts the source comment of a value from the profile. It leaves out the file's folder, so that a manifest is
// the same on every machine.
func (p *Profile) notePrefix() string { return "profile " + filepath.Base(p.File) + ":" }

// Lacks returns a message if the profile has no values for a component's kind. It is empty if the profile has some, or if
// the kind needs none.
func (p *Profile) Lacks(c *spec.Component) string {
	k, known := kindOf(c)
	if !known || len(shareableSettings(c)) == 0 || len(p.blocksFor(c)) > 0 {
		return ""
	}
	var others []string
	for _, b := range p.blocks {
		if b.kind.section == k.section && b.component == "" {
			others = append(others, b.kind.String())
		}
	}
	if len(others) == 0 {
		return fmt.Sprintf("has no numbers under %s, for %s", k, c)
	}
	return fmt.Sprintf("has no numbers under %s, for %s (those under %s are for another kind)", k, c, strings.Join(others, " and "))
}

// Gap returns a message that lists the component's missing numeric settings for which the profile has no value. It is
// empty if there are none.
func (p *Profile) Gap(c *spec.Component) string {
	var open []string
	for _, s := range shareableSettings(c) {
		q := spec.Question{Component: c, Setting: s}
		if _, answered := p.Answer(q); q.Open() && !answered {
			open = append(open, s.Key)
		}
	}
	k, known := kindOf(c)
	if !known || len(open) == 0 {
		return ""
	}
	return cmp.Or(p.Lacks(c), fmt.Sprintf("has no %s under %s, for %s", strings.Join(open, ", "), k, c))
}

// Departure is a setting whose value isn't the profile's.
type Departure struct {
	spec.Question
	// Agreed is the profile's value. Its Text is empty if the profile says that the setting isn't set.
	Agreed spec.Value
}

// Departures lists the component's settings that differ from the profile. It skips settings that the profile doesn't mention.
func (p *Profile) Departures(c *spec.Component) (departures []Departure) {
	for _, s := range shareableSettings(c) {
		agreed, found := p.lookup(c, s)
		if !found || sameValue(s, agreed.Text, cmp.Or(c.Text(s.Key), unset)) {
			continue
		}
		if agreed.Text == unset {
			agreed.Text = ""
		}
		departures = append(departures, Departure{spec.Question{Component: c, Setting: s}, agreed})
	}
	return departures
}

// sameValue reports whether two values are equal in any spelling, as 1m and 60s are.
func sameValue(s *catalog.Setting, a, b string) bool {
	first, firstErr := s.Type.Parse(a)
	second, secondErr := s.Type.Parse(b)
	return a == b || firstErr == nil && secondErr == nil && first.Number == second.Number
}
