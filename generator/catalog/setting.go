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

// Deferred is the value which means that a setting is read from its environment variable, to be set at deploy time.
const Deferred = "env"

// Place says where a setting's value lives.
type Place int

const (
	// Variable is a setting in the manifest and in service.env. The process reads it from an environment variable.
	Variable Place = iota
	// Structure is a setting in the manifest that decides which code is generated. The process doesn't read it.
	Structure
	// Environment is a setting that is never in the manifest, such as an address or a secret. The deployment sets its
	// environment variable.
	Environment
)

// Setting describes one setting: its type, its help text and when it applies.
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

	// Default is the value if none is given. A numeric setting never has one.
	Default string
	// Optional marks a setting that needs no value. The interactive setup doesn't ask for it unless the user selects it.
	Optional bool
	// TurnsOn marks an optional setting whose presence in the manifest, with any value, adds a feature's code and
	// environment variables to the project. Declare one with the function optionalFeature.
	TurnsOn bool
	// AlwaysPrompt marks an optional setting that is important enough for the interactive setup to ask for it anyway.
	AlwaysPrompt bool
	// NeededWhen is the key of a numeric setting of the same component, such as max-retries. While that one is zero, this
	// one has no effect.
	NeededWhen string
	// Applies limits the setting to some components. It may depend on non-numeric settings and on which keys are set. It
	// must not depend on numeric values, because the generated Go must be the same whatever they are.
	Applies func(Answers) bool

	// Offers are the values that resgen suggests.
	Offers []Offer
	// OfferCeiling, if above zero, is the largest value that resgen suggests copying from a component of another kind.
	OfferCeiling float64
	// Derive computes a value to suggest from other settings. It returns false if it has none.
	Derive func(Answers) (Offer, bool)
}

// Choice is one value of a closed set.
type Choice struct{ Value, Help string }

// Link describes the components that a setting may refer to, such as the brokers that a consumer can use.
type Link struct {
	Section string
	Noun    string
	Accepts func(*Kind) bool // nil accepts every kind
}

// Offer is a value that resgen suggests, and where it comes from.
type Offer struct {
	Value, Source string
	// Library marks a documented default of a library in use, which --library-defaults applies.
	Library bool
}

// Answers gives access to the settings of a component, which may still be incomplete.
type Answers interface {
	// Text is the value given or the default, and empty if there is neither.
	Text(key string) string
	// Named reports whether the setting was given, with any value.
	Named(key string) bool
	// Budget returns the component's known values in the form that the validation rules read.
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

// IsFact reports whether a setting describes the service or its platform, so that only the user can know its value. That
// includes kill-deadline: the process reads it, but the platform decides it.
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

// withOffer returns a copy that suggests this value first.
func (s *Setting) withOffer(offer Offer) *Setting {
	return s.with(func(s *Setting) { s.Offers = append([]Offer{offer}, s.Offers...) })
}

// withAdvice returns a copy with other advice.
func (s *Setting) withAdvice(advice string) *Setting {
	return s.with(func(s *Setting) { s.Advice = advice })
}

// optional returns a copy that needs no value.
func (s *Setting) optional() *Setting { return s.with(func(s *Setting) { s.Optional = true }) }

// matching returns a Check function that requires text to match a pattern. Its error is the quoted text followed by complaint.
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
