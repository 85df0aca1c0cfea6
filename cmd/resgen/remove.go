package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func (c *cli) removeCommand() *cobra.Command {
	cmd := groupCommand("remove", "Remove a component from the project")
	for _, section := range catalog.Named() {
		cmd.AddCommand(c.removeSectionCommand(section))
	}
	cmd.AddCommand(c.removeEnvironmentCommand())
	return cmd
}

const removeHelp = `It refuses while another component depends on this one. It deletes none of your files and no migration,
and lists what is left for you to clean up.`

func (c *cli) removeSectionCommand(section *catalog.Section) *cobra.Command {
	cmd := &cobra.Command{
		Use:               section.Noun + " " + argumentFor(section),
		Short:             "Remove " + section.Summary,
		Long:              "Remove " + section.Summary + ".\n\n" + removeHelp,
		Args:              arguments(0, argumentFor(section)),
		ValidArgsFunction: firstArgumentOnly(c.completeNames(section)),
	}
	answers := newAnswerFlags(cmd)
	c.declareSources(answers)
	c.writeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := args[0]
		return c.revise(cmd.Context(), revision{
			answers: answers, head: []string{"remove", section.Noun, name},
			action:   fmt.Sprintf("Remove the %s %s", section.Noun, name),
			headline: fmt.Sprintf("Removed the %s %s.", section.Noun, name),
			change: func(before, s *spec.Spec) spec.Problems {
				problems := append(answers.applySets(s), remove(s, section, name)...)
				dropInapplicable(before, s)
				return problems
			},
			consequences: func(before, after *spec.Spec) []string {
				return append(describeLeftovers(before.Find(name)), describeChanges(before, after)...)
			},
		})
	}
	return cmd
}

func remove(s *spec.Spec, section *catalog.Section, name string) (problems spec.Problems) {
	target := s.Find(name)
	switch at := (spec.Origin{Flag: "NAME"}); {
	case target != nil && target.Section != section:
		return problemf(at, "%s is a %s; run \"resgen remove %[2]s %[1]s\"", target.Name, target.Section.Noun)
	case len(s.In(section)) == 0:
		return problemf(at, "the project has no %s, so there is none to remove", section.Noun)
	case target == nil:
		_, err := s.Lookup(section, name)
		return problemAt(at, err)
	}
	for _, other := range s.All() {
		for _, link := range other.Settings() {
			if link.Link == nil || other == target || other.Linked(link.Key) != target {
				continue
			}
			remedy := fmt.Sprintf("run \"resgen set %s=NAME\" with another %s", other.Path(link.Key), link.Link.Noun)
			if link.Optional {
				remedy = fmt.Sprintf("run \"resgen set --unset %s\"", other.Path(link.Key))
			}
			if link.Key == setting.KeyRateLimitStore {
				remedy += ", after which its rate-limit is for each replica"
			}
			given, _ := other.Given(link.Key)
			problems = append(problems, problemf(given.At, "%s depends on %s; first remove it, or %s", other, target, remedy)...)
		}
	}
	if len(problems) == 0 {
		s.Remove(target)
	}
	return problems
}

// describeLeftovers lists what a removed component leaves outside the project's folder.
func describeLeftovers(removed *spec.Component) (notes []string) {
	var variables []string
	for _, s := range removed.Settings() {
		if s.Place == catalog.Environment && !s.Optional || removed.Text(s.Key) == catalog.Deferred {
			variables = append(variables, removed.Variable(s.Key))
		}
		if store := removed.Linked(s.Key); s.Link != nil && store != nil && store.Kind() != nil && store.Kind().Store {
			notes = append(notes, fmt.Sprintf("the rows of %s stay in resgen's tables in %s; delete them once no running version needs them", removed, store.Name))
		}
	}
	if kind := removed.Kind(); kind != nil && kind.Store {
		notes = append(notes, fmt.Sprintf("the database of %s and its migrations are untouched, since they may have run", removed))
	}
	if removed.Section == catalog.Consumers {
		notes = append(notes, fmt.Sprintf("the queue of %s and its dead letters stay on the broker, and fill up while anything sends there", removed))
	}
	if len(variables) > 0 {
		notes = append(notes, fmt.Sprintf("nothing reads %s any more; take that out of .env and your deployment", strings.Join(variables, ", ")))
	}
	return notes
}
