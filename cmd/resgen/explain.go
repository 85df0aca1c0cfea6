package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/check"
	"github.com/resgen/resgen/generator/envfile"
	"github.com/resgen/resgen/generator/explain"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/spec"
)

// explainReport is the JSON form of an explanation.
type explainReport struct {
	OK bool `json:"ok"`
	explain.Explanation
}

func (c *cli) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [NAME]",
		Short: "Draw what the numbers mean",
		Long: `Explain draws each worst case against its limit: a call's attempts and backoff,
the time until a message is dead-lettered, the load of all replicas, and the shutdown.

NAME picks one component, or "shutdown".`,
		Example: `  resgen explain payments
  resgen explain --env prod
  resgen explain --env-file production.env
  resgen explain --spec draft.yaml --format svg > review.svg`,
		Args:              func(cmd *cobra.Command, args []string) error { return arguments(1, "NAME")(cmd, withoutSection(args)) },
		ValidArgsFunction: firstArgumentOnly(completeFrom(func(string) []cobra.Completion { return explain.Names(generator.Peek(c.workDir)) })),
	}
	format, envFiles := c.formatFlag(cmd, "svg"), envFileFlag(cmd)
	environment := c.declareEnvironment(cmd, "draw the values of the environment `NAME`")
	specFile := cmd.Flags().String("spec", "", "explain the manifest in `FILE`, with no project")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := c.specToExplain(cmd.Context(), *specFile, environment, *envFiles)
		if err != nil {
			return err
		}
		explanation, err := explain.Service(s, append(withoutSection(args), "")[0])
		if err != nil {
			return usageError{err}
		}
		switch *format {
		case "json":
			c.printJSON(explainReport{OK: true, Explanation: explanation})
		case "svg":
			c.printf("%s", explanation.SVG())
		default:
			c.printf("%s", explanation.Text(isTerminal(c.stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"))
		}
		return nil
	}
	return cmd
}

// withoutSection strips the section from a component's name, so that explain accepts the forms of remove and set: "client
// payments" and "clients.payments".
func withoutSection(args []string) []string {
	for _, section := range catalog.Named() {
		if len(args) == 2 && args[0] == section.Noun {
			return args[1:]
		}
		if len(args) == 1 && strings.HasPrefix(args[0], section.Key+".") {
			return []string{strings.TrimPrefix(args[0], section.Key+".")}
		}
	}
	return args
}

// specToExplain returns the spec to draw. A broken validation rule isn't an error here, since the diagram shows why it is broken.
func (c *cli) specToExplain(ctx context.Context, specFile string, environment *environmentFlag, envFiles []string) (s *spec.Spec, err error) {
	var text []byte
	if specFile != "" {
		text, err = c.readYAML("--spec", specFile)
	} else {
		text, err = c.readManifest(ctx)
	}
	if err != nil {
		return nil, err
	}
	files, syntaxErrors, err := c.readEnvFiles(envFiles)
	if err != nil {
		return nil, err
	}
	s, problems := check.Complete(cmp.Or(specFile, project.ManifestFile), text)
	if problems = append(problems, syntaxErrors...); len(problems) > 0 {
		return nil, problems
	}
	if s, err = environment.resolve(s); err != nil {
		return nil, err
	}
	s, problems = envfile.Overlay(s, files)
	for _, problem := range problems {
		if problem.Warning {
			c.warnf("warning: %s\n", problem)
		}
	}
	if invalid := slices.DeleteFunc(problems, func(p spec.Problem) bool { return p.Rule != envfile.Invalid }); len(invalid) > 0 {
		return nil, invalid
	}
	return s, nil
}
