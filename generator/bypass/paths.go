package bypass

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"net/http"
	"slices"

	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
)

// This file works out which control-flow paths one iteration of a loop can take, assuming that its calls
// succeed or fail in a given way.

// outcome is an assumption about the calls in one iteration.
type outcome struct {
	// failed is the call that returns an error. The others return nil.
	failed *ast.CallExpr
	// status is the status code assumed for every HTTP response, or 0 if it isn't known.
	status int64
}

// anyCall is a value for outcome.failed which means that it isn't known which calls fail.
var anyCall = new(ast.CallExpr)

// exits is the set of ways in which statements can end, other than by leaving the loop for good.
type exits uint8

const (
	nextStatement exits = 1 << iota
	nextIteration
	breaks // an unlabeled break, which ends a switch or select if it is in one
	waited // not an exit; records that some path has slept
)

// truth is the value of a condition in three-valued logic, where min is &&, max is ||, and negation is !.
type truth int

const (
	isFalse truth = -1
	unknown truth = 0
	isTrue  truth = 1
)

func truthOf(value bool) truth {
	if value {
		return isTrue
	}
	return isFalse
}

// repeats reports whether another iteration can follow one with this outcome.
func (l loop) repeats(o outcome) bool {
	ends := l.run(l.body.List, o)
	if l.label != "" || l.function != nil {
		return ends&nextIteration != 0
	}
	return ends&(nextStatement|nextIteration) != 0 && (l.condition == nil || l.evaluate(l.condition, o) != isFalse)
}

// run returns the ways in which a list of statements can end.
func (l loop) run(statements []ast.Stmt, o outcome) exits {
	ends := nextStatement
	for _, statement := range statements {
		if ends&nextStatement != 0 {
			ends = ends&^nextStatement | l.step(statement, o)
		}
	}
	return ends
}

func (l loop) step(statement ast.Stmt, o outcome) (ends exits) {
	switch statement := statement.(type) {
	case *ast.BlockStmt:
		return l.run(statement.List, o)
	case *ast.LabeledStmt:
		return l.step(statement.Stmt, o)
	case *ast.IfStmt:
		condition := l.evaluate(statement.Cond, o)
		if condition != isFalse {
			ends |= l.step(statement.Body, o)
		}
		if condition != isTrue {
			ends |= l.step(statement.Else, o)
		}
		return ends
	case *ast.SwitchStmt:
		return l.runSwitch(statement.Body, o, func(value ast.Expr) truth {
			if statement.Tag == nil {
				return l.evaluate(value, o)
			}
			return l.compare(statement.Tag, token.EQL, value, o)
		})
	case *ast.TypeSwitchStmt:
		return l.runSwitch(statement.Body, o, func(ast.Expr) truth { return unknown })
	case *ast.SelectStmt:
		for _, clause := range statement.Body.List {
			clause := clause.(*ast.CommClause)
			if ends |= l.run(clause.Body, o); clause.Comm != nil {
				ends |= l.simpleStep(clause.Comm) & waited
			}
		}
		return afterSwitch(ends)
	case *ast.ForStmt, *ast.RangeStmt, nil:
		return nextStatement
	case *ast.BranchStmt:
		return l.branch(statement)
	}
	return l.simpleStep(statement)
}

func (l loop) simpleStep(statement ast.Stmt) exits {
	for _, node := range ownNodes(statement) {
		if call, ok := node.(*ast.CallExpr); ok && l.function != nil && l.Object(call.Fun) == l.Object(l.function.Name) {
			return nextIteration
		}
	}
	switch statement := statement.(type) {
	case *ast.ReturnStmt:
		return 0
	case *ast.ExprStmt:
		if call, ok := statement.X.(*ast.CallExpr); ok && endsProgram(l.Module, call) {
			return 0
		}
	case *ast.AssignStmt:
		if l.endsLoop(statement) {
			return 0
		}
	}
	if _, waits := l.wait(statement, true); waits {
		return nextStatement | waited
	}
	return nextStatement
}

// endsLoop reports whether an assignment is like done = true: the loop's condition tests the variable, and the body only
// ever assigns it this constant.
func (l loop) endsLoop(assignment *ast.AssignStmt) bool {
	flag, value := gosource.Name(assignment.Lhs[0]), l.Info.Types[assignment.Rhs[0]].Value
	if l.condition == nil || assignment.Tok != token.ASSIGN || value == nil || !gosource.Mentions(l.condition, flag) {
		return false
	}
	for other := range gosource.All[*ast.AssignStmt](l.body) {
		if gosource.Name(other.Lhs[0]) == flag && l.Info.Types[other.Rhs[0]].Value != value {
			return false
		}
	}
	return true
}

func (l loop) branch(statement *ast.BranchStmt) exits {
	switch {
	case statement.Tok == token.FALLTHROUGH:
		return nextStatement
	case statement.Tok == token.GOTO && statement.Label != nil && statement.Label.Name == l.label:
		return nextIteration
	case statement.Label == nil && statement.Tok == token.BREAK:
		return breaks
	case l.label != "" || l.function != nil:
		return 0
	case statement.Tok == token.CONTINUE && (statement.Label == nil || statement.Label.Name == l.ownLabel()):
		return nextIteration
	}
	return 0
}

func (l loop) ownLabel() string {
	for labeled := range gosource.All[*ast.LabeledStmt](l.Declaration(l.node)) {
		if labeled.Stmt == l.node {
			return labeled.Label.Name
		}
	}
	return ""
}

// runSwitch returns the ways in which a switch can end, considering only the clauses that can match.
func (l loop) runSwitch(body *ast.BlockStmt, o outcome, matches func(ast.Expr) truth) (ends exits) {
	otherwise := nextStatement
	for _, statement := range body.List {
		clause := statement.(*ast.CaseClause)
		if clause.List == nil {
			otherwise = l.run(clause.Body, o)
		}
		for _, value := range clause.List {
			match := matches(value)
			if match != isFalse {
				ends |= l.run(clause.Body, o)
			}
			if match == isTrue {
				return afterSwitch(ends)
			}
		}
	}
	return afterSwitch(ends | otherwise)
}

// afterSwitch turns a break inside a switch or select into nextStatement, since execution continues after that statement.
func afterSwitch(ends exits) exits {
	if ends&breaks != 0 {
		return ends&^breaks | nextStatement
	}
	return ends
}

var (
	errorName     = lazyregexp.New(`^(e|err([A-Z0-9_].*)?)$|(Err|Error)$`)
	retryableName = lazyregexp.New(`(?i)retr[yi]|transient|temporary`)
)

// isError reports whether an expression is an error, judging by its type or its name. A call of unknown type counts as one.
func (l loop) isError(expr ast.Expr) bool {
	if t := l.Info.TypeOf(expr); t != nil && t != types.Typ[types.Invalid] && !l.Info.Types[expr].IsNil() {
		return t == types.Universe.Lookup("error").Type() || errorName.MatchString(gosource.Name(expr))
	}
	_, isCall := expr.(*ast.CallExpr)
	return isCall || errorName.MatchString(gosource.Name(expr))
}

func (l loop) evaluate(condition ast.Expr, o outcome) truth {
	switch condition := ast.Unparen(condition).(type) {
	case *ast.UnaryExpr:
		if condition.Op == token.NOT {
			return -l.evaluate(condition.X, o)
		}
	case *ast.BinaryExpr:
		switch condition.Op {
		case token.LAND:
			return min(l.evaluate(condition.X, o), l.evaluate(condition.Y, o))
		case token.LOR:
			return max(l.evaluate(condition.X, o), l.evaluate(condition.Y, o))
		}
		return l.compare(condition.X, condition.Op, condition.Y, o)
	case *ast.CallExpr, *ast.Ident:
		if value, ok := l.OnlyValue(condition).(*ast.BinaryExpr); ok {
			return l.evaluate(value, o)
		}
		// errors.Is(err, x), isTransient(err) and the ok of err.(T) are all false after a success.
		if call, ok := condition.(*ast.CallExpr); o.failed == nil && o.status == http.StatusOK &&
			(l.describesError(condition) || ok && len(call.Args) > 0 && retryableName.MatchString(gosource.Name(call.Fun))) {
			return isFalse
		}
	}
	return unknown
}

// statusCodes are the constants of net/http that retry loops compare with.
var statusCodes = map[string]int64{
	"StatusOK": 200, "StatusCreated": 201, "StatusAccepted": 202, "StatusNoContent": 204, "StatusMultipleChoices": 300,
	"StatusBadRequest": 400, "StatusUnauthorized": 401, "StatusNotFound": 404, "StatusRequestTimeout": 408, "StatusConflict": 409,
	"StatusTooManyRequests": 429, "StatusInternalServerError": 500, "StatusBadGateway": 502, "StatusServiceUnavailable": 503,
	"StatusGatewayTimeout": 504,
}

// compare evaluates a comparison of an HTTP status or of an error. Any other is unknown.
func (l loop) compare(x ast.Expr, operator token.Token, y ast.Expr, o outcome) truth {
	if call, ok := x.(*ast.CallExpr); gosource.Name(x) == "StatusCode" || ok && gosource.Name(call.Fun) == "StatusCode" {
		code, known := l.Int(y)
		if !known {
			code, known = statusCodes[gosource.Name(y)]
		}
		if !known || o.status == 0 || !slices.Contains([]token.Token{token.EQL, token.NEQ, token.LSS, token.LEQ, token.GTR, token.GEQ}, operator) {
			return unknown
		}
		if o.status == http.StatusOK && code/100 == 2 && (operator == token.EQL || operator == token.NEQ) {
			return truthOf(operator == token.EQL) // whichever success the code expects
		}
		return truthOf(constant.Compare(constant.MakeInt64(o.status), operator, constant.MakeInt64(code)))
	}
	equal := unknown
	switch isNil := gosource.Name(y) == "nil"; {
	case o.failed == anyCall:
	case isNil && l.isError(x):
		equal = truthOf(o.failed == nil || !l.holdsErrorOf(x, o.failed))
	case o.failed == nil && l.describesError(x):
		equal = truthOf(isNil || gosource.Name(y) == "OK") // as in status.Code(err) == codes.Unavailable
	}
	switch operator {
	case token.EQL:
		return equal
	case token.NEQ:
		return -equal
	}
	return unknown
}

// holdsErrorOf reports whether an error that is being tested comes from the call.
func (l loop) holdsErrorOf(err ast.Expr, call *ast.CallExpr) bool {
	variable := l.Object(err)
	if variable == nil {
		return err == call
	}
	var before, last ast.Expr
	for _, node := range l.iteration() {
		assignment, ok := node.(*ast.AssignStmt)
		if !ok || l.Object(assignment.Lhs[len(assignment.Lhs)-1]) != variable {
			continue
		}
		if value := assignment.Rhs[len(assignment.Rhs)-1]; !l.describesError(value) { // otherwise it wraps or copies an error
			if last = value; assignment.End() <= err.Pos() && gosource.Contains(l.body, assignment) {
				before = value
			}
		}
	}
	// If no assignment precedes the test, it is the loop's condition, which sees the last value from the previous iteration.
	return last == nil || cmp.Or(before, last) == call
}

// describesError reports whether an expression is an error variable, or is computed from one.
func (l loop) describesError(expr ast.Expr) bool {
	if value := l.OnlyValue(expr); value != nil && !l.isError(expr) {
		expr = value
	}
	for _, node := range ownNodes(expr) {
		if name, ok := node.(*ast.Ident); ok {
			if variable, ok := l.Object(name).(*types.Var); ok && !variable.IsField() && l.isError(name) {
				return true
			}
		}
	}
	return false
}
