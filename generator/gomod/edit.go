package gomod

import (
	"bytes"
	"cmp"
	"fmt"
	"go/version"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// Result is the new go.mod and go.sum. A file that needs no change is returned as it was given.
type Result struct {
	Mod, Sum []byte
	// Notes tell the user of a change that may surprise them, or of a step that only they can take.
	Notes []string
	// LacksRuntime is set if the project imports a shared runtime module (see Runtime) that go.mod doesn't require.
	LacksRuntime bool
}

// FileError is something in the user's go.mod or go.sum that only they can fix.
type FileError struct{ File, Cause, Remedy string }

func (e *FileError) Error() string { return e.File + ": " + e.Cause + "; " + e.Remedy }

// Runtime is a module, written by `resgen runtime export`, from which a team's projects import resgen's library packages.
// resgen can't know its versions or checksums, so the user requires it with `go get`.
type Runtime struct {
	Module string
	// Imports lists the third-party packages that the project imports through it. They become indirect requirements.
	Imports []string
}

// Edit makes go.mod and go.sum provide the imported packages. If an old file is empty, Edit writes a new one.
// It adds requirements and raises versions. It never lowers or removes one, since the user's code may depend on it.
func Edit(modulePath string, imports []string, runtime Runtime, oldMod, oldSum []byte) (Result, error) {
	t, err := Pinned()
	if err != nil {
		return Result{}, err
	}
	need, err := t.gather(imports, runtime.Imports)
	if err != nil {
		return Result{}, err
	}
	if conflictMarker.Match(oldMod) {
		if oldMod, err = mergeSides(oldMod); err != nil {
			return Result{}, err
		}
	}
	file, err := parseMod(modulePath, oldMod)
	if err != nil {
		return Result{}, err
	}
	sums, err := parseSum(oldSum)
	if err != nil {
		return Result{}, err
	}
	e := &editor{table: t, file: file}
	unpinned := e.unpinnedModules()
	if err := e.raiseGo(); err != nil {
		return Result{}, err
	}
	versionsChanged := e.require(need)

	result := Result{Mod: oldMod, Sum: oldSum}
	result.LacksRuntime = runtime.Module != "" && !e.requireRuntime(runtime.Module)
	if e.changed {
		file.Cleanup()
		result.Mod = modfile.Format(file.Syntax)
	}
	// `go mod tidy` may drop the checksums of go.mod files that the project's module graph doesn't load. Don't add them back
	// without a reason, or resgen and tidy would keep undoing each other's changes.
	if sums.isOnlyFrom(t) || versionsChanged || sums.changed || !e.hasSums(sums, need) {
		result.Sum = sums.with(t, need.sums)
	}
	if len(unpinned) > 0 && (versionsChanged || !bytes.Equal(result.Sum, oldSum)) {
		e.note("go.mod has versions that resgen didn't choose (%s), and those may require other modules; run `go mod tidy`", abbreviate(unpinned))
	}
	result.Notes = e.notes
	return result, nil
}

// requirements is the union of several packages' Needs.
type requirements struct {
	direct map[string]bool // has every required module; true if the project imports it directly
	sums   map[string]bool
}

func (t *Table) gather(imports, indirect []string) (requirements, error) {
	need := requirements{direct: map[string]bool{}, sums: map[string]bool{}}
	var unknown []string
	for i, path := range slices.Concat(imports, indirect) {
		needs, ok := t.Packages[path]
		if !ok {
			unknown = append(unknown, path)
		}
		for _, required := range needs.Requires {
			need.direct[required] = need.direct[required] || required == needs.Module && i < len(imports)
		}
		for _, key := range needs.Sums {
			need.sums[key] = true
		}
	}
	if len(unknown) > 0 {
		return requirements{}, fmt.Errorf("resgen has no version pinned for %s; run `%s` in resgen's checkout, and build it again",
			strings.Join(unknown, ", "), RefreshCommand)
	}
	return need, nil
}

func parseMod(modulePath string, data []byte) (*modfile.File, error) {
	file, err := parse(data)
	switch {
	case err != nil:
		return nil, err
	case file.Module == nil:
		return file, file.AddModuleStmt(modulePath)
	case file.Module.Mod.Path != modulePath:
		return nil, &FileError{
			"go.mod", fmt.Sprintf("declares the module %s, but the project's is %s", file.Module.Mod.Path, modulePath),
			"change one to match the other (--module, or module: in resgen.yaml)",
		}
	}
	return file, nil
}

type editor struct {
	table   *Table
	file    *modfile.File
	changed bool
	notes   []string
}

func (e *editor) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

// unpinnedModules lists the modules that aren't at the version pinned in table.json: unknown, newer, replaced or excluded.
func (e *editor) unpinnedModules() []string {
	var unpinned []string
	for _, r := range e.file.Require {
		if semver.Compare(r.Mod.Version, e.table.Versions[r.Mod.Path]) > 0 {
			unpinned = append(unpinned, r.Mod.Path)
		}
	}
	for _, r := range e.file.Replace {
		unpinned = append(unpinned, r.Old.Path)
	}
	for _, x := range e.file.Exclude {
		unpinned = append(unpinned, x.Mod.Path)
	}
	slices.Sort(unpinned)
	return slices.Compact(unpinned)
}

func (e *editor) raiseGo() error {
	needed := "go" + e.table.Go
	if old := e.file.Go; old != nil {
		if version.Compare("go"+old.Version, needed) >= 0 {
			return nil
		}
		e.note("the go line of go.mod rose from %s to %s, which the generated code needs; "+
			"it also sets the language version and GODEBUG defaults of your own code, so run your tests", old.Version, e.table.Go)
	}
	// The go command removes a toolchain line that isn't newer than the go line, and so would fail under -mod=readonly.
	if toolchain := e.file.Toolchain; toolchain != nil && version.IsValid(toolchain.Name) && version.Compare(toolchain.Name, needed) <= 0 {
		e.file.DropToolchainStmt()
	}
	e.changed = true
	return e.file.AddGoStmt(e.table.Go)
}

// require adds the needed modules to go.mod, and reports whether it added one or raised a version.
func (e *editor) require(need requirements) (versionsChanged bool) {
	required := map[string]*modfile.Require{}
	for _, r := range e.file.Require {
		if duplicate := required[r.Mod.Path]; duplicate == nil || semver.Compare(r.Mod.Version, duplicate.Mod.Version) > 0 {
			required[r.Mod.Path] = &modfile.Require{Mod: r.Mod, Indirect: r.Indirect}
		}
	}
	var raised []string
	promoted := false
	for _, path := range slices.Sorted(maps.Keys(need.direct)) {
		pinned, r := e.table.Versions[path], required[path]
		switch {
		case r == nil:
			r = &modfile.Require{Mod: module.Version{Path: path, Version: pinned}, Indirect: true}
			required[path], versionsChanged = r, true
		case semver.Compare(r.Mod.Version, pinned) < 0:
			raised = append(raised, fmt.Sprintf("%s from %s to %s", path, r.Mod.Version, pinned))
			r.Mod.Version, versionsChanged = pinned, true
		}
		if r.Indirect && need.direct[path] {
			r.Indirect, promoted = false, true
		}
	}
	if len(raised) > 0 {
		e.note("go.mod now requires newer versions: %s", abbreviate(raised))
	}
	if versionsChanged || promoted {
		e.changed = true
		e.file.SetRequireSeparateIndirect(slices.Collect(maps.Values(required)))
	}
	return versionsChanged
}

// requireRuntime reports whether go.mod requires the module. If go.mod replaces it with a folder, no version or checksum
// is needed, so the requirement is added as the go command would write it.
func (e *editor) requireRuntime(path string) bool {
	if slices.ContainsFunc(e.file.Require, func(r *modfile.Require) bool { return r.Mod.Path == path }) {
		return true
	}
	i := slices.IndexFunc(e.file.Replace, func(r *modfile.Replace) bool { return r.Old.Path == path && r.New.Version == "" })
	if i < 0 {
		return false
	}
	_, major, _ := module.SplitPathVersion(path)
	version := cmp.Or(e.file.Replace[i].Old.Version, module.ZeroPseudoVersion(module.PathMajorPrefix(major)))
	required := []*modfile.Require{{Mod: module.Version{Path: path, Version: version}}}
	for _, r := range e.file.Require {
		if r.Mod.Path != "" { // an entry that an earlier edit dropped is blank
			required = append(required, &modfile.Require{Mod: r.Mod, Indirect: r.Indirect})
		}
	}
	e.file.SetRequireSeparateIndirect(required)
	e.changed = true
	return true
}

// hasSums reports whether go.sum has the checksum of the source of each needed module that is at its pinned version.
func (e *editor) hasSums(sums *sumFile, need requirements) bool {
	return !slices.ContainsFunc(e.file.Require, func(r *modfile.Require) bool {
		key := r.Mod.Path + " " + r.Mod.Version
		replaced := slices.ContainsFunc(e.file.Replace, func(x *modfile.Replace) bool { return x.Old.Path == r.Mod.Path })
		return need.sums[key] && !replaced && len(sums.hashes[key]) == 0
	})
}

func abbreviate(list []string) string {
	const shown = 3
	if len(list) <= shown {
		return strings.Join(list, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(list[:shown], ", "), len(list)-shown)
}
