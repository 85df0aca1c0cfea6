package prompts

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

// change applies an edit, and removes the answers and source notes that it makes obsolete. It queues any new warning for
// the next screen.
func (iv *interview) change(edit func()) {
	iv.withdrawProposal()
	wasRelevant, offered := map[step]bool{}, map[step]spec.Value{}
	for _, c := range iv.spec.All() {
		for _, q := range questions(c) {
			wasRelevant[stepOf(q)] = true
			if value, _ := c.Given(q.Setting.Key); isOffered(q, value) {
				offered[stepOf(q)] = value
			}
		}
	}
	warned := iv.warnings()

	edit()

	iv.dropIrrelevant(wasRelevant)
	for st, was := range offered {
		// The user accepted this suggested value, so it stays. Its note is removed, since the suggestion has changed.
		if value, _ := st.component.Given(st.key); value == was && !isOffered(st.question(), value) {
			st.component.Set(st.key, spec.Value{Text: value.Text, At: value.At})
		}
	}
	for _, warning := range iv.warnings() {
		if !slices.Contains(warned, warning) {
			iv.notices = append(iv.notices, warning)
		}
	}
}

func isOffered(q spec.Question, value spec.Value) bool {
	return value.Note != "" && q.Setting != nil &&
		slices.ContainsFunc(q.Offers(), func(o catalog.Offer) bool { return o.Value == value.Text && o.Source == value.Note })
}

// dropIrrelevant removes the answers that no longer apply. It also removes components that were added only for another to
// refer to, if nothing refers to them now.
func (iv *interview) dropIrrelevant(wasRelevant map[step]bool) {
	var dropped []string
	for _, c := range iv.spec.All() {
		for _, key := range c.GivenKeys() {
			q := question(c, key)
			// A number from a file is kept, in case it becomes relevant again.
			if value, _ := c.Given(key); q.Setting != nil && value.At.File != "" {
				continue
			}
			if !relevant(q) && (wasRelevant[step{c, key}] || q.Setting == nil && c.SettingsKnown()) {
				c.Unset(key)
				dropped = append(dropped, key)
			}
		}
	}
	for _, c := range slices.Clone(iv.added) {
		if iv.addedForLink[c] && len(iv.linksTo(c)) == 0 {
			iv.remove(c)
			dropped = append(dropped, label(c))
		}
	}
	if len(dropped) > 0 {
		iv.notify("No longer needed, so dropped: " + joinWords(dropped, "and") + ".")
	}
}

// fill applies --like, --profile, --library-defaults and --defer to the numeric settings that are still unanswered.
func (iv *interview) fill() {
	if iv.spec.Find(iv.Sources.Like) == nil {
		iv.Sources.Like = ""
	}
	if from := iv.Sources; from.Like != "" || from.Profile != nil || from.LibraryDefaults || from.Defer {
		iv.change(func() { _ = iv.spec.Fill(iv.Sources.BeforeProposal()) }) // it fails only if --like names no component
	}
	iv.explainProfile()
}

// explainProfile tells the user why there are questions in spite of --profile: the profile lacks values, or one of them breaks a rule.
func (iv *interview) explainProfile() {
	if iv.Sources.Profile == nil {
		return
	}
	for _, c := range iv.spec.All() {
		if gap := iv.Sources.Profile.Gap(c); gap != "" && !slices.Contains(iv.gapReported, c) {
			iv.gapReported = append(iv.gapReported, c)
			iv.notify(iv.Sources.ProfileFile + " " + gap + ".")
		}
	}
	if broken, _ := iv.spec.Budget(); len(broken) > 0 && broken[0].At.InProfile {
		iv.notify(broken[0].At.String() + " gives " + broken[0].Path + ", which doesn't fit here.")
	}
}

// withEdit applies an edit to one component, returns the result of inspect, and undoes the edit.
func withEdit[T any](c *spec.Component, edit func(), inspect func() T) T {
	saved := map[string]spec.Value{}
	for _, key := range c.GivenKeys() {
		saved[key], _ = c.Given(key)
	}
	defer func() {
		for _, key := range c.GivenKeys() {
			c.Unset(key)
		}
		for key, value := range saved {
			c.Set(key, value)
		}
	}()
	edit()
	return inspect()
}

// assign returns the edit that answers q with text.
func assign(q spec.Question, text string) func() {
	return func() { q.Component.Set(q.Setting.Key, spec.Value{Text: text}) }
}

// action turns an edit into an option's action.
func (iv *interview) action(edit func()) func() error {
	return func() error {
		iv.change(edit)
		return nil
	}
}

// followUp returns the action of an option that opens a setting's question.
func (iv *interview) followUp(q spec.Question) func() error {
	return func() error { return iv.askSetting(q) }
}
