// Package bypass has the static checks that `resgen audit` and `resgen check` run on a module's hand-written Go. They find code that
// lacks or defeats what generated clients and servers provide: deadlines, a single layer of retries, and graceful shutdown.
//
// Imported packages aren't loaded, so the checks know them only by name. When that isn't enough to be sure, they report nothing.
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

// The rule ids.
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
	// A waiver is a //resgen:waive comment that suppresses a finding. BadWaiver reports one with no rule or no reason, and
	// UnusedWaiver reports one that matches no finding.
	BadWaiver    = "bad-waiver"
	UnusedWaiver = "unused-waiver"
)

// Finding is one problem, at one position in a file.
type Finding struct {
	gosource.Position
	Rule, Message string
	// Related is the other place that the message names, if it names one.
	Related []gosource.Position
	// OnlyUnguarded marks a call that may have a deadline. All that is certain is that it has no breaker or bulkhead.
	OnlyUnguarded bool
	// Waiver is the reason given in the comment that suppresses this finding. It is empty if there is no such comment.
	Waiver string
}

// Project holds what the checks need from resgen.yaml. It is zero for a module that has no such file. Its folders are matched
// against the end of import paths.
type Project struct {
	// HasManifest is true if the module has a resgen.yaml, so that messages can suggest resgen's commands.
	HasManifest bool
	// HasRequestTimeout is true if the context of each API request has a deadline.
	HasRequestTimeout bool
	// Guarded holds the folder of each generated client and publisher, such as "clients/payments". The key is its field name in the
	// generated struct deps.Deps.
	Guarded map[string]string
	// Retrying lists the fields in Guarded whose calls are retried.
	Retrying []string
	// Handlers are the folders of background components, such as consumers. A function there that takes a context counts as a handler.
	Handlers []string
	// Runtime is the module path of resgen's runtime packages, if the project imports them instead of holding a copy.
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

// isSetLater reports whether a field of the struct that value constructs may be assigned afterwards. Any assignment to a field of that
// name in the same package counts, unless it is known to be on another struct.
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

// hasField reports whether the struct that value constructs may have a field set to something other than 0.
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
			if len(node.Values) == 0 && isType(node.Type) && len(s.Trace(node.Names[0])) == 2 { // the trace has only the name and the type, so it is never assigned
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
