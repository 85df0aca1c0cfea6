package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
)

// environmentFlag is the value of --env. It rejects an empty name, which an unset variable in a script would give, and a
// second name. Either would make the command act on other values than the user meant.
type environmentFlag struct{ name string }

func (f *environmentFlag) String() string { return f.name }
func (f *environmentFlag) Type() string   { return "NAME" }

func (f *environmentFlag) Set(name string) error {
	if f.name != "" && f.name != name {
		return errors.New("it takes one environment; run the command once for each")
	}
	f.name = name
	return spec.CheckEnvironmentName(name)
}

func (c *cli) declareEnvironment(cmd *cobra.Command, usage string) *environmentFlag {
	f := &environmentFlag{}
	cmd.Flags().Var(f, "env", usage)
	completeFlag(cmd, "env", completeFrom(c.listEnvironments))
	return f
}

// qualify adds the prefix "environments.NAME." to each PATH or PATH=VALUE that doesn't already name an environment.
func (f *environmentFlag) qualify(paths []string) []string {
	qualified := slices.Clone(paths)
	for i, path := range paths {
		if f.name != "" && !spec.IsEnvironmentPath(path) {
			qualified[i] = spec.EnvironmentPath(f.name, strings.TrimSpace(path))
		}
	}
	return qualified
}

// resolve returns the spec with the environment's overrides applied, or the spec itself if the flag wasn't given.
func (f *environmentFlag) resolve(s *spec.Spec) (*spec.Spec, error) {
	if f.name == "" {
		return s, nil
	}
	if err := s.RequireEnvironment(f.name); err != nil {
		return nil, usageError{err}
	}
	return s.InEnvironment(f.name), nil
}

// unsetOverride removes an override. It succeeds if the setting isn't overridden, so that a script can be run twice.
func unsetOverride(s *spec.Spec, path string) error {
	if parts := strings.Split(strings.TrimSpace(path), "."); len(parts) == 2 {
		return fmt.Errorf("is a whole environment; run \"resgen remove environment %s\"", parts[1])
	}
	o, err := s.LocateOverride(path)
	if err != nil || o.Drop() {
		return err
	}
	if err := s.RequireEnvironment(o.Environment); err != nil {
		return err
	}
	return o.Component.CheckOverridable(o.Key)
}

// dropInapplicableOverrides removes the manifest's overrides of settings that no longer apply after a change.
func dropInapplicableOverrides(before, s *spec.Spec) {
	for _, o := range s.Overrides() {
		was := before.Counterpart(o.Component)
		if was != nil && o.At.Flag == "" && was.CheckOverridable(o.Key) == nil && o.Component.CheckOverridable(o.Key) != nil {
			o.Drop()
		}
	}
}

// describeOverrideChanges returns notes on new environments, on overrides that were removed along with their setting or
// component, and on changed base values that an environment still overrides.
func describeOverrideChanges(before, after *spec.Spec) (notes []string) {
	for _, name := range after.EnvironmentNames() {
		if before.RequireEnvironment(name) != nil {
			note := fmt.Sprintf("the environment %s is new, and its values are in %s", name, spec.EnvFile(name))
			if meant, near := names.Nearest(name, before.EnvironmentNames()); near {
				note += fmt.Sprintf("; if you meant %s, run \"resgen remove environment %s\"", meant, name)
			}
			notes = append(notes, note)
		}
	}
	var dropped []string
	for _, o := range before.Overrides() {
		if now := after.Counterpart(o.Component); now == nil || now.CheckOverridable(o.Key) != nil && o.Component.CheckOverridable(o.Key) == nil {
			dropped = append(dropped, o.Path()+": "+o.Canonical())
		}
	}
	if len(dropped) > 0 {
		notes = append(notes, "these overrides no longer apply, and were removed from resgen.yaml: "+strings.Join(dropped, ", "))
	}
	for _, o := range after.Overrides() {
		was := before.Counterpart(o.Component)
		if was != nil && o.At.Flag == "" && !unchanged(was, o.Component, o.Key) && o.Canonical() != o.Component.Text(o.Key) {
			notes = append(notes, fmt.Sprintf("the environment %s keeps its own %s, %s; to drop that, run \"resgen set --env %[1]s --unset %[2]s\"",
				o.Environment, o.Component.Path(o.Key), o.Canonical()))
		}
	}
	return notes
}

// overrideFlags returns a --set flag for each override that was given on the command line.
func overrideFlags(s *spec.Spec) (flags []string) {
	for _, o := range s.Overrides() {
		if o.At.Flag != "" {
			flags = append(flags, "--set "+o.Path()+"="+shellescape.Quote(o.Canonical()))
		}
	}
	return flags
}

func (c *cli) removeEnvironmentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "environment NAME",
		Short: "Remove an environment and its overrides",
		Long:  "Remove an environment and its overrides.\n\nIt deletes none of your files, and lists what is left for you to clean up.",
		Args:  arguments(0, "NAME"), ValidArgsFunction: completeFrom(c.listEnvironments),
	}
	answers := newAnswerFlags(cmd)
	c.writeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := args[0]
		return c.revise(cmd.Context(), revision{
			answers: answers, head: []string{"remove", "environment", name},
			action: "Remove the environment " + name, headline: "Removed the environment " + name + ".",
			change: func(_, s *spec.Spec) spec.Problems {
				err := s.RequireEnvironment(name)
				s.RemoveEnvironment(name)
				return problemAt(spec.Origin{Flag: "NAME"}, err)
			},
			consequences: func(before, _ *spec.Spec) []string {
				var dropped []string
				for _, o := range before.Overrides() {
					if o.Environment == name {
						dropped = append(dropped, o.Component.Path(o.Key)+": "+o.Canonical())
					}
				}
				if len(dropped) == 0 {
					return nil
				}
				return []string{"its overrides were removed from resgen.yaml: " + strings.Join(dropped, ", ")}
			},
		})
	}
	return cmd
}
