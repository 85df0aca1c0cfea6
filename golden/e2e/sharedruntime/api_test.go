package sharedruntime

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/render"
)

// recordedAPI is render.RuntimeAPI, and a hash of the names that the runtime exported at that version.
const recordedAPI = "1 a73f857a524b"

func TestRuntimeAPIVersionRisesWithTheExportedNames(t *testing.T) {
	output, err := render.RuntimeModule(runtimeModule)
	must(t, err)
	var names []string
	for _, file := range output.Files {
		if path.Ext(file.Path) == ".go" {
			parsed, err := parser.ParseFile(token.NewFileSet(), file.Path, file.Data, parser.SkipObjectResolution)
			must(t, err)
			for _, name := range exportedNames(parsed) {
				names = append(names, path.Dir(file.Path)+"."+name)
			}
		}
	}
	slices.Sort(names)
	if now := fmt.Sprintf("%d %.6x", render.RuntimeAPI, sha256.Sum256([]byte(strings.Join(names, " ")))); now != recordedAPI {
		t.Errorf("the runtime's exported names have changed. Raise render.RuntimeAPI, unless no release has had its present value. "+
			"Then record the result in recordedAPI, which would now be %q", now)
	}
}

// exportedNames lists a file's exported declarations, methods and fields.
func exportedNames(file *ast.File) []string {
	ast.FileExports(file)
	names := render.Declarations(file)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv != nil {
				names = append(names, node.Name.Name)
			}
			return false
		case *ast.Field:
			for _, name := range node.Names {
				names = append(names, name.Name)
			}
			return false
		case *ast.ValueSpec:
			return false
		}
		return true
	})
	return names
}
