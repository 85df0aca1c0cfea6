package bypass

import (
	"go/ast"
	"go/types"
)

// nilErrorEffects lists the runtime functions that wrap an error to classify it, and what happens if each is given nil.
var nilErrorEffects = []struct{ pkg, name, effect string }{
	{"consumer", "Permanent", "returns nil, so the message is acknowledged and never reaches the dead letters"},
	{"consumer", "Postpone", "returns nil, so the message is acknowledged and never comes back"},
	{"consumer", "Unavailable", "returns nil, so the message is acknowledged and intake doesn't pause"},
	{"saga", "Reject", "doesn't show that the step had no effect, so the step itself is compensated too"},
}

func (s *scan) checkNilErrors() {
	for _, call := range s.calls {
		if len(call.Args) == 0 || !s.isNilLiteral(call.Args[0]) {
			continue
		}
		called := s.Called(call)
		for _, marker := range nilErrorEffects {
			if called.Name == marker.name && s.isRuntime(called.Package, marker.pkg) {
				s.report(call, NilError, `%s.%s with a nil error %s; pass the reason, such as errors.New("WHY")`, marker.pkg, marker.name, marker.effect)
			}
		}
	}
}

// isNilLiteral reports whether an expression is nil, (nil) or error(nil).
func (s *scan) isNilLiteral(expr ast.Expr) bool {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.CallExpr:
		name, isName := expr.Fun.(*ast.Ident)
		return isName && name.Name == "error" && len(expr.Args) == 1 && s.isNilLiteral(expr.Args[0])
	case *ast.Ident:
		_, shadowed := s.Object(expr).(*types.Var)
		return expr.Name == "nil" && !shadowed
	}
	return false
}
