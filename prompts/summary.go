package prompts

import (
	"cmp"
	"slices"

	"github.com/resgen/resgen/generator/spec"
)

func (iv *interview) askToConfirm() error {
	// The summary lists every warning, so the latest need no notice of their own.
	iv.notices = slices.DeleteFunc(iv.notices, func(n notice) bool { return n.warning })
	sc := &screen{
		heading: "Summary", progress: progress{stage: "nothing is written yet"},
		notices: iv.warnings(), title: cmp.Or(iv.Action, "Go ahead") + "?",
	}
	for _, c := range iv.changedFirst() {
		sc.blocks = append(sc.blocks, iv.summarise(c))
	}
	sc.options = []option{
		{key: "yes", label: "go ahead", choose: iv.confirm},
		{key: "change", label: "any answer, or an optional setting", choose: func() error { return errReview }},
		{key: "no", label: "write nothing, and print the command that resumes", choose: func() error { return ErrCancelled }},
	}
	return iv.present(sc)
}

// confirm ends the interview, unless a problem remains that no question could fix.
func (iv *interview) confirm() error {
	broken, _ := iv.spec.Budget()
	if problems := append(iv.spec.Validate(), broken...); len(problems) > 0 {
		return refusal(problems.Error())
	}
	iv.confirmed = true
	return nil
}

// changedFirst lists all components, starting with those that this command changed.
func (iv *interview) changedFirst() []*spec.Component {
	var changed, rest []*spec.Component
	for _, c := range iv.spec.All() {
		fromThisRun := func(q spec.Question) bool {
			value, given := c.Given(q.Setting.Key)
			return given && value.At.File == ""
		}
		if iv.AskComponents || slices.ContainsFunc(questions(c), fromThisRun) {
			changed = append(changed, c)
		} else {
			rest = append(rest, c)
		}
	}
	return append(changed, rest...)
}

func (iv *interview) summarise(c *spec.Component) block {
	b := block{title: label(c), note: iv.worstAttempts(c).text}
	if c == iv.spec.Process {
		b.note = iv.worstShutdown().text
	}
	for _, q := range questions(c) {
		inTitle := q.Setting.Key == c.Section.KindKey && !c.Section.Single
		if currentValue(q) != "" && !inTitle && (answered(q) || !q.Setting.Optional) {
			b.cells = append(b.cells, q.Setting.Key+" "+currentValue(q))
		}
	}
	return b
}
