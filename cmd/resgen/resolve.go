package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/proposal"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/prompts"
)

// draft is a spec that may still lack settings, with what is needed to ask for them.
type draft struct {
	*invocation
	spec *spec.Spec
	// problems were found while the flags and the manifest were read.
	problems spec.Problems
	// action labels the final confirmation of the interactive setup.
	action        string
	askComponents bool
	// preflight runs before the first question, so that the command doesn't fail after the user has answered many questions.
	preflight func() error
}

// resolve completes a draft from flags such as --like and --defer, and then by asking the user. Its error lists every
// invalid or missing setting.
func (c *cli) resolve(ctx context.Context, d draft) (outcome, error) {
	s, sources := d.spec, d.answers.sources
	if !c.canPrompt() {
		s.LinkToOnlyTargets()
	}
	err := c.useProfile(d.invocation, &sources)
	if err != nil {
		return outcome{}, err
	}
	measured, notes, latencyProblems := c.measure(d)
	sources.Measured = measured.offers()
	problems := slices.Concat(d.problems, latencyProblems, problemAt(spec.Origin{Flag: "--like"}, s.Fill(sources.BeforeProposal())), s.Validate())

	result := outcome{notes: notes}
	var unaccepted proposal.Proposal
	// The user is asked about measured values before anything is proposed.
	if offersMeasured := len(sources.Measured) > 0; len(problems) == 0 && !offersMeasured {
		if unaccepted, notes, err = c.applyProposal(ctx, d, sources); err != nil {
			return result, err
		}
		result.notes = append(result.notes, notes...)
	}
	if c.canPrompt() && len(problems) == 0 && len(s.Missing()) > 0 {
		if err := c.interview(ctx, d, sources, measured); err != nil {
			return result, err
		}
		result.command, unaccepted = d.commandWithProposal(s, "--no-input"), proposal.Proposal{}
		problems = s.Validate()
	}

	broken, warnings := s.Budget()
	if d.answers.renew != nil && len(unaccepted.Tables) > 0 {
		broken = nil // the values that break a rule are those that the proposal would replace
	}
	result.warnings, result.notes = warnings, append(result.notes, d.profile.notes(s)...)
	unresolved := inputError{problems: append(problems, broken...)}
	slices.SortStableFunc(unresolved.problems, func(a, b spec.Problem) int {
		return cmp.Or(strings.Compare(a.At.File, b.At.File), cmp.Compare(a.At.Line, b.At.Line))
	})
	if len(problems) == 0 || !c.canPrompt() { // at a terminal, missing settings are asked for once the problems are fixed
		unresolved.missing = listMissing(s, problems, d.invocation)
		unresolved.problems = append(unresolved.problems, unusableLike(s, sources.Like)...)
		unresolved.problems = append(unresolved.problems, d.profile.gaps(s)...)
		unresolved.addProposal(unaccepted, d.invocation)
	}
	if len(unresolved.problems)+len(unresolved.missing)+len(unaccepted.Tables) > 0 {
		return result, unresolved
	}
	result.notes = slices.Concat(result.notes, unsuitedCopyNotes(s, sources.Like), outdatedProposalNotes(d))
	return result, nil
}

// interview asks the user for the settings that the draft lacks. If the user cancels, the error holds a command line that resumes.
func (c *cli) interview(ctx context.Context, d draft, sources spec.Sources, measured measurements) error {
	if err := d.preflight(); err != nil {
		return err
	}
	options := c.promptOptions(d.action)
	options.Sources, options.AskComponents = sources, d.askComponents
	if d.spec.Name() == "" {
		options.CheckName = d.preflight
	}
	options.Propose = sources.AcceptProposal || !d.answers.oneByOne
	if err := prompts.Interview(ctx, d.spec, options); !errors.Is(err, prompts.ErrCancelled) {
		return err
	}
	unused := append(sourceFlags(sources), measured.flags(d.answers.latencies)...)
	if !options.Propose {
		unused = append(unused, "--one-by-one")
	}
	return cancelledError{resume: d.commandWithProposal(d.spec, unused...)}
}

// unusableLike reports a --like that can't help, because the missing numeric settings are all in other sections than the
// component it names.
func unusableLike(s *spec.Spec, like string) spec.Problems {
	model := s.Find(like)
	if model == nil {
		return nil
	}
	open := slices.DeleteFunc(s.Missing(), func(q spec.Question) bool { return !q.Setting.Type.IsNumber() || q.Component.Section.Single })
	if len(open) == 0 || slices.ContainsFunc(open, func(q spec.Question) bool { return q.Component.Section == model.Section }) {
		return nil
	}
	return problemf(spec.Origin{Flag: "--like"},
		"the numbers of %s can be copied only to another %s; give those of %s yourself", model, model.Section.Noun, open[0].Component)
}
