package prompts

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
)

// findings runs the validation rules, and returns either the errors or the warnings. Settings of the component at are
// named by their keys alone, to save room.
func (iv *interview) findings(at *spec.Component, warnings bool) []budget.Finding {
	all := iv.spec.FindingsNamedBy(func(ref budget.Ref) string { return shortName(at, ref.Name, ref.Key) })
	return slices.DeleteFunc(all, func(f budget.Finding) bool { return f.Warning != warnings })
}

func displayName(at *spec.Component, q spec.Question) string {
	return shortName(at, q.Component.Name, q.Setting.Key)
}

func shortName(at *spec.Component, component, key string) string {
	if component == "" || at != nil && at.Name == component {
		return key
	}
	return component + "." + key
}

func (iv *interview) warnings() []notice {
	var notices []notice
	for _, f := range iv.findings(nil, true) {
		notices = append(notices, notice{text: "Warning: " + f.String() + ".", warning: true})
	}
	return notices
}

// involvedSteps lists the settings that take part in a finding, the likeliest to change first.
func (iv *interview) involvedSteps(f budget.Finding) []step {
	var steps []step
	for _, ref := range f.Settings {
		if st := (step{iv.spec.Component(ref), ref.Key}); relevant(st.question()) {
			steps = append(steps, st)
		}
	}
	return steps
}

// brokenBy lists the broken rules in which any of these questions, all of one component, takes part.
func (iv *interview) brokenBy(asked ...spec.Question) []budget.Finding {
	if len(asked) == 0 {
		return nil
	}
	return slices.DeleteFunc(iv.findings(asked[0].Component, false), func(f budget.Finding) bool {
		involved := iv.involvedSteps(f)
		return !slices.ContainsFunc(asked, func(q spec.Question) bool { return slices.Contains(involved, stepOf(q)) })
	})
}

// stepForBrokenRule returns the setting to ask for again because it breaks a validation rule. It prefers one that wasn't
// read from a file.
func (iv *interview) stepForBrokenRule() (step, bool) {
	for _, f := range iv.findings(nil, false) {
		if involved := iv.involvedSteps(f); len(involved) > 0 {
			return involved[max(0, slices.IndexFunc(involved, func(st step) bool { return !iv.inFile(st.question()) }))], true
		}
	}
	return step{}, false
}

func describeBroken(broken []budget.Finding) string {
	lines := make([]string, len(broken))
	for i, f := range broken {
		lines[i] = "Doesn't fit: " + f.Problem + ". " + capitalize(f.Remedy) + "."
	}
	return strings.Join(lines, "\n")
}

// remedies lists the other settings that could be changed to fix the rules that an edit to q breaks.
func (iv *interview) remedies(q spec.Question, edit func(), broken []budget.Finding) []spec.Question {
	var steps []step
	components := []*spec.Component{iv.spec.Project}
	for _, f := range broken {
		for _, st := range iv.involvedSteps(f) {
			steps, components = append(steps, st), append(components, st.component)
		}
	}
	if len(broken) > 0 {
		steps = append(steps, withEdit(q.Component, edit, func() []step { return iv.exemptions(q, components) })...)
	}
	var others []spec.Question
	for i, st := range steps {
		if st != stepOf(q) && slices.Index(steps, st) == i && st.question().Setting != nil {
			others = append(others, st.question())
		}
	}
	return others
}

// exemptions finds the optional settings that can turn off a rule which q breaks. For example, background: true exempts a
// client from request-timeout.
func (iv *interview) exemptions(q spec.Question, components []*spec.Component) []step {
	var steps []step
	count := func() int { return len(iv.findings(nil, false)) } // counts all rules, since a setting may fix one and break another
	broken := count()
	for _, c := range slices.Compact(components) {
		for _, other := range questions(c) {
			fixes := func(choice catalog.Choice) bool { return withEdit(c, assign(other, choice.Value), count) < broken }
			if other.Setting.Optional && slices.ContainsFunc(choices(other.Setting), fixes) {
				steps = append(steps, stepOf(other))
			}
		}
	}
	return steps
}

// revertViolations reverts the answers that still break a rule, so that the command line printed for resuming is valid.
func (iv *interview) revertViolations() {
	for _, st := range slices.Backward(iv.history) {
		if st.key == "" || st.question().Setting == nil {
			continue
		}
		value, given := st.component.Given(st.key)
		if given && value.At == (spec.Origin{}) && (st.component.Check(st.key, value.Text) != nil || len(iv.brokenBy(st.question())) > 0) {
			iv.revert(st)
		}
	}
}

// revert restores the value that a setting had before the first question.
func (iv *interview) revert(st step) {
	st.component.Unset(st.key)
	if value, given := iv.initialValue(st); given {
		st.component.Set(st.key, value)
	}
}
