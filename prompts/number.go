package prompts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
)

// numberScreen is the question for a numeric setting. It gets more options when an answer breaks a validation rule.
type numberScreen struct {
	*screen
	iv *interview
	q  spec.Question
}

func (iv *interview) offerNumbers(sc *screen, q spec.Question) {
	n := numberScreen{sc, iv, q}
	sc.number, sc.syntax = true, q.Setting.Type.Describe()
	sc.acceptText = func(text string) error {
		parsed, err := q.Setting.Parse(text)
		if err := cmp.Or(q.Component.Check(q.Setting.Key, text), err); err != nil {
			return refusal(err.Error())
		}
		return n.try(parsed.Text, assign(q, parsed.Text))
	}
	sc.worstCaseWith = func(text string) notice {
		describe := func() notice { return iv.worstCase(q) }
		if _, err := q.Setting.Parse(text); err != nil {
			return describe()
		}
		return withEdit(q.Component, assign(q, text), describe)
	}
	broken := iv.brokenBy(q)
	sc.problem = cmp.Or(describeBroken(broken), sc.problem)
	n.listOptions(currentValue(q), func() {}, broken)
}

// try applies an edit that gives the setting this value, unless that breaks a validation rule.
func (n numberScreen) try(value string, edit func()) error {
	broken := n.brokenAfter(edit)
	if len(broken) == 0 {
		n.iv.change(edit)
		return nil
	}
	n.listOptions(value, edit, broken)
	return refusal(describeBroken(broken))
}

func (n numberScreen) brokenAfter(edit func()) []budget.Finding {
	return withEdit(n.q.Component, edit, func() []budget.Finding { return n.iv.brokenBy(n.q) })
}

// listOptions rebuilds the options. edit sets the setting to value. If that breaks rules, the options include changing the
// other settings involved. Suggested values come first, so that they keep their letters when those options are added.
func (n numberScreen) listOptions(value string, edit func(), broken []budget.Finding) {
	n.options = nil
	if now := currentValue(n.q); now != "" && len(n.iv.brokenBy(n.q)) == 0 {
		n.options = append(n.options, option{key: "keep", label: now + ", as it is now", choose: func() error { return nil }})
	}
	offers := n.q.Offers()
	if measured, ok := n.iv.Sources.Measured[n.q.Path()]; ok {
		offers = slices.Insert(offers, 0, measured)
	}
	for _, offer := range offers {
		accept := func() { n.q.Accept(offer, spec.Origin{}) }
		n.addLettered(option{
			label: offer.Value + violationMark(n.brokenAfter(accept)) + ", " + offer.Source, value: offer.Value,
			choose: func() error { return n.try(offer.Value, accept) },
		})
	}
	if n.q.Setting.Group != catalog.Facts {
		n.offerGroups()
	}
	for _, other := range n.iv.remedies(n.q, edit, broken) {
		change := displayName(n.q.Component, other)
		if now := currentValue(other); now != "" {
			change += " (" + now + ")"
		}
		n.addLettered(option{label: fmt.Sprintf("keep %s, and change %s", value, change), value: value, choose: func() error {
			n.iv.change(edit)
			if !relevant(stepOf(other).question()) {
				return nil
			}
			return n.iv.askSetting(other)
		}})
	}
	if n.q.Component.Check(n.q.Setting.Key, catalog.Deferred) == nil {
		n.options = append(n.options, option{
			key: catalog.Deferred, value: catalog.Deferred, label: "decide at deploy time, in " + n.q.Component.Variable(n.q.Setting.Key),
			choose: n.iv.action(assign(n.q, catalog.Deferred)),
		})
	}
	n.options = append(n.options, n.iv.proposalOptions(n.q)...)
	n.iv.offerUnset(n.screen, n.q)
}

func violationMark(broken []budget.Finding) string {
	if len(broken) > 0 {
		return " (doesn't fit)"
	}
	return ""
}

// offerGroups adds options that copy all unanswered settings of the question's group, such as the breaker's, from another
// component. Each option shows every value.
func (n numberScreen) offerGroups() {
	c := n.q.Component
	var seen []string
	for _, peer := range n.iv.spec.In(c.Section) {
		var copied []spec.Question
		copyAll := func() { copied = copyGroup(n.q, peer) }
		broken := withEdit(c, copyAll, func() []budget.Finding { return n.iv.brokenBy(copied...) })
		if len(copied) < 2 || stepOf(copied[0]) != stepOf(n.q) {
			continue
		}
		values := make([]string, len(copied))
		for i, q := range copied {
			values[i] = q.Setting.Key + "=" + peer.Text(q.Setting.Key)
		}
		shown := strings.Join(values, ", ")
		if slices.Contains(seen, shown) {
			continue
		}
		seen = append(seen, shown)
		n.addLettered(option{
			label: fmt.Sprintf("all %d as %s%s: %s", len(copied), peer.Name, violationMark(broken), shown),
			choose: func() error {
				n.iv.change(copyAll)
				for _, q := range copied {
					n.iv.visit(stepOf(q))
				}
				return nil
			},
		})
	}
}

// copyGroup copies the unanswered numeric settings of a question's group from another component, and returns their questions.
func copyGroup(asked spec.Question, peer *spec.Component) []spec.Question {
	var copied []spec.Question
	for _, q := range questions(asked.Component) {
		text := peer.Text(q.Setting.Key)
		if q.Setting.Group != asked.Setting.Group || !q.Setting.Type.IsNumber() || !q.Open() || text == catalog.Deferred {
			continue
		}
		if _, err := q.Setting.Parse(text); err == nil {
			q.Accept(catalog.Offer{Value: text, Source: "as " + peer.Name}, spec.Origin{})
			copied = append(copied, q)
		}
	}
	return copied
}
