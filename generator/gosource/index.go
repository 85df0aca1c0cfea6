package gosource

import (
	"go/ast"
	"go/types"
	"slices"
)

// index records where each of the module's variables, fields and parameters gets its values.
type index struct {
	functions map[types.Object]*ast.FuncDecl
	methods   map[string][]*types.Func
	callers   map[*ast.FuncDecl][]*ast.CallExpr

	assignments   map[types.Object][]assignment
	declaredTypes map[types.Object]ast.Expr
	parameters    map[types.Object]parameter
	traces        map[ast.Expr][]ast.Expr
}

// assignment is one value of a variable or field. If value is a call with several results, result says which.
type assignment struct {
	value  ast.Expr
	result int
}

type parameter struct {
	function *ast.FuncDecl
	position int
}

func (m *Module) buildIndex() {
	m.index = index{
		functions: map[types.Object]*ast.FuncDecl{}, methods: map[string][]*types.Func{}, callers: map[*ast.FuncDecl][]*ast.CallExpr{},
		assignments: map[types.Object][]assignment{}, declaredTypes: map[types.Object]ast.Expr{},
		parameters: map[types.Object]parameter{}, traces: map[ast.Expr][]ast.Expr{},
	}
	for node := range All[ast.Node](m.Trees...) {
		m.indexNode(node)
	}
	for call := range All[*ast.CallExpr](m.Trees...) {
		for _, function := range m.Functions(call.Fun) {
			m.callers[function] = append(m.callers[function], call)
		}
	}
}

func (m *Module) indexNode(node ast.Node) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		m.indexFunction(node)
	case *ast.Field:
		for _, name := range node.Names {
			m.declaredTypes[m.Object(name)] = node.Type
		}
		if len(node.Names) == 0 {
			for name := range All[*ast.Ident](node.Type) {
				m.declaredTypes[m.Info.Defs[name]] = node.Type // the last name of an embedded type declares the field
			}
		}
	case *ast.ValueSpec:
		for i, name := range node.Names {
			m.declaredTypes[m.Object(name)] = node.Type
			m.assign(m.Object(name), i, len(node.Names), node.Values)
		}
	case *ast.AssignStmt:
		for i, target := range node.Lhs {
			m.assign(m.Object(target), i, len(node.Lhs), node.Rhs)
		}
	case *ast.CompositeLit:
		fields := structOf(m.Info.TypeOf(node))
		for i, element := range node.Elts {
			if pair, keyed := element.(*ast.KeyValueExpr); keyed && fields != nil {
				m.assign(m.Object(pair.Key), 0, 1, []ast.Expr{pair.Value})
			} else if fields != nil && i < fields.NumFields() {
				m.assign(fields.Field(i).Origin(), 0, 1, []ast.Expr{element})
			}
		}
	}
}

func (m *Module) indexFunction(node *ast.FuncDecl) {
	function, ok := m.Info.Defs[node.Name].(*types.Func)
	if !ok || node.Body == nil {
		return
	}
	m.functions[function] = node
	if node.Recv != nil {
		m.methods[function.Name()] = append(m.methods[function.Name()], function)
	}
	position := 0
	for _, field := range node.Type.Params.List {
		for _, name := range field.Names {
			m.parameters[m.Object(name)] = parameter{node, position}
			position++
		}
	}
}

// assign records the value of one target of an assignment, given its position and the number of targets.
func (m *Module) assign(target types.Object, position, targets int, values []ast.Expr) {
	switch {
	case target == nil:
	case len(values) == targets:
		m.assignments[target] = append(m.assignments[target], assignment{values[position], 0})
	case len(values) == 1:
		m.assignments[target] = append(m.assignments[target], assignment{values[0], position})
	}
}

// structOf returns the struct that a type is or points to, or nil.
func structOf(t types.Type) *types.Struct {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if t == nil {
		return nil
	}
	fields, _ := t.Underlying().(*types.Struct)
	return fields
}

// Functions returns the module's function or method that an expression names.
// For a method of one of the module's interfaces, it returns the module's implementations.
func (m *Module) Functions(expr ast.Expr) (found []*ast.FuncDecl) {
	function, ok := m.Object(expr).(*types.Func)
	if !ok {
		return nil
	}
	if declared := m.functions[function]; declared != nil {
		return []*ast.FuncDecl{declared}
	}
	receiver := function.Signature().Recv()
	if receiver == nil {
		return nil
	}
	if wanted, ok := receiver.Type().Underlying().(*types.Interface); ok {
		for _, method := range m.methods[function.Name()] {
			if hasMethodsOf(method, wanted) {
				found = append(found, m.functions[method])
			}
		}
	}
	return found
}

// hasMethodsOf reports whether a method's receiver has all the methods of an interface. It compares only names and parameter counts,
// since imported types in the signatures are unknown.
func hasMethodsOf(method *types.Func, wanted *types.Interface) bool {
	receiver := method.Signature().Recv()
	return receiver != nil && !slices.ContainsFunc(slices.Collect(wanted.Methods()), func(w *types.Func) bool {
		object, _, _ := types.LookupFieldOrMethod(receiver.Type(), true, w.Pkg(), w.Name())
		has, ok := object.(*types.Func)
		return !ok || has.Signature().Params().Len() != w.Signature().Params().Len()
	})
}

// Method returns the named method of an expression's type, or nil unless the module declares it.
func (m *Module) Method(expr ast.Expr, name string) *ast.FuncDecl {
	if t := m.Info.TypeOf(expr); t != nil {
		method, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
		return m.functions[method]
	}
	return nil
}

// Argument is what one call passes for a parameter.
type Argument struct {
	Call  *ast.CallExpr
	Value ast.Expr
}

// Arguments returns what the module's calls pass for the parameter that an expression names.
func (m *Module) Arguments(expr ast.Expr) (arguments []Argument) {
	if p, ok := m.parameters[m.Object(expr)]; ok && m.Object(expr) != nil {
		for _, call := range m.callers[p.function] {
			if p.position < len(call.Args) {
				arguments = append(arguments, Argument{call, call.Args[p.position]})
			}
		}
	}
	return arguments
}

// DeclaredType returns the type that a variable, parameter or field was declared with, or nil.
func (m *Module) DeclaredType(expr ast.Expr) ast.Expr {
	if object := m.Object(expr); object != nil {
		return m.declaredTypes[object]
	}
	return nil
}

// returned lists what a function returns as one of its results, leaving out the nil that goes with an error.
func returned(function *ast.FuncDecl, result int) (values []assignment) {
	var named []*ast.Ident
	if function.Type.Results != nil {
		for _, field := range function.Type.Results.List {
			named = append(named, field.Names...)
		}
	}
	ast.Inspect(function.Body, func(node ast.Node) bool {
		if statement, ok := node.(*ast.ReturnStmt); ok {
			switch results := statement.Results; {
			case len(results) == 0 && result < len(named):
				values = append(values, assignment{named[result], 0})
			case len(results) == 1:
				values = append(values, assignment{results[0], result})
			case result < len(results):
				values = append(values, assignment{results[result], 0})
			}
		}
		_, isFunction := node.(*ast.FuncLit)
		return !isFunction
	})
	return slices.DeleteFunc(values, func(a assignment) bool { return Name(a.value) == "nil" })
}
