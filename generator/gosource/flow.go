package gosource

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// longestTrace bounds the work for a value that passes through a helper with very many callers.
const longestTrace = 500

// operand removes what doesn't change which value an expression refers to: parentheses, &, * and a type assertion.
func operand(expr ast.Expr) ast.Expr {
	switch e := ast.Unparen(expr).(type) {
	case *ast.StarExpr:
		return operand(e.X)
	case *ast.TypeAssertExpr:
		return operand(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return operand(e.X)
		}
	}
	return ast.Unparen(expr)
}

// Trace returns an expression, every expression that its value may come from, and their declared types, nearest first. It follows
// assignments, struct fields, arguments and the results of the module's functions.
func (m *Module) Trace(expr ast.Expr) []ast.Expr {
	if trace, ok := m.traces[expr]; ok || expr == nil {
		return trace
	}
	var trace []ast.Expr
	seen := map[assignment]bool{}
	for queue := []assignment{{expr, 0}}; len(queue) > 0 && len(trace) < longestTrace; queue = queue[1:] {
		next := assignment{operand(queue[0].value), queue[0].result}
		if next.value != nil && !seen[next] {
			seen[next] = true
			trace = append(trace, next.value)
			queue = append(queue, m.sources(next)...)
		}
	}
	m.traces[expr] = trace
	return trace
}

func (m *Module) sources(of assignment) (sources []assignment) {
	if call, ok := of.value.(*ast.CallExpr); ok {
		for _, function := range m.Functions(call.Fun) {
			sources = append(sources, returned(function, of.result)...)
		}
		return sources
	}
	if variable, ok := m.Object(of.value).(*types.Var); ok {
		sources = append([]assignment{{m.declaredTypes[variable], 0}}, m.assignments[variable]...)
		for _, argument := range m.Arguments(of.value) {
			sources = append(sources, assignment{argument.Value, 0})
		}
	}
	return sources
}

// Receiver returns Trace(x) for x.y, where y is a field or method that the module doesn't declare. If x is one of the module's
// structs, y must be promoted from an embedded field, so Receiver traces the embedded fields instead.
func (m *Module) Receiver(expr ast.Expr) (trace []ast.Expr) {
	selector, ok := ast.Unparen(expr).(*ast.SelectorExpr)
	if !ok || m.Member(selector).Name != "" || len(m.Functions(selector)) > 0 {
		return nil
	}
	if _, isField := m.Object(selector).(*types.Var); isField {
		return nil
	}
	fields := structOf(m.Info.TypeOf(selector.X))
	if fields == nil {
		return m.Trace(selector.X)
	}
	for field := range fields.Fields() {
		if field.Embedded() {
			trace = append(trace, m.Trace(m.declaredTypes[field.Origin()])...)
			for _, assigned := range m.assignments[field.Origin()] {
				trace = append(trace, m.Trace(assigned.value)...)
			}
		}
	}
	return trace
}

// Origin is an imported type or function that a value comes from.
type Origin struct {
	Member
	// Expr is the type, the literal or the call.
	Expr ast.Expr
}

// Origins lists where the receiver x in x.y comes from, through chains of imported methods such as client.R().
func (m *Module) Origins(selector ast.Expr) (origins []Origin) {
	seen := map[ast.Expr]bool{}
	for queue := slices.Clone(m.Receiver(selector)); len(queue) > 0; queue = queue[1:] {
		expr := queue[0]
		if seen[expr] {
			continue
		}
		seen[expr] = true
		if member := m.Constructor(expr); member.Name != "" {
			origins = append(origins, Origin{member, expr})
		} else if call, ok := expr.(*ast.CallExpr); ok {
			queue = append(queue, m.Receiver(call.Fun)...)
		}
	}
	return origins
}

// Constructor returns the imported type or function in pkg.T, pkg.T{}, new(pkg.T) or pkg.F(), or zero.
func (m *Module) Constructor(expr ast.Expr) Member {
	switch expr := operand(expr).(type) {
	case *ast.CompositeLit:
		return m.Member(expr.Type)
	case *ast.CallExpr:
		if Name(expr.Fun) == "new" && len(expr.Args) == 1 {
			return m.Member(expr.Args[0])
		}
		return m.Member(expr.Fun)
	default:
		return m.Member(expr)
	}
}

// Predicate tests an expression that can't be traced any further. It may call holds to test a subexpression in the same way as Holds.
type Predicate func(expr ast.Expr, holds func(ast.Expr) bool) bool

// Holds reports whether some call path through the module is certain to give an expression a value that satisfies the predicate. For
// a variable or field, every assigned value must satisfy it, since it isn't known which assignment ran. For a parameter, one
// caller's argument is enough.
func (m *Module) Holds(expr ast.Expr, predicate Predicate) bool {
	return (&search{Module: m, predicate: predicate, visited: map[visit]bool{}}).holds(assignment{expr, 0}, nil)
}

// search is the state of one call of Holds.
type search struct {
	*Module
	predicate Predicate
	visited   map[visit]bool
}

// visit identifies a value together with the call through which the search reached it.
type visit struct {
	assignment
	call *ast.CallExpr
}

// holds implements Holds. calls is the stack of calls whose results are being traced. A parameter of one of those functions is traced
// to the argument of that call only, and not to those of all callers.
func (s *search) holds(of assignment, calls []*ast.CallExpr) (result bool) {
	expr := operand(of.value)
	key := visit{assignment: of}
	if len(calls) > 0 {
		key.call = calls[len(calls)-1]
	}
	if known, ok := s.visited[key]; ok {
		return known
	}
	s.visited[key] = false // a cycle that comes back here gets false
	defer func() { s.visited[key] = result }()
	every := func(values []assignment, calls []*ast.CallExpr) bool {
		return !slices.ContainsFunc(values, func(a assignment) bool { return !s.holds(a, calls) })
	}

	if call, ok := expr.(*ast.CallExpr); ok {
		if values := s.sources(assignment{call, of.result}); len(values) > 0 {
			return every(values, append(slices.Clip(calls), call))
		}
	}
	test := func() bool {
		return s.predicate(expr, func(part ast.Expr) bool { return s.holds(assignment{part, 0}, calls) })
	}
	variable, ok := s.Object(expr).(*types.Var)
	if !ok {
		return test()
	}
	values := s.assignedBefore(variable, expr)
	arguments := s.Arguments(expr)
	switch bound := slices.IndexFunc(arguments, func(a Argument) bool { return a.Call == key.call }); {
	case !every(values, calls):
		return false
	case bound >= 0:
		return s.holds(assignment{arguments[bound].Value, 0}, calls[:len(calls)-1])
	case len(arguments) > 0:
		return slices.ContainsFunc(arguments, func(a Argument) bool { return s.holds(assignment{a.Value, 0}, nil) })
	default:
		return len(values) > 0 && variable.Kind() != types.ParamVar || test()
	}
}

// assignedBefore returns a variable's assignments. For a local variable or parameter it leaves out those that end after the use, so
// that ctx = f(ctx) isn't a cycle.
func (m *Module) assignedBefore(variable *types.Var, use ast.Expr) []assignment {
	return slices.DeleteFunc(slices.Clone(m.assignments[variable]), func(a assignment) bool {
		return (variable.Kind() == types.LocalVar || variable.Kind() == types.ParamVar) && a.value.End() > use.Pos()
	})
}

// OnlyValue returns the value of a local variable that is assigned once, or nil. For a result of a call, that is the call.
func (m *Module) OnlyValue(expr ast.Expr) ast.Expr {
	if variable, ok := m.Object(expr).(*types.Var); ok && variable.Kind() == types.LocalVar && len(m.assignments[variable]) == 1 {
		if value := m.assignments[variable][0].value; value.End() <= expr.Pos() {
			return value
		}
	}
	return nil
}
