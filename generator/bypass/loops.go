package bypass

import (
	"go/ast"
	"go/token"
	"net/http"
	"slices"

	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
)

// RetryLoop is a hand-written retry: a for loop, a label that a goto returns to, or a function that calls itself.
type RetryLoop struct {
	Node ast.Node
	// Delay is the expression for the wait between attempts, or nil if there is none.
	Delay ast.Expr

	waits bool
	// attempts are the calls whose failure makes it repeat.
	attempts []*ast.CallExpr
}

// RetryLoops finds the code that repeats after a call has failed, and ends once its calls succeed.
// Code that can go on after a success is periodic, or is waiting for a state, and isn't a retry.
func RetryLoops(module *gosource.Module) (found []RetryLoop) {
	for node := range gosource.All[ast.Node](module.Trees...) {
		for _, l := range loopsAt(module, node) {
			if retry, ok := l.retry(); ok {
				found = append(found, retry)
			}
		}
	}
	return found
}

// loop is code that can repeat.
type loop struct {
	*gosource.Module
	node ast.Node
	body *ast.BlockStmt
	// condition is tested before each iteration, if there is one.
	condition ast.Expr
	// label is set for a loop made with goto, and function for a function that may call itself.
	label    string
	function *ast.FuncDecl
}

func loopsAt(m *gosource.Module, node ast.Node) (loops []loop) {
	switch node := node.(type) {
	case *ast.ForStmt:
		return []loop{{Module: m, node: node, body: node.Body, condition: node.Cond}}
	case *ast.RangeStmt:
		return []loop{{Module: m, node: node, body: node.Body}}
	case *ast.FuncDecl:
		if node.Body != nil && gosource.Mentions(node.Body, node.Name.Name) {
			return []loop{{Module: m, node: node, body: node.Body, function: node}}
		}
	case *ast.BlockStmt:
		for i, statement := range node.List {
			if labeled, ok := statement.(*ast.LabeledStmt); ok {
				rest := &ast.BlockStmt{Lbrace: labeled.Pos(), List: node.List[i:], Rbrace: node.Rbrace}
				loops = append(loops, loop{Module: m, node: labeled, body: rest, label: labeled.Label.Name})
			}
		}
	}
	return loops
}

func (l loop) retry() (RetryLoop, bool) {
	retry := RetryLoop{Node: l.node}
	retry.Delay, retry.waits = l.wait(l.body, true)
	retry.waits = retry.waits || l.ticks()
	// A range loop that uses each element is trying alternatives or processing a list. It is a retry only if the elements are delays.
	ranged, isRange := l.node.(*ast.RangeStmt)
	if isRange && ranged.Value != nil && (retry.Delay == nil || !gosource.Mentions(retry.Delay, gosource.Name(ranged.Value))) {
		return retry, false
	}
	if !retry.waits && !l.countsAttempts() {
		return retry, false
	}
	// A loop that repeats after a success, for example to refresh a value, still counts as a retry if it waits only after a failure.
	success := outcome{status: http.StatusOK}
	restarts := l.repeats(success)
	if restarts && (!retry.waits || l.function != nil || l.run(l.body.List, success)&(nextStatement|waited) != 0 || l.ticks()) {
		return retry, false
	}
	for _, call := range l.fallibleCalls() {
		failures := []outcome{{failed: call}}
		if isSend(gosource.Name(call.Fun)) {
			failures = append(failures, outcome{status: http.StatusServiceUnavailable}, outcome{status: http.StatusTooManyRequests})
		}
		if !l.isLocal(call) && !l.variesWithIndex(call) && slices.ContainsFunc(failures, func(o outcome) bool {
			return l.repeats(o) && (!restarts || l.run(l.body.List, o)&waited != 0)
		}) {
			retry.attempts = append(retry.attempts, call)
		}
	}
	return retry, len(retry.attempts) > 0
}

// ticks reports whether the loop ranges over a ticker.
func (l loop) ticks() bool {
	ranged, ok := l.node.(*ast.RangeStmt)
	return ok && l.isTimer(ranged.X)
}

var attemptName = lazyregexp.New(`(?i:attempt|retr[yi])|^tr(y|ies)|Tries`)

// countsAttempts reports whether a for loop's header shows that it counts attempts, by a name or by a literal bound.
func (l loop) countsAttempts() bool {
	var header []ast.Expr
	switch node := l.node.(type) {
	case *ast.ForStmt:
		for _, part := range conjuncts(node.Cond) {
			if comparison, ok := part.(*ast.BinaryExpr); ok {
				header = append(header, comparison.X, comparison.Y)
			}
		}
	case *ast.RangeStmt:
		header = []ast.Expr{node.Key, node.X}
	}
	return slices.ContainsFunc(header, func(expr ast.Expr) bool {
		bound, _ := l.Int(expr)
		return attemptName.MatchString(gosource.Name(expr)) || bound > 1 && bound <= maxAttemptsWithoutWait
	})
}

// maxAttemptsWithoutWait is the largest bound for which a loop with no wait is taken for a retry. A longer one is a search.
const maxAttemptsWithoutWait = 10

// variesWithIndex reports whether each iteration calls with another element, as in dial(hosts[i]).
func (l loop) variesWithIndex(call *ast.CallExpr) bool {
	for index := range gosource.All[*ast.IndexExpr](call) {
		for name := range gosource.All[*ast.Ident](index.Index) {
			if counter := l.Object(name); counter != nil && l.node.Pos() < counter.Pos() && counter.Pos() < l.body.Pos() {
				return true
			}
		}
	}
	return false
}

// ownNodes lists the nodes under root. It skips nested loops, function literals and goroutines, whose calls and waits don't belong to
// the outer loop. It is empty for nil.
func ownNodes(root ast.Node) (nodes []ast.Node) {
	if root == nil {
		return nil
	}
	ast.Inspect(root, func(node ast.Node) bool {
		switch node.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.FuncLit, *ast.GoStmt, nil:
			return false
		}
		nodes = append(nodes, node)
		return true
	})
	return nodes
}

// iteration lists the nodes of the loop's body, and then those of its condition and post statement.
func (l loop) iteration() []ast.Node {
	if node, ok := l.node.(*ast.ForStmt); ok {
		return slices.Concat(ownNodes(l.body), ownNodes(node.Cond), ownNodes(node.Post))
	}
	return ownNodes(l.body)
}

// fallibleCalls lists the calls whose error the loop keeps or compares with nil.
func (l loop) fallibleCalls() (calls []*ast.CallExpr) {
	for _, node := range l.iteration() {
		var value ast.Expr
		switch node := node.(type) {
		case *ast.AssignStmt:
			if l.isError(node.Lhs[len(node.Lhs)-1]) || len(node.Lhs) == 2 && gosource.Name(node.Lhs[1]) == "_" {
				value = node.Rhs[len(node.Rhs)-1]
			}
		case *ast.BinaryExpr:
			if gosource.Name(node.Y) == "nil" && l.isError(node.X) {
				value = node.X
			}
		}
		if call, ok := value.(*ast.CallExpr); ok {
			calls = append(calls, call)
		}
	}
	return calls
}

var localPackages = []string{
	"os", "os/exec", "io/fs", "io/ioutil", "path/filepath", "syscall", "golang.org/x/sys/unix", "golang.org/x/sys/windows",
	"errors", "fmt", "strconv", "encoding/json", "crypto/rand", "time", "github.com/fsnotify/fsnotify",
}

var portOrLock = lazyregexp.New(`^(Accept|Listen|ListenPacket|AcquireLease|lock)$|Lock$`)

// isLocal reports whether a call involves no remote dependency: it works on a file, a port or a lock, or only computes.
func (l loop) isLocal(call *ast.CallExpr) bool {
	called := l.Called(call)
	return slices.Contains(localPackages, called.Package) || called.Is(netHTTP, "NewRequest", "NewRequestWithContext") ||
		portOrLock.MatchString(gosource.Name(call.Fun)) ||
		gosource.Name(call.Fun) == "Err" && !slices.ContainsFunc(l.Receiver(call.Fun), func(expr ast.Expr) bool { return lastArgument(expr) != nil }) ||
		slices.ContainsFunc(l.Origins(call.Fun), func(o gosource.Origin) bool {
			return slices.Contains(localPackages, o.Package) || o.Package == "context"
		})
}

// lastArgument is nil for anything but a call with arguments.
func lastArgument(expr ast.Expr) ast.Expr {
	if call, ok := expr.(*ast.CallExpr); ok && len(call.Args) > 0 {
		return call.Args[len(call.Args)-1]
	}
	return nil
}

var sleepName = lazyregexp.New(`(?i)sleep|wait|back_?off|pause|delay`)

// wait finds the first sleep or receive from a timer. If inLoop is set, it also counts a call to one of the module's sleep helpers,
// and it ignores a timer whose select case leaves the loop, since that is a timeout.
func (l loop) wait(root ast.Node, inLoop bool) (delay ast.Expr, found bool) {
	timeouts := map[ast.Node]bool{}
	for _, node := range ownNodes(root) {
		switch node := node.(type) {
		case *ast.CommClause:
			timeouts[node.Comm] = inLoop && l.run(node.Body, outcome{failed: anyCall})&(nextStatement|nextIteration|breaks) == 0
		case *ast.ExprStmt:
			if receive, ok := node.X.(*ast.UnaryExpr); ok && receive.Op == token.ARROW && !timeouts[node] && l.isTimer(receive.X) {
				return lastArgument(receive.X), true
			}
		case *ast.CallExpr:
			if l.Called(node).Name == "Sleep" || inLoop && l.isSleepHelper(node) {
				return lastArgument(node), true
			}
		}
	}
	return nil, false
}

func (l loop) isSleepHelper(call *ast.CallExpr) bool {
	return sleepName.MatchString(gosource.Name(call.Fun)) && slices.ContainsFunc(l.Functions(call.Fun), func(helper *ast.FuncDecl) bool {
		_, waits := l.wait(helper.Body, false)
		return waits
	})
}

func (l loop) isTimer(channel ast.Expr) bool {
	if gosource.Name(channel) == "C" {
		return slices.ContainsFunc(l.Origins(channel), func(o gosource.Origin) bool { return o.Package == "time" })
	}
	return l.Called(channel).Is("time", "After", "Tick")
}

// conjuncts splits a && b && c into its parts.
func conjuncts(expr ast.Expr) []ast.Expr {
	if binary, ok := ast.Unparen(expr).(*ast.BinaryExpr); ok && binary.Op == token.LAND {
		return append(conjuncts(binary.X), conjuncts(binary.Y)...)
	}
	return []ast.Expr{ast.Unparen(expr)}
}
