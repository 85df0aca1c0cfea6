package project

import (
	"bytes"
	"go/ast"
	"path"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/render"
)

// noteRequiredEdits adds a note for each place where the user must edit their code to match a change in the generated code.
// It compares only names, the numbers of parameters and results, and whether a function uses pgx. The compiler finds the rest.
func (p *planner) noteRequiredEdits() {
	var before, after []byte // the generated Go that this plan changes
	for _, c := range p.plan.Changes {
		if c.Action != Update || c.Owner != render.Resgen || path.Ext(c.Path) != ".go" || pathContains(p.want.Output.Runtime.Folder, c.Path) {
			continue
		}
		before, after = append(before, c.before.data...), append(after, c.after...)
		if path.Base(c.Path) == "deps.go" {
			p.noteRemovedFields(fieldNames(parseGo(c.Path, c.before.data)), fieldNames(parseGo(c.Path, c.after)))
		}
	}
	for _, stub := range p.want.Output.Files {
		if after != nil && stub.Owner == render.User && path.Ext(stub.Path) == ".go" && !p.creates(stub.Path) {
			p.noteSignatures(parseGo(stub.Path, stub.Data), func(name string) bool {
				return bytes.Count(after, []byte("."+name)) > bytes.Count(before, []byte("."+name))
			})
		}
	}
}

// noteSignatures compares the user's functions with those in stub, the starter file that resgen would write for them now.
// The user may delete a stub's function, so a missing one is reported only if this change makes generated code call it.
func (p *planner) noteSignatures(stub goFile, isNewlyCalled func(name string) bool) {
	files := slices.DeleteFunc(p.parseUserFiles(path.Dir(stub.path)), func(f goFile) bool { return strings.HasSuffix(f.path, "_test.go") })
	for wanted := range nodes[*ast.FuncDecl](stub) {
		place, matches := "", false
		for _, file := range files {
			for actual := range nodes[*ast.FuncDecl](file) {
				if actual.Name.Name == wanted.Name.Name && (actual.Recv == nil) == (wanted.Recv == nil) {
					place, matches = file.position(actual), matches || arity(actual) == arity(wanted) && takesPgx(actual) == takesPgx(wanted)
				}
			}
		}
		signature := stub.source[wanted.Pos()-stub.FileStart : wanted.Type.End()-stub.FileStart]
		if place != "" && !matches {
			p.note("%s has an outdated signature; the project builds once you change it to `%s`", place, signature)
		} else if place == "" && isNewlyCalled(wanted.Name.Name) {
			p.note("%s lacks a function; the project builds once you add `%s`", stub.path, signature)
		}
	}
}

func arity(function *ast.FuncDecl) [2]int {
	return [2]int{function.Type.Params.NumFields(), function.Type.Results.NumFields()}
}

// takesPgx reports whether a handler takes a pgx.Tx, a *pgxjob.Run or a *pgxsaga.Step.
// A handler has either that signature or the database/sql one, depending on its store's driver setting.
func takesPgx(function *ast.FuncDecl) bool {
	for node := range ast.Preorder(function.Type.Params) {
		if name, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := name.X.(*ast.Ident); ok && strings.HasPrefix(pkg.Name, "pgx") {
				return true
			}
		}
	}
	return false
}

func fieldNames(file goFile) (names []string) {
	for field := range nodes[*ast.Field](file) {
		for _, name := range field.Names {
			names = append(names, name.Name)
		}
	}
	return names
}

// noteRemovedFields lists the user's lines that use a field which is being removed from the generated Deps struct.
// It has no type information, so it matches x.Field for any x.
func (p *planner) noteRemovedFields(before, after []string) {
	for _, field := range slices.DeleteFunc(before, func(field string) bool { return slices.Contains(after, field) }) {
		var places []string
		for _, file := range p.parseUserFiles(".") {
			for use := range nodes[*ast.SelectorExpr](file) {
				if use.Sel.Name == field {
					places = append(places, file.position(use))
				}
			}
		}
		if len(places) > 0 {
			p.note("d.%s is gone, so code that uses it won't build; check %s", field, strings.Join(slices.Compact(places), ", "))
		}
	}
}
