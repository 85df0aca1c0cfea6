package bypass

import (
	"go/ast"
	"slices"

	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
)

// layer is one place that retries: a loop, a call to a retry library, or a call to a retry helper of the module.
type layer struct {
	node ast.Node
	name string
	// repeated holds the calls and function values that it runs again.
	repeated []ast.Expr
}

func (s *scan) checkRetries() {
	var layers []layer
	for _, loop := range RetryLoops(s.Module) {
		how := "sleeps and retries by hand"
		if !loop.waits {
			how = "retries by hand, with no pause"
		}
		s.report(loop.Node, SleepRetryLoop, "this loop %s%s", how, s.advice(
			", outside any breaker, and multiplies the retries of a guarded call; set max-retries on the client, or in a handler return the error for redelivery",
			", and no breaker stops it during an outage; use a retry library with jittered backoff, a deadline and a breaker"))
		l := layer{node: loop.Node, name: "loop"}
		for _, call := range loop.attempts {
			l.repeated = append(l.repeated, call)
		}
		layers = append(layers, l)
	}
	for _, call := range s.calls {
		if name := s.retryLibrary(call); name != "" {
			layers = append(layers, layer{call, name, call.Args})
		}
	}
	layers = s.withHelperCalls(layers)
	names := map[ast.Node]string{}
	for _, l := range layers {
		names[l.node] = l.name
	}
	for _, outer := range layers {
		if inner, name := s.innerRetry(outer, names); inner != nil {
			s.report(outer.node, StackedRetries, "this %s retries a call that %s at %s retries already, so their attempts multiply; "+
				"keep one of the two", outer.name, name, s.Position(inner))
		}
	}
}

// retryFunctions matches, for each library, the functions and methods that run a function until it succeeds. Kubernetes'
// RetryOnConflict is left out, since it repeats only after a conflict, and clients don't retry conflicts themselves.
var retryFunctions = map[string]*lazyregexp.Regexp{
	"github.com/cenkalti/backoff":              lazyregexp.New(`^Retry(Notify)?(WithData|WithTimer|WithTimerAndData)?$`),
	"github.com/avast/retry-go":                lazyregexp.New(`^Do`),
	"github.com/sethvargo/go-retry":            lazyregexp.New(`^(Do|DoValue|Constant|Exponential|Fibonacci)$`),
	"github.com/eapache/go-resiliency/retrier": lazyregexp.New(`^Run`),
	"k8s.io/client-go/util/retry":              lazyregexp.New(`^OnError$`),
	"k8s.io/apimachinery/pkg/util/wait":        lazyregexp.New(`^ExponentialBackoff`),
	failsafe:                                   lazyregexp.New(`^(Run|Get)`),
}

const failsafe = "github.com/failsafe-go/failsafe-go"

// retryLibrary names the retry function that a call uses, or returns "".
func (s *scan) retryLibrary(call *ast.CallExpr) string {
	name := gosource.Name(call.Fun)
	if len(call.Args) == 0 {
		return ""
	}
	origins := []gosource.Origin{{Member: s.Called(call), Expr: call}}
	if name == "Do" || retryFunctions[failsafe].MatchString(name) {
		origins = append(origins, s.Origins(call.Fun)...)
	}
	for _, origin := range origins {
		if functions := retryFunctions[origin.Package]; functions != nil && functions.MatchString(name) &&
			(origin.Package != failsafe || s.packageMentions(origin.Expr, "retrypolicy")) {
			return gosource.Member{Package: origin.Package, Name: name}.String()
		}
	}
	return ""
}

// withHelperCalls adds a layer for each call to one of the module's retry helpers: a function that retries its function argument.
func (s *scan) withHelperCalls(layers []layer) []layer {
	for i := 0; i < len(layers); i++ {
		for _, repeated := range layers[i].repeated {
			functions := []ast.Expr{repeated}
			for call := range gosource.All[*ast.CallExpr](repeated) {
				functions = append(functions, call.Fun)
			}
			for _, function := range functions {
				for _, argument := range s.Arguments(function) {
					if len(s.bodies(argument.Value)) > 0 && !slices.ContainsFunc(layers, func(l layer) bool { return l.node == argument.Call }) {
						layers = append(layers, layer{argument.Call, gosource.Name(argument.Call.Fun), []ast.Expr{argument.Value}})
					}
				}
			}
		}
	}
	return layers
}

// bodies returns the code that a function value may run.
func (s *scan) bodies(function ast.Expr) (bodies []ast.Node) {
	for _, expr := range s.Trace(function) {
		if literal, ok := expr.(*ast.FuncLit); ok {
			bodies = append(bodies, literal)
		}
		for _, declared := range s.Functions(expr) {
			bodies = append(bodies, declared)
		}
	}
	return bodies
}

// innerRetry searches what a layer repeats, and the module's functions that it calls, for the nearest other retry.
func (s *scan) innerRetry(outer layer, layerNames map[ast.Node]string) (inner ast.Node, name string) {
	var queue []ast.Node
	seen := map[ast.Node]bool{}
	follow := func(function ast.Expr) {
		// Don't follow a function parameter. Its value depends on the caller, and withHelperCalls has made
		// each caller a separate layer.
		if len(s.Arguments(function)) == 0 {
			queue = append(queue, s.bodies(function)...)
		}
	}
	for _, repeated := range outer.repeated {
		if _, isCall := repeated.(*ast.CallExpr); isCall {
			queue = append(queue, repeated)
		}
		follow(repeated)
	}
	for ; len(queue) > 0 && inner == nil; queue = queue[1:] {
		if seen[queue[0]] || gosource.Contains(queue[0], outer.node) {
			continue
		}
		seen[queue[0]] = true
		ast.Inspect(queue[0], func(node ast.Node) bool {
			if _, isGo := node.(*ast.GoStmt); isGo || inner != nil {
				return false
			}
			if layerName, ok := layerNames[node]; ok {
				inner, name = node, "the "+layerName
			} else if call, ok := node.(*ast.CallExpr); ok {
				if name = s.retryingClient(call); name != "" {
					inner = call
				}
				follow(call.Fun)
				queue = append(queue, s.roundTrippers(call)...)
				return !longRunning.MatchString(gosource.Name(call.Fun)) // a listener's callback runs for each event, not for each attempt
			}
			return true
		})
	}
	return inner, name
}

// transports returns the expressions that may supply the Transport of the http.Client that a call sends with.
func (s *scan) transports(call *ast.CallExpr) (trace []ast.Expr) {
	if isSend(gosource.Name(call.Fun)) {
		for _, origin := range s.Origins(call.Fun) {
			if literal, ok := origin.Expr.(*ast.CompositeLit); ok && origin.Is(netHTTP, "Client") {
				trace = append(trace, s.Trace(gosource.Field(literal, "Transport"))...)
			}
		}
	}
	return trace
}

// roundTrippers returns the module's RoundTrip methods that a call may run.
func (s *scan) roundTrippers(call *ast.CallExpr) (methods []ast.Node) {
	for _, transport := range s.transports(call) {
		if method := s.Method(transport, "RoundTrip"); method != nil {
			methods = append(methods, method)
		}
	}
	return methods
}

// noRetriesName matches a constant such as noRetries.
const noRetriesName = `(?i:no_?retr|disable)`

// retryingClients are the libraries whose calls retry. member matches the import path and name of a client's type or constructor. off
// matches source text that turns retries off. on matches text that turns them on, in a library that doesn't retry by default.
var retryingClients = []struct {
	name            string
	member, off, on *lazyregexp.Regexp
}{
	{name: "go-retryablehttp", member: lazyregexp.New(`^github\.com/hashicorp/go-retryablehttp (\w*Client|RoundTripper|Get|Head|Post\w*)$`),
		off: lazyregexp.New(`RetryMax\s*[=:]\s*(0\b|` + noRetriesName + `)`)},
	{name: "resty", member: lazyregexp.New(`^(github\.com/go-resty/resty|resty\.dev) (Client|New\w*)$`),
		on: lazyregexp.New(`SetRetryCount\(\s*[^0\s]`)},
	{name: "the AWS SDK", member: lazyregexp.New(`^github\.com/aws/aws-sdk-go(-v2)?/service/[^/]+ (Client|New|NewFromConfig|[A-Z][A-Z0-9]+|DynamoDB)$`),
		off: lazyregexp.New(`NopRetryer|NoOpRetryer|MaxAttempts\s*[(:=]\s*1\b|MaxRetries\s*[(:=]\s*(aws\.Int\()?0\b`)},
	{name: "the Azure SDK", member: lazyregexp.New(`^github\.com/Azure/azure-sdk-for-go/sdk/\S+ (\w*Client|New\w*Client\w*)$`),
		off: lazyregexp.New(`MaxRetries\s*[:=]\s*(-1\b|` + noRetriesName + `)`)},
	{name: "the Cloud Storage client", member: lazyregexp.New(`^cloud\.google\.com/go/storage (Client|NewClient|BucketHandle|ObjectHandle)$`),
		off: lazyregexp.New(`RetryNever|WithMaxAttempts\(1\)`)},
	{name: "go-redis", member: lazyregexp.New(`^github\.com/redis/go-redis (New)?(Universal|Failover)?Client$`),
		off: lazyregexp.New(`MaxRetries\s*[:=]\s*(-1\b|` + noRetriesName + `)`)},
}

// setupMethod matches the methods that prepare a client or a request, and send nothing.
var setupMethod = lazyregexp.New(`^(Set[A-Z]\w+|With\w+|New\w*(Client|Request|Pager)|Bucket|Object|Scan|Close)$`)

// retryingClient names the client with retries of its own that a call uses, or returns "".
func (s *scan) retryingClient(call *ast.CallExpr) string {
	if len(call.Args) == 0 {
		return ""
	}
	if field := s.guardedComponent(call); slices.Contains(s.Retrying, field) {
		return "the generated client " + field
	}
	name := gosource.Name(call.Fun)
	origins := s.Origins(call.Fun)
	if called := s.Called(call); isSend(called.Name) {
		origins = []gosource.Origin{{Member: called, Expr: call}}
	}
	for _, transport := range s.transports(call) {
		origins = append(origins, gosource.Origin{Member: s.Constructor(transport), Expr: transport})
	}
	for _, client := range retryingClients {
		own := slices.DeleteFunc(slices.Clone(origins), func(o gosource.Origin) bool { return !matches(client.member, o.Member) })
		if len(own) == 0 || setupMethod.MatchString(name) && client.name != "go-redis" {
			continue
		}
		if setup := s.setupCode(call, own); client.on != nil && client.on.Match(setup) || client.off != nil && !client.off.Match(setup) {
			return client.name
		}
	}
	return ""
}

// setupCode returns the source of the functions that build a client, supply its options, or make the call. If no constructor call is
// found, it returns all of the module's source.
func (s *scan) setupCode(call *ast.CallExpr, origins []gosource.Origin) []byte {
	source, built := slices.Clone(s.Text(s.Declaration(call))), false
	for _, origin := range origins {
		source = append(source, s.Text(s.Declaration(origin.Expr))...)
		if constructor, ok := origin.Expr.(*ast.CallExpr); ok {
			built = true
			for _, argument := range constructor.Args {
				for _, option := range s.Trace(argument) {
					source = append(source, s.Text(s.Declaration(option))...)
				}
			}
		}
	}
	if !built {
		for _, f := range s.Files {
			source = append(source, f.Source...)
		}
	}
	return source
}
