package manifest

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// SchemaFile is the JSON Schema beside the manifest, to which its first line points editors.
const SchemaFile = "resgen.schema.json"

const (
	schemaDirective   = "# yaml-language-server: $schema="
	schemaLine        = schemaDirective + SchemaFile + "\n"
	header            = "# What this service is made of, and every number in it. After an edit, run `resgen sync`.\n"
	defaultIndentStep = "  "
)

// Write returns a fresh manifest.
func Write(s *spec.Spec) []byte {
	var text strings.Builder
	text.WriteString(schemaLine + header)
	for _, it := range outline(s).children {
		if !it.omitted() {
			it.print(&text, "", defaultIndentStep)
		}
	}
	return []byte(text.String())
}

// print writes the item's lines at indent. Each nested level is indented by one more step.
func (it *item) print(text *strings.Builder, indent, step string) {
	if it.section {
		text.WriteString("\n")
	}
	text.WriteString(indent + quote(it.key) + ":")
	if it.shape == singleValue {
		text.WriteString(" " + it.literal() + Comment(it.given.Note))
	}
	text.WriteString("\n")
	for _, child := range it.children {
		if it.shape == listOfValues {
			text.WriteString(child.listLine(indent + step))
		} else {
			child.print(text, indent+step, step)
		}
	}
}

func (it *item) listLine(indent string) string {
	return indent + "- " + it.literal() + Comment(it.given.Note) + "\n"
}

var (
	// plainText matches text that is valid YAML without quotes, even between braces.
	plainText = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_./:@+=-]*[A-Za-z0-9_./=])?$`)
	// notText matches text that some YAML parser would read as a number, a date, a boolean or null.
	notText = regexp.MustCompile(`^(?i:[0-9].*|true|false|yes|no|on|off|y|n|null)$`)
)

// literal is the item's value as YAML.
func (it *item) literal() string {
	typed := it.setting != nil && (it.setting.Type.IsNumber() || it.setting.Type == setting.Bool)
	if typed && plainText.MatchString(it.canonical) && !strings.EqualFold(it.canonical, "null") {
		return it.canonical
	}
	return quote(it.canonical)
}

// quote adds quotes if YAML would otherwise read the text as something else. All of Go's escapes are valid in YAML.
func quote(text string) string {
	if plainText.MatchString(text) && !notText.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// Comment formats a note as a trailing YAML comment, always on one line. It is empty if the note is.
func Comment(note string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(note, " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	if len(words) == 0 {
		return ""
	}
	return " # " + strings.Join(words, " ")
}
