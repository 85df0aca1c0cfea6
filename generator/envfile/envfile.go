// Package envfile reads a deployment's env files, and applies their values to a spec (the parsed resgen.yaml).
//
// Env files hold secrets, and a stray quote can make a secret part of any variable's value. So no message here quotes a value.
package envfile

import (
	"fmt"
	"maps"
	"strings"

	"github.com/joho/godotenv"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/generator/textfile"
)

// MaxSize is in bytes. It is the most that a Kubernetes ConfigMap or Secret holds.
const MaxSize = 1 << 20

// The rule ids of the problems that this package reports.
const (
	Syntax  = "env-syntax"
	Invalid = "env-value"
	Unset   = "env-unset"
	Ignored = "env-ignored"
)

// File is the variables of one env file.
type File struct {
	Name   string
	values map[string]assignment
}

// assignment is the value that a file gives a variable.
type assignment struct {
	spec.Value
	// computed marks an expression that only the platform can evaluate. Its Text is empty.
	computed bool
}

func newFile(name string) File {
	return File{Name: name, values: map[string]assignment{}}
}

func (f File) set(variable, text string, line int) {
	f.values[variable] = assignment{Value: spec.Value{Text: strings.TrimSpace(text), At: spec.Origin{File: f.Name, Line: line}}}
}

// setComputed records a variable whose value is only known when the service is deployed.
func (f File) setComputed(variable string, line int) {
	f.values[variable] = assignment{Value: spec.Value{At: spec.Origin{File: f.Name, Line: line}}, computed: true}
}

// IsEmpty reports whether the file sets no variable.
func (f File) IsEmpty() bool { return len(f.values) == 0 }

// Sets returns the value that the file gives a variable, with its file name and line.
func (f File) Sets(variable string) (spec.Value, bool) {
	assigned, ok := f.values[variable]
	return assigned.Value, ok
}

// Without returns the file as if it didn't set these variables.
func (f File) Without(variables ...string) File {
	f.values = maps.Clone(f.values)
	for _, variable := range variables {
		delete(f.values, variable)
	}
	return f
}

// Read reads the file at path, which messages call name. An error in its text is returned as spec.Problems.
func Read(path, name string) (File, error) {
	data, err := textfile.ReadAtMost(path, MaxSize+1)
	if err != nil {
		return File{}, err
	}
	return Parse(name, data)
}

var tooLarge = fmt.Sprintf("is larger than %d MiB, the limit for an env file; check that it is the right file", MaxSize>>20)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse is Read for a file's bytes.
func Parse(name string, data []byte) (File, error) {
	syntaxError := func(line int, message string) (File, error) {
		return File{}, spec.Problems{{At: spec.Origin{File: name, Line: line}, Rule: Syntax, Message: message}}
	}
	if len(data) > MaxSize {
		return syntaxError(0, tooLarge)
	}
	text := lineEnds.Replace(string(textfile.Decode(data))) + "\n"

	lines, unreadable := locate(text)
	values, err := godotenv.Unmarshal(text)
	if err != nil { // its error has no line, and quotes the rest of the file
		return syntaxError(unreadable, "can't be read; write NAME=value, close any quote, and save the file as UTF-8")
	}
	file := newFile(name)
	for variable, value := range values {
		file.set(variable, value, lines[variable])
	}
	return file, nil
}

// locate parses one statement at a time. It returns the last line that sets each variable, and the first line that can't be parsed.
func locate(text string) (lines map[string]int, unreadable int) {
	lines = map[string]int{}
	var statement strings.Builder
	first := 1
	for i, line := range strings.SplitAfter(text, "\n") {
		statement.WriteString(line)
		if i >= first && !strings.ContainsAny(line, `"'`) {
			continue // only a quote can end a value that spans lines
		}
		values, err := godotenv.Unmarshal(statement.String())
		if err != nil && strings.HasPrefix(err.Error(), "unterminated") {
			continue
		}
		if err != nil {
			break
		}
		for variable := range values {
			lines[variable] = first
		}
		statement.Reset()
		first = i + 2
	}
	return lines, first
}
