package spec

import (
	"fmt"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/setting"
)

// Sources are the ways to fill in all missing numeric settings at once, in order of precedence.
type Sources struct {
	// Measured holds values computed from the user's latency data, by path. Fill skips those settings, so that the
	// interactive setup can suggest them.
	Measured map[string]catalog.Offer
	Like     string // the value of --like: a component whose numeric settings are copied to the others of its section
	// ProfileFile is the value of --profile, and Profile is that file once it has been read.
	ProfileFile string
	Profile     Profile
	// AcceptProposal accepts the values that package proposal computes. That package applies them, after Profile and
	// before LibraryDefaults.
	AcceptProposal  bool
	LibraryDefaults bool
	Defer           bool
}

// BeforeProposal returns the sources that take precedence over an accepted proposal.
func (from Sources) BeforeProposal() Sources {
	if from.AcceptProposal {
		from.LibraryDefaults, from.Defer = false, false
	}
	return from
}

// Profile is a file of timeouts, retry counts and limits that a team has agreed on, by kind of component.
type Profile interface {
	// Answer returns the profile's value for a setting, with its source and its place in the profile.
	Answer(Question) (Value, bool)
	// Gap says which of a component's missing numeric settings the profile lacks. The text is meant to follow the
	// profile's file name. It is empty if the profile lacks none.
	Gap(*Component) string
}

// Fill sets missing numeric settings from the sources. It never changes a value that the user gave.
func (s *Spec) Fill(from Sources) error {
	model := s.Find(from.Like)
	if from.Like != "" && model == nil {
		if len(s.named) == 0 {
			return fmt.Errorf("there is no component %q to copy from, nor any other; leave --like out", from.Like)
		}
		return fmt.Errorf("there is no component %q to copy from; %s", from.Like, names.Hint(from.Like, namesOf(s.named)))
	}
	if from.Profile != nil {
		for _, c := range s.All() {
			c.dropOutdated(from.Profile)
		}
	}
	openNumbers := func() []Question {
		return slices.DeleteFunc(s.Missing(), func(q Question) bool {
			_, measured := from.Measured[q.Path()]
			return measured || !q.Setting.Type.IsNumber()
		})
	}
	open := openNumbers()
	if model != nil || from.Profile != nil {
		for _, c := range componentsOf(open) {
			c.fillFeatures(model, from)
		}
		open = openNumbers()
	}
	for _, q := range open {
		// A value set earlier in this loop, such as max-retries: 0, can make this setting unnecessary.
		if q.Open() {
			q.fill(model, from)
		}
	}
	for _, c := range componentsOf(open) {
		c.copyProposedWait(model)
		c.fillOptional(from)
	}
	return nil
}

func componentsOf(questions []Question) (components []*Component) {
	for _, q := range questions {
		components = append(components, q.Component)
	}
	return slices.Compact(components)
}

// dropOutdated removes the values that came from the profile if the component's kind or name has changed since, as it can
// during the interactive setup. Otherwise a client that became a database would keep an HTTP client's values.
func (c *Component) dropOutdated(profile Profile) {
	var outdated []string
	for key, value := range c.values {
		if !value.At.InProfile {
			continue
		}
		if s := c.Setting(key); s == nil {
			outdated = append(outdated, key)
		} else if current, _ := profile.Answer(Question{c, s}); current.At != value.At {
			outdated = append(outdated, key)
		}
	}
	for _, key := range outdated {
		c.Unset(key)
	}
}

// fillFeatures turns on the optional features that model (the --like component) or the profile has. It runs first, since
// the features decide which settings are required.
func (c *Component) fillFeatures(model *Component, from Sources) {
	for _, s := range c.candidates() {
		if !s.TurnsOn || !c.CanTurnOn(s.Key) {
			continue
		}
		q := Question{c, s}
		if model != nil && model.Section == c.Section {
			// The model's values are meant to work together, so the profile doesn't add a feature that the model lacks.
			if model.Uses(s.Key) {
				q.copyFrom(model)
			}
		} else if value, ok := from.profileAnswer(q); ok {
			c.Set(s.Key, value)
		}
	}
}

// copyProposedWait copies a proposed max-wait if --like copied max-concurrent, since a proposal sizes the pool on the
// assumption that calls can wait.
func (c *Component) copyProposedWait(model *Component) {
	if model == nil || c.Named(setting.KeyMaxWait) || !model.values[setting.KeyMaxWait].Proposed() {
		return
	}
	if pool := c.values[setting.KeyMaxConcurrent]; pool.Note == "as "+model.Name {
		c.Set(setting.KeyMaxWait, Value{Text: model.Text(setting.KeyMaxWait), Note: pool.Note, At: pool.At})
	}
}

// fillOptional copies the profile's optional values, such as max-wait, which Missing never lists.
func (c *Component) fillOptional(from Sources) {
	for _, s := range c.Settings() {
		if !c.Named(s.Key) && s.Optional && !s.TurnsOn {
			if value, ok := from.profileAnswer(Question{c, s}); ok {
				c.Set(s.Key, value)
			}
		}
	}
}

func (from Sources) profileAnswer(q Question) (Value, bool) {
	if from.Profile == nil {
		return Value{}, false
	}
	return from.Profile.Answer(q)
}

func (q Question) fill(model *Component, from Sources) {
	library := slices.IndexFunc(q.Setting.Offers, func(o catalog.Offer) bool { return o.Library })
	shared, inProfile := from.profileAnswer(q)
	switch {
	case model != nil && model.Section == q.Component.Section && q.meansSameFor(model) && model.Text(q.Setting.Key) != "":
		q.copyFrom(model)
	case inProfile:
		q.Component.Set(q.Setting.Key, shared)
	case from.LibraryDefaults && library >= 0:
		q.Accept(q.Setting.Offers[library], Origin{Flag: "--library-defaults"})
	case from.Defer && q.Setting.Place == catalog.Variable:
		q.Accept(catalog.Offer{Value: catalog.Deferred}, Origin{Flag: "--defer"})
	}
}

func (q Question) copyFrom(model *Component) {
	q.Accept(catalog.Offer{Value: model.Text(q.Setting.Key), Source: "as " + model.Name}, Origin{Flag: "--like " + model.Name})
}
