package main

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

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
	from := flags.StringSlice("from", nil, "use the component `NAME` as the source of the numbers for its kind")
	c.writeFlags(export)
	flags.Lookup("force").Usage = "overwrite FILE if it exists"
	completeFlag(export, "from", c.completeNames(catalog.Named()...))
	export.RunE = func(cmd *cobra.Command, args []string) error { return c.exportProfile(cmd.Context(), args[0], *from) }
	return groupCommand("profile", "Share one set of numbers among many projects", export)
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

// readExport reads the project to export. It refuses one that `resgen sync` would refuse, since its values would fail in
// every project that used them.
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
