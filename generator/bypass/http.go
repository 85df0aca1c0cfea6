package bypass

import (
	"go/ast"
	"slices"

	"github.com/resgen/resgen/generator/gosource"
)

const useAClient = "call it through a client of `resgen add client`, whose HTTPClient() also suits an SDK"

var sendsWithoutContext = []string{"Get", "Head", "Post", "PostForm"}

func isSend(name string) bool { return name == "Do" || slices.Contains(sendsWithoutContext, name) }

// sends maps each expression that an HTTP client may come from to the calls that send a request with that client.
type sends map[ast.Expr][]*ast.CallExpr

func (s *scan) checkHTTPClients() {
	sent := sends{}
	for _, call := range s.calls {
		if isSend(gosource.Name(call.Fun)) {
			for _, client := range s.Receiver(call.Fun) {
				sent[client] = append(sent[client], call)
			}
		}
	}
	if !s.setsUpDefaultClient() {
		for _, f := range s.Files {
			s.checkDefaultClient(f, sent)
		}
	}
	for _, client := range s.newValues(netHTTP, "Client") {
		if s.hasField(client, "Timeout") || !s.hasPlainTransport(client) || s.isOverwritten(client) {
			continue
		}
		remedy := s.advice(useAClient, "set Timeout, or give each request a context with a deadline")
		if send := s.firstWithoutDeadline(sent[client]); send != nil {
			s.report(client, ClientWithoutDeadline, "this http.Client has no Timeout, and its request at %s has no deadline, so a hung "+
				"dependency holds its caller for ever; %s", s.Position(send), remedy)
		} else if len(sent[client]) == 0 && !s.isUsedElsewhere(client) && !s.sendsContexts(client) {
			s.report(client, ClientWithoutDeadline, "this http.Client has no Timeout, so a hung dependency holds its caller for ever; %s", remedy)
		}
	}
}

// setsUpDefaultClient reports whether one package replaces http.DefaultClient or its fields for all the others.
func (s *scan) setsUpDefaultClient() bool {
	isDefault := func(expr ast.Expr) bool { return s.Member(expr).Is(netHTTP, "DefaultClient") }
	return slices.ContainsFunc(slices.Concat(s.setFields["DefaultClient"], s.setFields["Timeout"], s.setFields["Transport"]), func(target *ast.SelectorExpr) bool {
		return isDefault(target) || isDefault(target.X)
	})
}

func (s *scan) checkDefaultClient(f *gosource.File, sent sends) {
	remedy := s.advice(useAClient, "use an http.Client with a Timeout, or a request whose context has a deadline")
	ast.PreorderStack(f.Syntax, nil, func(node ast.Node, stack []ast.Node) bool {
		var used gosource.Member
		expr, isSelector := node.(*ast.SelectorExpr)
		if isSelector {
			used = s.Member(expr)
		} else if call, ok := node.(*ast.CallExpr); ok {
			if name, ok := call.Fun.(*ast.Ident); ok {
				used = s.Member(name) // through a dot import
			}
		}
		switch {
		case used.Is(netHTTP, sendsWithoutContext...):
			s.report(node, DefaultClient, "http.%s has no deadline%s; %s", used.Name, s.advice(", breaker or bulkhead", ""), remedy)
		case !used.Is(netHTTP, "DefaultClient") || !isSelector || !isUsedToSend(stack):
		case !s.isSetLater(expr, "Timeout") && (s.firstWithoutDeadline(sent[expr]) != nil || len(sent[expr]) == 0 && !s.sendsContexts(expr)):
			s.report(node, DefaultClient, "http.DefaultClient has no timeout%s; %s", s.advice(", breaker or bulkhead", ""), remedy)
		default:
			s.report(node, DefaultClient, "http.DefaultClient has no breaker or bulkhead; %s", useAClient)
			s.findings[len(s.findings)-1].OnlyUnguarded = true
		}
		return true
	})
}

// isUsedToSend reports whether the default client is used to send, and not only compared, copied or read.
func isUsedToSend(stack []ast.Node) bool {
	switch parent := stack[len(stack)-1].(type) {
	case *ast.BinaryExpr, *ast.StarExpr, *ast.CaseClause:
		return false
	case *ast.SelectorExpr:
		return isSend(parent.Sel.Name)
	default:
		return true
	}
}

// firstWithoutDeadline returns a call whose request certainly has no deadline, or nil. It skips functions whose name suggests a
// stream, since streams are meant to have none.
func (s *scan) firstWithoutDeadline(calls []*ast.CallExpr) *ast.CallExpr {
	for _, call := range calls {
		if longRunning.MatchString(s.FunctionName(call)) {
			continue
		}
		if gosource.Name(call.Fun) != "Do" || len(call.Args) == 1 && s.Holds(call.Args[0], s.hasNoDeadline) {
			return call
		}
	}
	return nil
}

// hasPlainTransport reports whether a client's transport is known to set no deadline. An unknown one may apply its own timeout.
func (s *scan) hasPlainTransport(client ast.Expr) bool {
	if s.isSetLater(client, "Transport") {
		return false
	}
	literal, ok := client.(*ast.CompositeLit)
	if !ok || gosource.Field(literal, "Transport") == nil {
		return true
	}
	return s.Holds(gosource.Field(literal, "Transport"), func(transport ast.Expr, isPlain func(ast.Expr) bool) bool {
		if call, ok := transport.(*ast.CallExpr); ok {
			return endsWith(s.Called(call).Package, "otelhttp") && len(call.Args) > 0 && isPlain(call.Args[0])
		}
		return s.Constructor(transport).Is(netHTTP, "Transport", "DefaultTransport") && !s.hasField(transport, "ResponseHeaderTimeout")
	})
}

// isOverwritten reports whether a client becomes a copy of another, as in *client = *original.
func (s *scan) isOverwritten(client ast.Expr) bool {
	for assignment := range gosource.All[*ast.AssignStmt](s.Declaration(client)) {
		if target, ok := assignment.Lhs[0].(*ast.StarExpr); ok && slices.Contains(s.Trace(target), client) {
			return true
		}
	}
	return false
}

// isUsedElsewhere reports whether a client is returned or exported, in which case code outside the scan may give it a deadline.
func (s *scan) isUsedElsewhere(client ast.Expr) bool {
	for node := range ast.Preorder(s.Declaration(client)) {
		var values []ast.Expr
		switch node := node.(type) {
		case *ast.ReturnStmt:
			values = node.Results
		case *ast.ValueSpec:
			if node.Names[0].IsExported() {
				values = []ast.Expr{node.Names[0]}
			}
		}
		if slices.ContainsFunc(values, func(value ast.Expr) bool { return slices.Contains(s.Trace(value), client) }) {
			return true
		}
	}
	return false
}

// sendsContexts reports whether the package that creates a client also gives requests a context, which may have a deadline. For a
// client that is passed to an SDK, the scan has nothing better to go by.
func (s *scan) sendsContexts(client ast.Expr) bool {
	return s.packageMentions(client, "NewRequestWithContext", "WithTimeout", "WithDeadline") ||
		s.packageMentions(client, "NewRequest") && s.packageMentions(client, "WithContext")
}
