package gosource

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/resgen/resgen/generator/lazyregexp"
)

// timeSource is as much of package time as the type checker needs to evaluate constants such as 5 * time.Second.
const timeSource = `package time
type Duration int64
const (
	Nanosecond Duration = 1
	Microsecond = 1000 * Nanosecond
	Millisecond = 1000 * Microsecond
	Second = 1000 * Millisecond
	Minute = 60 * Second
	Hour = 60 * Minute
)`

type importerFunc func(importPath string) *types.Package

func (f importerFunc) Import(importPath string) (*types.Package, error) { return f(importPath), nil }

// checkTypes fills in Info. Type errors are expected, since imported packages are empty, and are ignored.
func (m *Module) checkTypes() {
	m.Info = &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}}
	own := map[string]*Package{}
	for _, p := range m.Packages {
		if p.Name != "main" && m.Path != "" {
			own[path.Join(m.Path, p.Dir)] = p
		}
	}
	timeFile, _ := parser.ParseFile(m.positions, "time.go", timeSource, 0) // the source is a constant, so it can't fail
	timePackage, _ := new(types.Config).Check("time", m.positions, []*ast.File{timeFile}, nil)

	started := map[*Package]bool{}
	var check func(*Package)
	check = func(p *Package) {
		if started[p] {
			return
		}
		started[p] = true
		config := types.Config{Error: func(error) {}, FakeImportC: true, Importer: importerFunc(func(importPath string) *types.Package {
			if imported := own[importPath]; imported != nil {
				p.Imports = append(p.Imports, imported)
				if check(imported); imported.checked != nil { // it is nil in an import cycle
					return imported.checked
				}
			}
			if importPath == "time" {
				return timePackage
			}
			empty := types.NewPackage(importPath, likelyName(importPath))
			empty.MarkComplete()
			return empty
		})}
		var files []*ast.File
		for _, f := range p.Files {
			files = append(files, f.Syntax)
		}
		p.checked, _ = config.Check(path.Join(m.Path, p.Dir), m.positions, files, m.Info)
	}
	for _, p := range m.Packages {
		check(p)
	}
}

var (
	majorVersion = lazyregexp.New(`/v[0-9]+(/|$)`)
	nameAffixes  = lazyregexp.New(`^go-|[-.]go$|\.v[0-9]+$`)
)

func trimMajorVersion(importPath string) string {
	return majorVersion.ReplaceAllString(importPath, "$1")
}

// likelyName guesses a package's name by convention: github.com/avast/retry-go/v4 is retry.
func likelyName(importPath string) string {
	return strings.ReplaceAll(nameAffixes.ReplaceAllString(path.Base(trimMajorVersion(importPath)), ""), "-", "")
}

// Imports lists the paths that a file imports, as they are written.
func (f *File) Imports() []string {
	paths := make([]string, len(f.Syntax.Imports))
	for i, spec := range f.Syntax.Imports {
		paths[i], _ = strconv.Unquote(spec.Path.Value) // the parser has checked it
	}
	return paths
}

// Member is a name that an imported package exports. The path has no major version.
type Member struct{ Package, Name string }

// Is reports whether the member is one of these names in that package.
func (m Member) Is(importPath string, names ...string) bool {
	return m.Package == importPath && slices.Contains(names, m.Name)
}

// String spells the member as code usually does, such as http.Client.
func (m Member) String() string { return likelyName(m.Package) + "." + m.Name }

// Member resolves pkg.Name or *pkg.Name, whatever the import's alias. It is zero for any other expression, and for nil.
func (m *Module) Member(expr ast.Expr) Member {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.StarExpr:
		return m.Member(expr.X)
	case *ast.IndexExpr:
		return m.Member(expr.X) // a generic function with its type given
	case *ast.SelectorExpr:
		name, _ := expr.X.(*ast.Ident)
		if imported, ok := m.Info.Uses[name].(*types.PkgName); ok {
			return Member{trimMajorVersion(imported.Imported().Path()), expr.Sel.Name}
		}
	case *ast.Ident:
		if expr.IsExported() && m.Info.ObjectOf(expr) == nil {
			return m.FileOf(expr).dotImported(expr.Name)
		}
	}
	return Member{}
}

// dotImported attributes a name to the file's dot import. It returns zero if there are several, since any of them may declare it.
func (f *File) dotImported(name string) (member Member) {
	for i, spec := range f.Syntax.Imports {
		if spec.Name != nil && spec.Name.Name == "." {
			if member.Name != "" {
				return Member{}
			}
			member = Member{trimMajorVersion(f.Imports()[i]), name}
		}
	}
	return member
}

// Called returns the imported function that an expression calls, or zero.
func (m *Module) Called(expr ast.Expr) Member {
	if call, ok := ast.Unparen(expr).(*ast.CallExpr); ok {
		return m.Member(call.Fun)
	}
	return Member{}
}

// Object returns the module's own variable, field, constant or function that x or x.y names, or nil.
func (m *Module) Object(expr ast.Expr) types.Object {
	var object types.Object
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		object = m.Info.ObjectOf(expr)
	case *ast.SelectorExpr:
		object = m.Info.Uses[expr.Sel]
	case *ast.IndexExpr:
		if generic, ok := m.Object(expr.X).(*types.Func); ok {
			return generic
		}
	}
	// Each instance of a generic type has its own fields and methods.
	switch object := object.(type) {
	case *types.Var:
		return object.Origin()
	case *types.Func:
		return object.Origin()
	}
	return object
}

// String returns the value of a string constant.
func (m *Module) String(expr ast.Expr) (string, bool) {
	if value := m.Info.Types[expr].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value), true
	}
	return "", false
}

// Int returns the value of a constant that is a whole number. For a duration that is its nanoseconds.
func (m *Module) Int(expr ast.Expr) (int64, bool) {
	if value := m.Info.Types[expr].Value; value != nil {
		if value = constant.ToInt(value); value.Kind() == constant.Int {
			return constant.Int64Val(value)
		}
	}
	return 0, false
}

// IsDuration reports whether an expression is known to be a time.Duration.
func (m *Module) IsDuration(expr ast.Expr) bool {
	named, ok := types.Unalias(m.Info.TypeOf(expr)).(*types.Named)
	return ok && named.String() == "time.Duration"
}
