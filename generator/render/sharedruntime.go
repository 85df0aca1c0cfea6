package render

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates"
	"github.com/resgen/resgen/templates/base/setting"
)

// RuntimeAPI is the version of the exported API of the runtime, the library packages under templates/. Raise it when the runtime
// gains an exported name, so that newer projects fail to compile against a module from an older `resgen runtime export`.
// A test fails until you do.
const RuntimeAPI = 1

// apiMarker returns the path of an empty package. An exported runtime has one for each API version that it supports,
// and a project imports the one for the version that it needs.
//
// A constant wouldn't work. The go command reports missing packages before it compiles anything, so if an older runtime also
// lacked another package, the missing constant would never be reported. The error quotes this path, which says how to fix it.
func apiMarker(api int) string {
	return fmt.Sprintf("compat/api%d/if-missing-run-resgen-runtime-export-and-go-get-the-result", api)
}

// sharedRuntime is the module that the project imports the runtime from. It is empty if the project has a copy.
func (r *renderer) sharedRuntime() string { return r.spec.Project.Text(setting.KeyRuntime) }

// RuntimeModule renders every runtime package, with its optional files, as a module that many projects can import.
func RuntimeModule(module string) (Output, error) {
	s := spec.New()
	s.Project.Set(setting.KeyModule, spec.Value{Text: module})
	r := newRenderer(s)
	r.runtime.exporting = true
	for _, layer := range templates.Layers {
		r.errs = append(r.errs, fs.WalkDir(templates.FS, layer, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.Name() == "testdata":
				return fs.SkipDir
			case path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
				r.usePackage(withoutLayer(path.Dir(name)))
			}
			return err
		}))
	}
	for api := 1; api <= RuntimeAPI; api++ {
		r.files = append(r.files, File{Path: apiMarker(api) + "/compat.go", Data: fmt.Appendf(nil,
			"// %s\n\n// Package compat exists to show that this module supports projects generated for version %d of the runtime's API.\npackage compat\n",
			Header, api)})
	}
	r.addText("README.md", UserIfAbsent, "service/project/runtime-README.md.tmpl", textData{Module: module})
	return r.output()
}

// writeRuntimeCheck makes a project fail to compile against a shared runtime that is too old for it.
func (r *renderer) writeRuntimeCheck() {
	if r.sharedRuntime() == "" {
		return
	}
	r.files = append(r.files, File{Path: r.internal + "/deps/runtime_gen.go", Data: fmt.Appendf(nil, `// %s

package deps

// If this package is missing, the shared runtime is older than the resgen that generated this project. Run
// "resgen runtime export" over the runtime's repository, publish a version, and require it with "go get".
import _ %q
`, Header, r.runtimePrefix()+apiMarker(RuntimeAPI))})
}

// followImports records what a file of the shared runtime imports, since the project's go.mod must list those modules too.
func (r *renderer) followImports(name string, source []byte) {
	if path.Ext(name) != ".go" {
		return
	}
	for _, importPath := range importPaths(File{Path: name, Data: source}) {
		if pkg, isRuntime := r.runtimePackage(importPath); isRuntime {
			r.usePackage(pkg)
		} else if IsThirdParty(importPath) {
			r.runtime.sharedImports = append(r.runtime.sharedImports, importPath)
		}
	}
}
