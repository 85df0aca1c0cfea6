package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

func (c *cli) completeNames(sections ...*catalog.Section) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var found []cobra.Completion
		s := generator.Peek(c.workDir)
		for _, section := range sections {
			for _, component := range s.In(section) {
				found = append(found, cobra.CompletionWithDesc(component.Name, section.Noun))
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeTargets lists the components that a link may name, and after NAME: the kinds that it may create.
func (c *cli) completeTargets(link *catalog.Link) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var found []cobra.Completion
		if name, _, hasColon := strings.Cut(typed, ":"); hasColon {
			for _, kind := range link.Kinds() {
				found = append(found, cobra.CompletionWithDesc(name+":"+kind.Name, kind.Summary))
			}
			return found, cobra.ShellCompDirectiveNoFileComp
		}
		for _, component := range generator.Peek(c.workDir).In(catalog.SectionByKey(link.Section)) {
			if slices.Contains(link.Kinds(), component.Kind()) {
				found = append(found, cobra.CompletionWithDesc(component.Name, link.Noun))
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeValue offers no number: a completion would look like a default.
func (c *cli) completeValue(section *catalog.Section, s *catalog.Setting) cobra.CompletionFunc {
	if s.Link != nil {
		return c.completeTargets(s.Link)
	}
	return func(*cobra.Command, []string, string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, variant := range section.AllSettings() {
			for _, choice := range variant.Choices {
				if completion := cobra.CompletionWithDesc(choice.Value, choice.Help); variant.Key == s.Key && !slices.Contains(choices, completion) {
					choices = append(choices, completion)
				}
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeKinds finishes NAME: with the section's kinds.
func completeKinds(section *catalog.Section) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var found []cobra.Completion
		if name, _, hasColon := strings.Cut(typed, ":"); hasColon && section.KindKey != "" {
			for _, kind := range section.Kinds {
				found = append(found, cobra.CompletionWithDesc(name+":"+kind.Name, kind.Summary))
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// completePaths finishes PATH=, and after it a choice or a link.
func (c *cli) completePaths(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var found []cobra.Completion
	known := generator.Peek(c.workDir)
	if path, started, hasValue := strings.Cut(typed, "="); hasValue {
		if component, key, err := known.Locate(path); err == nil && component.Setting(key) != nil {
			values, _ := c.completeValue(component.Section, component.Setting(key))(cmd, args, started)
			for _, value := range values {
				found = append(found, path+"="+value)
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
	for _, component := range known.All() {
		for _, s := range component.Settings() {
			if s.Place != catalog.Environment {
				found = append(found, cobra.CompletionWithDesc(component.Path(s.Key)+"=", s.Help))
			}
		}
	}
	return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// completeGivenPaths lists the settings that the manifest has and could do without.
func (c *cli) completeGivenPaths(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var found []cobra.Completion
	for _, component := range generator.Peek(c.workDir).All() {
		for _, s := range component.Settings() {
			if _, given := component.Given(s.Key); given && !(spec.Question{Component: component, Setting: s}).Needed() {
				found = append(found, cobra.CompletionWithDesc(component.Path(s.Key), s.Help))
			}
		}
	}
	return found, cobra.ShellCompDirectiveNoFileComp
}
