package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/proposal"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/prompts"
)

const acceptFlag = "--accept-proposal"

func (c *cli) proposeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "propose [NAME...]",
		Short: "Propose numbers again, after a fact has changed",
		Long: "Recompute the proposed numbers from the manifest's facts, for the process or the named components, or else for all.\n\n" +
			"It replaces only numbers whose comment starts with \"proposed:\", and only with your consent: \"yes\" at a terminal,\n" +
			"or " + acceptFlag + ". Without that it exits 2 if any would change.",
		Example:           "  resgen set process.peak-rate=RATE\n  resgen propose\n  resgen propose payments " + acceptFlag,
		ValidArgsFunction: c.completeNames(catalog.Named()...),
	}
	answers := newAnswerFlags(cmd)
	cmd.Flags().StringArrayVar(&answers.sets, "set", nil, "first change a fact, or any other setting, as `PATH=VALUE`")
	cmd.Flags().BoolVar(&answers.sources.AcceptProposal, acceptFlag[2:], false, "take the new numbers")
	completeFlag(cmd, "set", c.completePaths)
	c.writeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.revise(cmd.Context(), revision{
			answers: answers, head: append([]string{"propose"}, args...), action: "Change the project", headline: "Changed resgen.yaml.",
			change: func(_, s *spec.Spec) (problems spec.Problems) {
				answers.renew, problems = namedComponents(s, args)
				return append(problems, answers.applySets(s)...)
			},
		})
	}
	return cmd
}

// namedComponents returns every component if no name is given.
func namedComponents(s *spec.Spec, given []string) (components []*spec.Component, problems spec.Problems) {
	if len(given) == 0 {
		return s.All(), nil
	}
	var known []string
	for _, component := range s.All()[1:] { // skip the project, which has no numeric setting
		known = append(known, cmp.Or(component.Name, component.Section.Noun))
	}
	for _, name := range given {
		switch found := s.Find(name); {
		case found != nil:
			components = append(components, found)
		case name == catalog.Process.Noun:
			components = append(components, s.Process)
		default:
			problems = append(problems, problemf(spec.Origin{Flag: "NAME"}, "there is no component %q; %s", name, names.Hint(name, known))...)
		}
	}
	return components, problems
}

// applyProposal computes timeouts, retry counts and limits from the draft's facts, such as peak-rate. It records them if
// the user consents, and otherwise returns them to be printed. The interactive setup doesn't use it, and computes its own.
func (c *cli) applyProposal(ctx context.Context, d draft, sources spec.Sources) (unaccepted proposal.Proposal, notes []string, err error) {
	s, renew := d.spec, d.answers.renew
	if !sources.AcceptProposal && renew == nil && (c.canPrompt() || len(s.Missing()) == 0 || !proposal.HasFacts(s)) {
		return proposal.Proposal{}, nil, nil
	}
	proposed := proposal.For(s, proposal.Options{Renew: renew})
	if !proposed.Complete() {
		return proposed, nil, nil
	}
	if !sources.AcceptProposal && len(proposed.Tables) > 0 {
		if !c.canPrompt() {
			return proposed, nil, nil
		}
		c.printf("%s\n", prompts.ProposalText(proposed))
		if agreed, err := prompts.Confirm(ctx, "Take these numbers?", c.promptOptions("")); err != nil || !agreed {
			return proposed, nil, cmp.Or(err, error(cancelledError{}))
		}
	}
	proposed.Accept(spec.Origin{Flag: acceptFlag})
	var replaced []string
	for _, row := range proposalEntries(proposed) {
		if row.Was != "" {
			replaced = append(replaced, fmt.Sprintf("%s is %s (was %s)", row.Path, cmp.Or(row.Value, "unset"), row.Was))
		}
	}
	if len(replaced) > 0 {
		notes = []string{"the proposal replaced numbers of an earlier one: " + strings.Join(replaced, ", ")}
	}
	return proposal.Proposal{}, append(notes, overlookedModuleNotes(proposed)...), s.Fill(sources)
}

// outdatedProposalNotes tells the user to run `resgen propose` if a changed fact gives other proposed values, since those
// aren't updated automatically. `resgen sync` can't tell what was edited, so it reports any difference.
func outdatedProposalNotes(d draft) []string {
	s, answers := d.spec, d.answers
	if answers.renew != nil || answers.cmd.Name() != "sync" && !factChanged(d.base, s) {
		return nil
	}
	renewed := proposal.For(s, proposal.Options{Renew: s.All()})
	if len(renewed.Conflicts) > 0 {
		return []string{"changing a fact changes no other setting, and no new proposal fits the facts: " + renewed.Conflicts[0].String()}
	}
	var paths []string
	for _, row := range proposalEntries(renewed) {
		paths = append(paths, row.Path)
	}
	if len(paths) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the facts now give other values for %s, which are unchanged; run \"resgen propose\" to see and take them",
		strings.Join(paths, ", "))}
}

func factChanged(before, after *spec.Spec) bool {
	return slices.ContainsFunc(after.All(), func(now *spec.Component) bool {
		was := before.Counterpart(now)
		return was != nil && slices.ContainsFunc(now.Settings(), func(s *catalog.Setting) bool { return s.IsFact() && !unchanged(was, now, s.Key) })
	})
}

// proposalEntry is the JSON form of one proposed value.
type proposalEntry struct {
	Path   string `json:"path"`
	Value  string `json:"value"`
	Source string `json:"source"`
	Effect string `json:"effect"`
	Was    string `json:"was,omitempty"`
}

func proposalEntries(p proposal.Proposal) (entries []proposalEntry) {
	for _, table := range p.Tables {
		for _, row := range table.Rows {
			entries = append(entries, proposalEntry{
				Path: table.Component.Path(row.Key), Value: row.Value, Source: row.Source, Effect: row.Effect, Was: row.Was,
			})
		}
	}
	return entries
}
