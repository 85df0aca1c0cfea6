package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/audit"
	"github.com/resgen/resgen/generator/project"
)

// auditReport is the JSON form of an audit.
type auditReport struct {
	OK bool `json:"ok"`
	audit.Report
}

func (c *cli) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [DIR]",
		Short: "Find missing deadlines, stacked retries and missing drains in any Go module",
		Long: `Audit reads a Go module, and reports calls with no deadline, servers with no timeouts or no drain,
hand-written retry loops, and retries stacked on retries. It also lists the timeouts, pool sizes and
retry counts that the module has, which "resgen init" and "resgen add" offer first.

It needs no resgen.yaml, no go command and no downloaded dependencies, and it writes nothing.
DIR is the module's folder, or a folder inside it to report on. It exits 1 if it finds something.`,
		Example: `  resgen audit
  resgen audit services/billing --json
  resgen audit --format sarif > resgen.sarif`,
		Args:              arguments(1, "DIR"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	format := c.formatFlag(cmd, "sarif")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		root, folder, err := c.auditTarget(args)
		if err != nil {
			return err
		}
		report := audit.Run(os.DirFS(root), folder)
		switch *format {
		case "json":
			c.printJSON(auditReport{OK: !report.Failed(), Report: report})
		case "sarif":
			c.printJSON(report.SARIF(generator.Version, root))
		default:
			c.printf("%s", report.Text())
		}
		if report.Failed() {
			return reportedError{exitFailed}
		}
		return nil
	}
	return cmd
}

// auditTarget returns the module's root, and the folder below it to report on. With no DIR that is the whole module.
func (c *cli) auditTarget(args []string) (root, folder string, err error) {
	given := "."
	if len(args) > 0 {
		given = strings.TrimSuffix(args[0], "...") // accept ./..., as the go command does
	}
	dir := c.path(given)
	if info, err := os.Stat(dir); err != nil {
		return "", "", unreadableFile("DIR", given, err)
	} else if !info.IsDir() {
		return "", "", usageErrorf("%q is a file; name the folder that holds it", given)
	}
	root, err = project.FindModule(dir)
	if errors.Is(err, project.ErrNoModule) {
		return "", "", usageErrorf("%w; %s", err, suggestModules(os.DirFS(dir), given))
	}
	if err != nil || len(args) == 0 {
		return root, ".", err
	}
	// FindModule has resolved symbolic links, unless the link is inside the module and its target isn't.
	if target, err := filepath.EvalSymlinks(realPath(dir)); err == nil {
		if folder, err = filepath.Rel(root, target); err == nil && filepath.IsLocal(folder) {
			return root, filepath.ToSlash(folder), nil
		}
	}
	return "", "", usageErrorf("%q is a link to a folder outside the module; name a folder of the module", given)
}

// suggestModules returns advice that lists the Go modules one or two folders down, where a repository of several services keeps them.
func suggestModules(tree fs.FS, given string) string {
	var modules []string
	for _, pattern := range []string{"*/go.mod", "*/*/go.mod"} {
		files, _ := fs.Glob(tree, pattern) // the patterns are valid
		for _, file := range files {
			modules = append(modules, filepath.Join(given, filepath.Dir(file)))
		}
	}
	const most = 8
	switch {
	case len(modules) == 0:
		return "name the folder of a Go module"
	case len(modules) > most:
		modules = append(modules[:most], "...")
	}
	return "audit one module at a time: " + strings.Join(modules, ", ")
}
