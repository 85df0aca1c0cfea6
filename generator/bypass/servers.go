package bypass

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
)

var (
	readTimeouts   = []string{"ReadHeaderTimeout", "ReadTimeout"}
	serverTimeouts = append([]string{"WriteTimeout", "IdleTimeout"}, readTimeouts...)
	httpServes     = []string{"ListenAndServe", "ListenAndServeTLS", "Serve", "ServeTLS"}
)

// serverKind is a library's server.
type serverKind struct {
	importPath string
	// names are the server's type and constructors. serves lists the methods that run it, and drains those that stop it gracefully.
	names, serves, drains []string
	// noTimeouts is the fix to suggest, for a framework whose server has no timeouts by default.
	noTimeouts string
}

var serverKinds = []serverKind{
	{importPath: netHTTP, names: []string{"Server"}, serves: httpServes, drains: []string{"Shutdown"}},
	{importPath: "google.golang.org/grpc", names: []string{"Server", "NewServer"}, serves: []string{"Serve"}, drains: []string{"GracefulStop"}},
	{importPath: "github.com/gin-gonic/gin", names: []string{"Engine", "New", "Default"}, serves: []string{"Run", "RunTLS", "RunListener"}},
	{
		importPath: "github.com/labstack/echo", names: []string{"Echo", "New"}, serves: []string{"Start", "StartTLS", "StartAutoTLS"},
		drains: []string{"Shutdown"}, noTimeouts: "set ReadHeaderTimeout and IdleTimeout on its Server",
	},
	{
		importPath: "github.com/gofiber/fiber", names: []string{"App", "New"}, serves: []string{"Listen", "ListenTLS", "Listener"},
		drains: []string{"Shutdown", "ShutdownWithTimeout", "ShutdownWithContext"}, noTimeouts: "set ReadTimeout and IdleTimeout in its Config",
	},
}

const (
	silentPeer   = "has no timeouts, so a silent peer holds its connection for ever"
	cutsRequests = "so every deployment cuts off the requests in flight"
)

func (s *scan) checkServers() {
	served := map[ast.Expr]bool{}
	for _, call := range s.calls {
		if called := s.Called(call); called.Is(netHTTP, httpServes...) {
			s.reportBareServer(call, called.String())
			continue
		}
		for _, kind := range serverKinds {
			if !slices.Contains(kind.serves, gosource.Name(call.Fun)) {
				continue
			}
			server := s.serverOrigins(kind, call.Fun)
			for _, origin := range server {
				served[origin] = true
			}
			switch {
			case len(server) == 0 || s.isEcho5(server[0]):
			case kind.drains == nil:
				s.reportBareServer(call, "gin's "+gosource.Name(call.Fun))
			default:
				if kind.noTimeouts != "" && !s.packageMentions(call, readTimeouts...) && !s.packageMentions(server[len(server)-1], readTimeouts...) {
					s.report(call, ServerWithoutTimeouts, "this server %s; %s", silentPeer, kind.noTimeouts)
				}
				s.checkDrain(kind, call, server)
			}
		}
	}
	for _, server := range s.newValues(netHTTP, "Server") {
		// A server that is handed to another module may get its timeouts there.
		runs := served[server] || s.packageMentions(server, httpServes...)
		if runs && !slices.ContainsFunc(serverTimeouts, func(field string) bool { return s.hasField(server, field) }) {
			s.report(server, ServerWithoutTimeouts, "this http.Server %s; set ReadHeaderTimeout and IdleTimeout", silentPeer)
		}
	}
}

// isEcho5 is true for the version of echo whose Start sets a timeout and drains on SIGTERM itself.
func (s *scan) isEcho5(server ast.Expr) bool {
	return slices.Contains(s.FileOf(server).Imports(), "github.com/labstack/echo/v5")
}

// reportBareServer reports a function that hides its http.Server, which can then be neither configured nor stopped.
func (s *scan) reportBareServer(call *ast.CallExpr, name string) {
	s.report(call, ServerWithoutTimeouts, "%s %s; use an http.Server with ReadHeaderTimeout and IdleTimeout", name, silentPeer)
	if !s.isAuxiliary(call) {
		s.report(call, MissingDrain, "%s can't be shut down, %s; use an http.Server, and call its Shutdown on SIGTERM", name, cutsRequests)
	}
}

// serverOrigins returns the types, literals and constructors of this kind that the receiver in x.Method comes from.
func (s *scan) serverOrigins(kind serverKind, method ast.Expr) []ast.Expr {
	return slices.DeleteFunc(slices.Clone(s.Receiver(method)), func(expr ast.Expr) bool { return !s.Constructor(expr).Is(kind.importPath, kind.names...) })
}

func (s *scan) checkDrain(kind serverKind, serve *ast.CallExpr, server []ast.Expr) {
	if s.isAuxiliary(serve) || s.packageMentions(serve, "GracefulContext") { // this option makes fiber shut down gracefully by itself
		return
	}
	drain, uncertain := s.findDrain(kind, server)
	switch {
	case drain == nil && uncertain:
	case drain == nil:
		s.report(serve, MissingDrain, "nothing calls %s on this server, %s; call it on SIGTERM, and wait for it to return", kind.drains[0], cutsRequests)
	case s.ignoresSIGTERM(s.FileOf(drain).Package):
		s.report(serve, MissingDrain, "the program doesn't catch SIGTERM, so it ends without reaching the %s at %s; "+
			"pass syscall.SIGTERM to signal.NotifyContext", drain.Sel.Name, s.Position(drain))
	case kind.importPath == netHTTP && s.exitsWhenServeReturns(serve, drain):
		s.report(serve, MissingDrain, "%s returns as soon as the Shutdown at %s starts, and the program then exits, %s; "+
			"ignore http.ErrServerClosed, and wait for Shutdown to return", gosource.Name(serve.Fun), s.Position(drain), cutsRequests)
	}
}

// findDrain returns a use of the server's graceful shutdown method, or nil. uncertain is true if the server may be stopped by
// code that the scan can't trace.
func (s *scan) findDrain(kind serverKind, server []ast.Expr) (drain *ast.SelectorExpr, uncertain bool) {
	isServer := func(expr ast.Expr) bool { return slices.Contains(server, expr) }
	isBuilt := func(expr ast.Expr) bool {
		_, isType := expr.(*ast.SelectorExpr)
		return !isType
	}
	for selector := range gosource.All[*ast.SelectorExpr](s.Trees...) {
		if !slices.Contains(kind.drains, selector.Sel.Name) {
			continue
		}
		trace := s.Receiver(selector)
		if slices.ContainsFunc(trace, isServer) {
			return selector, false
		}
		// This may be the server, as an element of a slice for example.
		uncertain = uncertain || len(trace) > 0 && !slices.ContainsFunc(trace, func(expr ast.Expr) bool {
			built := s.Constructor(expr)
			return built.Name != "" && (isBuilt(expr) || built.Package != kind.importPath)
		})
	}
	// If the module doesn't build the server, the code that does may stop it. So may a lifecycle library that it is passed to.
	return nil, uncertain || !slices.ContainsFunc(server, isBuilt) || slices.ContainsFunc(s.calls, func(call *ast.CallExpr) bool {
		return matches(lifecycleLibrary, s.Called(call)) &&
			slices.ContainsFunc(call.Args, func(argument ast.Expr) bool { return slices.ContainsFunc(s.Trace(argument), isServer) })
	})
}

// lifecycleLibrary matches the import path and name of a third party's function that may handle signals.
var lifecycleLibrary = lazyregexp.New(`(?i)^[^/]+\..*(signal|graceful|shutdown|lifecycle|interrupt|uber\.org/fx|kratos|go-zero|go-svc|kardianos/service)`)

// ignoresSIGTERM reports whether the module has programs that use the package, and none of them catches SIGTERM.
func (s *scan) ignoresSIGTERM(p *gosource.Package) bool {
	used := map[*gosource.Package]bool{}
	for _, main := range s.Packages {
		if main.Name != "main" || !slices.Contains(withImports(main), p) {
			continue
		}
		for _, imported := range withImports(main) {
			if !used[imported] && s.packageMentions(imported.Files[0].Syntax, "SIGTERM") {
				return false
			}
			used[imported] = true
		}
	}
	return len(used) > 0 && !slices.ContainsFunc(s.calls, func(call *ast.CallExpr) bool {
		called := s.Called(call)
		catchesAll := called.Is("os/signal", "Notify", "NotifyContext") && len(call.Args) == 1
		return used[s.FileOf(call).Package] &&
			(catchesAll || len(s.Functions(call.Fun)) == 0 && matches(lifecycleLibrary, called))
	})
}

// withImports lists a package and all of the module's packages that it imports, directly or not.
func withImports(p *gosource.Package) []*gosource.Package {
	all := []*gosource.Package{p}
	for i := 0; i < len(all); i++ {
		for _, imported := range all[i].Imports {
			if !slices.Contains(all, imported) {
				all = append(all, imported)
			}
		}
	}
	return all
}

// exitsWhenServeReturns matches log.Fatal(server.ListenAndServe()), and a main that doesn't wait after serving.
func (s *scan) exitsWhenServeReturns(serve *ast.CallExpr, drain ast.Node) bool {
	function := s.Declaration(serve)
	waits := s.FunctionName(serve) != "main" || !gosource.Contains(function, drain)
	for node := range ast.Preorder(function) {
		switch node := node.(type) {
		case *ast.CallExpr:
			if endsProgram(s.Module, node) && slices.Contains(node.Args, ast.Expr(serve)) {
				return true
			}
			waits = waits || node.Pos() > serve.End() && slices.Contains([]string{"Wait", "Sleep", "Shutdown"}, gosource.Name(node.Fun))
		case *ast.UnaryExpr:
			waits = waits || node.Pos() > serve.End() && node.Op == token.ARROW
		case *ast.FuncLit, *ast.GoStmt:
			waits = waits || gosource.Contains(node, serve)
		case *ast.DeferStmt:
			waits = waits || gosource.Mentions(node, "Wait", "Shutdown")
		}
	}
	return !waits
}

func endsProgram(m *gosource.Module, call *ast.CallExpr) bool {
	name := gosource.Name(call.Fun)
	if method, ok := call.Fun.(*ast.SelectorExpr); ok && gosource.Mentions(method.X, "Fatal") {
		return true // log.Fatal().Msg(...)
	}
	return name == "panic" || strings.HasPrefix(name, "Fatal") || strings.HasPrefix(name, "Panic") || m.Called(call).Is("os", "Exit")
}

var (
	auxiliaryName = lazyregexp.New(`(?i)metric|pprof|profil|debug|admin|health|probe|prometheus|promhttp`)
	auxiliaryPath = lazyregexp.New(`^(GET )?/(metrics|debug|health|live|ready)`)
)

// isAuxiliary reports whether a server seems to serve only metrics, profiles or health, for which a drain doesn't matter.
func (s *scan) isAuxiliary(serve *ast.CallExpr) bool {
	if auxiliaryName.MatchString(s.FunctionName(serve)) || auxiliaryName.Match(s.Text(serve)) {
		return true
	}
	if len(serve.Args) == 0 || gosource.Name(serve.Args[len(serve.Args)-1]) != "nil" {
		return false
	}
	// The default mux serves whatever the package has registered on it.
	auxiliary := slices.Contains(s.FileOf(serve).Imports(), "net/http/pprof")
	for _, call := range s.calls {
		if s.Called(call).Is(netHTTP, "Handle", "HandleFunc") && len(call.Args) > 0 && s.FileOf(call).Package == s.FileOf(serve).Package {
			if route, _ := s.String(call.Args[0]); !auxiliaryPath.MatchString(route) {
				return false
			}
			auxiliary = true
		}
	}
	return auxiliary
}
