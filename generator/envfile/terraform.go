package envfile

import (
	"path"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/spec"
)

var (
	// terraformToken matches a comment, a string, a word, a line end, or any other character but a space.
	terraformToken = lazyregexp.New(`//.*|#.*|(?s:/\*.*?\*/)|"(?:\\.|\$\{[^}\n]*\}|[^"\\\n])*"|[\w.]+|\n|\S`)
	// terraformLiteral matches a string with no escape and no template, or a number or bool, which Terraform converts to one.
	terraformLiteral = lazyregexp.New(`^(?:"((?:[^"\\$%]|[$%][^{"])*)"|(-?[0-9]+(?:\.[0-9]+)?|true|false))$`)
	// terraformUnquoted matches a number with a unit, and text in single quotes.
	terraformUnquoted = lazyregexp.New(`^([0-9][0-9.]*[a-zA-Z]\w*|'.*)$`)
)

// Terraform reads the argument "settings" of the module "service" in a folder's main.tf. It evaluates no expression, so only a literal
// has a known value. With isEnvironment, the module must also have the argument "overrides".
func (l *Loader) Terraform(folder string, isEnvironment bool) File {
	file := newFile(path.Join(folder, "main.tf"))
	text, _ := l.read(file.Name)
	tokens := tokenize(terraformToken, lineEnds.Replace(text))
	arguments, closed := entries(after(tokens, "module", `"service"`))
	if !closed {
		l.addSyntaxProblem(spec.Origin{File: file.Name}, "can't be read by Terraform; close the braces and quotes of the module \"service\"")
		return file
	}
	argument := func(name string) []token {
		if i := slices.IndexFunc(arguments, func(a []token) bool { return len(a) > 2 && a[0].text == name }); i >= 0 {
			return arguments[i][2:]
		}
		return nil
	}
	if isEnvironment && arguments != nil && argument("overrides") == nil {
		l.addSyntaxProblem(spec.Origin{File: file.Name}, "deploys the base values, and not the environment's; "+
			"give the module \"service\" the argument overrides = yamldecode(file(\"${path.module}/overrides.yaml\"))")
	}
	settings, _ := entries(argument("settings"))
	if len(settings) > 0 && settings[0][0].text == "for" { // the whole map is computed
		return file
	}
	for _, entry := range settings {
		l.addTerraformEntry(file, entry)
	}
	return file
}

func (l *Loader) addTerraformEntry(file File, entry []token) {
	if entry[0].text == "(" { // its name is an expression
		return
	}
	at := spec.Origin{File: file.Name, Line: entry[0].line}
	if len(entry) < 3 || entry[1].text != "=" && entry[1].text != ":" {
		l.addSyntaxProblem(at, "can't be read by Terraform; write NAME = \"VALUE\"")
		return
	}
	variable, expression := strings.Trim(entry[0].text, `"`), joined(entry[2:])
	if literal := terraformLiteral.FindStringSubmatch(expression); literal != nil {
		file.set(variable, literal[1]+literal[2], at.Line)
	} else if terraformUnquoted.MatchString(expression) {
		l.addSyntaxProblem(at, "has a value that is not a string, so Terraform fails; put it in double quotes")
	} else {
		file.setComputed(variable, at.Line)
	}
}
