// Package gosource reads a Go module's production code, and follows values through it.
//
// It needs neither the go command nor the module's dependencies. The module's own packages are type-checked with every
// other package left empty, so its own variables, fields and functions are resolved, and anything imported is known only
// by its import path and name.
package gosource

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"go/build/constraint"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/mod/modfile"
)

// Module holds a module's parsed Go source, apart from tests and generated files.
type Module struct {
	Path     string
	Packages []*Package
	Files    []*File
	// Trees holds the syntax of each of Files.
	Trees []ast.Node
	// Unreadable lists the Go files and the folders that couldn't be read or parsed.
	Unreadable []Unreadable
	// NestedModules lists the folders that were skipped because they have a go.mod of their own.
	NestedModules []string
	// OtherFiles lists the files that aren't Go, in the folders that were read.
	OtherFiles []string
	Info       *types.Info

	folder    fs.FS
	positions *token.FileSet
	byToken   map[*token.File]*File
	// grpcStubs holds the import paths of the packages that have generated gRPC code.
	grpcStubs map[string]bool
	index
}

// Package is the files of one folder that have the same package clause.
type Package struct {
	Dir, Name string
	Files     []*File
	// Imports are the module's own packages that this one imports.
	Imports []*Package

	checked *types.Package
}

// File is one Go file. Its name is relative to the module's root, with slashes.
type File struct {
	Name    string
	Source  []byte
	Syntax  *ast.File
	Package *Package
}

// Unreadable is a file or folder that was left out. Line is 0 unless it has a syntax error.
type Unreadable struct {
	File  string
	Line  int
	Cause string
}

// Position is a place in a file. Both numbers count from 1, and the column counts characters.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Load reads the module at the root of a folder.
func Load(folder fs.FS) *Module {
	m := &Module{folder: folder, positions: token.NewFileSet(), byToken: map[*token.File]*File{}, grpcStubs: map[string]bool{}}
	if text, err := m.ReadFile("go.mod"); err == nil {
		m.Path = modfile.ModulePath(bytes.TrimPrefix(text, []byte("\ufeff")))
	}
	m.readFolder(".")
	m.checkTypes()
	m.buildIndex()
	return m
}

// ReadFile reads a file of the module. It refuses anything but a regular file, since reading a pipe could block.
func (m *Module) ReadFile(name string) ([]byte, error) {
	if info, err := fs.Stat(m.folder, name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it isn't a regular file")
	}
	return fs.ReadFile(m.folder, name)
}

func (m *Module) readFolder(dir string) {
	entries, err := fs.ReadDir(m.folder, dir)
	if errors.Is(err, fs.ErrPermission) && dir != "." {
		return // for example a database's data folder; the go command can't build from it either
	}
	if err != nil {
		m.Unreadable = append(m.Unreadable, Unreadable{File: dir, Cause: err.Error()})
	}
	if dir != "." && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "go.mod" }) {
		m.NestedModules = append(m.NestedModules, dir)
		return
	}
	packages := map[string]*Package{}
	for _, entry := range entries {
		name := entry.Name()
		ignored := name[0] == '.' || name[0] == '_' || name == "vendor" || name == "testdata" || name == "node_modules"
		switch {
		case !entry.IsDir() && !strings.HasSuffix(name, ".go"):
			m.OtherFiles = append(m.OtherFiles, path.Join(dir, name))
		case ignored || strings.HasSuffix(name, "_test.go"):
		case entry.IsDir():
			m.readFolder(path.Join(dir, name))
		default:
			if f := m.parse(path.Join(dir, name)); f != nil {
				m.add(f, packages)
			}
		}
	}
}

func (m *Module) add(f *File, inFolder map[string]*Package) {
	name := f.Syntax.Name.Name
	if inFolder[name] == nil {
		inFolder[name] = &Package{Dir: path.Dir(f.Name), Name: name}
		m.Packages = append(m.Packages, inFolder[name])
	}
	f.Package = inFolder[name]
	f.Package.Files = append(f.Package.Files, f)
	m.Files, m.Trees = append(m.Files, f), append(m.Trees, f.Syntax)
	m.byToken[m.positions.File(f.Syntax.FileStart)] = f
}

// parse returns nil for a file that is unreadable, generated, excluded from the build or a test helper.
func (m *Module) parse(name string) *File {
	source, err := m.ReadFile(name)
	if err != nil {
		m.Unreadable = append(m.Unreadable, Unreadable{File: name, Cause: err.Error()})
		return nil
	}
	// Most of a resgen project is generated, and a file's first lines are enough to tell.
	head, err := parser.ParseFile(token.NewFileSet(), name, source, parser.PackageClauseOnly|parser.ParseComments)
	if err == nil && (ast.IsGenerated(head) || isIgnored(head)) {
		if bytes.Contains(source, []byte("grpc.ClientConnInterface")) {
			m.grpcStubs[trimMajorVersion(path.Join(m.Path, path.Dir(name)))] = true
		}
		return nil
	}
	syntax, err := parser.ParseFile(m.positions, name, source, parser.ParseComments|parser.SkipObjectResolution)
	if syntaxErrors, ok := errors.AsType[scanner.ErrorList](err); ok {
		// The parser's message may quote a literal, which may be a secret.
		m.Unreadable = append(m.Unreadable, Unreadable{File: name, Line: syntaxErrors[0].Pos.Line, Cause: "it isn't valid Go"})
		return nil
	}
	// A file that imports testing is a test helper, whatever it is called.
	if f := (&File{Name: name, Source: source, Syntax: syntax}); !slices.Contains(f.Imports(), "testing") {
		return f
	}
	return nil
}

// isIgnored reports whether a file has the constraint that keeps scripts out of a build.
func isIgnored(head *ast.File) bool {
	for _, group := range head.Comments {
		for _, comment := range group.List {
			if expr, err := constraint.Parse(comment.Text); err == nil && expr.String() == "ignore" {
				return true
			}
		}
	}
	return false
}

// HasGRPCStubs reports whether an import path is a package of the module with generated gRPC clients.
func (m *Module) HasGRPCStubs(importPath string) bool { return m.grpcStubs[importPath] }

// FileOf returns the file that holds a node.
func (m *Module) FileOf(node ast.Node) *File { return m.byToken[m.positions.File(node.Pos())] }

// Position returns where a node starts. //line directives are ignored, since they name other files.
func (m *Module) Position(node ast.Node) Position {
	return Position{m.FileOf(node).Name, m.positions.PositionFor(node.Pos(), false).Line, utf8.RuneCount(m.LineBefore(node)) + 1}
}

// LineBefore returns the text that precedes a node on its line.
func (m *Module) LineBefore(node ast.Node) []byte {
	at := m.positions.PositionFor(node.Pos(), false)
	return m.FileOf(node).Source[at.Offset-at.Column+1 : at.Offset]
}

// Text returns a node's source. It may hold secrets, so it is for matching and not for messages.
func (m *Module) Text(node ast.Node) []byte {
	file := m.positions.File(node.Pos())
	return m.byToken[file].Source[file.Offset(node.Pos()):file.Offset(node.End())]
}

// Declaration returns the top-level declaration that holds a node.
func (m *Module) Declaration(node ast.Node) ast.Decl {
	declarations := m.FileOf(node).Syntax.Decls
	return declarations[slices.IndexFunc(declarations, func(d ast.Decl) bool { return Contains(d, node) })]
}

// FunctionName returns the name of the function or method that holds a node, or "".
func (m *Module) FunctionName(node ast.Node) string {
	if function, ok := m.Declaration(node).(*ast.FuncDecl); ok {
		return function.Name.Name
	}
	return ""
}
