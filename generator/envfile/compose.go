package envfile

import (
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/spec"
)

// composeStatement matches a blank line or a comment, or else captures a name, its separator, and the value in single
// quotes, in double quotes or bare. Compose's syntax differs from godotenv's in names, lone names and ${NAME:-default}.
var composeStatement = lazyregexp.New(`^(?:\s+|#.*|(?:export[ \t]+)?([\pL\pN_.\[\]-]+)[ \t]*` +
	`(?:([=:])[ \t]*(?:('(?s:\\.|[^'\\])*')|("(?s:\\.|[^"\\])*")|([^'"\s].*|(?m:$)))|(?m:$)))`)

// ComposeEnv reads the .env file in a Compose project's folder.
func (l *Loader) ComposeEnv(folder string) File {
	file := newFile(path.Join(folder, ".env"))
	text, _ := l.readLines(file.Name)
	for line := 1; text != ""; {
		match := composeStatement.FindStringSubmatch(text)
		if match == nil {
			l.addSyntaxProblem(spec.Origin{File: file.Name, Line: line}, "can't be read by Compose; write NAME=value, and close any quote")
			break
		}
		switch variable, separator, single, double, bare := match[1], match[2], match[3], match[4], match[5]; {
		case variable == "":
		case separator == "": // a lone name takes the shell's value
			file.setComputed(variable, line)
		case single != "":
			file.set(variable, single[1:len(single)-1], line)
		case double != "":
			file.setInterpolated(variable, double[1:len(double)-1], line)
		default:
			value, _, _ := strings.Cut(bare, " #")
			file.setInterpolated(variable, value, line)
		}
		text, line = text[len(match[0]):], line+strings.Count(match[0], "\n")
	}
	return file
}

// ComposeOverride reads a service's environment from compose.override.yaml, where it is a map or a list of NAME=VALUE.
func (l *Loader) ComposeOverride(folder, service string) File {
	var override struct {
		Services map[string]struct{ Environment yaml.Node }
	}
	file := newFile(path.Join(folder, "compose.override.yaml"))
	l.readYAML(file.Name, &override)
	environment := override.Services[service].Environment
	if environment.Kind == yaml.AliasNode {
		environment = *environment.Alias
	}
	if environment.Kind == yaml.SequenceNode {
		for _, item := range environment.Content {
			if variable, value, hasValue := strings.Cut(item.Value, "="); hasValue {
				file.setInterpolated(variable, value, item.Line)
			} else {
				file.setComputed(variable, item.Line)
			}
		}
		return file
	}
	var values map[string]yaml.Node
	if environment.Kind == yaml.MappingNode && environment.Decode(&values) != nil {
		l.addSyntaxProblem(spec.Origin{File: file.Name, Line: environment.Line}, "can't be read by Compose; write each variable once, as NAME: VALUE")
	}
	for variable, value := range values {
		if value.Kind == yaml.AliasNode {
			value = *value.Alias
		}
		if slices.Contains([]string{"!!null", "!reset"}, value.ShortTag()) {
			file.setComputed(variable, value.Line)
		} else {
			file.setInterpolated(variable, value.Value, value.Line)
		}
	}
	return file
}

var variableWithDefault = lazyregexp.New(`^\$\{(\w+):?-([^${}]+)\}$`)

// setInterpolated records a value that Compose interpolates. For ${NAME:-default} it takes the default, which applies unless the shell
// sets NAME. Any other value with a $ is recorded as unknown, since it depends on the shell and may include a secret.
func (f File) setInterpolated(variable, text string, line int) {
	if match := variableWithDefault.FindStringSubmatch(strings.TrimSpace(text)); match != nil && f.values[match[1]].Text == "" {
		text = match[2]
	}
	if strings.Contains(text, "$") {
		f.setComputed(variable, line)
	} else {
		f.set(variable, text, line)
	}
}
