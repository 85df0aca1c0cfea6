package render

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates"
)

// runtimeCopy tracks what has been copied so far from the runtime, the library packages under templates/, into a project.
type runtimeCopy struct {
	from fs.FS
	// used holds the packages, files and struct fields (see conditionMarker) that the project uses, by path below internal/platform.
	used map[string]bool
	// exporting is set for `resgen runtime export`, whose output is the whole runtime as a separate module.
	exporting bool
	// sharedImports are the third-party packages that the project imports indirectly, if it imports the runtime as a module.
	sharedImports []string
	// sources are the project's Go files, any of which may refer to an optional file.
	sources []source
	// searches look for uses of optional code. One is removed when it finds a use.
	searches []search
	waiting  []waitingFile
}

func newRuntimeCopy() runtimeCopy {
	return runtimeCopy{from: templates.FS, used: map[string]bool{}}
}

func (c runtimeCopy) isUsed(key string) bool { return c.used[key] }

func (c runtimeCopy) clone() runtimeCopy {
	c.used, c.sharedImports = maps.Clone(c.used), slices.Clone(c.sharedImports)
	c.sources, c.searches, c.waiting = slices.Clone(c.sources), slices.Clone(c.searches), slices.Clone(c.waiting)
	return c
}

// find lists a package's files under templates/: its source without tests, and the SQL that it embeds.
func (c runtimeCopy) find(pkg string) []string {
	if !fs.ValidPath(pkg) || strings.ContainsAny(pkg, `*?[\`) {
		return nil // pkg may come from the user's code, and must not be treated as a glob pattern
	}
	for _, layer := range templates.Layers {
		sources, _ := fs.Glob(c.from, path.Join(layer, pkg, "*.go")) // the pattern is well formed
		sources = slices.DeleteFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
		if len(sources) > 0 {
			tables, _ := fs.Glob(c.from, path.Join(layer, pkg, "*/*.sql"))
			return append(sources, tables...)
		}
	}
	return nil
}

// IsRuntimePackage reports whether the runtime has a package, given its path below internal/platform.
func IsRuntimePackage(pkg string) bool { return len(newRuntimeCopy().find(pkg)) > 0 }

// runtimeFolder is where a project holds a runtime package, such as "consumer/consumertest".
func (r *renderer) runtimeFolder(pkg string) string {
	if r.runtime.exporting {
		return pkg
	}
	return path.Join(r.internal, "platform", pkg)
}

// runtimePrefix starts the import path of every runtime package.
func (r *renderer) runtimePrefix() string {
	return cmp.Or(r.sharedRuntime(), path.Join(r.module, r.runtimeFolder(""))) + "/"
}

// packageLocation says where a project has a runtime package.
type packageLocation struct{ folder, importPath string }

func (r *renderer) locate(pkg string) packageLocation {
	return packageLocation{r.runtimeFolder(pkg), r.runtimePrefix() + pkg}
}

// runtimePackage returns the runtime package that an import path names. It accepts a path under resgen's templates/,
// and one under the project's internal/platform.
func (r *renderer) runtimePackage(importPath string) (pkg string, ok bool) {
	if template, ok := strings.CutPrefix(importPath, templates.ImportPath+"/"); ok {
		return withoutLayer(template), true
	}
	return strings.CutPrefix(importPath, path.Join(r.module, r.internal, "platform")+"/")
}

// withoutLayer turns a path under templates/ into the same file's path under internal/platform, by dropping the first folder.
func withoutLayer(template string) string {
	_, below, _ := strings.Cut(template, "/")
	return below
}

// usePackage copies a runtime package, or with a shared runtime records what the package imports.
// Optional files (see optionalMarker) are left for copyOptionalCode.
func (r *renderer) usePackage(pkg string) {
	if r.runtime.used[pkg] {
		return
	}
	r.runtime.used[pkg] = true
	names := r.runtime.find(pkg)
	if len(names) == 0 {
		r.errs = append(r.errs, fmt.Errorf("templates/ has no package %s", pkg))
	}
	for _, name := range names {
		data, err := fs.ReadFile(r.runtime.from, name)
		if err != nil {
			r.errs = append(r.errs, err)
		}
		if r.sharedRuntime() != "" {
			r.followImports(name, data)
			continue
		}
		f := File{Path: r.runtimeFolder(withoutLayer(name)), Copied: true}
		if path.Ext(name) == ".sql" {
			f.Data = append([]byte("-- "+Header+"\n\n"), data...)
			r.files = append(r.files, f)
			continue
		}
		data, listed, isOptional := cutOptionalMarker(data)
		f.Data = append([]byte("// "+Header+"\n\n"), data...)
		if isOptional && !r.runtime.exporting {
			r.addOptionalFile(f, pkg, listed)
		} else {
			r.addRuntimeFile(f, pkg)
		}
	}
}

// copyForUser copies the runtime packages that the user's code imports. Other import paths are left to the compiler.
func (r *renderer) copyForUser(code UserCode) {
	prefix := r.runtimePrefix()
	for _, file := range code.Files {
		file.Owner = User
		imports := importPaths(file)
		r.runtime.sources = append(r.runtime.sources, newSource(file, imports))
		for _, importPath := range imports {
			pkg, isRuntime := strings.CutPrefix(importPath, prefix)
			isUsersOwn := r.sharedRuntime() == "" && code.Packages[r.runtimeFolder(pkg)]
			if isRuntime && !isUsersOwn && len(r.runtime.find(pkg)) > 0 {
				r.usePackage(pkg)
			}
		}
	}
}
