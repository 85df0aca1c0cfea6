package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

// completeFrom offers what list returns for the text typed so far, and no file names.
func completeFrom(list func(typed string) []cobra.Completion) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return list(typed), cobra.ShellCompDirectiveNoFileComp
	}
}

func completeOneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// firstArgumentOnly offers nothing once the command has an argument.
func firstArgumentOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

func (c *cli) completeNames(sections ...*catalog.Section) cobra.CompletionFunc {
	return completeFrom(func(string) (found []cobra.Completion) {
		for _, component := range generator.Peek(c.workDir).All() {
			if slices.Contains(sections, component.Section) {
				found = append(found, cobra.CompletionWithDesc(component.Name, component.Section.Noun))
			}
		}
		return found
	})
}

func (c *cli) listEnvironments(string) []cobra.Completion {
	return generator.Peek(c.workDir).EnvironmentNames()
}

// listValues lists a setting's allowed values, or the components that it may refer to. It lists no numeric value, which
// would look like a default.
func (c *cli) listValues(section *catalog.Section, s *catalog.Setting, typed string) (found []cobra.Completion) {
	if s.Link != nil {
		return c.listTargets(s.Link, typed)
	}
	for _, variant := range section.AllSettings() {
		for _, choice := range variant.Choices {
			if completion := cobra.CompletionWithDesc(choice.Value, choice.Help); variant.Key == s.Key && !slices.Contains(found, completion) {
				found = append(found, completion)
			}
		}
	}
	return found
}

// listTargets lists the components that a setting may refer to. After "NAME:" it lists the kinds that can be created.
func (c *cli) listTargets(link *catalog.Link, typed string) (found []cobra.Completion) {
	if strings.Contains(typed, ":") {
		return listKinds(link.Kinds(), typed)
	}
	for _, component := range generator.Peek(c.workDir).In(catalog.SectionByKey(link.Section)) {
		if slices.Contains(link.Kinds(), component.Kind()) {
			found = append(found, cobra.CompletionWithDesc(component.Name, link.Noun))
		}
	}
	return found
}

// listKinds completes "NAME:" with each of the kinds.
func listKinds(kinds []*catalog.Kind, typed string) (found []cobra.Completion) {
	if name, _, hasColon := strings.Cut(typed, ":"); hasColon {
		for _, kind := range kinds {
			found = append(found, cobra.CompletionWithDesc(name+":"+kind.Name, kind.Summary))
		}
	}
	return found
}

// completePaths completes "PATH=", and after the = an allowed value or a component's name.
func (c *cli) completePaths(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var found []cobra.Completion
	known := generator.Peek(c.workDir)
	if path, started, hasValue := strings.Cut(typed, "="); hasValue {
		if component, key, err := known.Locate(path); err == nil && component.Setting(key) != nil {
			for _, value := range c.listValues(component.Section, component.Setting(key), started) {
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

// listOptionalPaths lists the settings that are in the manifest and aren't required.
func (c *cli) listOptionalPaths(string) (found []cobra.Completion) {
	for _, component := range generator.Peek(c.workDir).All() {
		for _, s := range component.Settings() {
			if component.Named(s.Key) && !(spec.Question{Component: component, Setting: s}).Needed() {
				found = append(found, cobra.CompletionWithDesc(component.Path(s.Key), s.Help))
			}
		}
	}
	return found
}
