// Package audit reports on any Go module, with or without a resgen.yaml. It lists the problems that package bypass finds, and the
// module's "numbers": the timeouts, pool sizes and retry counts that it already sets. It changes no file.
package audit

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/resgen/resgen/generator/check"
	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/spec"
)

// Report is the result of an audit. File paths are relative to the module's root.
type Report struct {
	Module string `json:"module"`
	// GoFiles is how many Go files were audited.
	GoFiles  int             `json:"go_files"`
	Findings []check.Finding `json:"findings"`
	Waived   []check.Finding `json:"waived"`
	Numbers  []Number        `json:"numbers"`
	// SkippedModules are the folders that have a go.mod of their own.
	SkippedModules []string `json:"skipped_modules"`
	// SkippedFiles are the Kubernetes and env files that couldn't be read in full, such as templates.
	SkippedFiles []string `json:"skipped_files"`
}

// Run audits the module at the root of tree. It traces values through the whole module, but reports only on the files in
// folder. Pass "." for all files.
func Run(tree fs.FS, folder string) Report {
	module := gosource.Load(tree)
	var s *spec.Spec
	if text, err := module.ReadFile(project.ManifestFile); err == nil {
		s, _ = manifest.Parse(project.ManifestFile, text) // `resgen check` reports a manifest's problems
	}
	found := check.Source(module, s)
	numbers, skipped := Numbers(module)
	itself := func(name string) string { return name }
	findingFile := func(f check.Finding) string { return f.File }
	return Report{
		Module:         module.Path,
		GoFiles:        len(under(folder, module.Files, func(f *gosource.File) string { return f.Name })),
		Findings:       under(folder, found.Findings, findingFile),
		Waived:         under(folder, found.Waived, findingFile),
		Numbers:        under(folder, numbers, func(n Number) string { return n.File }),
		SkippedModules: under(folder, module.NestedModules, itself),
		SkippedFiles:   under(folder, skipped, itself),
	}
}

// under returns the items whose file is in folder. The result is never nil, so that it encodes as a JSON array.
func under[T any](folder string, items []T, file func(T) string) []T {
	return slices.DeleteFunc(append([]T{}, items...), func(item T) bool {
		return folder != "." && !strings.HasPrefix(file(item)+"/", folder+"/")
	})
}

// Failed reports whether there is a warning that isn't waived. Notes don't count.
func (r Report) Failed() bool { return r.findings().Count(check.Warning) > 0 }

func (r Report) findings() check.Report { return check.Report{Findings: r.Findings, Waived: r.Waived} }

// SARIF returns the report in SARIF format, as a value to encode as JSON. Numbers goes in the properties of the SARIF run.
func (r Report) SARIF(version, root string) any {
	locate := func(file string) string { return filepath.Join(root, file) }
	return r.findings().SARIFWith(version, root, locate, map[string]any{"numbers": r.Numbers})
}

// Text formats the report for a terminal. The findings come after the numbers, so that they don't scroll off the screen.
func (r Report) Text() string {
	var text strings.Builder
	if len(r.Numbers) > 0 {
		text.WriteString("Numbers that the module already has:\n")
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		for _, n := range r.Numbers {
			_, _ = fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", n.Kind, n.Value, n.where(), n.Name)
		}
		_ = table.Flush() // a strings.Builder doesn't fail
		text.WriteString("\n")
	}
	text.WriteString(r.findings().FindingsText())
	if len(r.SkippedModules) > 0 {
		fmt.Fprintf(&text, "Not audited, since each is a module of its own: %s.\n", check.Printable(strings.Join(r.SkippedModules, ", ")))
	}
	if len(r.SkippedFiles) > 0 {
		fmt.Fprintf(&text, "Numbers may be missing from %s, such as %s: templates and invalid YAML aren't read.\n",
			check.Counted(len(r.SkippedFiles), "file"), check.Printable(r.SkippedFiles[0]))
	}
	fmt.Fprintf(&text, "Audited %s of %s: %s", check.Counted(r.GoFiles, "Go file"), check.Printable(cmp.Or(r.Module, "the module")),
		check.Counted(r.findings().Count(check.Warning), "warning"))
	if len(r.Waived) > 0 {
		fmt.Fprintf(&text, " (%d waived)", len(r.Waived))
	}
	return text.String() + ", " + check.Counted(len(r.Numbers), "number") + ".\n"
}
