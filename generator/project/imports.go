package project

import (
	"bytes"
	"go/format"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/resgen/resgen/generator/render"
)

// outdatedFile is a user's file that imports the runtime (resgen's library packages) from an old import path. The path changes
// when a project switches between its own copy of the runtime and a shared module, or from one shared module to another.
type outdatedFile struct {
	path      string
	rewritten []byte
	// from holds the old path prefix of each outdated import, and places holds each one's FILE:LINE.
	from, places []string
}

// copyRoot is the import path of the project's own copy of the runtime, whether or not it has one.
func (v *comparison) copyRoot() string { return path.Join(v.want.Module, v.want.Output.Runtime.Folder) }

// runtimeRoot is the import path below which the project's runtime packages are.
func (v *comparison) runtimeRoot() string {
	if shared := v.want.Output.Runtime.Module; shared != "" {
		return shared
	}
	return v.copyRoot()
}

// findOutdatedImports fills in v.outdated. It also rewrites those imports in v.userFiles, in memory, so that the plan includes
// the runtime packages that the rewritten code needs.
func (v *comparison) findOutdatedImports(usersPackages map[string]bool) {
	oldRoots := slices.DeleteFunc(append([]string{v.copyRoot()}, v.lock.runtimes...), func(root string) bool { return root == v.runtimeRoot() })
	for i, file := range v.userFiles {
		if !slices.ContainsFunc(oldRoots, func(root string) bool { return bytes.Contains(file.Data, []byte(root+"/")) }) {
			continue
		}
		parsed, outdated := parseGo(file.Path, file.Data), outdatedFile{path: file.Path, rewritten: file.Data}
		for _, imported := range slices.Backward(parsed.Imports) { // from the end, so that earlier offsets stay valid
			importPath, _ := strconv.Unquote(imported.Path.Value) // a malformed path matches no root
			folder, inModule := strings.CutPrefix(importPath, v.want.Module+"/")
			for _, root := range oldRoots {
				pkg, ok := strings.CutPrefix(importPath, root+"/")
				if !ok || !render.IsRuntimePackage(pkg) || inModule && usersPackages[folder] {
					continue
				}
				start, end := imported.Path.Pos()-parsed.FileStart, imported.Path.End()-parsed.FileStart
				outdated.rewritten = slices.Concat(outdated.rewritten[:start], []byte(strconv.Quote(v.runtimeRoot()+"/"+pkg)), outdated.rewritten[end:])
				outdated.from, outdated.places = append(outdated.from, root), slices.Insert(outdated.places, 0, parsed.position(imported))
				break
			}
		}
		if len(outdated.places) > 0 {
			v.outdated, v.userFiles[i].Data = append(v.outdated, outdated), outdated.rewritten
		}
	}
}

// planImports rewrites the user's outdated imports, or adds a note that says how to. Until they are rewritten, resgen.lock keeps
// the old module's path, so that later runs still recognise them.
func (p *planner) planImports() {
	if shared := p.want.Output.Runtime.Module; shared != "" {
		p.nextLock.runtimes = []string{shared}
	}
	var from []string
	for _, outdated := range p.outdated {
		if !p.want.RewriteImports {
			from, p.plan.OutdatedImports = append(from, outdated.from...), append(p.plan.OutdatedImports, outdated.places...)
			continue
		}
		file := p.read(outdated.path)
		p.plan.Changes = slices.DeleteFunc(p.plan.Changes, func(c Change) bool { return c.Path == file.path })
		p.write(file, render.User, formattedLike(file.data, outdated.rewritten))
	}
	if from = slices.Compact(slices.Sorted(slices.Values(from))); len(from) > 0 {
		p.note("the project builds once your imports of %s/... become %s/...; %s, or change them yourself in %s",
			strings.Join(from, "/... and "), p.runtimeRoot(), runRewrite, strings.Join(p.plan.OutdatedImports, ", "))
		p.nextLock.runtimes = append(p.nextLock.runtimes, slices.DeleteFunc(from, func(root string) bool { return root == p.copyRoot() })...)
	}
}

// formattedLike sorts the new imports as gofmt does, unless the original wasn't formatted and other lines would change too.
func formattedLike(original, rewritten []byte) []byte {
	if formatted, err := format.Source(normalizeText(original)); err != nil || !sameText(formatted, original) {
		return rewritten
	}
	formatted, err := format.Source(normalizeText(rewritten))
	if err != nil {
		return rewritten
	}
	return formatted
}
