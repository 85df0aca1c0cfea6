package render

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/format"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/resgen/resgen/templates"
)

// Each package is rendered with none of its optional files, with each one, and with a few random sets of them.
// It is then type-checked against what the same project would have of the packages that it imports.
func TestEveryPackageCompilesWithAnyOfItsOptionalFiles(t *testing.T) {
	optional := optionalFilesByFolder(t)
	checker := newSourceChecker(t, slices.Collect(maps.Keys(optional)))
	random := rand.New(rand.NewPCG(1, 1))
	for _, folder := range slices.Sorted(maps.Keys(optional)) {
		files := optional[folder]
		subsets := [][]string{nil}
		for _, file := range files {
			subsets = append(subsets, []string{file})
		}
		for range len(files) / 2 {
			subsets = append(subsets, slices.DeleteFunc(slices.Clone(files), func(string) bool { return random.IntN(2) == 0 }))
		}
		for _, subset := range subsets {
			r, pkg := shopRenderer(), withoutLayer(folder)
			r.usePackage(pkg)
			for _, file := range subset {
				r.copyForUser(UserCode{Files: []File{{Path: r.runtimeFolder(withoutLayer(file))}}})
			}
			output, err := r.output()
			if err != nil {
				t.Fatal(err)
			}
			for _, file := range output.Files {
				if subset == nil && path.Dir(file.Path) == r.runtimeFolder(pkg) && slices.Contains(files, path.Join(folder, path.Base(file.Path))) {
					t.Errorf("%s is always copied, because a file that isn't optional uses one of its names", file.Path)
				}
			}
			if _, err := checker.of(output).Import(platform + pkg); err != nil {
				t.Errorf("%s with the optional files %q: %v", folder, subset, err)
			}
		}
	}
}

// optionalFilesByFolder has an entry for every runtime package under templates/.
func optionalFilesByFolder(t *testing.T) map[string][]string {
	optional := map[string][]string{}
	for _, layer := range templates.Layers {
		err := fs.WalkDir(templates.FS, layer, func(name string, _ fs.DirEntry, err error) error {
			if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
				return err
			}
			data, err := templates.FS.ReadFile(name)
			files := optional[path.Dir(name)]
			if bytes.HasPrefix(data, []byte(optionalMarker)) {
				files = append(files, name)
			} else if bytes.Contains(data, []byte("resgen:optional")) {
				t.Errorf("%s must start with %q for the marker to count", name, optionalMarker)
			}
			optional[path.Dir(name)] = files
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return optional
}

// sourceChecker type-checks a project's runtime packages from their source, and reads other modules' as compiled.
type sourceChecker struct {
	positions *token.FileSet
	compiled  types.Importer
	checked   map[[sha256.Size]byte]*types.Package // by a digest of the source, and of the imported packages
	formatted map[string]bool                      // the sources that gofmt leaves unchanged

	files   []File
	imports map[string]*types.Package // of this project
}

func newSourceChecker(t *testing.T, folders []string) sourceChecker {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	for _, folder := range folders {
		list.Args = append(list.Args, templates.ImportPath+"/"+folder)
	}
	list.Stderr = t.Output()
	listed, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exportData := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		importPath, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportData[importPath] = file
	}
	c := sourceChecker{positions: token.NewFileSet(), checked: map[[sha256.Size]byte]*types.Package{}, formatted: map[string]bool{}}
	c.compiled = importer.ForCompiler(c.positions, "gc", func(importPath string) (io.ReadCloser, error) { return os.Open(exportData[importPath]) })
	return c
}

func (c sourceChecker) of(output Output) sourceChecker {
	c.files, c.imports = output.Files, map[string]*types.Package{}
	return c
}

func (c sourceChecker) Import(importPath string) (*types.Package, error) {
	pkg, isRuntime := strings.CutPrefix(importPath, platform)
	if !isRuntime {
		return c.compiled.Import(importPath)
	} else if c.imports[pkg] != nil {
		return c.imports[pkg], nil
	}
	files := slices.DeleteFunc(slices.Clone(c.files), func(f File) bool {
		return path.Dir(f.Path) != "internal/platform/"+pkg || path.Ext(f.Path) != ".go" || strings.HasSuffix(f.Path, "_windows.go")
	})
	digest := sha256.New()
	for _, file := range files {
		digest.Write(file.Data)
		for _, imported := range importPaths(file) {
			found, err := c.Import(imported)
			if err != nil {
				return nil, err
			}
			_, _ = fmt.Fprintf(digest, "%p", found) // a hash never fails to write
		}
	}
	key := [sha256.Size]byte(digest.Sum(nil))
	var err error
	if c.checked[key] == nil {
		c.checked[key], err = c.check(importPath, files)
	}
	c.imports[pkg] = c.checked[key]
	return c.imports[pkg], err
}

func (c sourceChecker) check(importPath string, files []File) (*types.Package, error) {
	var parsed []*ast.File
	for _, file := range files {
		syntax, err := parser.ParseFile(c.positions, file.Path, file.Data, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, syntax)
		if !c.formatted[string(file.Data)] {
			if formatted, err := format.Source(file.Data); !bytes.Equal(formatted, file.Data) {
				return nil, cmp.Or(err, fmt.Errorf("gofmt would change %s; give conditional fields a paragraph of their own", file.Path))
			}
			c.formatted[string(file.Data)] = true
		}
	}
	return (&types.Config{Importer: c}).Check(importPath, c.positions, parsed, nil)
}
