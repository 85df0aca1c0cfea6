package main

import (
	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/spec"
)

func (c *cli) syncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Apply an edited resgen.yaml, a merge or a newer resgen",
		Long: "Regenerate the files that resgen owns, from resgen.yaml and with this version of resgen.\n\n" +
			"It asks for any number that is newly needed, copies the runtime packages that your code imports,\n" +
			"and removes generated files that are no longer needed.\n" +
			"After a merge, resolve resgen.yaml and pass --force: that also repairs resgen.lock, go.mod and go.sum.",
		Example:           "  resgen sync\n  resgen sync --dry-run\n  resgen sync --force",
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	answers := newAnswerFlags(cmd)
	c.declareSources(answers)
	answers.latencies.declare(cmd)
	c.rewriteFlag(cmd)
	c.writeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.revise(cmd.Context(), revision{
			answers: answers, head: []string{"sync"}, action: "Update the project", headline: "Brought the project in line with resgen.yaml.",
			change: func(_, s *spec.Spec) spec.Problems { return answers.applySets(s) }, offerRewrite: true,
		})
	}
	return cmd
}

func (c *cli) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of resgen.yaml",
		Long: "Print the JSON Schema of resgen.yaml.\n\n" +
			"Every project has a copy, " + manifest.SchemaFile + ", to which the manifest's first line points editors.",
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			schema, err := manifest.Schema("")
			if err == nil {
				_, err = c.stdout.Write(schema)
			}
			return err
		},
	}
}
