package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/proposal"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/prompts"
	"github.com/resgen/resgen/templates/base/setting"
)

// inputError lists every invalid and every missing setting of a command.
type inputError struct {
	problems spec.Problems
	missing  []missingSetting
	remedy   *setRemedy // set only by `resgen set`
	// proposal holds the timeouts, retry counts and limits that resgen computed, and that the user has yet to accept.
	proposal proposal.Proposal
	// proposing is set if a proposal is shown or was asked for. The list of missing settings then omits those that can be proposed.
	proposing bool
}

func (e inputError) Error() string {
	var counts []string
	if len(e.problems) > 0 {
		counts = append(counts, plural(len(e.problems), "problem"))
	}
	if missing := e.notProposed(); len(missing) > 0 {
		counts = append(counts, plural(len(missing), "missing setting"))
	}
	if proposed := proposalEntries(e.proposal); len(proposed) > 0 {
		counts = append(counts, plural(len(proposed), "proposed number")+" to accept")
	}
	return strings.Join(counts, " and ") + "; nothing was written"
}

func (e inputError) notProposed() []missingSetting {
	return slices.DeleteFunc(slices.Clone(e.missing), e.isProposed)
}

func (e inputError) isProposed(m missingSetting) bool {
	return e.proposing && proposal.CanPropose(m.question)
}

func (e inputError) details() string {
	var text strings.Builder
	if len(e.problems) > 0 {
		text.WriteString("\n" + e.problems.Error() + "\n" + e.remedy.details())
	}
	text.WriteString(e.moduleNumbersText())
	if len(e.proposal.Tables) > 0 {
		text.WriteString(prompts.ProposalText(e.proposal))
		text.WriteString("\nTo take these numbers, run this again with " + acceptFlag + ".\nTo change one, give it with --set PATH=VALUE; the rest is recomputed.\n")
	}
	var component string
	var anyNumber, anyCanPropose, anyCanDefer bool
	for _, m := range e.notProposed() {
		q, neededBy := m.question, m.question.Component.String()
		if m.Fact {
			neededBy = "a proposal"
		}
		if neededBy != component {
			component = neededBy
			fmt.Fprintf(&text, "\nMissing for %s:\n", component)
		}
		fmt.Fprintf(&text, "  %s\n      %s\n", m.Flag, m.Help)
		if m.Advice != "" {
			fmt.Fprintf(&text, "      advice: %s\n", m.Advice)
		}
		for _, offer := range m.Offers {
			fmt.Fprintf(&text, "      offer:  %s, %s\n", offer.Value, offer.Source)
		}
		if q.Setting.Type.IsNumber() && !m.Fact {
			anyNumber = true
			anyCanPropose = anyCanPropose || proposal.CanPropose(q)
			anyCanDefer = anyCanDefer || q.Component.Check(q.Setting.Key, catalog.Deferred) == nil
		}
	}
	if anyNumber {
		text.WriteString(`
resgen picks no number for you. Give each one, run in a terminal to be asked, or:
  --like NAME          copy them from a component that has them
  --profile FILE       take them from your team's profile
`)
	}
	if anyCanPropose {
		text.WriteString("  --accept-proposal    derive them from a few facts; it lists those that it needs\n")
	}
	if anyNumber {
		text.WriteString("  --library-defaults   take the offers that are defaults of the libraries in use\n")
	}
	if anyCanDefer {
		text.WriteString("  --defer              leave the rest to deploy time (or give one the value \"env\")\n")
	}
	return text.String()
}

// moduleNumbersText lists the values found in the user's Go code for settings that can be proposed. The proposal's table
// doesn't show them.
func (e inputError) moduleNumbersText() string {
	var text strings.Builder
	for _, m := range e.missing {
		if e.isProposed(m) && len(m.inModule) > 0 {
			fmt.Fprintf(&text, "  %s\n", m.Flag)
			for _, offer := range m.inModule {
				fmt.Fprintf(&text, "      offer:  %s, %s\n", offer.Value, offer.Source)
			}
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return "\nThe module already has numbers for these. To keep one, give it; the proposal is fitted around it:\n" + text.String()
}

// addProposal adds what the user needs in order to get, or to accept, a proposal.
func (e *inputError) addProposal(p proposal.Proposal, inv *invocation) {
	e.proposal, e.proposing = p, len(p.Tables) > 0 || inv.answers.sources.AcceptProposal
	for _, q := range p.MissingFacts {
		e.missing = slices.DeleteFunc(e.missing, func(m missingSetting) bool { return m.Path == q.Path() })
		m := describeMissing(q, inv)
		m.Fact, m.Offers = true, offerEntries(q)
		e.missing = append(e.missing, m)
	}
	for _, conflict := range p.Conflicts {
		problem := spec.Problem{Rule: "conflicting-facts", Message: conflict.String()}
		if len(conflict.Causes) > 0 {
			first := conflict.Causes[0]
			given, _ := first.Component.Given(first.Setting.Key)
			problem.At, problem.Path = given.At, first.Path()
		}
		e.problems = append(e.problems, problem)
	}
}

// maxWithOffers bounds the work of a long list, since finding a setting's offers visits every other component.
const maxWithOffers = 500

// listMissing describes the missing settings, except those that already have a problem.
func listMissing(s *spec.Spec, problems spec.Problems, inv *invocation) (missing []missingSetting) {
	reported := map[string]bool{}
	for _, problem := range problems {
		reported[problem.Path] = true
	}
	for _, q := range s.Missing() {
		if reported[q.Path()] {
			continue
		}
		m := describeMissing(q, inv)
		if len(missing) < maxWithOffers {
			m.Offers, m.inModule = offerEntries(q), q.OffersInModule()
		}
		missing = append(missing, m)
	}
	return missing
}

// missingSetting describes an unanswered question, for a run without a terminal.
type missingSetting struct {
	Path   string       `json:"path"`
	Flag   string       `json:"flag"`
	Type   string       `json:"type"`
	Help   string       `json:"help"`
	Advice string       `json:"advice,omitempty"`
	Offers []offerEntry `json:"offers,omitempty"`
	// Fact marks an input that a proposal needs, such as peak-rate. The user can give the timeouts and limits directly instead.
	Fact bool `json:"fact,omitempty"`

	question spec.Question
	inModule []catalog.Offer
}

type offerEntry struct {
	Value   string `json:"value"`
	Source  string `json:"source"`
	Library bool   `json:"library_default"`
}

func offerEntries(q spec.Question) (entries []offerEntry) {
	for _, offer := range q.Offers() {
		entries = append(entries, offerEntry(offer))
	}
	return entries
}

func describeMissing(q spec.Question, inv *invocation) missingSetting {
	s := q.Setting
	m := missingSetting{question: q, Path: q.Path(), Flag: inv.flag(q, s.Placeholder()), Type: string(s.Type), Help: s.Help, Advice: s.Advice}
	if q.Path() == setting.KeyName && inv.answers.cmd.HasParent() && inv.answers.cmd.Parent().Name() == "new" {
		m.Flag = "NAME"
	}
	if s.NeededWhen != "" && q.Component.Text(s.NeededWhen) == "" {
		m.Help += fmt.Sprintf(" (unless %s is 0)", s.NeededWhen)
	}
	if s.Key == q.Component.Section.KindKey || s.Link != nil {
		m.Advice = "your choice decides which settings are asked next"
	}
	return m
}
