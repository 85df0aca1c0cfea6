package project

import (
	"cmp"
	"errors"
	"go/version"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/mod/modfile"

	"github.com/resgen/resgen/generator/gomod"
	"github.com/resgen/resgen/generator/render"
)

func moduleObstacle(err error) Obstacle {
	if problem, ok := errors.AsType[*gomod.FileError](err); ok {
		return Obstacle{problem.File, problem.Cause, problem.Remedy}
	}
	return Obstacle{modFile, "can't be written", err.Error()}
}

func (p *planner) noteVendor() {
	if p.locate("vendor/modules.txt").exists {
		p.note("vendor/ may lack packages that the project now imports; run `go mod vendor`")
	}
}

// noteUnusedModules suggests `go mod tidy` if the plan deletes the last generated import of a third-party package.
// resgen doesn't drop the requirement itself, since only the go command knows whether the user's code still needs it.
func (p *planner) noteUnusedModules() {
	if slices.ContainsFunc(p.plan.Notes, func(note string) bool { return strings.Contains(note, "`go mod tidy`") }) {
		return // another note already suggests it
	}
	for _, c := range p.plan.Changes {
		if c.Action != Delete || path.Ext(c.Path) != ".go" {
			continue
		}
		for _, imported := range parseGo(c.Path, c.before.data).Imports {
			name := strings.Trim(imported.Path.Value, `"`)
			if render.IsThirdParty(name) && !pathContains(p.want.Output.Runtime.Module, name) && !pathContains(p.want.Module, name) && !slices.Contains(p.want.Output.Imports, name) {
				p.note("go.mod may require modules that nothing uses any more; run `go mod tidy`")
				return
			}
		}
	}
}

// workspace is the go.work that the go command would use in the project. Its WorkFile is nil if there is none.
type workspace struct {
	*modfile.WorkFile
	name string
}

// findWorkspace ignores a go.work that can't be read, since the go command reports that itself.
func (p *planner) findWorkspace() workspace {
	name := os.Getenv("GOWORK")
	if dir := findUp(p.root, "go.work"); dir != "" && cmp.Or(name, "auto") == "auto" {
		name = filepath.Join(dir, "go.work")
	}
	if !filepath.IsAbs(name) {
		return workspace{} // there is none, or GOWORK is off
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return workspace{}
	}
	work, _ := modfile.ParseWork(name, data, nil)
	return workspace{work, name}
}

// uses reports whether any of the workspace's folders matches.
func (w workspace) uses(matches func(dir string) bool) bool {
	return w.WorkFile != nil && slices.ContainsFunc(w.Use, func(use *modfile.Use) bool {
		if filepath.IsAbs(use.Path) {
			return matches(filepath.Clean(use.Path))
		}
		return matches(filepath.Join(filepath.Dir(w.name), use.Path))
	})
}

func (w workspace) provides(module string) bool {
	return w.uses(func(dir string) bool {
		data, _ := os.ReadFile(filepath.Join(dir, modFile)) // without one, the folder provides no module
		return modfile.ModulePath(data) == module
	})
}

// noteWorkspace tells the user if a go.work file must be updated before the go command can build the project.
func (p *planner) noteWorkspace() {
	work := p.findWorkspace()
	if work.WorkFile == nil {
		return
	}
	name, dir := work.name, filepath.Dir(work.name)
	used := work.uses(func(dir string) bool { return dir == p.root || isSameFile(dir, p.root) }) // a new project's folder isn't there yet
	relative, err := filepath.Rel(dir, p.root)
	if err != nil {
		relative = p.root
	} else if filepath.IsLocal(relative) && relative != "." {
		relative = "./" + filepath.ToSlash(relative)
	}
	table, err := gomod.Pinned()
	switch {
	case !used:
		p.note("%s doesn't list this module; run `go work use %s` in that folder", name, shellescape.Quote(relative))
	case err == nil && (work.Go == nil || version.Compare("go"+work.Go.Version, "go"+table.Go) < 0):
		p.note("the go line of %s is older than this module's; run `go work use`", name)
	}
}
