package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
)

// checkFlags refuses flags that parse but are clearly mistakes.
func (c *cli) checkFlags(cmd *cobra.Command, _ []string) (err error) {
	// A flag that lacks its value consumes the next word. If that word is --dry-run, files would be written.
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if repeated, ok := flag.Value.(pflag.SliceValue); ok {
			values = repeated.GetSlice()
		}
		for _, value := range values {
			word, _, _ := strings.Cut(value, "=")
			if name, isFlag := strings.CutPrefix(word, "--"); isFlag && cmd.Flags().Lookup(name) != nil {
				err = usageErrorf("--%s is followed by %s, where its value belongs; give it one", flag.Name, word)
			}
		}
	})
	if err != nil {
		return err
	}
	if info, err := os.Stat(c.workDir); err != nil {
		return unreadableFile("-C", c.workDir, err)
	} else if !info.IsDir() {
		return usageErrorf("-C %q is a file; name the folder to work in", c.workDir)
	}
	return nil
}

// groupCommand returns a command that only groups others.
func groupCommand(use, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: subcommandOnly, RunE: needsSubcommand}
	cmd.AddCommand(subcommands...)
	return cmd
}

// subcommandOnly is the argument check of a command that only groups others.
func subcommandOnly(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	remedy := names.Hint(args[0], subcommands(cmd))
	if _, isTypo := names.Nearest(args[0], subcommands(cmd)); !isTypo && len(args) == 1 && cmd.HasParent() && strings.Contains(cmd.Commands()[0].Use, "NAME") {
		remedy = fmt.Sprintf("if that is the name, write \"%s %s %s\"", cmd.CommandPath(), strings.Join(subcommands(cmd), "|"), args[0])
	}
	return usageErrorf("%q is not a command of %q; %s", args[0], cmd.CommandPath(), remedy)
}

func needsSubcommand(cmd *cobra.Command, _ []string) error {
	return usageErrorf("%q needs one of: %s", cmd.CommandPath(), strings.Join(subcommands(cmd), ", "))
}

func subcommands(cmd *cobra.Command) []string {
	var found []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			found = append(found, sub.Name())
		}
	}
	return found
}

// argumentFor is how a usage line writes the argument that names one of a section's components.
func argumentFor(section *catalog.Section) string {
	if section.NamedByKind() {
		return strings.Join(section.KindNames(), "|")
	}
	return "NAME"
}

// arguments returns a check of the number of arguments. wanted holds their names from the usage line, and optional is how
// many at the end may be left out.
func arguments(optional int, wanted ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(wanted)-optional:
			return usageErrorf("%s is missing", wanted[len(args)])
		case len(args) > len(wanted) && slices.Contains([]string{"true", "false"}, args[len(wanted)]):
			return usageErrorf("%q is one argument too many; join it to its flag, as in --flag=%[1]s", args[len(wanted)])
		case len(args) > len(wanted):
			return usageErrorf("%q is one argument too many", args[len(wanted)])
		}
		return nil
	}
}

func explainFlagError(cmd *cobra.Command, err error) error {
	// In "add clients x --kind http" the mistake is the unknown subcommand, so report that instead of the unknown flag.
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return subcommandOnly(cmd, cmd.Flags().Args())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if name := unknown.GetSpecifiedName(); environmentOnly(cmd, name) {
			return usageErrorf("--%s is not a flag, since it belongs to the deployment; leave it out, and set NAME_%s in .env or the environment",
				name, names.Variable(name))
		}
		var known []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
		if nearest, ok := names.Nearest(unknown.GetSpecifiedName(), known); ok {
			err = fmt.Errorf("%w; did you mean --%s?", err, nearest)
		}
	}
	return usageError{err}
}

// environmentOnly reports whether an unknown flag names a setting that is read only from an environment variable, such as
// an address or a secret.
func environmentOnly(cmd *cobra.Command, key string) bool {
	return slices.ContainsFunc(catalog.Named(), func(section *catalog.Section) bool {
		return section.Noun == cmd.Name() &&
			slices.ContainsFunc(section.AllSettings(), func(s *catalog.Setting) bool { return s.Key == key && s.Place == catalog.Environment })
	})
}
