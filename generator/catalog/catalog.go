// Package catalog declares every setting and every kind of component, once. A component is a named part of a service, such
// as a client, a broker or a consumer.
//
// Command-line flags, prompts, the manifest (resgen.yaml), environment variable names, the generated config and the
// reference page all derive from it. Each kind has one file here, and one entry in its section's list of kinds.
package catalog

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Sections are in the manifest's order. A component can refer only to components of its own section or an earlier one.
var Sections = []*Section{Project, Process, Clients, FlagSources, Flags, Brokers, Consumers, Publishers, Webhooks, Routes, Idempotency, Jobs, Sagas, Deploy}

// SectionByKey returns nil for an unknown key.
func SectionByKey(key string) *Section {
	for _, section := range Sections {
		if section.Key == key {
			return section
		}
	}
	return nil
}

// Named lists the sections that hold named components.
func Named() []*Section {
	var named []*Section
	for _, section := range Sections {
		if !section.Single {
			named = append(named, section)
		}
	}
	return named
}

// Section is a part of the manifest, such as "clients".
type Section struct {
	Key     string // in the manifest and in paths
	Noun    string // in commands and messages
	Summary string
	// Single marks a section that holds settings directly, as "process" does. The others hold named components.
	Single bool
	// KindKey is the setting that selects among Kinds. Without one, the section has exactly one kind.
	KindKey, KindHelp string
	Kinds             []*Kind
	Settings          []*Setting // the settings that all kinds have
	// Role marks a section of background components. The environment variable ROLE selects which of them a process runs.
	Role bool
}

// Kind is one variety of a section's components: a dependency kind, a broker, an idempotency mode.
type Kind struct {
	Name, Summary string
	Settings      []*Setting
	// LinkedSettings holds the settings that this kind adds to components that refer to it, by their section's key. For
	// example, a broker adds the setting lease to its consumers.
	LinkedSettings map[string][]*Setting
	// Store marks a database client that can hold resgen's own tables, such as an inbox or an outbox.
	Store bool
	// Remote marks a client of another service's API, as opposed to a database or a cache.
	Remote bool
	// Rules check settings against the kind's own limits. The generated process imports the same rules from the package Code.Rules.
	Rules []budget.Rule
	Code  Code
	// Deploy is what the kind adds to the deployment files.
	Deploy Deployment
}

// Code says which packages implement a kind. Packages are named by their path below a project's internal/platform.
type Code struct {
	// Package has the kind's Settings and its constructor.
	Package string
	// Driver is the package with a store's Driver function.
	Driver string
	// SpecFields returns the fields of the client's Spec struct in the generated code, other than its name.
	SpecFields func(Answers) map[string]any
	// Rules is the package that declares the kind's rules, in a variable named Rules.
	Rules string
	// ReaderRules is set if that package also declares a variable ReaderRules, which only a service with several consumers needs.
	ReaderRules bool
	// TestKit is the package of test suites that the generated project's tests call.
	TestKit string
	// ServerTestKit is the package that repeats a store's tests on a real server. TestKit runs them on SQLite.
	ServerTestKit string
	Fake          Fake
	// Stub is the template of the file that resgen writes once for the user to edit, by its path below templates/.
	Stub string
}

// Identifier is a value of Code.SpecFields that names a variable of Code.Package.
type Identifier string

// Fake is what `make run` and the generated tests use in the place of a real server.
type Fake struct {
	Package, Func string
	// ReplacesDriver marks a fake that replaces the kind's driver, since it doesn't speak the real protocol.
	ReplacesDriver bool
}

// Kind finds a kind by name, or returns nil.
func (s *Section) Kind(name string) *Kind {
	if s.KindKey == "" {
		return s.Kinds[0]
	}
	for _, kind := range s.Kinds {
		if strings.EqualFold(kind.Name, strings.TrimSpace(name)) {
			return kind
		}
	}
	return nil
}

// NamedByKind reports whether a component's name says what kind it is, so that there is at most one of each.
func (s *Section) NamedByKind() bool { return s.KindKey == "" && len(s.Kinds) > 1 }

// KindNamed finds a kind by its name in any spelling, or returns nil.
func (s *Section) KindNamed(name string) *Kind {
	for _, kind := range s.Kinds {
		if kind.Name == names.Package(strings.TrimSpace(name)) {
			return kind
		}
	}
	return nil
}

// KindNames lists the section's kinds.
func (s *Section) KindNames() []string {
	var all []string
	for _, kind := range s.Kinds {
		all = append(all, kind.Name)
	}
	return all
}

// KindSetting returns the setting that selects the kind. It is nil for a section with no KindKey.
func (s *Section) KindSetting() *Setting {
	if s.KindKey == "" {
		return nil
	}
	choices := make([]Choice, len(s.Kinds))
	for i, kind := range s.Kinds {
		choices[i] = Choice{Value: kind.Name, Help: kind.Summary}
	}
	return &Setting{Key: s.KindKey, Type: setting.Text, Place: Structure, Group: Setup, Help: s.KindHelp, Choices: choices}
}

// AllSettings lists every setting that some component of the section can have. A key appears more than once if several
// kinds declare it.
func (s *Section) AllSettings() []*Setting {
	var all []*Setting
	if kind := s.KindSetting(); kind != nil {
		all = append(all, kind)
	}
	all = append(all, s.Settings...)
	for _, kind := range s.Kinds {
		all = append(all, kind.Settings...)
	}
	return InOrder(append(all, s.LinkedSettings()...))
}

// LinkedSettings lists the settings that other components, such as a consumer's broker, can add to the section's components.
func (s *Section) LinkedSettings() (all []*Setting) {
	for _, other := range Sections {
		for _, kind := range other.Kinds {
			all = append(all, kind.LinkedSettings[s.Key]...)
		}
	}
	return all
}

// Setting returns the first of AllSettings that has a key, or nil.
func (s *Section) Setting(key string) *Setting { return Find(s.AllSettings(), key) }

// Overridable reports whether an environment, such as prod, may override a setting of the section. All environments run the same
// binary on the same set of resources, so a setting that changes the generated code or the resources can't be overridden.
func (s *Section) Overridable(one *Setting) bool {
	switch {
	case one.Place != Structure:
		return one.Place == Variable
	case s == Deploy && slices.Contains([]string{setting.KeyImage, setting.KeyIngress, setting.KeyPlan, setting.KeyServiceBusNamespace}, one.Key):
		return true
	case one.Key == setting.KeyAlertSelector:
		return true
	default:
		return one.Type.IsNumber() // numeric settings are never written into the generated Go
	}
}
