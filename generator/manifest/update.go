package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/spec"
)

// Update returns the manifest with the values of s. It preserves comments, order, indentation, encoding and line endings.
func Update(original []byte, s *spec.Spec) ([]byte, error) {
	before, err := decodeValid(original)
	if err != nil {
		return nil, err
	}
	after, err := update(before, outline(s))
	if err != nil {
		return nil, err
	}
	if after == before {
		return original, nil
	}
	return encodeLike(original, after)
}

// Adopt turns a file given to --spec into a new project's manifest: updated, as plain UTF-8 with LF,
// and with the line that points editors at the schema.
func Adopt(original []byte, s *spec.Spec) ([]byte, error) {
	text, err := decodeValid(original)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return Write(s), nil
	}
	if text, err = update(lineEnd.ReplaceAllString(text, "\n"), outline(s)); err != nil {
		return nil, err
	}
	// A directive that came with the file is relative to where the file was.
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return strings.HasPrefix(line, schemaDirective) })
	return []byte(schemaLine + strings.TrimSuffix(strings.Join(lines, ""), "\n") + "\n"), nil
}

func decodeValid(original []byte) (string, error) {
	if _, problems := ParsePartial("the manifest", original); len(problems) > 0 {
		return "", problems
	}
	return decode(original), nil
}

func update(text string, want *item) (string, error) {
	if spliced, err := converge(text, want); err == nil {
		return spliced, nil
	}
	plain, err := reencode(text)
	if err == nil {
		plain, err = converge(plain, want)
	}
	if err != nil {
		return "", fmt.Errorf("the manifest can't be changed safely (%w); make the change in an editor, and run `resgen sync`", err)
	}
	return plain, nil
}

// maxPasses allows a pass for each link of the longest chain of merge keys, and as many again to write out the inherited keys.
const maxPasses = 2 * MaxDepth

// converge edits and reparses the text until nothing is left to change, which also verifies the result. Changing an anchor
// changes its aliases too, so the next pass restores their old values.
func converge(text string, want *item) (string, error) {
	for range maxPasses {
		root, problem := load(text)
		if problem != nil {
			return "", errors.New(problem.Message)
		}
		next, err := newSplicer(text, root).run(text, want)
		if err != nil {
			return "", err
		}
		if next == text {
			_, err := decodeValid([]byte(text))
			return text, err
		}
		text = next
	}
	return "", errors.New("its aliases depend on each other too deeply")
}

// reencode rewrites a file that can't be edited in place, such as JSON, in block style with aliases expanded. It keeps
// comments and loses blank lines.
func reencode(text string) (string, error) {
	var document yaml.Node
	root, problem := load(text)
	if problem != nil {
		return "", errors.New(problem.Message)
	}
	if isNull(root) {
		return "", nil
	}
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return "", err
	}
	document.Content = []*yaml.Node{inBlockStyle(root)}
	plain, err := yaml.Dump(&document, yaml.WithIndent(len(defaultIndentStep)), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
	return strings.ReplaceAll(string(plain), "\n", cmp.Or(lineEnd.FindString(text), "\n")), err
}

func inBlockStyle(node *yaml.Node) *yaml.Node {
	plain := *resolve(node)
	plain.HeadComment, plain.LineComment, plain.FootComment = node.HeadComment, node.LineComment, node.FootComment
	plain.Content, plain.Style = nil, 0
	if plain.Kind == yaml.ScalarNode && plain.Value == "<<" && resolve(node).Style == 0 {
		plain.Tag = "" // or the encoder would write out !!merge
	}
	if node.Kind == yaml.AliasNode {
		plain.Anchor = ""
	}
	for _, child := range resolve(node).Content {
		plain.Content = append(plain.Content, inBlockStyle(child))
	}
	return &plain
}
