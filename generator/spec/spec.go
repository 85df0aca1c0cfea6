// Package spec holds a service's description while it is gathered from flags, the manifest (resgen.yaml) and the
// interactive setup. It reports what is missing from the description or wrong with it.
package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/setting"
)

// Spec is a whole or partial description. It keeps values as they were typed, so that Validate can report them all.
type Spec struct {
	Project, Process *Component
	// Keep lists the generated files that the user has taken over from resgen, as slash-separated paths.
	Keep []Value
	// Waivers holds the reason for each waived check, by the check's id.
	Waivers map[string]Value
	// ModuleOffers, if set, lists the values for a setting that were found in the user's own Go code. They are suggested,
	// never applied.
	ModuleOffers func(Question) []catalog.Offer
	// Documents reads the OpenAPI documents that clients name. Without it they aren't validated, and can't be rendered.
	Documents Documents

	named  []*Component
	byName map[string]*Component // by names.Package, which is the same for every spelling of a name
	// environments is empty, and environment is set, in the result of InEnvironment.
	environments []Environment
	environment  string
	// changes counts edits, so that components can tell when what they cached is stale.
	changes int
}

// Value is the value of one setting.
type Value struct {
	Text string
	At   Origin
	// Note gives the source of a suggested value that the user accepted. It becomes a comment in the manifest.
	Note string
}

// ProposedNote is the prefix of Note for a value that package proposal computed and the user accepted.
const ProposedNote = "proposed: "

// Proposed reports whether the value was accepted from a proposal, so that a new proposal may replace it.
func (v Value) Proposed() bool { return strings.HasPrefix(v.Note, ProposedNote) }

// Origin is where a value was given: a place in a file, or a flag. It is zero for a value from the interactive setup.
type Origin struct {
	File         string
	Line, Column int
	Flag         string
	// InProfile is set if File is the one given to --profile.
	InProfile bool
}

func (o Origin) String() string {
	if o.Line > 0 {
		return fmt.Sprintf("%s:%d", o.File, o.Line)
	}
	return o.File + o.Flag
}

// New returns an empty description.
func New() *Spec {
	s := &Spec{byName: map[string]*Component{}, Waivers: map[string]Value{}}
	s.Project, s.Process = s.newComponent(catalog.Project, "", Origin{}), s.newComponent(catalog.Process, "", Origin{})
	return s
}

func (s *Spec) newComponent(section *catalog.Section, name string, at Origin) *Component {
	return &Component{Section: section, Name: name, At: at, spec: s, values: map[string]Value{}}
}

// Name is the project's name.
func (s *Spec) Name() string { return s.Project.Text(setting.KeyName) }

// Module is the project's module path.
func (s *Spec) Module() string { return s.Project.Text(setting.KeyModule) }

// Add creates a component, or returns the existing one with exactly this name and section. It rejects a name that can't be
// a Go package name, or that would give the same package name as another component's.
func (s *Spec) Add(section *catalog.Section, name string, at Origin) (*Component, error) {
	if section.NamedByKind() {
		kind := section.KindNamed(name)
		if kind == nil {
			return nil, fmt.Errorf("%q is not a kind of %s; %s", name, section.Noun, names.Hint(name, section.KindNames()))
		}
		name = kind.Name
	}
	if err := names.CheckComponent(name, section.Noun); err != nil {
		return nil, err
	}
	if section.Role && names.Package(name) == "api" {
		return nil, fmt.Errorf("the name %q can't be used, since ROLE=api means the HTTP API; try %q", name, "api-"+section.Noun)
	}
	other, exists := s.byName[names.Package(name)]
	switch {
	case !exists:
		c := s.newComponent(section, name, at)
		s.insert(c)
		return c, nil
	case other.Section == section && other.Name == name:
		return other, nil
	case section.NamedByKind():
		return nil, fmt.Errorf("%s has the name that this %s needs; give the %s another one", other, section.Noun, other.Section.Noun)
	default:
		return nil, fmt.Errorf("%s %q and %s would both be %s in Go; give one of them another name",
			section.Noun, name, other, names.Field(other.Name))
	}
}

func (s *Spec) insert(c *Component) {
	s.named = append(s.named, c)
	s.byName[names.Package(c.Name)] = c
	s.changes++
}

// Remove removes a named component and its overrides. References to it are left for Validate to report.
func (s *Spec) Remove(c *Component) {
	s.named = slices.DeleteFunc(s.named, func(other *Component) bool { return other == c })
	delete(s.byName, names.Package(c.Name))
	s.changes++
}

// Find returns the component that a name refers to in any spelling, or nil.
func (s *Spec) Find(name string) *Component { return s.byName[names.Package(strings.TrimSpace(name))] }

// In lists a section's components in the order that they were added.
func (s *Spec) In(section *catalog.Section) []*Component {
	switch section {
	case catalog.Project:
		return []*Component{s.Project}
	case catalog.Process:
		return []*Component{s.Process}
	}
	var found []*Component
	for _, c := range s.named {
		if c.Section == section {
			found = append(found, c)
		}
	}
	return found
}

// All lists the project, the process and every named component, section by section.
func (s *Spec) All() []*Component {
	var all []*Component
	for _, section := range catalog.Sections {
		all = append(all, s.In(section)...)
	}
	return all
}

// Sorted lists a section's components by name, so that what is generated doesn't depend on the order of adding.
func (s *Spec) Sorted(section *catalog.Section) []*Component {
	return slices.SortedFunc(slices.Values(s.In(section)), func(a, b *Component) int { return strings.Compare(a.Name, b.Name) })
}

// Clone returns an independent copy.
func (s *Spec) Clone() *Spec {
	clone := new(*s)
	clone.Keep, clone.Waivers, clone.environments = slices.Clone(s.Keep), maps.Clone(s.Waivers), slices.Clone(s.environments)
	clone.Project, clone.Process = s.Project.copyFor(clone), s.Process.copyFor(clone)
	clone.named, clone.byName = nil, map[string]*Component{}
	for _, c := range s.named {
		clone.insert(c.copyFor(clone))
	}
	return clone
}

// Lookup is Find within one section. Its error suggests existing names.
func (s *Spec) Lookup(section *catalog.Section, name string) (*Component, error) {
	if c := s.Find(name); c != nil && c.Section == section {
		return c, nil
	}
	existing := namesOf(s.In(section))
	if len(existing) == 0 {
		return nil, fmt.Errorf("there is no %s %q; add it first", section.Noun, name)
	}
	return nil, fmt.Errorf("there is no %s %q; %s", section.Noun, name, names.Hint(name, existing))
}

func namesOf(components []*Component) (all []string) {
	for _, c := range components {
		all = append(all, c.Name)
	}
	return all
}

// SectionKeys lists the sections that a manifest or a path can name.
func SectionKeys() []string {
	var keys []string
	for _, section := range catalog.Sections {
		if section != catalog.Project {
			keys = append(keys, section.Key)
		}
	}
	return keys
}
