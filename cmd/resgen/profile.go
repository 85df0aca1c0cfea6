package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/profile"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/render"
	"github.com/resgen/resgen/generator/spec"
)

func (c *cli) profileCommand() *cobra.Command {
	export := &cobra.Command{
		Use:   "export FILE",
		Short: "Write the project's numbers, by kind of component, as a profile",
		Long: "Write the project's numbers, by kind of component and with their sources, as a file for your team to review.\n\n" +
			"With --profile FILE, new, add and init take missing numbers from it, and check lists departures from it.\n" +
			"If two components of one kind disagree, the first gives the kind's numbers, and the other's are listed under its name.",
		Example: "  resgen profile export ../team.yaml\n  resgen profile export ../team.yaml --from payments --force",
		Args:    arguments(0, "FILE"),
	}
	flags := export.Flags()
	flags.SortFlags = false
	from := flags.StringSlice("from", nil, "take the numbers of its kind from the component `NAME`")
	c.writeFlags(export)
	flags.Lookup("force").Usage = "overwrite FILE if it exists"
	completeFlag(export, "from", c.completeNames(catalog.Named()...))
	export.RunE = func(cmd *cobra.Command, args []string) error { return c.exportProfile(cmd.Context(), args[0], *from) }
	return group("profile", "Share one set of numbers among many projects", export)
}

func (c *cli) exportProfile(ctx context.Context, file string, from []string) error {
	if file == "" || file == "-" || filepath.Base(file) == project.ManifestFile {
		return usageErrorf("%q can't be the profile's file; give it a name of its own, such as team.yaml", file)
	}
	export, err := c.readExport(ctx, from)
	if err != nil {
		return err
	}
	old, err := manifest.ReadFile(c.path(file))
	exists := err == nil
	if !exists && !errors.Is(err, fs.ErrNotExist) {
		return unreadableFile("FILE", file, err)
	}
	export.Replaces, _ = profile.Parse(file, old) // nil unless the file is a valid profile
	text, notes, err := export.Write()
	if err != nil {
		return problemAt(spec.Origin{Flag: "--from"}, err)
	}

	report := changeReport{
		OK: true, Dir: filepath.Dir(realPath(c.path(file))), DryRun: c.dryRun,
		Changes: []changeEntry{}, Warnings: []problemEntry{}, Notes: append([]string{}, notes...),
	}
	change, before := changeEntry{Path: filepath.Base(file), Action: project.Create, Owner: ownerNames[render.User]}, "/dev/null"
	if exists {
		change.Action, before = project.Update, "a/"+change.Path
	}
	if !bytes.Equal(old, text) {
		report.Changes = append(report.Changes, change)
	}
	result := outcome{
		headline: "Exported the profile to " + file + ".\n",
		next:     "review and commit it. A new service takes its numbers with --profile " + shellescape.Quote(file),
	}
	switch {
	case len(report.Changes) == 0:
		result = outcome{headline: nothingToChange}
	case exists && !c.force:
		return project.Refusal{{Path: file, Cause: "it exists, and may hold your team's edits",
			Remedy: "name another file, or pass --force to overwrite it (with --dry-run, to see the difference first)"}}
	case c.dryRun:
		report.Diff = udiff.Unified(before, "b/"+change.Path, string(old), string(text))
	default:
		if err := writeWithFolders(c.path(file), text); err != nil {
			return err
		}
	}
	c.printChanges(report, result)
	return nil
}

// readExport refuses a project that sync would refuse, since its numbers would fail in every project that took them.
func (c *cli) readExport(ctx context.Context, from []string) (profile.Export, error) {
	text, err := c.readManifest(ctx)
	if err != nil {
		return profile.Export{}, err
	}
	s, problems := parseValid(text)
	var existing []string
	for _, component := range s.All() {
		if !component.Section.Single {
			existing = append(existing, component.Name)
		}
	}
	export := profile.Export{Project: s, Manifest: text}
	for _, name := range from {
		if model := s.Find(name); model != nil {
			export.Models = append(export.Models, model)
		} else if len(existing) == 0 {
			problems = append(problems, problemf(spec.Origin{Flag: "--from"}, "there is no component %q, nor any other; leave the flag out", name)...)
		} else {
			problems = append(problems, problemf(spec.Origin{Flag: "--from"}, "there is no component %q; %s", name, names.Hint(name, existing))...)
		}
	}
	if len(problems) > 0 {
		return export, problems
	}
	return export, nil
}

func writeWithFolders(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}

// readProfile returns nil if no file is named. A file that isn't a valid profile gives spec.Problems.
func (c *cli) readProfile(cmd *cobra.Command, file string) (*profile.Profile, error) {
	if file == "" && cmd.Flags().Changed("profile") { // as from an unset variable in a script
		return nil, usageErrorf("--profile is empty; name the profile's file, or leave the flag out")
	} else if file == "" {
		return nil, nil
	}
	data, err := c.readYAML("--profile", file)
	if err != nil {
		return nil, err
	}
	team, problems := profile.Parse(file, data)
	if len(problems) > 0 {
		return nil, problems
	}
	return team, nil
}

// profileUse is a profile as one command applies it. Its methods do nothing on nil, which stands for no --profile.
type profileUse struct {
	*profile.Profile
	base *spec.Spec // as it was before the command
}

// useProfile reads the profile that a command's --profile names, and adds it to the invocation and the sources.
func (c *cli) useProfile(inv *invocation, sources *spec.Sources) error {
	team, err := c.readProfile(inv.answers.cmd, sources.ProfileFile)
	if team != nil {
		inv.profile = &profileUse{Profile: team, base: inv.base}
		sources.Profile = inv.profile
	}
	return err
}

// Answer turns no optional feature on in a component that was complete before the command.
func (u *profileUse) Answer(q spec.Question) (spec.Value, bool) {
	if q.Setting.Optional && u.wasComplete(q.Component) {
		return spec.Value{}, false
	}
	return u.Profile.Answer(q)
}

func (u *profileUse) wasComplete(c *spec.Component) bool {
	was := counterpart(u.base, c)
	return was != nil && isComplete(was)
}

func isComplete(c *spec.Component) bool {
	return !slices.ContainsFunc(c.Settings(), func(s *catalog.Setting) bool { return spec.Question{Component: c, Setting: s}.Open() })
}

// gaps explains the numbers that are still missing.
func (u *profileUse) gaps(s *spec.Spec) (problems spec.Problems) {
	if u == nil {
		return nil
	}
	for _, c := range s.All() {
		if gap := u.Gap(c); gap != "" {
			problems = append(problems, spec.Problem{At: spec.Origin{File: u.File}, Message: gap + "; add the numbers there, or give them as listed below"})
		}
	}
	return problems
}

// notes says how much a finished command took from the profile, and which kinds it lacked.
func (u *profileUse) notes(s *spec.Spec) []string {
	if u == nil {
		return nil
	}
	taken, lacking := 0, []string{}
	for _, c := range s.All() {
		for _, key := range c.GivenKeys() {
			if value, _ := c.Given(key); value.At.InProfile {
				taken++
			}
		}
		if lack := u.Lacks(c); lack != "" && !u.wasComplete(c) {
			lacking = append(lacking, u.File+" "+lack)
		}
	}
	if taken == 0 && len(lacking) == 0 {
		return []string{fmt.Sprintf("nothing was taken from %s, since a profile only fills in missing numbers; "+
			"\"resgen check --profile %s\" lists those that differ", u.File, shellescape.Quote(u.File))}
	}
	return append([]string{fmt.Sprintf("took %s from %s", plural(taken, "number"), u.File)}, lacking...)
}

// shorten replaces the profile's values with --profile in the command that is printed, so that running it records their sources too.
func (u *profileUse) shorten(s *spec.Spec, flags []string) (*spec.Spec, []string) {
	if u == nil {
		return s, flags
	}
	without := s.Clone()
	for _, c := range without.All() {
		for _, key := range c.GivenKeys() {
			if value, _ := c.Given(key); value.At.InProfile {
				c.Unset(key)
			}
		}
	}
	again := without.Clone()
	_ = again.Fill(spec.Sources{Profile: u}) // it fails only on --like
	filled := again.All()
	for i, c := range s.All() {
		// In a complete component, a difference is an optional number that the user took out or kept by itself.
		differs := func(s *catalog.Setting) bool { return c.Text(s.Key) != filled[i].Text(s.Key) }
		if isComplete(c) && slices.ContainsFunc(c.Settings(), differs) {
			return s, flags
		}
	}
	if flag := "--profile " + shellescape.Quote(u.File); !slices.Contains(flags, flag) {
		flags = append([]string{flag}, flags...)
	}
	return without, flags
}
