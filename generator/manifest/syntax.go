package manifest

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/spec"
)

var conflictMarker = regexp.MustCompile(`(?m)^<{7}( |\r?$)`)

// pasteArtifacts match characters that come with text pasted from a web page or a chat. The parser would report a
// misleading error, or read them as part of a key.
var pasteArtifacts = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`(?m)^ *([\w-]+:)?\x{A0}`), "this line has a no-break space, as pasted text often does; replace each with an ordinary space"},
	{regexp.MustCompile("(?m)^```"), "this line is a Markdown code fence; remove it and the matching fence"},
}

func findPasteArtifact(text string) *spec.Problem {
	for _, mark := range pasteArtifacts {
		if found := mark.pattern.FindStringIndex(text); found != nil {
			return &spec.Problem{At: spec.Origin{Line: lineOf(text, found[0])}, Message: mark.message}
		}
	}
	return nil
}

func lineOf(text string, offset int) int { return strings.Count(text[:offset], "\n") + 1 }

// syntaxRemedies replaces the parser's messages, which are about tokens and contexts, with plain ones. The first match is used.
var syntaxRemedies = []struct{ parserSays, message string }{
	{"depth", tooDeep},
	{"unknown anchor", "this alias has no anchor above it; define one with &NAME, or put a value that starts with * in quotes"},
	{"mapping values are not allowed", "a colon is out of place; indent this line like its neighbours, " +
		"check that the line above has a space after its colon, and put a value that holds \": \" in quotes"},
	{"could not find expected ':'", "this line is not KEY: VALUE; write a colon and a space after the key"},
	{"did not find expected key", "this line doesn't line up with those above; indent it like its neighbours, and close any quotes"},
	{"unknown escape", "a backslash in double quotes starts an escape; use single quotes"},
	{"quoted scalar", "a quote is never closed; close it"},
	{"flow", "a { or [ is never closed; close it, or put the value in quotes"},
	{"cannot start any token", "a value starts with a character that YAML reserves; put it in quotes"},
}

// explainSyntax turns the parser's error into a cause and a remedy.
func explainSyntax(text string, err error) *spec.Problem {
	at := func(line int, message string) *spec.Problem {
		return &spec.Problem{At: spec.Origin{Line: line}, Message: message}
	}
	if marker := conflictMarker.FindStringIndex(text); marker != nil {
		return at(lineOf(text, marker[0]), "a merge conflict starts here; keep what you want of both sides, and remove the marker lines")
	}
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return at(0, "is not valid YAML ("+err.Error()+"); correct it")
	}
	if failure.Stage == yaml.ReaderStage {
		offset := strings.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) })
		return at(lineOf(text, max(offset, 0)), "holds a byte that is not UTF-8 text; remove it, or save the file as UTF-8")
	}
	line := failure.Mark.Line
	if lines := strings.Split(text, "\n"); line > 0 && line <= len(lines) && strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t") {
		return at(line, "this line is indented with a tab, which YAML forbids; indent with spaces")
	}
	// The parser notices these errors some lines later, so report the line where the construct began.
	if context := failure.ContextMsg; strings.Contains(context, "simple key") || strings.Contains(context, "quoted") || strings.Contains(context, "flow") {
		line = failure.ContextMark.Line
	}
	for _, remedy := range syntaxRemedies {
		if strings.Contains(failure.Message+" "+failure.ContextMsg, remedy.parserSays) {
			return at(line, remedy.message)
		}
	}
	return at(line, "is not valid YAML ("+failure.Message+"); check the indentation, and put unusual values in quotes")
}
