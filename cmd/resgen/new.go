package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// newOptions are the flags of `new service` and `new worker`.
type newOptions struct {
	kind          *catalog.Kind
	dir, specFile string
	components    map[*catalog.Section]*[]string
	answers       *answerFlags
}

func (c *cli) newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new",
		Short: "Create a service or a worker",
		Args:  subcommandOnly,
		RunE:  needsSubcommand,
	}
	for _, kind := range catalog.Project.Kinds {
		if kind != catalog.Adopted {
			cmd.AddCommand(c.newKindCommand(kind))
		}
	}
	return cmd
}

func (c *cli) newKindCommand(kind *catalog.Kind) *cobra.Command {
	o := &newOptions{kind: kind, components: map[*catalog.Section]*[]string{}}
	cmd := &cobra.Command{
		Use:   kind.Name + " [NAME]",
		Short: "Create a process that " + kind.Summary,
		Long: "Create a process that " + kind.Summary + ".\n\n" +
			"Answers come from --spec, then from flags, and at a terminal the interview asks for the rest.\n" +
			"Any number may be given as \"env\", which leaves it to deploy time.",
		Example: fmt.Sprintf("  resgen new %[1]s orders\n  resgen new %[1]s --spec orders.yaml --no-input\n"+
			"  resgen new %[1]s orders --client payments:http --library-defaults --defer", kind.Name),
		Args:              arguments(1, "NAME"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.create(cmd.Context(), o, args) },
	}
	o.answers = c.newAnswerFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.dir, "dir", "", "write the project to `DIR` (default ./NAME)")
	flags.StringVar(&o.specFile, "spec", "", "start from the whole or partial manifest in `FILE`")
	c.declareSettings(o.answers, catalog.Project, setting.KeyName, setting.KeyKind, setting.KeyPackages)
	for _, section := range catalog.Named() {
		shape := "NAME"
		if section.KindKey != "" {
			shape += ":" + strings.ToUpper(section.KindKey)
		}
		complete := completeKinds(section)
		if section.NamedByKind() {
			shape, complete = strings.Join(section.KindNames(), "|"), cobra.FixedCompletions(section.KindNames(), cobra.ShellCompDirectiveNoFileComp)
		}
		o.components[section] = flags.StringSlice(section.Noun, nil, fmt.Sprintf("add `%s`, %s", shape, section.Summary))
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(section.Noun, complete))
	}
	c.declareSettings(o.answers, catalog.Process)
	hideInapplicable(o.answers, kind)
	c.declareSources(o.answers)
	c.writeFlags(cmd)
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	cobra.CheckErr(cmd.MarkFlagFilename("spec", "yaml", "yml"))
	return cmd
}

// hideInapplicable hides the API's flags from a worker's help. They still parse, so that the error can say why they don't apply.
func hideInapplicable(a *answerFlags, kind *catalog.Kind) {
	empty := spec.New()
	empty.Project.Set(setting.KeyKind, spec.Value{Text: kind.Name})
	empty.Process.Set(setting.KeyProtocol, spec.Value{Text: catalog.Both}) // so that a service shows the flags of each server
	for _, key := range a.own[catalog.Process] {
		a.cmd.Flags().Lookup(key).Hidden = empty.Process.Setting(key) == nil
	}
}

func (c *cli) create(ctx context.Context, o *newOptions, args []string) error {
	base, original, problems, err := c.readSpecFile(o.specFile)
	if err != nil {
		return err
	}
	s := base.Clone()
	documents := c.useDocuments(s, "")
	problems = append(problems, o.gather(s, args)...)
	if _, given := s.Project.Given(setting.KeyModule); !given && s.Name() != "" && names.CheckModule(s.Name()) == nil && !c.canPrompt() {
		s.Project.Set(setting.KeyModule, spec.Value{Text: s.Name()}) // as `go mod init NAME` would
	}

	dir := func() string { return cmp.Or(o.dir, s.Name()) }
	done, err := c.resolve(ctx, draft{
		spec: s, problems: problems,
		invocation:    &invocation{answers: o.answers, base: base, head: func(s *spec.Spec) []string { return c.newHead(o, s) }},
		action:        "Create " + cmp.Or(dir(), "the project"),
		askComponents: o.specFile == "",
		preflight:     func() error { return c.preflightNew(ctx, s, dir(), o.specFile) },
	})
	if err != nil {
		return err
	}

	if err := documents.keep(s, filepath.Dir(physical(filepath.Join(c.path(dir()), project.ManifestFile))), false); err != nil {
		return err
	}
	text := manifest.Write(s)
	if original != nil {
		if text, err = manifest.Adopt(original, s); err != nil {
			return err
		}
	}
	want, err := generator.Want(s, text)
	if err != nil {
		return err
	}
	documents.addTo(&want, &done, s)
	want.Fresh = true
	if o.specFile != "" {
		want.SpecFile = c.path(o.specFile)
	}
	session, err := c.open(ctx, c.path(dir()))
	if err != nil {
		return err
	}
	defer c.release(session)
	return c.write(ctx, session, want, outcome{
		resolved: done,
		headline: fmt.Sprintf("Created the %s %s in %s, as module %s.", o.kind.Name, s.Name(), c.path(dir()), s.Module()),
		next:     "cd " + shellescape.Quote(c.path(dir())) + " && make run",
	})
}

// readSpecFile returns an empty spec if there is no file.
func (c *cli) readSpecFile(file string) (s *spec.Spec, original []byte, problems spec.Problems, err error) {
	if file == "" {
		return spec.New(), nil, nil, nil
	}
	original, err = manifest.ReadFile(c.path(file))
	if err != nil {
		return nil, nil, nil, unreadableFile("--spec", file, err)
	}
	s, problems = manifest.ParsePartial(file, original)
	return s, original, problems, unreadable(s, problems)
}

// gather applies the command line's arguments and flags to a spec.
func (o *newOptions) gather(s *spec.Spec, args []string) (problems spec.Problems) {
	if kind := s.Project.Kind(); kind == catalog.Adopted {
		given, _ := s.Project.Given(setting.KeyKind)
		problems = problemAt(given.At, errors.New("this describes an existing module; run \"resgen init\" in it, or change its kind"))
	} else if kind != nil && kind != o.kind {
		given, _ := s.Project.Given(setting.KeyKind)
		problems = problemAt(given.At, fmt.Errorf("this describes a %s; run \"resgen new %[1]s\", or change its kind", kind.Name))
	} else if _, given := s.Project.Given(setting.KeyKind); !given {
		s.Project.Set(setting.KeyKind, spec.Value{Text: o.kind.Name})
	}
	if len(args) > 0 {
		s.Project.Set(setting.KeyName, spec.Value{Text: args[0], At: spec.Origin{Flag: "NAME"}})
	}
	for _, section := range catalog.Named() {
		for _, described := range *o.components[section] {
			at := spec.Origin{Flag: "--" + section.Noun + " " + described}
			_, err := declare(s, section, spec.Value{Text: described, At: at})
			problems = append(problems, problemAt(at, err)...)
		}
	}
	return slices.Concat(problems, o.answers.applyOwn(s, s.Project), o.answers.applyOwn(s, s.Process),
		applyAssignments(s, "--set ", o.answers.sets))
}

func (c *cli) newHead(o *newOptions, s *spec.Spec) []string {
	head := []string{"new", o.kind.Name}
	if s.Name() != "" {
		head = append(head, s.Name())
	}
	if o.specFile != "" {
		head = append(head, "--spec", o.specFile)
	}
	if o.dir != "" {
		head = append(head, "--dir", o.dir)
	}
	return append(head, c.commonFlags()...)
}

// preflightNew finds, before the interview, what would stop a new project from being written to dir.
func (c *cli) preflightNew(ctx context.Context, s *spec.Spec, dir, specFile string) error {
	if dir == "" {
		return nil // the folder is named after the project, whose name is still to be asked
	}
	session, err := c.open(ctx, c.path(dir))
	if err != nil {
		return err
	}
	defer c.release(session)
	// Any other answer would be refused, so the interview doesn't ask.
	if existing := session.Module(); s.Module() == "" && names.CheckModule(existing) == nil {
		s.Project.Set(setting.KeyModule, spec.Value{Text: existing, At: spec.Origin{File: "go.mod"}})
	}
	want := project.Want{Fresh: true}
	if specFile != "" {
		want.SpecFile = c.path(specFile)
	}
	return c.preflight(session, s, want)
}

// preflight plans as much of the project as is known, and returns the refusal that would follow the interview.
// It takes Fresh and SpecFile from mode.
func (c *cli) preflight(session *project.Session, s *spec.Spec, mode project.Want) error {
	known := s.Clone()
	known.Project.Set(setting.KeyName, spec.Value{Text: cmp.Or(s.Name(), "unnamed")})
	known.Project.Set(setting.KeyModule, spec.Value{Text: cmp.Or(s.Module(), "unnamed")})
	for _, component := range known.All() {
		if !component.SettingsKnown() || catalog.UsesOpenAPI(component) && !component.Named(setting.KeyOpenAPI) {
			known.Remove(component)
		}
	}
	want, err := generator.Want(known, manifest.Write(known))
	if err != nil {
		return err
	}
	want.Fresh, want.SpecFile, want.Force = mode.Fresh, mode.SpecFile, c.force
	if _, err := session.Plan(want); err != nil || c.dryRun {
		return err
	}
	return session.CheckWritable()
}
