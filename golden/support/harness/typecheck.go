package harness

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TypeCheck type-checks the module in dir and its tests inside this process, which is faster than `go vet`: that starts two
// programs for each package. Only the dependencies are compiled, and those are cached.
func TypeCheck(t testing.TB, dir string) {
	t.Helper()
	const format = `{{if not .ForTest}}{{.ImportPath}}|{{.Dir}}|{{join .GoFiles " "}} {{join .TestGoFiles " "}}|{{join .XTestGoFiles " "}}|{{with .Module}}{{.Main}}{{end}}{{end}}`
	type sourcePackage struct{ path, dir, files string }
	var own, externalTests []sourcePackage // go list puts a package after those that it imports
	exportArgs := []string{"list", "-export", "-f", "{{.ImportPath}}|{{.Export}}"}
	for line := range strings.Lines(Run(t, dir, "go", "list", "-deps", "-test", "-f", format, "./...")) {
		switch fields := strings.Split(strings.TrimSpace(line), "|"); {
		case len(fields) != 5 || strings.HasSuffix(fields[0], ".test"):
		case fields[4] != "true":
			exportArgs = append(exportArgs, fields[0])
		default:
			own = append(own, sourcePackage{fields[0], fields[1], fields[2]})
			externalTests = append(externalTests, sourcePackage{fields[0] + "_test", fields[1], fields[3]})
		}
	}
	exportFiles := map[string]string{}
	for line := range strings.Lines(Run(t, dir, "go", exportArgs...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "|")
		exportFiles[path] = file
	}

	positions := token.NewFileSet()
	imports := projectImporter{
		checked:  map[string]*types.Package{},
		compiled: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exportFiles[path]) }),
	}
	config := types.Config{Importer: imports, Error: func(err error) { t.Error(err) }}
	for _, pkg := range append(own, externalTests...) {
		var files []*ast.File
		for _, name := range strings.Fields(pkg.files) {
			file, err := parser.ParseFile(positions, filepath.Join(pkg.dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
		imports.checked[pkg.path], _ = config.Check(pkg.path, positions, files, nil) // config.Error has reported each error
	}
	if len(own) == 0 {
		t.Error("the project has no packages")
	}
}

type projectImporter struct {
	checked  map[string]*types.Package
	compiled types.Importer
}

func (i projectImporter) Import(path string) (*types.Package, error) {
	if pkg := i.checked[path]; pkg != nil {
		return pkg, nil
	}
	return i.compiled.Import(path)
}
