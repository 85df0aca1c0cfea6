package envfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/generator/textfile"
)

// Loader reads the files in which a user overrides variables on a deployment platform, the way that platform does.
// A file that doesn't exist sets nothing.
type Loader struct {
	// Project is the project's folder.
	Project fs.FS
	// Problems collects the errors for which the platform would reject the files.
	Problems spec.Problems
}

func (l *Loader) addSyntaxProblem(at spec.Origin, format string, args ...any) {
	l.Problems = append(l.Problems, spec.Problem{At: at, Rule: Syntax, Message: fmt.Sprintf(format, args...)})
}

// read returns a file's text with LF line ends. Every platform accepts UTF-8 with or without a byte order mark.
func (l *Loader) read(name string) (text string, exists bool) {
	data, err := textfile.ReadAtMostFS(l.Project, name, MaxSize+1)
	switch at := (spec.Origin{File: name}); {
	case errors.Is(err, fs.ErrNotExist):
		return "", false
	case err != nil:
		l.addSyntaxProblem(at, "can't be read (%v); make it a readable file inside the project", errors.Unwrap(err))
	case len(data) > MaxSize:
		l.addSyntaxProblem(at, "%s", tooLarge)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		l.addSyntaxProblem(at, "is not UTF-8; save it as UTF-8")
	default:
		text = strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	}
	return text, true
}

// readLines is like read, but reports a file whose lines end in CR alone. The platform would miss or garble every variable in it.
func (l *Loader) readLines(name string) (text string, exists bool) {
	text, exists = l.read(name)
	if before, _, found := strings.Cut(strings.TrimSpace(text), "\r"); found && !strings.Contains(before, "\n") {
		l.addSyntaxProblem(spec.Origin{File: name, Line: 1}, "has lines that end in CR alone, which its platform reads as one line; save it with LF or CRLF")
		return "", exists
	}
	return text, exists
}

// readYAML decodes a file into a struct, and reports whether the file exists.
func (l *Loader) readYAML(name string, into any) (exists bool) {
	text, exists := l.read(name)
	if yaml.Unmarshal([]byte(text), into) != nil { // its error may quote a value
		l.addSyntaxProblem(spec.Origin{File: name}, "is not YAML of the form that its platform reads; run the platform's own tool to see where")
	}
	return exists
}
