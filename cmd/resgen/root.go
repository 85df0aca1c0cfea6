package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/prompts"
)

// cli is what every command shares: the streams and the common flags.
type cli struct {
	stdin, stdout, stderr *os.File

	workDir              string
	noInput, plain, json bool
	dryRun, force        bool
	rewriteImports       bool
}

func (c *cli) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "resgen",
		Short: "Generate Go services that survive slow and failing dependencies",
		Long: `resgen generates Go services that survive slow and failing dependencies.
It asks for every timeout, count and size, and checks that they fit together.

Start with: resgen new service NAME`,
		Version:       generator.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          subcommandOnly,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.PersistentPreRunE = c.checkFlags
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.SetVersionTemplate("resgen {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)

	flags := root.PersistentFlags()
	flags.StringVarP(&c.workDir, "chdir", "C", ".", "act as if started in `DIR`")
	flags.BoolVar(&c.noInput, "no-input", false, "never prompt; list what is missing instead")
	flags.BoolVar(&c.plain, "plain", false, "prompt line by line, for screen readers")
	flags.BoolVar(&c.json, "json", false, "print the result as JSON, and never prompt")
	cobra.CheckErr(root.MarkPersistentFlagDirname("chdir"))

	root.AddCommand(c.newCommand(), c.addCommand(), c.setCommand(), c.proposeCommand(), c.removeCommand(), c.syncCommand(), c.initCommand(),
		c.profileCommand(), c.runtimeCommand(), c.schemaCommand(), c.checkCommand(), c.auditCommand(), c.explainCommand(), c.tuneCommand())
	// With cobra's default, a misspelt shell would print help and exit 0, straight into the completion file.
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	cobra.CheckErr(err)
	completion.Args, completion.RunE = subcommandOnly, needsSubcommand
	return root
}

// writeFlags adds --dry-run and --force, which every command that changes files has.
func (c *cli) writeFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "print a unified diff, and write nothing")
	cmd.Flags().BoolVar(&c.force, "force", false, "overwrite resgen's own files even where they were edited")
}

func (c *cli) rewriteFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.rewriteImports, "rewrite-imports", false, "after the runtime setting has changed, update the imports of the runtime in your own Go files")
}

// formatFlag adds --format to a command that prints a report. --json and --format json mean the same, for errors too.
func (c *cli) formatFlag(cmd *cobra.Command, otherFormat string) *string {
	formats := []string{"text", "json", otherFormat}
	format := cmd.Flags().String("format", "text", "print as `"+strings.Join(formats, "|")+"`")
	completeFlag(cmd, "format", completeOneOf(formats...))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		*format = strings.ToLower(*format)
		switch {
		case !slices.Contains(formats, *format):
			return usageErrorf("%q is not a format; %s", *format, names.Hint(*format, formats))
		case c.json && cmd.Flags().Changed("format") && *format != "json":
			return usageErrorf("--json and --format %s disagree; pass one of them", *format)
		case c.json || *format == "json":
			c.json, *format = true, "json"
		}
		return nil
	}
	return format
}

func envFileFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("env-file", nil, "override the manifest's values with a deployment's, from `FILE`; a later file wins")
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func (c *cli) canPrompt() bool {
	return !c.noInput && !c.json && isTerminal(c.stdin) && isTerminal(c.stdout)
}

func (c *cli) promptOptions(action string) prompts.Options {
	return prompts.Options{
		In: c.stdin, Out: c.stdout, Action: action,
		Plain:   c.plain || os.Getenv("TERM") == "dumb" || os.Getenv("ACCESSIBLE") != "",
		NoColor: os.Getenv("NO_COLOR") != "",
	}
}
