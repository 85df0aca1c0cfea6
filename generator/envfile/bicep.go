package envfile

import (
	"path"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/spec"
)

// bicepToken matches a comment, a string, a word, a line end, or any other character but a space.
var bicepToken = lazyregexp.New(`//.*|(?s:/\*.*?\*/|'''.*?''')|'(?:\\.|\$\{[^}\n]*\}|[^'\\\n])*'|[\w.]+|\n|\S`)

// Bicep reads the parameter "settings" from a folder's main.bicepparam. It evaluates no expression, so only a string literal and the
// default of readEnvironmentVariable have a known value. With isEnvironment, the file must also set the parameter "overrides".
func (l *Loader) Bicep(folder string, isEnvironment bool) File {
	file := newFile(path.Join(folder, "main.bicepparam"))
	text, exists := l.read(file.Name)
	tokens := tokenize(bicepToken, lineEnds.Replace(text))
	if exists && text != "" && isEnvironment && after(tokens, "param", "overrides", "=") == nil {
		l.addSyntaxProblem(spec.Origin{File: file.Name}, "deploys the base values, and not the environment's; add the line \"param overrides = loadJsonContent('overrides.jsonc')\"")
	}
	settings := after(tokens, "param", "settings", "=")
	properties, closed := entries(settings)
	for _, property := range properties {
		l.addBicepProperty(file, property)
	}
	if !closed {
		l.addSyntaxProblem(spec.Origin{File: file.Name, Line: settings[0].line}, "can't be read by Bicep; close the braces and quotes of settings")
	}
	return file
}

var (
	bicepString  = lazyregexp.New(`^'((?:[^'\\$]|\$[^{'])*)'$`) // with no escape and no interpolation
	bicepDefault = lazyregexp.New(`^readEnvironmentVariable\('\w+',('[^']+')\)$`)
	// bicepNotString matches a number, a bool or null, a number with a unit, and text in double quotes.
	bicepNotString = lazyregexp.New(`^(-?[0-9][\w.]*|true|false|null|".*)$`)
)

func (l *Loader) addBicepProperty(file File, property []token) {
	// A spread has no name, and a line that starts with ? or : continues the expression above it.
	if strings.HasPrefix(property[0].text, "...") || slices.Contains([]string{"?", ":"}, property[0].text) {
		return
	}
	at := spec.Origin{File: file.Name, Line: property[0].line}
	if len(property) < 3 || property[1].text != ":" {
		l.addSyntaxProblem(at, "can't be read by Bicep; write NAME: 'VALUE'")
		return
	}
	variable, expression := strings.Trim(property[0].text, "'"), bicepDefault.ReplaceAllString(joined(property[2:]), "$1")
	switch first, repeated := file.values[variable]; {
	case repeated:
		l.addSyntaxProblem(at, "sets the same variable as %s, so Bicep fails; keep one of them", first.At)
	case bicepNotString.MatchString(expression):
		l.addSyntaxProblem(at, "has a value that is not a string, so Bicep fails; put it in single quotes")
	case bicepString.MatchString(expression):
		file.set(variable, expression[1:len(expression)-1], at.Line)
	default:
		file.setComputed(variable, at.Line)
	}
}
