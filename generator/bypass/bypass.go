// Package bypass has the rules that `resgen audit` and `resgen check` apply to a module's own Go. They find code that
// lacks, or works against, what a generated client and server provide: deadlines, one layer of retries, and a drain.
//
// The rules know imported packages only by name. Where that leaves a doubt, they report nothing.
package bypass

import (
	"cmp"
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
)

// The rules.
const (
	DefaultClient         = "default-http-client"
	ClientWithoutDeadline = "client-without-deadline"
	CallWithoutDeadline   = "call-without-deadline"
	ServerWithoutTimeouts = "server-without-timeouts"
	MissingDrain          = "missing-drain"
	SleepRetryLoop        = "sleep-retry-loop"
	StackedRetries        = "stacked-retries"
	DetachedContext       = "detached-context"
	NilError              = "nil-error"
	// Unscanned is a file that can't be read or parsed.
	Unscanned = "unscanned"
	// BadWaiver is a waiver comment with no rule or no reason, and UnusedWaiver one with nothing to waive.
	BadWaiver    = "bad-waiver"
	UnusedWaiver = "unused-waiver"
)

// Finding is one place in a file.
type Finding struct {
	gosource.Position
	Rule, Message string
	// Related is the other place that the message names, if it names one.
	Related []gosource.Position
	// OnlyUnguarded marks a call that may well have a deadline, and certainly lacks only a breaker and a bulkhead.
	OnlyUnguarded bool
	// Waiver is the reason that a comment gives for it, if any does.
	Waiver string
}

// Project is what a manifest says about a module. It is zero for a module that has none.
// Folders are the last elements of import paths.
type Project struct {
	// HasManifest lets remedies name resgen's commands.
	HasManifest bool
	// HasRequestTimeout is true if the context of each API request has a deadline.
	HasRequestTimeout bool
	// Guarded holds the folder of each guarded component, such as "clients/payments", by its field in Deps.
	Guarded map[string]string
	// Retrying lists the fields in Guarded whose calls are retried.
	Retrying []string
	// Handlers are the folders in which a function that takes a context does a handler's work.
	Handlers []string
	// Runtime is the module path of the shared runtime, if the project imports one.
	Runtime string
}

// Scan applies every rule, and returns the findings in the order of their files and lines.
func Scan(module *gosource.Module, project Project) []Finding {
	s := newScan(module, project)
	for _, u := range module.Unreadable {
		s.findings = append(s.findings, Finding{
			Position: gosource.Position{File: u.File, Line: u.Line},
			Rule:     Unscanned, Message: fmt.Sprintf("wasn't scanned (%s); fix it, and run this again", u.Cause),
		})
	}
	s.checkHTTPClients()
	s.checkCalls()
	s.checkServers()
	s.checkRetries()
	s.checkContexts()
	s.checkNilErrors()
	s.applyWaivers()
	slices.SortStableFunc(s.findings, func(a, b Finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
	return s.findings
}

// scan gathers the findings on one module.
type scan struct {
	*gosource.Module
	Project
	calls []*ast.CallExpr
	// setFields holds the targets of assignments to fields of imported structs, by the field's name.
	setFields map[string][]*ast.SelectorExpr
	findings  []Finding
}

func newScan(module *gosource.Module, project Project) *scan {
	s := &scan{Module: module, Project: project, setFields: map[string][]*ast.SelectorExpr{}}
	s.calls = slices.Collect(gosource.All[*ast.CallExpr](s.Trees...))
	for assignment := range gosource.All[*ast.AssignStmt](s.Trees...) {
		for _, target := range assignment.Lhs {
			if field, ok := target.(*ast.SelectorExpr); ok && s.Object(field) == nil {
				s.setFields[field.Sel.Name] = append(s.setFields[field.Sel.Name], field)
			}
		}
	}
	s.HasRequestTimeout = s.HasRequestTimeout || slices.ContainsFunc(s.calls, s.limitsRequests)
	return s
}

// report adds a finding. A position among the message's arguments is also listed in Related.
func (s *scan) report(node ast.Node, rule, format string, args ...any) {
	f := Finding{Position: s.Position(node), Rule: rule, Message: fmt.Sprintf(format, args...)}
	for _, arg := range args {
		if related, ok := arg.(gosource.Position); ok {
			f.Related = append(f.Related, related)
		}
	}
	s.findings = append(s.findings, f)
}

// advice chooses between the advice for a resgen project and the advice for any other module.
func (s *scan) advice(withManifest, without string) string {
	if s.HasManifest {
		return withManifest
	}
	return without
}

// isSetLater reports whether a field of the struct built at value may be assigned afterwards.
// An assignment in the same package counts too, unless it is known to be to another value.
func (s *scan) isSetLater(value ast.Expr, field string) bool {
	return slices.ContainsFunc(s.setFields[field], func(target *ast.SelectorExpr) bool {
		trace := s.Receiver(target)
		isAnother := slices.ContainsFunc(trace, func(expr ast.Expr) bool {
			_, isLiteral := expr.(*ast.CompositeLit)
			return isLiteral || s.Constructor(expr).Name != "" && s.Constructor(expr).Package != netHTTP
		})
		return slices.Contains(trace, value) || s.FileOf(target).Package == s.FileOf(value).Package && !isAnother
	})
}

// hasField reports whether the struct built at value gets anything but 0 for a field.
func (s *scan) hasField(value ast.Expr, field string) bool {
	if literal, ok := value.(*ast.CompositeLit); ok && len(literal.Elts) > 0 {
		if _, keyed := literal.Elts[0].(*ast.KeyValueExpr); !keyed {
			return true
		}
		if given := gosource.Field(literal, field); given != nil {
			if number, isConstant := s.Int(given); !isConstant || number != 0 {
				return true
			}
		}
	}
	return s.isSetLater(value, field)
}

// newValues lists the places that make a value of an imported struct type: T{}, new(T), and T in "var x T".
func (s *scan) newValues(importPath, name string) (values []ast.Expr) {
	isType := func(expr ast.Expr) bool {
		_, isPointer := expr.(*ast.StarExpr)
		return !isPointer && s.Member(expr).Is(importPath, name)
	}
	for node := range gosource.All[ast.Node](s.Trees...) {
		switch node := node.(type) {
		case *ast.CompositeLit:
			if isType(node.Type) {
				values = append(values, node)
			}
		case *ast.CallExpr:
			if gosource.Name(node.Fun) == "new" && len(node.Args) == 1 && isType(node.Args[0]) {
				values = append(values, node)
			}
		case *ast.ValueSpec:
			if len(node.Values) == 0 && isType(node.Type) && len(s.Trace(node.Names[0])) == 2 { // the name and the type: it is never assigned
				values = append(values, node.Type)
			}
		}
	}
	return values
}

// packageMentions reports whether the package that holds a node uses one of the names.
func (s *scan) packageMentions(node ast.Node, names ...string) bool {
	return slices.ContainsFunc(s.FileOf(node).Package.Files, func(f *gosource.File) bool { return gosource.Mentions(f.Syntax, names...) })
}

// endsWith reports whether an import path or a folder ends with these elements.
func endsWith(importPath, folder string) bool { return strings.HasSuffix("/"+importPath, "/"+folder) }

// matches applies a pattern to a member's import path and name, with a space between them.
func matches(pattern *lazyregexp.Regexp, member gosource.Member) bool {
	return pattern.MatchString(member.Package + " " + member.Name)
}
