package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Deferred is the value that leaves a variable to be set at deploy time.
const Deferred = "env"

// Place says where a setting's value lives.
type Place int

const (
	// Variable is in the manifest and in service.env, and the process reads it from its environment.
	Variable Place = iota
	// Structure is in the manifest, and decides which code is generated. The process doesn't read it.
	Structure
	// Environment is an address or a secret, which only the deployment knows.
	Environment
)

// Setting is one question that resgen may ask.
type Setting struct {
	Key   string
	Type  setting.Type
	Place Place
	Group Group
	// Help says what the setting does, and Advice how to choose it. Each is a phrase that fits one line.
	Help, Advice string

	Choices []Choice           // if set, the only values
	Link    *Link              // if set, the value names another component
	Check   func(string) error // syntax beyond the type's
	// List marks text with commas between its items, which a manifest may also give as a YAML list.
	List bool

	// Default is for choices only: a number never has one.
	Default string
	// Optional settings turn a feature on, and are never asked for unprompted.
	Optional bool
	// TurnsOn marks an optional setting whose presence in the manifest, with any value, adds a feature's code and
	// variables to the project. Declare one with the function feature.
	TurnsOn bool
	// AlwaysPrompt marks an optional setting that changes so much that the interview asks for it all the same.
	AlwaysPrompt bool
	// NeededWhen names a number of the same component. While that is zero, this setting can't matter.
	NeededWhen string
	// Applies limits the setting to some components. It may look at choices and at which keys are named, never at numbers,
	// because the generated Go must not depend on those.
	Applies func(Answers) bool

	Offers []Offer
	// OfferCeiling, if above zero, is the largest value that the interview offers to copy from a component of another kind.
	OfferCeiling float64
	// Derive computes a value to offer from earlier answers.
	Derive func(Answers) (Offer, bool)
}

// Choice is one value of a closed set.
type Choice struct{ Value, Help string }

// Link describes the components that a setting may name.
type Link struct {
	Section string
	Noun    string
	Accepts func(*Kind) bool // nil accepts every kind
}

// Offer is a value that the user may take, and where it comes from.
type Offer struct {
	Value, Source string
	// Library marks a documented default of a library in use, which --library-defaults applies.
	Library bool
}

// Answers is a component as far as it has been described.
type Answers interface {
	// Text is the value given or the default, and empty if there is neither.
	Text(key string) string
	// Named reports whether the setting has an answer, whatever its value.
	Named(key string) bool
	// Budget holds the component's known numbers.
	Budget() *budget.Component
	// Others lists the components of a section.
	Others(section string) []Answers
}

// Parse checks a value and returns it in its canonical spelling.
func (s *Setting) Parse(text string) (setting.Value, error) {
	trimmed := strings.TrimSpace(text)
	if s.Place == Variable && strings.EqualFold(trimmed, Deferred) {
		return setting.Value{Text: Deferred}, nil
	}
	if len(s.Choices) > 0 {
		values := s.ChoiceValues()
		if i := slices.IndexFunc(values, func(v string) bool { return strings.EqualFold(v, trimmed) }); i >= 0 {
			return setting.Value{Text: values[i]}, nil
		}
		return setting.Value{}, fmt.Errorf("%q is not available; %s", trimmed, names.Hint(trimmed, values))
	}
	if s.Check != nil {
		if err := s.Check(trimmed); err != nil {
			return setting.Value{}, err
		}
	}
	return s.Type.Parse(trimmed)
}

// ChoiceValues lists the values of a closed set.
func (s *Setting) ChoiceValues() []string {
	values := make([]string, len(s.Choices))
	for i, choice := range s.Choices {
		values[i] = choice.Value
	}
	return values
}

// Placeholder stands for the value in usage text.
func (s *Setting) Placeholder() string {
	switch {
	case len(s.Choices) > 0:
		return strings.Join(s.ChoiceValues(), "|")
	case s.Link != nil:
		return "NAME[:KIND]"
	case s.Type == setting.Bool:
		return "true|false"
	default:
		return strings.ToUpper(strings.TrimSuffix(string(s.Type), "-or-zero"))
	}
}

// Kinds lists the kinds that the link may name.
func (l *Link) Kinds() []*Kind {
	return slices.DeleteFunc(slices.Clone(SectionByKey(l.Section).Kinds), func(kind *Kind) bool {
		return l.Accepts != nil && !l.Accepts(kind)
	})
}

// IsFact reports whether a setting describes the service or its platform, so that only the user can know its value.
// The process reads kill-deadline, but the platform decides it.
func (s *Setting) IsFact() bool { return s.Group == Facts || s.Key == setting.KeyKillDeadline }

// Find returns the first of the settings that has a key, or nil.
func Find(settings []*Setting, key string) *Setting {
	for _, s := range settings {
		if s.Key == key {
			return s
		}
	}
	return nil
}

// with returns a copy of a shared setting, changed for one kind.
func (s *Setting) with(change func(*Setting)) *Setting {
	changed := *s
	change(&changed)
	return &changed
}

// offering returns a copy that makes this offer first.
func (s *Setting) offering(offer Offer) *Setting {
	return s.with(func(s *Setting) { s.Offers = append([]Offer{offer}, s.Offers...) })
}

// advising returns a copy with other advice.
func (s *Setting) advising(advice string) *Setting {
	return s.with(func(s *Setting) { s.Advice = advice })
}

// optional returns a copy that needs no answer.
func (s *Setting) optional() *Setting { return s.with(func(s *Setting) { s.Optional = true }) }

// matching returns a Check that text matches a pattern. The complaint follows the quoted text in its error.
func matching(pattern, complaint string) func(string) error {
	compiled := lazyregexp.New(pattern)
	return func(text string) error {
		if !compiled.MatchString(text) {
			return fmt.Errorf("%q %s", text, complaint)
		}
		return nil
	}
}

// checkEach returns the error of the first item that fails a check.
func checkEach(items []string, check func(string) error) error {
	for _, item := range items {
		if err := check(item); err != nil {
			return err
		}
	}
	return nil
}
