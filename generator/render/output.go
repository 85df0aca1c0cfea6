// Package render turns a complete spec into a project's files. It reads no disk, clock or network.
//
// A spec is the parsed form of resgen.yaml, the manifest. The runtime is the library code under templates/. A project either
// has a copy of the runtime packages that it uses, in internal/platform, or imports them from a shared module.
package render

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// Output holds every file generated from a spec, except resgen.yaml, resgen.lock, go.mod and go.sum.
type Output struct {
	Files []File // sorted by path
	// Imports lists the third-party packages that the files import, sorted.
	Imports []string
	Runtime Runtime

	renderer *renderer
}

// Runtime says where a project's runtime packages are.
type Runtime struct {
	// Folder is where the project's own copy belongs.
	Folder string
	// Module is the shared runtime that the project imports instead, if it has one.
	Module string
	// Imports lists the third-party packages that the project imports indirectly through that module, sorted.
	Imports []string
}

// UserCode is the Go in a project that resgen doesn't write.
type UserCode struct {
	Files []File
	// Packages holds the folders that contain only the user's Go. Importing one never causes a runtime package to be copied into it.
	Packages map[string]bool
}

// With returns the output plus the runtime packages and optional files that the user's code needs.
func (o Output) With(code UserCode) (Output, error) {
	if o.renderer == nil || len(code.Files) == 0 {
		return o, nil
	}
	r := *o.renderer
	r.files, r.thirdParty, r.runtime, r.errs = slices.Clone(o.Files), maps.Clone(r.thirdParty), r.runtime.clone(), nil
	r.copyForUser(code)
	return r.output()
}

func (r *renderer) output() (Output, error) {
	for _, add := range r.formatting {
		add()
	}
	r.formatting = nil
	r.copyOptionalCode()
	slices.SortFunc(r.files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	runtime := Runtime{Folder: r.runtimeFolder(""), Module: r.sharedRuntime(), Imports: slices.Compact(slices.Sorted(slices.Values(r.runtime.sharedImports)))}
	return Output{Files: r.files, Imports: slices.Sorted(maps.Keys(r.thirdParty)), Runtime: runtime, renderer: r}, errors.Join(r.errs...)
}

// File is one rendered file.
type File struct {
	Path  string // slash-separated, from the project's root
	Data  []byte
	Owner Owner
	// Copied marks a file that isn't generated from the spec: a file of the runtime, or the JSON Schema of resgen.yaml.
	Copied bool
	// Features are the pieces of a runtime file that were included only because this project uses an optional feature.
	Features []FeatureCode
}

// Owner says who may change a file once it exists.
type Owner int

const (
	// Resgen files are owned by resgen, which rewrites them on every change.
	Resgen Owner = iota
	// User files are written once, and never again. Creating a project fails if a different file is already at that path.
	User
	// UserIfAbsent is like User, but an existing file, such as a README, is kept and is no error.
	UserIfAbsent
	// SharedLines is a list such as .gitignore. resgen appends the lines that it lacks.
	SharedLines
	// Imported is a copy of a file that the user named, such as an OpenAPI document. It replaces any file at its path,
	// and from then on belongs to the user.
	Imported
)
