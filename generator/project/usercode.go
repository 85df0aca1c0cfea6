package project

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/resgen/resgen/generator/render"
)

// goFile is a parsed Go file. It holds as much as could be parsed, since the user may be halfway through an edit.
type goFile struct {
	*ast.File
	path      string
	source    []byte
	positions *token.FileSet
}

func parseGo(name string, source []byte) goFile {
	positions := token.NewFileSet()
	parsed, _ := parser.ParseFile(positions, name, string(source), parser.SkipObjectResolution)
	return goFile{File: parsed, path: name, source: source, positions: positions}
}

// position returns a node's position as FILE:LINE.
func (f goFile) position(node ast.Node) string {
	return f.path + ":" + strconv.Itoa(f.positions.PositionFor(node.Pos(), false).Line)
}

func (f goFile) declarations() []string { return render.Declarations(f.File) }

// nodes yields the file's syntax nodes of one type.
func nodes[Node ast.Node](f goFile) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for node := range ast.Preorder(f.File) {
			if match, ok := node.(Node); ok && !yield(match) {
				return
			}
		}
	}
}

func (f goFile) mentions(names []string) bool {
	for name := range nodes[*ast.Ident](f) {
		if slices.Contains(names, name.Name) {
			return true
		}
	}
	return false
}

// importedFolders lists the module's own packages that the file imports.
func (f goFile) importedFolders(module string) (folders []string) {
	for _, imported := range f.Imports {
		if folder, ok := strings.CutPrefix(strings.Trim(imported.Path.Value, "\"`"), module+"/"); ok {
			folders = append(folders, folder)
		}
	}
	return folders
}

// readUserCode reads the Go files that the user owns, in the whole module.
func (v *comparison) readUserCode() render.UserCode {
	packages, generated := map[string]bool{}, map[string]bool{}
	walkProject(os.DirFS(v.root), func(name string, _ fs.DirEntry) {
		switch {
		case path.Ext(name) != ".go":
		case v.lock.owned[name] != nil && !v.isKept(name):
			generated[path.Dir(name)] = true
		default:
			data := v.read(name).data
			if hasHeader(data) || v.isKept(name) {
				generated[path.Dir(name)] = true
			} else if !strings.HasSuffix(name, "_test.go") {
				packages[path.Dir(name)] = true
			}
			if !hasHeader(data) || v.isKept(name) {
				v.userFiles = append(v.userFiles, render.File{Path: name, Data: data})
			}
		}
	})
	maps.DeleteFunc(packages, func(folder string, _ bool) bool { return generated[folder] })
	v.findOutdatedImports(packages)
	return render.UserCode{Files: v.userFiles, Packages: packages}
}

// parseUserFiles parses the user's Go files in a folder, or with "." in the whole project.
func (v *comparison) parseUserFiles(folder string) (files []goFile) {
	for _, file := range v.userFiles {
		if folder == "." || path.Dir(file.Path) == folder {
			files = append(files, parseGo(file.Path, file.Data))
		}
	}
	return files
}

// stillUsed takes the orphans, which are files that resgen no longer generates, and returns those that the user's code needs to build,
// each with the user's files that need it. It considers only packages that would be removed entirely, since an old file in a package
// that is still generated could conflict with the new files.
func (v *comparison) stillUsed(orphans []*diskFile) map[string][]string {
	packages := map[string][]goFile{}
	for _, file := range orphans {
		if path.Ext(file.path) == ".go" && !strings.HasSuffix(file.path, "_test.go") && v.isUnedited(file) {
			packages[path.Dir(file.path)] = append(packages[path.Dir(file.path)], parseGo(file.path, file.data))
		}
	}
	for _, wanted := range v.want.Output.Files {
		if wanted.Owner == render.Resgen && path.Ext(wanted.Path) == ".go" {
			delete(packages, path.Dir(wanted.Path))
		}
	}
	if len(packages) == 0 {
		return nil
	}

	users := map[string][]string{} // by folder
	var need func(folder, user string)
	need = func(folder, user string) {
		if slices.Contains(users[folder], user) || packages[folder] == nil {
			return
		}
		users[folder] = append(users[folder], user)
		for _, file := range packages[folder] {
			for _, imported := range file.importedFolders(v.want.Module) {
				need(imported, user)
			}
		}
	}
	for _, file := range v.parseUserFiles(".") {
		for _, imported := range file.importedFolders(v.want.Module) {
			need(imported, file.path)
		}
		if slices.ContainsFunc(packages[path.Dir(file.path)], func(generated goFile) bool { return file.mentions(generated.declarations()) }) {
			need(path.Dir(file.path), file.path)
		}
	}

	used := map[string][]string{}
	for _, file := range orphans {
		folder := path.Dir(file.path)
		if path.Ext(file.path) == ".sql" { // embedded by the package in the parent folder
			folder = path.Dir(folder)
		}
		if users[folder] != nil && v.isUnedited(file) && !strings.HasSuffix(file.path, "_test.go") {
			used[file.path] = users[folder]
		}
	}
	return used
}

func (p *planner) noteStillUsed(used map[string][]string) {
	users := slices.Concat(slices.Collect(maps.Values(used))...)
	if slices.Sort(users); len(users) > 0 {
		p.note("some generated code is no longer in %s, but was left in place so that the project builds; %s", ManifestFile, orphanRemedy(slices.Compact(users)))
	}
}

func orphanRemedy(users []string) string {
	return "run `resgen sync` once you have deleted or changed what uses it: " + strings.Join(users, ", ")
}

// wasRenamed reports whether the user has moved a missing starter file's declarations to another file. Normally resgen.lock shows
// that the file was already written once. This check is for when resgen.lock was lost, or a component was removed and added again.
func (p *planner) wasRenamed(wanted render.File) bool {
	if path.Ext(wanted.Path) != ".go" {
		return false
	}
	stub := parseGo(wanted.Path, wanted.Data)
	return slices.ContainsFunc(p.parseUserFiles(path.Dir(wanted.Path)), func(sibling goFile) bool {
		return !p.wanted[sibling.path] && sibling.Name.Name == stub.Name.Name &&
			slices.ContainsFunc(sibling.declarations(), func(name string) bool { return slices.Contains(stub.declarations(), name) })
	})
}
