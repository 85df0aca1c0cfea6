package spec

import (
	"fmt"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/setting"
)

// Sources are the ways in which a user can answer every open number at once, in order of precedence.
type Sources struct {
	// Measured holds offers from the user's own data, by path. Those questions are left for the interview.
	Measured map[string]catalog.Offer
	Like     string // a component whose numbers the others of its section take
	// ProfileFile is the value of --profile, and Profile is that file once it has been read.
	ProfileFile string
	Profile     Profile
	// AcceptProposal is applied by package proposal, after Profile and before LibraryDefaults.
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

// Profile is a team's numbers, by kind of component.
type Profile interface {
	// Answer returns the profile's value for a setting, with its source and its place in the profile.
	Answer(Question) (Value, bool)
	// Gap says which of a component's open numbers the profile lacks, in words that follow its file's name. It is empty if none.
	Gap(*Component) string
}

// Fill answers open numbers from the sources. It never touches an answer that was given.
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
		// An earlier answer in this loop, such as no retries, can close the question.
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

// dropOutdated forgets the values that the profile gave to a component whose kind or name has changed since, as it can
// in the interview. Otherwise a client that became a database would keep an HTTP client's numbers.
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

// fillFeatures turns on the features of --like's model or the profile. It comes first, since they decide what is open.
func (c *Component) fillFeatures(model *Component, from Sources) {
	for _, s := range c.candidates() {
		if !s.TurnsOn || !c.CanTurnOn(s.Key) {
			continue
		}
		q := Question{c, s}
		if model != nil && model.Section == c.Section {
			// The model's numbers go together, so a profile doesn't add a feature that it lacks.
			if model.Uses(s.Key) {
				q.copyFrom(model)
			}
		} else if value, ok := from.profileAnswer(q); ok {
			c.Set(s.Key, value)
		}
	}
}

// copyProposedWait copies max-wait along with a pool from --like, since a proposed pool is too small without its wait.
func (c *Component) copyProposedWait(model *Component) {
	if model == nil || c.Named(setting.KeyMaxWait) || !model.values[setting.KeyMaxWait].Proposed() {
		return
	}
	if pool := c.values[setting.KeyMaxConcurrent]; pool.Note == "as "+model.Name {
		c.Set(setting.KeyMaxWait, Value{Text: model.Text(setting.KeyMaxWait), Note: pool.Note, At: pool.At})
	}
}

// fillOptional takes the profile's optional values, such as max-wait, which are never open questions.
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
	case model != nil && model.Section == q.Component.Section && q.sharedWith(model) && model.Text(q.Setting.Key) != "":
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
