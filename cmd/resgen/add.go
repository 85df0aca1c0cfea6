package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func (c *cli) addCommand() *cobra.Command {
	cmd := groupCommand("add", "Add a component to the project")
	for _, section := range catalog.Named() {
		cmd.AddCommand(c.addSectionCommand(section))
	}
	return cmd
}

func (c *cli) addSectionCommand(section *catalog.Section) *cobra.Command {
	cmd := &cobra.Command{
		Use:   section.Noun + " " + argumentFor(section),
		Short: "Add " + section.Summary,
		Long: "Add " + section.Summary + ".\n\n" +
			"At a terminal the interview asks for what the flags leave open. Any number may be given as \"env\",\n" +
			"which leaves it to deploy time. Not every flag applies to every kind.",
		Args:              arguments(0, argumentFor(section)),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	if section.NamedByKind() {
		describeKinds(cmd, section)
	}
	answers := newAnswerFlags(cmd)
	c.declareSettings(answers, section)
	c.declareSources(answers)
	if cmd.Flags().Lookup(setting.KeyAttemptTimeout) != nil {
		answers.latencies.declare(cmd)
	}
	c.writeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, more := args[0], ""
		if bare, kind, both := strings.Cut(name, ":"); both && section.KindKey != "" && !section.NamedByKind() && !cmd.Flags().Changed(section.KindKey) {
			name = bare // NAME:KIND, the same form as in the flags of `resgen new`
			cobra.CheckErr(cmd.Flags().Set(section.KindKey, kind))
		}
		if kind := section.KindNamed(name); section == catalog.Deploy && kind != nil {
			name, more = kind.Name, fmt.Sprintf(" deploy/%s/README.md says what to supply, and how to ship it.", kind.Name)
		}
		if err := c.offerAdoption(cmd.Context(), answers.sources); err != nil {
			return err
		}
		return c.revise(cmd.Context(), revision{
			answers: answers, target: name, head: []string{"add", section.Noun, name},
			action:   fmt.Sprintf("Add the %s %s", section.Noun, name),
			headline: fmt.Sprintf("Added the %s %s.", section.Noun, name) + more,
			change:   func(before, s *spec.Spec) spec.Problems { return add(s, before.Find(name), section, name, answers) },
		})
	}
	return cmd
}

// describeKinds adapts the command's help and completion to a section whose components are named by their kind.
func describeKinds(cmd *cobra.Command, section *catalog.Section) {
	cmd.ValidArgsFunction = nil
	cmd.Long = "Add " + section.Summary + ".\n\n"
	for _, kind := range section.Kinds {
		cmd.Long += fmt.Sprintf("  %-15s%s\n", kind.Name, kind.Summary)
		cmd.ValidArgs = append(cmd.ValidArgs, cobra.CompletionWithDesc(kind.Name, kind.Summary))
	}
	cmd.Long += "\nAt a terminal the interview asks for what the flags leave open. Not every flag applies to every kind."
}

// add adds a component. It is idempotent, so that a script can be run twice, and it refuses to change an existing
// component. before is the component that has the name already, or nil.
func add(s *spec.Spec, before *spec.Component, section *catalog.Section, name string, answers *answerFlags) spec.Problems {
	at := spec.Origin{Flag: "NAME"}
	if section.NamedByKind() {
		at.Flag = "add " + section.Noun
	}
	component, err := s.Add(section, name, at)
	if err != nil {
		return problemAt(at, err)
	}
	problems := answers.applyFlags(s, component)
	if before != nil {
		answers.given(section, func(key string, value spec.Value) {
			switch kept, given := before.Given(key); {
			case key == setting.KeyOpenAPI && before.Named(key) && isSameDocument(before, component):
				component.Set(key, kept)
			case component.Text(key) == "": // validation reports the value
			case !unchanged(before, component, key):
				problems = append(problems, problemf(value.At,
					"%s exists already, with another %s; run \"resgen set %s=VALUE\" to change it", component, key, component.Path(key))...)
			case given:
				component.Set(key, kept)
			}
		})
	}
	return append(problems, answers.applySets(s)...)
}
