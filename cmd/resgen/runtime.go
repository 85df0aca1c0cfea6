package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/names"
)

func (c *cli) runtimeCommand() *cobra.Command {
	return groupCommand("runtime", "Share one runtime among many projects", c.exportRuntimeCommand())
}

func (c *cli) exportRuntimeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export --module PATH --dir DIR",
		Short: "Write the runtime as a Go module that your team owns",
		Long: "Write the runtime as a Go module that your team owns and versions.\n\n" +
			"A project with \"runtime: PATH\" in its manifest imports that module, and has no copy of its own.\n" +
			"To update the module, export over it with a newer resgen. Files that you added are left alone.",
		Example:           "  resgen runtime export --module example.com/team/runtime --dir runtime",
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	module := flags.String("module", "", "the runtime's Go module `PATH`")
	dir := flags.String("dir", "", "write the module to `DIR`")
	keep := flags.StringArray("keep", nil, "leave your edited file or folder at `PATH`, relative to DIR, as it is")
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	c.writeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *module == "" || *dir == "" {
			return usageErrorf("both --module and --dir are needed, as in --module example.com/team/runtime --dir runtime")
		}
		if err := names.CheckModule(*module); err != nil {
			return usageError{err}
		}
		want, err := generator.WantRuntime(*module)
		if err != nil {
			return err
		}
		want.Keep = *keep
		session, err := c.open(cmd.Context(), c.path(*dir))
		if err != nil {
			return err
		}
		defer c.closeSession(session)
		return c.write(cmd.Context(), session, want, outcome{
			headline: fmt.Sprintf("Exported the runtime to %s, as module %s.", c.path(*dir), *module),
			next:     "commit and tag it. A project starts using it with: resgen set runtime=" + *module,
		})
	}
	return cmd
}
