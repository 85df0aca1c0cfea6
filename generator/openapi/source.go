package openapi

import (
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/resgen/resgen/generator/lazyregexp"
)

// yamlPackage replaces the older major version that oapi-codegen imports, so that resgen pins only one.
const yamlPackage = "go.yaml.in/yaml/v4"

// source is oapi-codegen's output.
type source struct {
	text  string
	files *token.FileSet
	file  *ast.File
}

func parseSource(text string) (source, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", text, parser.ParseComments|parser.SkipObjectResolution)
	return source{text, files, file}, err
}

func (s source) between(from, to token.Pos) string {
	return s.text[s.files.Position(from).Offset:s.files.Position(to).Offset]
}

// withoutTransport removes oapi-codegen's own HTTP client, whose calls would bypass resgen's timeouts, retries and breaker. It lists
// that client's methods in the result's Calls.
func withoutTransport(text, packageName string, table []Operation) (*Client, error) {
	whole, err := parseSource(text)
	if err != nil {
		return nil, err
	}
	var body strings.Builder
	for _, declaration := range whole.file.Decls {
		if start, keep := startOfKept(declaration); keep {
			body.WriteString("\n" + whole.between(start, declaration.End()) + "\n")
		}
	}
	clause := "package " + packageName + "\n"
	imports := importsByName(whole.file)
	kept, err := parseSource(clause + importDeclaration(imports) + body.String())
	if err != nil {
		return nil, err
	}
	used, err := kept.check(imports)
	if err != nil {
		return nil, err
	}
	formatted, err := format.Source([]byte(clause + importDeclaration(used) + body.String()))
	return &Client{Source: formatted, Imports: used, Calls: whole.calls(table, packageName)}, err
}

func importDeclaration(imports map[string]string) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		if name != packageNameOf(imports[name]) {
			lines.WriteString(name + " ")
		}
		lines.WriteString(strconv.Quote(imports[name]) + "\n")
	}
	return "\nimport (\n" + lines.String() + ")\n"
}

// startOfKept returns where a declaration starts, including its comment. keep is false for imports and for oapi-codegen's client.
func startOfKept(declaration ast.Decl) (start token.Pos, keep bool) {
	var doc *ast.CommentGroup
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		constructors := []string{"NewClient", "NewClientWithResponses", "WithHTTPClient", "WithRequestEditorFn", "WithBaseURL"}
		receiver := receiverOf(d)
		doc, keep = d.Doc, receiver != transportType && receiver != "ClientWithResponses" && (receiver != "" || !slices.Contains(constructors, d.Name.Name))
	case *ast.GenDecl:
		doc, keep = d.Doc, d.Tok != token.IMPORT && (d.Tok != token.TYPE || len(d.Specs) != 1 || !isTransport(d.Specs[0].(*ast.TypeSpec)))
	}
	if doc != nil {
		return doc.Pos(), keep
	}
	return declaration.Pos(), keep
}

// isTransport reports whether a type belongs to oapi-codegen's client. It avoids relying on names, since a schema may have one such as
// ClientOption. No schema becomes a function type or an interface with methods, so those are always the client's.
func isTransport(spec *ast.TypeSpec) bool {
	switch form := spec.Type.(type) {
	case *ast.FuncType:
		return true
	case *ast.InterfaceType:
		return form.Methods.NumFields() > 0
	}
	return spec.Name.Name == transportType || spec.Name.Name == "ClientWithResponses"
}

func receiverOf(f *ast.FuncDecl) string {
	if f.Recv == nil {
		return ""
	}
	return strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")
}

func packageNameOf(importPath string) string {
	if importPath == yamlPackage {
		return "yaml"
	}
	return path.Base(importPath)
}

// importsByName lists every package that oapi-codegen's output might need. That includes unused ones, which oapi-codegen
// expects goimports to remove.
func importsByName(file *ast.File) map[string]string {
	imports := map[string]string{"strconv": "strconv", "slices": "slices", "sort": "sort", "math": "math"}
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		if strings.HasPrefix(importPath, "go.yaml.in/yaml/") {
			importPath = yamlPackage
		}
		name := packageNameOf(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imports[name] = importPath
	}
	return imports
}

// emptyPackages imports every package as an empty one, since their source isn't available.
type emptyPackages struct{}

func (emptyPackages) Import(importPath string) (*types.Package, error) {
	empty := types.NewPackage(importPath, packageNameOf(importPath))
	empty.MarkComplete()
	return empty, nil
}

// isRealError matches the errors that the empty packages can't have caused.
var isRealError = lazyregexp.New(`redeclared|already declared|invalid recursive|with the same name|duplicate (case|field)|^undefined: \w+$`)

// check type-checks the file as far as is possible without its imports, and returns the imports that it uses, by name. This rejects a
// document whose Go has a duplicate name or a missing type, before it breaks the user's build.
func (s source) check(imports map[string]string) (used map[string]string, problem error) {
	config := types.Config{Importer: emptyPackages{}, Error: func(err error) {
		if found, _ := errors.AsType[types.Error](err); problem == nil && isRealError.MatchString(found.Msg) {
			line := strings.Split(s.text, "\n")[max(0, s.files.Position(found.Pos).Line-1)]
			problem = fmt.Errorf("%s, in %q", found.Msg, strings.TrimSpace(line))
		}
	}}
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	_, _ = config.Check(s.file.Name.Name, s.files, []*ast.File{s.file}, info) // config.Error has had every error
	used = map[string]string{}
	for _, object := range info.Uses {
		if name, isPackage := object.(*types.PkgName); isPackage {
			used[name.Name()] = imports[name.Name()]
		}
	}
	return used, problem
}

// calls returns the Calls of each operation. It reads the methods of oapi-codegen's two client types: the plain client's give the
// request builder's name, and ClientWithResponses's give the response type.
func (s source) calls(table []Operation, packageName string) map[string][]Call {
	functions, declaredTypes := map[string]*ast.FuncDecl{}, map[string]bool{}
	var methods []string
	for _, declaration := range s.file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			if functions[receiverOf(d)+"."+d.Name.Name] = d; receiverOf(d) == transportType {
				methods = append(methods, d.Name.Name)
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				if t, isType := spec.(*ast.TypeSpec); isType {
					declaredTypes[t.Name.Name] = true
				}
			}
		}
	}
	calls := map[string][]Call{}
	for _, row := range table {
		for _, method := range methods {
			suffix, hasName := strings.CutPrefix(method, row.Name)
			if !hasName {
				continue
			}
			builder, parsing := functions[".New"+row.Name+"Request"+suffix], functions["ClientWithResponses."+method+"WithResponse"]
			if builder == nil || parsing == nil {
				continue // the method of another operation, whose name starts with this one's
			}
			response := strings.TrimPrefix(types.ExprString(parsing.Type.Results.List[0].Type), "*")
			call := Call{Name: method, Builder: builder.Name.Name, Parser: "Parse" + response, Response: response}
			for _, field := range builder.Type.Params.List[1:] {
				call.Parameters = append(call.Parameters, Parameter{field.Names[0].Name, s.qualified(field.Type, packageName, declaredTypes)})
			}
			calls[row.Name] = append(calls[row.Name], call)
		}
	}
	return calls
}

// qualified writes a type with the package's name before each of the package's own types.
func (s source) qualified(expression ast.Expr, packageName string, declaredTypes map[string]bool) string {
	var text strings.Builder
	written := expression.Pos()
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			return false
		case *ast.Field:
			ast.Inspect(node.Type, visit)
			return false
		case *ast.Ident:
			if declaredTypes[node.Name] {
				text.WriteString(s.between(written, node.Pos()) + packageName + ".")
				written = node.Pos()
			}
		}
		return true
	}
	ast.Inspect(expression, visit)
	return text.String() + s.between(written, expression.End())
}
