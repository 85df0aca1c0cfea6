package manifest

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// source locates the text of YAML nodes, for which the parser gives only the start. Lines count from 1, as the parser's do.
type source struct {
	text    string // ends in a line end, unless it is empty
	newline string
	starts  []int // the offset of each line, and of the line after the last
}

func newSource(text string) *source {
	s := &source{text: text, newline: "\n", starts: []int{0}}
	if first := lineEnd.FindString(text); first != "" {
		s.newline = first
	}
	if text != "" && !strings.HasSuffix(text, "\n") && !strings.HasSuffix(text, "\r") {
		s.text += s.newline
	}
	for _, end := range lineEnd.FindAllStringIndex(s.text, -1) {
		s.starts = append(s.starts, end[1])
	}
	return s
}

func (s *source) lineCount() int { return len(s.starts) - 1 }

func (s *source) start(line int) int { return s.starts[min(max(line, 1), len(s.starts))-1] }

// line returns a line without its end.
func (s *source) line(n int) string {
	return strings.TrimRight(s.text[s.start(n):s.start(n+1)], "\r\n")
}

func (s *source) isBlank(line int) bool {
	return line >= 1 && line <= s.lineCount() && strings.TrimSpace(s.line(line)) == ""
}

func (s *source) indent(line int) string {
	text := s.line(line)
	return text[:len(text)-len(strings.TrimLeft(text, " "))]
}

// rest returns a node's offset, and its line from there on.
func (s *source) rest(node *yaml.Node) (offset int, text string) {
	line := []rune(s.line(node.Line))
	column := min(max(node.Column-1, 0), len(line))
	return s.start(node.Line) + len(string(line[:column])), string(line[column:])
}

// lastLine returns the last line of the block that starts at line first. The block is everything indented further,
// comments included. If isList is set, it also includes list items at the key's own indentation.
func (s *source) lastLine(first int, isList bool) int {
	last, depth := first, len(s.indent(first))
	for n := first + 1; n <= s.lineCount(); n++ {
		switch text := strings.TrimSpace(s.line(n)); {
		case text == "":
		case len(s.indent(n)) > depth:
			last = n
		case len(s.indent(n)) == depth && (isList && strings.HasPrefix(text, "- ") || text[0] == '}' || text[0] == ']'):
			last = n
		case text[0] != '#':
			return last
		}
	}
	return last
}

func (s *source) endOf(e Entry) int { return s.lastLine(e.key.Line, e.value.Kind == yaml.SequenceNode) }

var (
	anchorAndTag = regexp.MustCompile(`^([&!]\S*[ \t]+)*`)
	quoted       = regexp.MustCompile(`^("([^"\\]|\\.)*"|'([^']|'')*')`)
	onlyComment  = regexp.MustCompile(`^[ \t]+#.*$`)
	// lastComment matches a line's trailing comment without parsing its values. It skips quoted text, which may hold a #.
	lastComment = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'[^']*'|\S#|[^#])*?([ \t]+#.*)$`)
)

// span locates a scalar or an alias, with its anchor and tag, and returns what follows it on the line. ok is false if the
// node covers several lines.
func (s *source) span(node *yaml.Node) (start, end int, after string, ok bool) {
	start, text := s.rest(node)
	skip := len(anchorAndTag.FindString(text))
	token := node.Value
	switch {
	case node.Kind == yaml.AliasNode:
		token = "*" + node.Value
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		token = quoted.FindString(text[skip:])
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		token = ""
	}
	after, ok = strings.CutPrefix(text[skip:], token)
	return start, start + skip + len(token), after, ok && token != ""
}

// commentOn returns a line's trailing comment, with the space before it.
func (s *source) commentOn(line int) string {
	if match := lastComment.FindStringSubmatch(s.line(line)); match != nil {
		return match[1]
	}
	return ""
}

func isBlock(node *yaml.Node, kind yaml.Kind) bool {
	return node.Kind == kind && node.Style&yaml.FlowStyle == 0
}

// Comments returns the comment at the end of each line of a file, by line number and without its #.
func Comments(data []byte) map[int]string {
	lines, comments := newSource(decode(data)), map[int]string{}
	for n := 1; n <= lines.lineCount(); n++ {
		if _, words, found := strings.Cut(lines.commentOn(n), "#"); found {
			comments[n] = strings.TrimSpace(words)
		}
	}
	return comments
}
