package gosource

import (
	"go/ast"
	"iter"
	"slices"
)

// All yields the nodes of one type under the roots.
func All[T ast.Node](roots ...ast.Node) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, root := range roots {
			for node := range ast.Preorder(root) {
				if found, ok := node.(T); ok && !yield(found) {
					return
				}
			}
		}
	}
}

// Contains reports whether inner lies within outer.
func Contains(outer, inner ast.Node) bool {
	return outer.Pos() <= inner.Pos() && inner.End() <= outer.End()
}

// Mentions reports whether an identifier under root has one of the names.
func Mentions(root ast.Node, names ...string) bool {
	for ident := range All[*ast.Ident](root) {
		if slices.Contains(names, ident.Name) {
			return true
		}
	}
	return false
}

// Name returns the last name in x, a.b.x or x[T], and "" for any other expression.
func Name(expr ast.Expr) string {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		return expr.Sel.Name
	case *ast.IndexExpr:
		return Name(expr.X)
	}
	return ""
}

// Field returns the value that a literal gives to a field by name, or nil.
func Field(literal *ast.CompositeLit, name string) ast.Expr {
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok && Name(pair.Key) == name {
			return pair.Value
		}
	}
	return nil
}
