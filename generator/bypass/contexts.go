package bypass

import (
	"go/ast"
	"slices"

	"github.com/resgen/resgen/generator/gosource"
)

// checkContexts reports a handler's call to a generated client or publisher if its context isn't derived from the handler's.
func (s *scan) checkContexts() {
	for _, file := range s.Files {
		ast.PreorderStack(file.Syntax, nil, func(node ast.Node, stack []ast.Node) bool {
			call, ok := node.(*ast.CallExpr)
			if !ok || len(call.Args) == 0 || !s.inHandler(stack) {
				return true
			}
			if origin := s.detached(call.Args[0]); origin != "" && s.guardedComponent(call) != "" {
				s.report(call, DetachedContext, "this guarded call gets %s, so it loses the handler's deadline, cancellation and "+
					"idempotency key; pass the handler's context, or context.WithoutCancel of it", origin)
			}
			return true
		})
	}
}

// inHandler reports whether a node with these ancestors runs as part of a handler. It is false in a goroutine, a deferred call or a
// callback, any of which may be meant to outlive the handler.
func (s *scan) inHandler(stack []ast.Node) bool {
	for _, node := range slices.Backward(stack) {
		switch node := node.(type) {
		case *ast.GoStmt, *ast.DeferStmt:
			return false
		case *ast.FuncDecl:
			return s.servesRequest(node.Type) || s.takesContext(node.Type) && s.isHandlerCode(node)
		case *ast.FuncLit:
			if serves := s.servesRequest(node.Type); serves || !s.takesContext(node.Type) {
				return serves
			}
		}
	}
	return false
}

func (s *scan) takes(function *ast.FuncType, wanted func(gosource.Member) bool) bool {
	return slices.ContainsFunc(function.Params.List, func(parameter *ast.Field) bool { return wanted(s.Member(parameter.Type)) })
}

func (s *scan) takesContext(function *ast.FuncType) bool {
	return s.takes(function, func(m gosource.Member) bool { return m.Is("context", "Context") })
}

func (s *scan) servesRequest(function *ast.FuncType) bool {
	return s.takes(function, func(m gosource.Member) bool {
		return m.Is(netHTTP, "Request") || m.Is("github.com/gin-gonic/gin", "Context") || m.Is("github.com/labstack/echo", "Context")
	})
}

// isHandlerCode reports whether a function is part of a handler. One that calls Done is excluded, since it may be
// cleaning up after cancellation.
func (s *scan) isHandlerCode(function *ast.FuncDecl) bool {
	handles := slices.ContainsFunc(s.Handlers, func(folder string) bool { return endsWith(s.FileOf(function).Package.Dir, folder) }) ||
		s.takes(function.Type, func(m gosource.Member) bool { return s.isRuntime(m.Package, "consumer") && m.Name == "Message" })
	return handles && !gosource.Mentions(function, "Done")
}

// guardedComponent returns the field name in deps.Deps of the generated client or publisher that a call uses, or "". It looks at the
// receiver of a method, and at the second argument of sqlstore.Query.
func (s *scan) guardedComponent(call *ast.CallExpr) string {
	if called := s.Called(call); s.isRuntime(called.Package, "sqlstore") && called.Name == "Query" && len(call.Args) > 1 {
		return s.guardedClient(call.Args[1], true)
	}
	if method, ok := call.Fun.(*ast.SelectorExpr); ok {
		return s.guardedClient(method.X, true)
	}
	return ""
}

// guardedClient returns the field name in deps.Deps of the client that an expression holds, or "". With throughAccessor, it also looks
// through the client's HTTPClient and Guard methods.
func (s *scan) guardedClient(client ast.Expr, throughAccessor bool) string {
	if len(s.Guarded) == 0 {
		return ""
	}
	for _, expr := range s.Trace(client) {
		declared := s.Member(expr)
		for field, folder := range s.Guarded {
			if endsWith(declared.Package, folder) && (declared.Name == "Client" || declared.Name == "Publisher") ||
				gosource.Name(expr) == field && slices.ContainsFunc(s.Receiver(expr), s.isDeps) {
				return field
			}
		}
		if call, ok := expr.(*ast.CallExpr); ok && throughAccessor {
			if method, ok := call.Fun.(*ast.SelectorExpr); ok && (method.Sel.Name == "HTTPClient" || method.Sel.Name == "Guard") {
				return s.guardedClient(method.X, false)
			}
		}
	}
	return ""
}

func (s *scan) isDeps(expr ast.Expr) bool {
	declared := s.Member(expr)
	return endsWith(declared.Package, "deps") && declared.Name == "Deps"
}

// detached describes the empty context, such as context.Background(), that a context or request is derived from. It returns
// "" if the syntax shows none.
func (s *scan) detached(expr ast.Expr) string {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		if value := s.OnlyValue(expr); value != nil {
			return s.detached(value)
		}
	case *ast.CallExpr:
		switch called := s.Called(expr); {
		case called.Is("context", "Background", "TODO"):
			return "context." + called.Name + "()"
		case called.Is(netHTTP, "NewRequest"):
			return "a request of http.NewRequest, which has context.Background()"
		case called.Is("context", "WithValue", "WithCancel", "WithTimeout", "WithDeadline") || called.Is(netHTTP, "NewRequestWithContext") ||
			s.isRuntime(called.Package, "guard"):
			if len(expr.Args) > 0 {
				return s.detached(expr.Args[0])
			}
		}
	}
	return ""
}

// isRuntime reports whether an import path is resgen's runtime package pkg, either copied into the project or imported as a module.
func (s *scan) isRuntime(importPath, pkg string) bool {
	return endsWith(importPath, "platform/"+pkg) || importPath == s.Runtime+"/"+pkg
}
