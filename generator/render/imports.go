package render

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// addGo adds a formatted Go file, and every package under templates/ that it imports. It rewrites those imports to the paths
// that the project uses, and groups all imports as standard, third-party and local.
func (r *renderer) addGo(f File) {
	files := token.NewFileSet()
	parsed, err := parser.ParseFile(files, f.Path, f.Data, parser.ImportsOnly|parser.ParseComments|parser.SkipObjectResolution)
	var imports []string
	if err == nil && len(parsed.Imports) > 0 {
		f.Data, imports, err = r.rewriteImports(files.File(parsed.Package), parsed, f.Data)
	}
	if err != nil {
		r.errs = append(r.errs, fmt.Errorf("rendering %s: %w", f.Path, err))
	}
	r.files = append(r.files, f)
	r.runtime.sources = append(r.runtime.sources, newSource(f, imports))
}

// IsThirdParty reports whether an import path is outside the standard library.
func IsThirdParty(importPath string) bool {
	root, _, _ := strings.Cut(importPath, "/")
	return strings.Contains(root, ".")
}

// rewriteImports returns the rewritten source and its new import paths. It replaces only the import declarations,
// since formatting whole files would be most of resgen's run time.
func (r *renderer) rewriteImports(file *token.File, parsed *ast.File, source []byte) (rewritten []byte, imports []string, err error) {
	const standard, thirdParty, local = 0, 1, 2
	groups := [3]map[string]string{{}, {}, {}} // lines, by import path and name
	hasComments := false
	for _, imported := range parsed.Imports {
		importPath, _ := strconv.Unquote(imported.Path.Value) // the parser has checked it
		pkg, isRuntime := r.runtimePackage(importPath)
		if isRuntime {
			importPath = r.runtimePrefix() + pkg
			r.usePackage(pkg)
		}
		imports = append(imports, importPath)
		line, key := strconv.Quote(importPath), importPath
		if imported.Name != nil {
			line, key = imported.Name.Name+" "+line, key+" "+imported.Name.Name
		}
		if comment := imported.Doc.Text() + imported.Comment.Text(); comment != "" {
			line += " // " + strings.Join(strings.Fields(comment), " ")
			hasComments = true
		}
		group := standard
		switch {
		case isRuntime || strings.HasPrefix(importPath, r.module+"/"+r.internal+"/") || importPath == r.module+"/"+r.migrations():
			group = local
		case IsThirdParty(importPath):
			group = thirdParty
			r.thirdParty[importPath] = true
		}
		groups[group][key] = "\t" + line + "\n"
	}

	var blocks []string
	for _, lines := range groups {
		var block strings.Builder
		for _, key := range slices.Sorted(maps.Keys(lines)) {
			block.WriteString(lines[key])
		}
		if block.Len() > 0 {
			blocks = append(blocks, block.String())
		}
	}
	declaration := []byte("import (\n" + strings.Join(blocks, "\n") + ")")
	if len(parsed.Imports) == 1 {
		declaration = []byte("import " + strings.TrimSpace(blocks[0]))
	}
	if hasComments { // gofmt aligns them
		declaration, err = format.Source(declaration)
	}
	start, end := file.Offset(parsed.Decls[0].Pos()), file.Offset(parsed.Decls[len(parsed.Decls)-1].End())
	end += bytes.IndexByte(source[end:], '\n') // a lone import's comment follows its declaration
	return slices.Concat(source[:start], declaration, source[end:]), imports, err
}
