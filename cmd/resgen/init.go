package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/audit"
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/render"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/prompts"
	"github.com/resgen/resgen/templates/base/setting"
)

func (c *cli) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Adopt an existing Go module, so that components can be added to it",
		Long: "Adopt the Go module around the working directory, so that \"resgen add\" works in it.\n\n" +
			"It generates no main, touches no existing Go file and downgrades no dependency. It prints the lines that\n" +
			"load the settings, mount the health handlers, and run and drain the consumers from your own main.",
		Example:           "  resgen init\n  resgen init --packages internal/edge --defer",
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	answers := c.adoptionFlags(cmd)
	c.writeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.adopt(cmd.Context(), answers) }
	return cmd
}

func (c *cli) adoptionFlags(cmd *cobra.Command) *answerFlags {
	answers := newAnswerFlags(cmd)
	c.declareSettings(answers, catalog.Project, setting.KeyModule, setting.KeyKind)
	c.declareSettings(answers, catalog.Process)
	c.declareSources(answers)
	empty := adoptedSpec("")
	for _, component := range empty.All() {
		for _, key := range answers.keysWithFlag[component.Section] {
			flag, applicable := cmd.Flags().Lookup(key), component.Setting(key)
			if flag.Hidden = applicable == nil; applicable != nil {
				flag.Usage = flagUsage(applicable)
			}
		}
	}
	return answers
}

// adoptedSpec returns the initial spec for an existing module, with the settings that follow from the module's path.
func adoptedSpec(modulePath string) *spec.Spec {
	s := spec.New()
	s.Project.Set(setting.KeyKind, spec.Value{Text: catalog.Adopted.Name})
	s.Project.Set(setting.KeyModule, spec.Value{Text: modulePath, At: spec.Origin{File: "go.mod"}})
	// The default is written to the manifest, so that a later change of the default doesn't move the folder.
	s.Project.Set(setting.KeyPackages, spec.Value{Text: s.Project.Text(setting.KeyPackages)})
	if prefix, _, _ := module.SplitPathVersion(modulePath); names.CheckProject(path.Base(prefix)) == nil {
		s.Project.Set(setting.KeyName, spec.Value{Text: path.Base(prefix)})
	}
	return s
}

func (c *cli) adopt(ctx context.Context, answers *answerFlags) error {
	root, err := project.FindModule(c.workDir)
	if errors.Is(err, project.ErrNoModule) {
		return usageErrorf("%w; go to the module that you want to adopt, or create a service with \"resgen new\"", err)
	} else if err != nil {
		return err
	}
	session, err := c.open(ctx, root)
	if err != nil {
		return err
	}
	defer c.closeSession(session)
	existing, err := session.Adoptable()
	if err != nil {
		return err
	}

	base := adoptedSpec(existing.Path)
	s := base.Clone()
	s.ModuleOffers = audit.Offers(os.DirFS(session.Root()))
	vacant := func() error { return session.CheckVacant(s.Project.Text(setting.KeyPackages)) }
	result, err := c.resolve(ctx, draft{
		spec: s, action: "Adopt " + existing.Path,
		preflight: func() error { return cmp.Or(vacant(), c.preflight(session, s, project.Want{Fresh: true})) },
		problems: slices.Concat(answers.applyFlags(s, s.Project), answers.applyFlags(s, s.Process),
			answers.applySets(s), refuseLayoutChange(base, s)),
		invocation: &invocation{answers: answers, base: base, head: func() []string { return append([]string{"init"}, c.commonFlags()...) }},
	})
	if err != nil {
		return err
	}
	if err := vacant(); err != nil {
		return err
	}
	want, err := generator.Want(s, manifest.Write(s))
	if err != nil {
		return err
	}
	want.Fresh = true
	if result.wiring, err = render.Wiring(s); err != nil {
		return err
	}
	if len(existing.Resilience) > 0 {
		result.notes = append(result.notes, fmt.Sprintf("this module already uses %s; don't stack the two: retries around a generated client "+
			"multiply its own, and an outer breaker or timeout hides failures from it", strings.Join(existing.Resilience, ", ")))
	}
	result.headline = fmt.Sprintf("Adopted %s. The generated packages are in %s.", existing.Path, s.Project.Text(setting.KeyPackages))
	result.next = "resgen add client NAME"
	return c.write(ctx, session, want, result)
}

// offerAdoption offers to run `init` if there is no project. It returns nil if there is one, or if the module was adopted.
func (c *cli) offerAdoption(ctx context.Context, sources spec.Sources) error {
	_, noProject := project.Find(c.workDir)
	if !errors.Is(noProject, project.ErrNoProject) {
		return nil // opening the project reports any other error
	}
	root, err := project.FindModule(c.workDir)
	if err != nil {
		return noProjectError(noProject)
	}
	if !c.canPrompt() || c.dryRun {
		return usageErrorf("%w; run \"resgen init\" to adopt the Go module in %s, and then this command again", noProject, root)
	}
	agreed, err := prompts.Confirm(ctx, "The Go module in "+root+" has no resgen.yaml. Adopt it first, with resgen init?", c.promptOptions(""))
	if err != nil {
		return err
	} else if !agreed {
		return cancelledError{}
	}
	answers := c.adoptionFlags(&cobra.Command{Use: "init"})
	answers.sources = sources
	answers.sources.Like = "" // the module has no component yet
	return c.adopt(ctx, answers)
}
