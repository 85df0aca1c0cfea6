package project

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/render"
	"github.com/resgen/resgen/generator/textfile"
)

// Want is the desired state of a project's folder. An owned file is one that resgen rewrites on every change.
// The runtime is resgen's library packages, which a project either has a copy of or imports from a shared module.
type Want struct {
	Output   render.Output
	Manifest []byte
	Module   string
	// Keep lists owned files, or folders of them, that the user now maintains. resgen doesn't overwrite these kept files.
	Keep []string
	// Generator is resgen's version.
	Generator string
	// Fresh is set when a project is being created. That fails if the folder already holds a project.
	Fresh bool
	// SpecFile is the file that --spec named. A new project may replace the folder's resgen.yaml only if it is that file.
	SpecFile string
	// Force discards edits to owned files, and rebuilds a damaged resgen.lock. It never touches the user's files.
	Force bool
	// RewriteImports updates the user's imports of the runtime after its import path has changed.
	RewriteImports bool
	// IsRuntime is set for the shared module that `resgen runtime export` writes. It has no resgen.yaml, and uses runtimeLockFile.
	IsRuntime bool
}

// runtimeLockFile differs from LockFile so that no command mistakes an exported runtime for a project.
const runtimeLockFile = "resgen-runtime.lock"

// target is what differs between maintaining a project and maintaining an exported runtime.
type target struct {
	lockFile string
	// command is the resgen command that updates the files. howToKeep tells the user how to mark a file as kept.
	command, howToKeep string
}

var (
	projectTarget = target{LockFile, "resgen sync", "list the file under keep: in " + ManifestFile}
	runtimeTarget = target{runtimeLockFile, "resgen runtime export", "pass its path as --keep"}
)

// comparison holds what a folder contains and what it should contain. Plan and Drift both start from one.
type comparison struct {
	*disk
	target
	want   Want
	lock   *lock
	wanted map[string]bool
	keep   []string
	// userFiles are the Go files that the user owns, kept files included.
	userFiles []render.File
	// outdated are the userFiles that import the runtime from its previous import path.
	outdated []outdatedFile
}

func (s *Session) compare(want Want) (*comparison, error) {
	v := &comparison{disk: newDisk(s.root), target: projectTarget, want: want, lock: newLock()}
	if want.IsRuntime {
		v.target = runtimeTarget
		if v.locate(ManifestFile).exists || v.locate(LockFile).exists {
			return nil, Refusal{{ManifestFile, "this folder is a resgen project", "export the runtime to a folder of its own, with --dir"}}
		}
		v.want.Fresh = !v.locate(v.lockFile).exists
	}
	for _, kept := range want.Keep {
		v.keep = append(v.keep, render.CleanPath(kept))
	}
	var refusal Refusal
	switch file := v.read(v.lockFile); {
	case file.obstacle != nil:
		refusal = Refusal{*file.obstacle}
	case file.exists && v.want.Fresh:
		refusal = Refusal{alreadyProject(LockFile)}
	case file.exists:
		v.lock, refusal = parseLock(v.lockFile, file.data, want.Generator)
	default:
		v.lock.missing = true
	}
	if len(refusal) > 0 {
		return nil, refusal.orNil()
	}
	if err := v.addRuntimeFor(v.readUserCode()); err != nil {
		return nil, err
	}
	// A package that is no longer generated stays if the user's code imports it, so the runtime packages that it imports must stay too.
	var retained render.UserCode
	for name := range v.stillUsed(v.orphans()) {
		if path.Ext(name) == ".go" {
			retained.Files = append(retained.Files, render.File{Path: name, Data: v.read(name).data})
		}
	}
	return v, v.addRuntimeFor(retained)
}

// addRuntimeFor adds to the wanted files the parts of the runtime that the code uses.
func (v *comparison) addRuntimeFor(code render.UserCode) (err error) {
	if v.want.Output, err = v.want.Output.With(code); err != nil {
		return err
	}
	v.wanted = map[string]bool{}
	for _, file := range v.want.Output.Files {
		if !isRenderable(file.Path) || v.wanted[file.Path] {
			return fmt.Errorf("resgen rendered %q twice or at an invalid path, which is a bug in resgen", file.Path)
		}
		v.wanted[file.Path] = true
	}
	return nil
}

// pathContains reports whether name is parent, or is below it.
func pathContains(parent, name string) bool { return strings.HasPrefix(name+"/", parent+"/") }

func (v *comparison) isKept(name string) bool {
	return slices.ContainsFunc(v.keep, func(kept string) bool { return pathContains(kept, name) })
}

// isUnedited reports whether a file still has the hash that the lock file records.
func (v *comparison) isUnedited(file *diskFile) bool {
	return slices.Contains(v.lock.owned[file.path], hashOf(file.data))
}

// orphans lists the files that resgen wrote earlier and no longer generates, if they still exist.
func (v *comparison) orphans() []*diskFile {
	var orphans []*diskFile
	for _, name := range slices.Sorted(maps.Keys(v.lock.owned)) {
		if v.wanted[name] || v.isKept(name) {
			continue
		}
		if file := v.read(name); file.exists && !file.mode.IsDir() && !v.isWantedByAnotherName(file) {
			orphans = append(orphans, file)
		}
	}
	return orphans
}

// isWantedByAnotherName reports whether the file is also one of the files to generate, under another path: through a link,
// or in a different case on a case-insensitive file system.
func (v *comparison) isWantedByAnotherName(file *diskFile) bool {
	info, err := os.Stat(file.realPath)
	return err == nil && slices.ContainsFunc(v.want.Output.Files, func(wanted render.File) bool {
		if !strings.EqualFold(path.Base(wanted.Path), filepath.Base(file.realPath)) {
			return false
		}
		other, err := os.Stat(filepath.Join(v.root, wanted.Path))
		return err == nil && os.SameFile(info, other)
	})
}

// unrecordedFiles lists files that have resgen's "Code generated" header, but are neither generated now nor listed in the lock file.
// It walks the whole project.
func (v *comparison) unrecordedFiles() (unrecorded []*diskFile) {
	tree := os.DirFS(v.root)
	walkProject(tree, func(name string, entry fs.DirEntry) {
		switch {
		case !entry.Type().IsRegular() || v.wanted[name] || v.lock.owned[name] != nil || v.lock.writtenOnce[name]:
		case !isRenderable(name) || v.isKept(name) || backupName.MatchString(name) || !startsWithHeader(tree, name):
		default:
			if file := v.read(name); !v.isWantedByAnotherName(file) {
				unrecorded = append(unrecorded, file)
			}
		}
	})
	return unrecorded
}

// walkProject visits the project's own files. It ignores a folder that can't be listed, which the go command reports.
func walkProject(tree fs.FS, visit func(name string, entry fs.DirEntry)) {
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case !entry.IsDir():
			visit(name, entry)
		case isOutsideProject(tree, name):
			return fs.SkipDir
		}
		return nil
	})
}

// backupName matches copies that people and merge tools make of a generated file. They have its header, but resgen doesn't own them.
var backupName = regexp.MustCompile(`(^|/)\.env[^/]*$|\.(orig|bak|rej|old|local)$|~$`)

// isOutsideProject reports whether a folder holds other people's code, fixtures, or another module or project.
func isOutsideProject(tree fs.FS, dir string) bool {
	if name := path.Base(dir); name[0] == '.' || name[0] == '_' || slices.Contains([]string{"vendor", "node_modules", "testdata"}, name) {
		return true
	}
	return slices.ContainsFunc([]string{modFile, ManifestFile}, func(marker string) bool {
		_, err := fs.Stat(tree, path.Join(dir, marker))
		return err == nil
	})
}

// header matches resgen's generated-code header: a comment, in whatever syntax, on one of the first three lines.
var header = regexp.MustCompile(`\A(?:.*\n){0,2}(?:\W*|.*"\$comment": *")Code generated by resgen\b`)

// maxHeaderOffset is how many bytes at the start of a file are searched for the header.
const maxHeaderOffset = 512

func hasHeader(data []byte) bool { return header.Match(data[:min(len(data), maxHeaderOffset)]) }

func startsWithHeader(tree fs.FS, name string) bool {
	start, err := textfile.ReadAtMostFS(tree, name, maxHeaderOffset)
	return err == nil && hasHeader(start)
}
