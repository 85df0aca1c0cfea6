// Package manifest reads and writes resgen.yaml.
//
// Reading keeps every value as it was typed, with its place in the file. Updating edits the text in place, so that the
// user's comments and layout are preserved.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/generator/textfile"
)

// Version is the manifest format that this resgen reads and writes.
const Version = 1

// The limits on a manifest. One with 200 clients and 200 consumers uses under a tenth of the size and the values.
const (
	MaxSize       = 2 << 20  // bytes, of the file and of its keys and values once aliases are expanded
	MaxValueSize  = 16 << 10 // bytes in one key or value
	MaxDepth      = 32       // levels of nesting, through aliases too
	MaxValues     = 500_000  // keys and values, once aliases are expanded
	MaxComponents = 2000
)

// ReadFile reads no more of a file than Parse needs to refuse an oversized one.
func ReadFile(path string) ([]byte, error) { return textfile.ReadAtMost(path, MaxSize+1) }

// decode returns a file's text as UTF-8 with no byte order mark. Unlike textfile.Decode it keeps invalid UTF-8, for the parser to report.
func decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders never fail
	return string(text)
}

// encodeLike encodes text with the same encoding and byte order mark as original. It is the inverse of decode.
func encodeLike(original []byte, text string) ([]byte, error) {
	switch {
	case bytes.HasPrefix(original, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	case bytes.HasPrefix(original, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	case bytes.HasPrefix(original, []byte("\ufeff")):
		return []byte("\ufeff" + text), nil
	}
	return []byte(text), nil
}

// load returns the document's top node, which is a null for an empty file. The caller must set the problem's file name.
func load(text string) (*yaml.Node, *spec.Problem) {
	if problem := findPasteArtifact(text); problem != nil {
		return nil, problem
	}
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, checkExpansion(root)
		case err != nil:
			return nil, explainSyntax(text, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case isNull(root):
			root = document.Content[0]
		default:
			return nil, &spec.Problem{
				At:      spec.Origin{Line: document.Line, Column: document.Column},
				Message: "a second YAML document starts here; resgen reads one to a file, so remove the --- or split the file",
			}
		}
	}
}

// checkExpansion walks the document with its aliases expanded, and stops at the first size limit that is exceeded. The
// depth limit also stops a cycle of aliases.
func checkExpansion(root *yaml.Node) *spec.Problem {
	values, size := 0, 0
	var walk func(node *yaml.Node, depth int) *spec.Problem
	walk = func(node *yaml.Node, depth int) *spec.Problem {
		length := len(resolve(node).Value)
		values, size = values+1, size+length
		switch {
		case length > MaxValueSize:
			return &spec.Problem{At: spec.Origin{Line: node.Line, Column: node.Column}, Message: fmt.Sprintf(
				"a key or value here is longer than %d KiB, which is the limit; shorten it, or close its quotes", MaxValueSize>>10)}
		case size > MaxSize:
			return &spec.Problem{Message: fmt.Sprintf(
				"is larger than %d MiB once its aliases are expanded; remove aliases that repeat long values", MaxSize>>20)}
		case depth > MaxDepth:
			return &spec.Problem{At: spec.Origin{Line: node.Line, Column: node.Column}, Message: tooDeep}
		case values > MaxValues:
			return &spec.Problem{Message: fmt.Sprintf(
				"holds more than %d values once its aliases are expanded; remove aliases that repeat other aliases", MaxValues)}
		}
		for _, child := range resolve(node).Content {
			if problem := walk(child, depth+1); problem != nil {
				return problem
			}
		}
		return nil
	}
	return walk(root, 0)
}

var tooDeep = fmt.Sprintf("nests more than %d levels deep, or an alias holds itself; resgen needs only SECTION, NAME and SETTING", MaxDepth)

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func isSingleValue(node *yaml.Node) bool {
	return resolve(node).Kind == yaml.ScalarNode && !isNull(resolve(node))
}

// withCommas joins a list of scalars into one comma-separated scalar. Any other node is returned as it is.
func withCommas(node *yaml.Node) *yaml.Node {
	if node = resolve(node); node.Kind != yaml.SequenceNode {
		return node
	}
	var items []string
	for _, item := range node.Content {
		if !isSingleValue(item) {
			return node
		}
		items = append(items, resolve(item).Value)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.Join(items, ",")}
}
