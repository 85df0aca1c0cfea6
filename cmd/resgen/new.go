package main

import (
	"cmp"
	"context"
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
	cmd := groupCommand("new", "Create a service or a worker")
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
	o.answers = newAnswerFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.dir, "dir", "", "write the project to `DIR` (default ./NAME)")
	flags.StringVar(&o.specFile, "spec", "", "start from the whole or partial manifest in `FILE`")
	c.declareSettings(o.answers, catalog.Project, setting.KeyName, setting.KeyKind, setting.KeyPackages)
	for _, section := range catalog.Named() {
		shape, complete := argumentFor(section), completeOneOf()
		if section.KindKey != "" {
			shape += ":" + strings.ToUpper(section.KindKey)
			complete = completeFrom(func(typed string) []cobra.Completion { return listKinds(section.Kinds, typed) })
		} else if section.NamedByKind() {
			complete = completeOneOf(section.KindNames()...)
		}
		o.components[section] = flags.StringSlice(section.Noun, nil, fmt.Sprintf("add `%s`, %s", shape, section.Summary))
		completeFlag(cmd, section.Noun, complete)
	}
	c.declareSettings(o.answers, catalog.Process)
	hideInapplicable(o.answers, kind)
	c.declareSources(o.answers)
	o.answers.latencies.declare(cmd)
	c.writeFlags(cmd)
	cobra.CheckErr(cmd.MarkFlagDirname("dir"))
	cobra.CheckErr(cmd.MarkFlagFilename("spec", "yaml", "yml"))
	return cmd
}

// hideInapplicable hides the API's flags from a worker's help. They still parse, so that the error can say why they don't apply.
func hideInapplicable(a *answerFlags, kind *catalog.Kind) {
	empty := spec.New()
	empty.Project.Set(setting.KeyKind, spec.Value{Text: kind.Name})
	// A service shows the flags of both the HTTP and the gRPC server.
	empty.Process.Set(setting.KeyProtocol, spec.Value{Text: catalog.Both})
	for _, key := range a.keysWithFlag[catalog.Process] {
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
	problems = append(problems, o.applyCommandLine(s, args)...)
	if !s.Project.Named(setting.KeyModule) && s.Name() != "" && names.CheckModule(s.Name()) == nil && !c.canPrompt() {
		s.Project.Set(setting.KeyModule, spec.Value{Text: s.Name()}) // as `go mod init NAME` would
	}

	dir := func() string { return cmp.Or(o.dir, s.Name()) } // the name may be given later, in the interactive setup
	mode := project.Want{Fresh: true}
	if o.specFile != "" {
		mode.SpecFile = c.path(o.specFile)
	}
	result, err := c.resolve(ctx, draft{
		spec: s, problems: problems,
		invocation:    &invocation{answers: o.answers, base: base, head: func() []string { return c.newHead(o, s) }},
		action:        "Create " + cmp.Or(dir(), "the project"),
		askComponents: o.specFile == "",
		preflight:     func() error { return c.preflightNew(ctx, s, dir(), mode) },
	})
	if err != nil {
		return err
	}

	root := c.path(dir())
	if err := documents.planCopies(s, filepath.Dir(realPath(filepath.Join(root, project.ManifestFile))), false); err != nil {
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
	documents.addTo(&want, &result, s)
	want.Fresh, want.SpecFile = mode.Fresh, mode.SpecFile
	session, err := c.open(ctx, root)
	if err != nil {
		return err
	}
	defer c.closeSession(session)
	result.headline = fmt.Sprintf("Created the %s %s in %s, as module %s.", o.kind.Name, s.Name(), root, s.Module())
	result.next = "cd " + shellescape.Quote(root) + " && make run"
	return c.write(ctx, session, want, result)
}

// readSpecFile returns an empty spec if there is no file.
func (c *cli) readSpecFile(file string) (s *spec.Spec, original []byte, problems spec.Problems, err error) {
	if file == "" {
		return spec.New(), nil, nil, nil
	}
	if original, err = c.readYAML("--spec", file); err != nil {
		return nil, nil, nil, err
	}
	s, problems = manifest.ParsePartial(file, original)
	return s, original, problems, unreadableManifest(s, problems)
}

// applyCommandLine applies the command line's arguments and flags to a spec.
func (o *newOptions) applyCommandLine(s *spec.Spec, args []string) (problems spec.Problems) {
	switch value, given := s.Project.Given(setting.KeyKind); {
	case s.Project.Kind() == catalog.Adopted:
		problems = problemf(value.At, "this describes an existing module; run \"resgen init\" in it, or change its kind")
	case s.Project.Kind() != nil && s.Project.Kind() != o.kind:
		problems = problemf(value.At, "this describes a %s; run \"resgen new %[1]s\", or change its kind", s.Project.Kind().Name)
	case !given:
		s.Project.Set(setting.KeyKind, spec.Value{Text: o.kind.Name})
	}
	if len(args) > 0 {
		s.Project.Set(setting.KeyName, spec.Value{Text: args[0], At: spec.Origin{Flag: "NAME"}})
	}
	for _, section := range catalog.Named() {
		for _, described := range *o.components[section] {
			at := spec.Origin{Flag: "--" + section.Noun + " " + described}
			_, err := ensureComponent(s, section, spec.Value{Text: described, At: at})
			problems = append(problems, problemAt(at, err)...)
		}
	}
	return slices.Concat(problems, o.answers.applyFlags(s, s.Project), o.answers.applyFlags(s, s.Process),
		o.answers.applySets(s))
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

// preflightNew returns the error that would stop a new project from being written to dir. It runs before the first question.
func (c *cli) preflightNew(ctx context.Context, s *spec.Spec, dir string, mode project.Want) error {
	if dir == "" {
		return nil // the folder is named after the project, whose name is still to be asked
	}
	session, err := c.open(ctx, c.path(dir))
	if err != nil {
		return err
	}
	defer c.closeSession(session)
	// The folder already has a go.mod, and any other module path would be refused, so don't ask for one.
	if existing := session.Module(); s.Module() == "" && names.CheckModule(existing) == nil {
		s.Project.Set(setting.KeyModule, spec.Value{Text: existing, At: spec.Origin{File: "go.mod"}})
	}
	return c.preflight(session, s, mode)
}
