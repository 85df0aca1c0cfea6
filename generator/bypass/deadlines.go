package bypass

import (
	"go/ast"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
)

const netHTTP = "net/http"

// parentContext returns the parent context if a call derives a new one without adding a deadline. Otherwise it returns nil.
func (s *scan) parentContext(call *ast.CallExpr) ast.Expr {
	called := s.Called(call)
	switch {
	case len(call.Args) == 0:
		return nil
	case called.Is("context", "WithCancel", "WithCancelCause"):
		if gosource.Mentions(s.Declaration(call), "AfterFunc", "After", "NewTimer") {
			return nil // a timer may cancel it
		}
		return call.Args[0]
	case called.Is("context", "WithValue"), called.Is("os/signal", "NotifyContext"), called.Is("golang.org/x/sync/errgroup", "WithContext"),
		called.Package == "google.golang.org/grpc/metadata", called.Is("net/http/httptrace", "WithClientTrace"),
		called.Name == "" && gosource.Name(call.Fun) == "Start" && len(call.Args) > 1, // a tracer's span
		called.Is(netHTTP, "NewRequestWithContext"),
		called.Name == "" && slices.Contains([]string{"WithContext", "Clone"}, gosource.Name(call.Fun)):
		return call.Args[0]
	}
	return nil
}

// neverEnds is a gosource.Predicate for a context or request that has no deadline and isn't cancelled when a client disconnects.
func (s *scan) neverEnds(expr ast.Expr, holds func(ast.Expr) bool) bool {
	call, ok := expr.(*ast.CallExpr)
	if !ok {
		return s.Constructor(expr).Is(netHTTP, "Request")
	}
	if parent := s.parentContext(call); parent != nil {
		return holds(parent)
	}
	if method, ok := call.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "Context" && len(call.Args) == 0 {
		return holds(method.X)
	}
	called := s.Called(call)
	return called.Is("context", "Background", "TODO", "WithoutCancel") || called.Is(netHTTP, "NewRequest")
}

// hasNoDeadline is like neverEnds, but is also true for an incoming request if the server gives requests no deadline.
func (s *scan) hasNoDeadline(expr ast.Expr, holds func(ast.Expr) bool) bool {
	if declared := s.DeclaredType(expr); s.Member(declared).Is(netHTTP, "Request") {
		return !s.HasRequestTimeout && gosource.Mentions(s.Declaration(declared), "ResponseWriter")
	}
	return s.neverEnds(expr, holds)
}

// limitsRequests matches the use or the definition of middleware that gives incoming requests a deadline.
func (s *scan) limitsRequests(call *ast.CallExpr) bool {
	called := s.Called(call)
	if called.Is("context", "WithTimeout", "WithDeadline") {
		return gosource.Mentions(s.Declaration(call), "WithContext") && gosource.Mentions(s.Declaration(call), "ServeHTTP")
	}
	return called.Is(netHTTP, "TimeoutHandler") || strings.Contains(called.Package, "middleware") && strings.Contains(called.Package+called.Name, "imeout")
}

// remoteClient is a library whose calls wait for as long as their context allows.
type remoteClient struct {
	noun string
	// matches recognises the client's types and constructors.
	matches func(s *scan, origin gosource.Origin) bool
	// methods matches the methods that make a call.
	methods *lazyregexp.Regexp
	// boundedBy matches source text which shows that the module limits these calls in another way.
	boundedBy *lazyregexp.Regexp
}

var (
	sqlPackage   = lazyregexp.New(`^(database/sql|github\.com/jmoiron/sqlx)$`)
	sqlHandle    = lazyregexp.New(`^(DB|Open|OpenDB|MustOpen|Connect|MustConnect|NewDb)$`)
	pgxHandle    = lazyregexp.New(`^github\.com/jackc/pgx(/pgxpool)? (Pool|Conn|New|NewWithConfig|Connect|ConnectConfig)$`)
	awsClient    = lazyregexp.New(`^github\.com/aws/aws-sdk-go-v2/service/[^/]+ (.*Client|New|NewFromConfig)$`)
	serverLimit  = lazyregexp.New(`statement_timeout|readTimeout=|max_execution_time`)
	sqlMethods   = lazyregexp.New(`^(Query|QueryRow|Exec|MustExec|NamedExec|Ping|Get|Select|Queryx|QueryRowx)(Context)?$|^Begin(Tx|x|Txx)?$`)
	anyMethod    = lazyregexp.New(`^[A-Z]`)
	serverDriver = lazyregexp.New(`lib/pq|jackc/pgx|mysql|mssql|clickhouse|ora\b|godror|snowflake`)
	// longRunning matches the names of calls that are meant to wait.
	longRunning = lazyregexp.New(`Stream|Watch|Subscribe|Listen|^Close$`)
	// needsNoDeadline matches the file or function of a migration, which may take long, or of code for a local database.
	needsNoDeadline = lazyregexp.New(`(?i)migrat|sqlite`)
)

var remoteClients = []remoteClient{
	{"SQL call", func(s *scan, o gosource.Origin) bool {
		return sqlPackage.MatchString(o.Package) && sqlHandle.MatchString(o.Name) && !s.usesOnlySQLite()
	}, sqlMethods, serverLimit},
	{"PostgreSQL call", func(_ *scan, o gosource.Origin) bool {
		return matches(pgxHandle, o.Member)
	}, sqlMethods, serverLimit},
	{"AWS call", func(_ *scan, o gosource.Origin) bool {
		return matches(awsClient, o.Member)
	}, anyMethod, lazyregexp.New(`NewBuildableClient|config\.WithHTTPClient`)},
	{"gRPC call", (*scan).isGRPCClient, anyMethod, lazyregexp.New(`(?i)timeout\w*\.?Unary|UnaryClient\w*Timeout|timeoutInterceptor|"timeout"\s*:\s*"`)},
}

func (s *scan) isGRPCClient(origin gosource.Origin) bool {
	if !strings.HasSuffix(origin.Name, "Client") || strings.Contains(origin.Name, "_") { // a stream's type has an underscore
		return false
	}
	if call, ok := origin.Expr.(*ast.CallExpr); ok && len(call.Args) == 1 && slices.ContainsFunc(s.Trace(call.Args[0]), func(conn ast.Expr) bool {
		return s.Constructor(conn).Is("google.golang.org/grpc", "ClientConn", "ClientConnInterface", "NewClient", "Dial", "DialContext")
	}) {
		return true
	}
	return s.HasGRPCStubs(origin.Package)
}

// usesOnlySQLite reports whether the module's only SQL driver is for a local file, which can't hang as a server can.
func (s *scan) usesOnlySQLite() bool {
	var sqlite bool
	for _, f := range s.Files {
		for _, imported := range f.Imports() {
			if serverDriver.MatchString(imported) {
				return false
			}
			sqlite = sqlite || strings.Contains(imported, "sqlite")
		}
	}
	return sqlite
}

// checkCalls reports non-HTTP calls that can block forever.
func (s *scan) checkCalls() {
	for _, call := range s.calls {
		if called := s.Called(call); called.Is("net/smtp", "SendMail", "Dial") || called.Is("crypto/tls", "Dial") {
			s.report(call, CallWithoutDeadline, "%s has no deadline, so a silent server holds its caller for ever; "+
				"connect with a net.Dialer that has a Timeout, and call SetDeadline on the connection", called)
		} else if called.Is("net", "Dial") && len(call.Args) > 0 {
			if network, _ := s.String(call.Args[0]); strings.HasPrefix(network, "tcp") {
				s.report(call, CallWithoutDeadline, "net.Dial waits for as long as the operating system does, which can be minutes; use a net.Dialer that has a Timeout")
			}
		}
	}
	for _, client := range remoteClients {
		var unbounded []*ast.CallExpr
		for _, call := range s.calls {
			if s.callsWithoutDeadline(client, call) {
				unbounded = append(unbounded, call)
			}
		}
		if len(unbounded) > 0 && slices.ContainsFunc(s.Files, func(f *gosource.File) bool { return client.boundedBy.Match(f.Source) }) {
			continue
		}
		for _, call := range unbounded {
			name, remedy := gosource.Name(call.Fun), "pass a context from context.WithTimeout"
			if !s.takesContextFirst(call) {
				remedy = "use the method that takes a context, with one from context.WithTimeout"
			}
			s.report(call, CallWithoutDeadline, "the %s %s has no deadline, so a hung server holds its caller for ever; %s", client.noun, name, remedy)
		}
	}
}

func (s *scan) callsWithoutDeadline(client remoteClient, call *ast.CallExpr) bool {
	name := gosource.Name(call.Fun)
	if !client.methods.MatchString(name) || longRunning.MatchString(name) {
		return false
	}
	// Only calls on the client or pool itself count. Calls on a transaction or statement made from it would repeat the finding.
	onHandle := slices.ContainsFunc(s.Receiver(call.Fun), func(expr ast.Expr) bool {
		return client.matches(s, gosource.Origin{Member: s.Constructor(expr), Expr: expr})
	})
	if !onHandle || needsNoDeadline.MatchString(s.FileOf(call).Name+" "+s.FunctionName(call)) || len(call.Args) > 0 && s.isPragma(call.Args[0]) {
		return false
	}
	if !s.takesContextFirst(call) {
		return true
	}
	return len(call.Args) > 0 && s.Holds(call.Args[0], s.neverEnds) && !gosource.Mentions(s.Declaration(call), "Recv", "CloseAndRecv")
}

// isPragma reports whether a query is one that only SQLite takes.
func (s *scan) isPragma(query ast.Expr) bool {
	text, _ := s.String(query)
	return strings.HasPrefix(text, "PRAGMA ")
}

// takesContextFirst reports whether a call's first argument is a context. It is false for the older methods of database/sql and sqlx.
func (s *scan) takesContextFirst(call *ast.CallExpr) bool {
	name := gosource.Name(call.Fun)
	return strings.HasSuffix(name, "Context") || strings.HasPrefix(name, "BeginTx") ||
		!slices.ContainsFunc(s.Receiver(call.Fun), func(expr ast.Expr) bool { return sqlPackage.MatchString(s.Constructor(expr).Package) })
}
