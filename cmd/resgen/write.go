package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/render"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/prompts"
	"github.com/resgen/resgen/templates/base/setting"
)

// outcome is what a command prints once its files are written.
type outcome struct {
	headline, next string
	warnings       spec.Problems
	notes          []string
	tables         []safetyTable
	// command is a command line that repeats the answers given at the prompts. It is empty if nothing was asked.
	command string
	// wiring is Go code for the user to paste into their own main.
	wiring string
	// offerRewrite asks, at a terminal, whether to rewrite the user's outdated imports of the runtime.
	offerRewrite bool
}

// changeReport is the JSON form of a command that changes files.
type changeReport struct {
	OK          bool           `json:"ok"`
	Dir         string         `json:"dir"`
	DryRun      bool           `json:"dry_run"`
	Changes     []changeEntry  `json:"changes"`
	Warnings    []problemEntry `json:"warnings"`
	Notes       []string       `json:"notes"`
	Wiring      string         `json:"wiring,omitempty"`
	RetrySafety []safetyTable  `json:"retry_safety,omitempty"`
	Diff        string         `json:"diff,omitempty"`
}

type changeEntry struct {
	Path   string         `json:"path"`
	Action project.Action `json:"action"`
	Owner  string         `json:"owner"`
}

var ownerNames = map[render.Owner]string{
	render.Resgen: "resgen", render.User: "user", render.UserIfAbsent: "user", render.SharedLines: "shared", render.Imported: "shared",
}

// write plans a change, applies it unless this is a dry run, and reports it.
func (c *cli) write(ctx context.Context, session *project.Session, want project.Want, o outcome) error {
	plan, err := c.plan(ctx, session, want, o.offerRewrite)
	if err == nil && !c.dryRun {
		err = plan.Apply(ctx)
	}
	if err != nil {
		if o.command != "" {
			c.warnf("Once the error below is fixed, this command repeats your answers:\n\n%s\n\n", o.command)
		}
		return err
	}

	report := changeReport{
		OK: true, Dir: session.Root(), DryRun: c.dryRun,
		Changes: []changeEntry{}, Warnings: problemEntries(o.warnings), Wiring: o.wiring,
		Notes: append(append([]string{}, plan.Notes...), o.notes...),
	}
	for _, change := range plan.Changes {
		if change.Action != project.Keep {
			report.Changes = append(report.Changes, changeEntry{Path: change.Path, Action: change.Action, Owner: ownerNames[change.Owner]})
		}
	}
	report.RetrySafety = changedTables(o.tables, report.Changes)
	if c.dryRun {
		report.Diff = plan.Diff()
	}
	o.headline = summary(report, o.headline)
	c.printChanges(report, o)
	return nil
}

func (c *cli) printChanges(report changeReport, o outcome) {
	if c.json {
		c.printJSON(report)
		return
	}

	for _, warning := range o.warnings {
		c.warnf("warning: %s\n", warning)
	}
	if c.dryRun {
		c.printf("%s", report.Diff) // alone on standard output, so that it can be piped to patch
		c.warnf("Dry run: %s would change.\n%s", plural(len(report.Changes), "file"), closingText(report, o.command))
		return
	}
	c.printf("%s", o.headline)
	if o.wiring != "" {
		c.printf("\nIn your main, where mux is your *http.ServeMux and server your *http.Server:\n\n")
		for line := range strings.Lines(o.wiring) {
			c.printf("%s\n", strings.TrimRight("\t"+line, "\t\n"))
		}
	}
	c.printf("%s", closingText(report, o.command))
	if o.next != "" {
		c.printf("\nNext: %s\n", o.next)
	}
}

func (c *cli) plan(ctx context.Context, session *project.Session, want project.Want, offerRewrite bool) (*project.Plan, error) {
	want.Force, want.RewriteImports = c.force, c.rewriteImports
	plan, err := session.Plan(want)
	if err != nil || len(plan.OutdatedImports) == 0 || !offerRewrite || c.dryRun || !c.canPrompt() {
		return plan, err
	}
	c.printf("These lines of yours import the runtime from where it used to be:\n  %s\n", strings.Join(plan.OutdatedImports, "\n  "))
	want.RewriteImports, err = prompts.Confirm(ctx, "Rewrite these imports?", c.promptOptions(""))
	if err != nil {
		return nil, err
	}
	return session.Plan(want)
}

// preflight plans the files for as much of the project as is known, and returns the error that writing them would give
// after the questions. It takes Fresh and SpecFile from mode.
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

const nothingToChange = "Nothing to change.\n"

// summary describes the changed files. It counts resgen's own files, and lists the user's by name, since the user edits those next.
func summary(report changeReport, headline string) string {
	if len(report.Changes) == 0 {
		return nothingToChange
	}
	var text strings.Builder
	text.WriteString(headline + "\n")
	counts := map[project.Action]int{}
	var userFiles, rewritten []string
	for _, change := range report.Changes {
		switch {
		case change.Owner != ownerNames[render.User]:
			counts[change.Action]++
		case change.Action == project.Update:
			rewritten = append(rewritten, change.Path)
		default:
			userFiles = append(userFiles, change.Path)
		}
	}
	var totals []string
	for _, action := range []project.Action{project.Create, project.Update, project.Delete} {
		if counts[action] > 0 {
			totals = append(totals, plural(counts[action], "file")+" "+string(action)+"d")
		}
	}
	if len(totals) > 0 {
		text.WriteString("resgen's files: " + strings.Join(totals, ", ") + ".\n")
	}
	if len(userFiles) > 0 {
		text.WriteString("Yours, written once:\n  " + strings.Join(userFiles, "\n  ") + "\n")
	}
	if len(rewritten) > 0 {
		text.WriteString("Yours, with their imports rewritten:\n  " + strings.Join(rewritten, "\n  ") + "\n")
	}
	return text.String()
}

func closingText(report changeReport, command string) string {
	var text strings.Builder
	for _, table := range report.RetrySafety {
		text.WriteString(table.String())
	}
	for i, note := range report.Notes {
		if i == 0 {
			text.WriteString("\n")
		}
		text.WriteString("Note: " + note + "\n")
	}
	if command != "" {
		text.WriteString("\nThe same, without the interview:\n\n" + command + "\n")
	}
	return text.String()
}
