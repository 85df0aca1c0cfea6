package render

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"hash/maphash"
	"path"
	"slices"
	"strconv"
	"sync"
)

// source is a Go file of the project. It is parsed only if its references are asked for.
type source struct {
	File
	folder      string
	importPaths []string
	words       func() map[uint64]struct{}
	references  func() references
}

func newSource(f File, importPaths []string) source {
	return source{
		File: f, folder: path.Dir(f.Path), importPaths: importPaths,
		words:      inBackground(func() map[uint64]struct{} { return hashWords(f.Data) }),
		references: sync.OnceValue(func() references { return findReferences(parseLeniently(f, 0)) }),
	}
}

func (s source) imports(importPath string) bool { return slices.Contains(s.importPaths, importPath) }

func (s source) usesQualified(q qualifiedName) bool {
	return s.imports(q.importPath) && s.mentions(q.name) && s.references().qualified[q]
}

// mentions reports whether the name may occur as a whole word. This cheap check rules out nearly every file without parsing it.
func (s source) mentions(name string) bool {
	_, found := s.words()[maphash.String(wordSeed, name)]
	return found
}

var wordSeed = maphash.MakeSeed()

// hashWords returns the hash of each ASCII word, outside the lines that are comments.
func hashWords(data []byte) map[uint64]struct{} {
	words := make(map[uint64]struct{}, len(data)/40)
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("//")) {
			continue
		}
		for start := 0; start < len(line); {
			end := start
			for end < len(line) && isWordByte(line[end]) {
				end++
			}
			if end > start {
				words[maphash.Bytes(wordSeed, line[start:end])] = struct{}{}
			}
			start = end + 1
		}
	}
	return words
}

func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_'
}

// references are the names that a file uses.
type references struct {
	bare      map[string]bool        // Name
	selected  map[string]bool        // value.Name
	qualified map[qualifiedName]bool // pkg.Name, or Name after a dot import
}

type qualifiedName struct{ importPath, name string }

func findReferences(file *ast.File) references {
	found := references{bare: map[string]bool{}, selected: map[string]bool{}, qualified: map[qualifiedName]bool{}}
	imported := map[string][]string{} // by the name that the file gives them, which several dot imports share
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // a malformed path matches nothing
		name := path.Base(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imported[name] = append(imported[name], importPath)
	}
	notBare := map[*ast.Ident]bool{file.Name: true}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			notBare[node.Name] = true
		case *ast.Field:
			for _, name := range node.Names {
				notBare[name] = true
			}
		case *ast.SelectorExpr:
			notBare[node.Sel], found.selected[node.Sel.Name] = true, true
			if pkg, ok := node.X.(*ast.Ident); ok {
				for _, importPath := range imported[pkg.Name] {
					found.qualified[qualifiedName{importPath, node.Sel.Name}] = true
				}
			}
		case *ast.Ident:
			if !notBare[node] {
				found.bare[node.Name] = true
				for _, importPath := range imported["."] {
					found.qualified[qualifiedName{importPath, node.Name}] = true
				}
			}
		}
	}
	return found
}

// parseLeniently returns as much of a file as can be parsed, since the user may be halfway through an edit.
func parseLeniently(f File, mode parser.Mode) *ast.File {
	parsed, _ := parser.ParseFile(token.NewFileSet(), f.Path, string(f.Data), mode|parser.SkipObjectResolution|parser.AllErrors)
	return parsed
}

// importPaths lists what a file imports, as far as it can be parsed.
func importPaths(f File) (paths []string) {
	for _, spec := range parseLeniently(f, parser.ImportsOnly).Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // a malformed path matches nothing
		paths = append(paths, importPath)
	}
	return paths
}

// Declarations lists a file's functions, types, variables and constants.
func Declarations(file *ast.File) (declared []string) {
	add := func(names ...*ast.Ident) {
		for _, name := range names {
			if name.Name != "_" && name.Name != "init" {
				declared = append(declared, name.Name)
			}
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if node.Recv == nil {
				add(node.Name)
			}
		case *ast.TypeSpec:
			add(node.Name)
		case *ast.ValueSpec:
			add(node.Names...)
		}
		return false
	})
	return declared
}

// receiverType is the T of (t *T[K]).
func receiverType(method *ast.FuncDecl) string {
	for node := range ast.Preorder(method.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name.Name
		}
	}
	return ""
}
