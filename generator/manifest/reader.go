package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/spec"
)

// Reader reads the maps and values of a YAML file, and collects its problems. The file is a manifest, or another file with
// the same encodings, limits and version, such as one given to --profile.
type Reader struct {
	noun, file string
	problems   spec.Problems
}

// Open returns a file's top-level entries, apart from the version and those that only hold anchors.
// The noun is what messages call the file.
func Open(noun, file string, data []byte, needsVersion bool) (*Reader, []Entry) {
	r := &Reader{noun: noun, file: file}
	root := r.load(data)
	if root == nil || !r.checkVersion(root, needsVersion) {
		return r, nil
	}
	return r, slices.DeleteFunc(r.distinct(root, "", settingKey), func(e Entry) bool { return e.Name == versionKey || e.holdsAnchors() })
}

// Report records a problem with an entry.
func (r *Reader) Report(e Entry, format string, args ...any) {
	r.report(e.key, e.Path, format, args...)
}

// Problems returns all that was reported, in the order of the file.
func (r *Reader) Problems() spec.Problems {
	slices.SortStableFunc(r.problems, func(a, b spec.Problem) int { return cmp.Compare(a.At.Line, b.At.Line) })
	return r.problems
}

func (r *Reader) origin(node *yaml.Node) spec.Origin {
	return spec.Origin{File: r.file, Line: node.Line, Column: node.Column}
}

// wholeFile is the position of a problem that belongs to no line.
var wholeFile = &yaml.Node{}

func (r *Reader) report(at *yaml.Node, path, format string, args ...any) {
	r.problems = append(r.problems, spec.Problem{At: r.origin(at), Path: path, Message: fmt.Sprintf(format, args...)})
}

func (r *Reader) load(data []byte) *yaml.Node {
	if len(data) > MaxSize {
		r.report(wholeFile, "", "is larger than %d MiB, the limit for a %s; check that it is the right file", MaxSize>>20, r.noun)
		return nil
	}
	root, problem := load(decode(data))
	switch {
	case problem != nil:
		problem.At.File = r.file
		r.problems = append(r.problems, *problem)
		return nil
	case root.Kind != yaml.MappingNode && !isNull(root):
		r.report(root, "", "holds %s, not a %s; write lines such as \"version: %d\", with a space after the colon", describe(root), r.noun, Version)
		return nil
	}
	return root
}

// checkVersion reports whether to read the rest of the file. It is false for a newer format, whose keys would only cause
// misleading errors.
func (r *Reader) checkVersion(root *yaml.Node, needed bool) bool {
	top := entries(root, settingKey)
	i := slices.IndexFunc(top, func(e Entry) bool { return e.Name == versionKey })
	if i < 0 {
		if needed {
			r.report(wholeFile, versionKey, "is missing; add the line \"version: %d\"", Version)
		}
		return true
	}
	text := strings.TrimSpace(resolve(top[i].value).Value)
	if number, err := strconv.ParseFloat(text, 64); err == nil && number > Version {
		r.report(top[i].key, versionKey, "%s is from a newer resgen, and this one reads version %d; upgrade resgen", text, Version)
		return false
	}
	if text != strconv.Itoa(Version) {
		r.report(top[i].key, versionKey, "%q is not a version of the %s's format; write \"version: %d\"", text, r.noun, Version)
	}
	return true
}

// Value returns an entry's scalar value, and reports a problem if it has none. wanted describes the expected value in
// those messages, such as "a path".
func (r *Reader) Value(e Entry, wanted string) (spec.Value, bool) {
	switch node := resolve(e.value); {
	case node.Kind != yaml.ScalarNode:
		r.Report(e, "is %s, where a single value belongs; give it %s, in quotes if that holds { [ or \": \"", describe(node), wanted)
	case isNull(node) || strings.TrimSpace(node.Value) == "":
		r.Report(e, "is empty; give it %s, or remove the line", wanted)
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		r.Report(e, "starts with %s, which YAML takes for a tag; remove that, or put the value in quotes", node.Tag)
	default:
		return spec.Value{Text: node.Value, At: r.origin(e.key), Note: proposedNote(node.LineComment)}, true
	}
	return spec.Value{}, false
}

// Names lists the entries of a map whose keys the user chose. form is an example of one entry, for error messages.
func (r *Reader) Names(parent Entry, form string) []Entry {
	return r.children(parent, form, strings.TrimSpace)
}

// Settings lists the entries of a map from settings to values.
func (r *Reader) Settings(parent Entry) []Entry {
	return r.children(parent, "SETTING: VALUE", settingKey)
}

// children lists the entries of parent, which should be a map. A null value counts as an empty map.
func (r *Reader) children(parent Entry, form string, normalize normalizer) []Entry {
	if value := resolve(parent.value); value.Kind != yaml.MappingNode && !isNull(value) {
		r.Report(parent, "is %s, where a map belongs; write lines of \"%s\" under it, indented and with no dashes", describe(value), form)
		return nil
	}
	return r.distinct(parent.value, parent.Path, normalize)
}

// distinct is like entries, but sets their paths, and reports and omits those whose keys are repeated or invalid.
func (r *Reader) distinct(mapping *yaml.Node, path string, normalize normalizer) (valid []Entry) {
	firstLine := map[string]int{}
	for _, e := range entries(mapping, normalize) {
		e.Path = strings.TrimPrefix(path+"."+e.Name, ".")
		switch line, repeated := firstLine[e.Name]; {
		case e.isMerge():
			r.report(e.key, path, "<< can merge only maps; give it an alias of one, such as *NAME")
		case resolve(e.key).Kind != yaml.ScalarNode || e.Name == "":
			r.report(e.key, path, "a key here is not a word; write KEY: VALUE")
		case repeated:
			r.Report(e, "is given on line %d too; keep one of them", line)
		default:
			firstLine[e.Name], valid = e.key.Line, append(valid, e)
		}
	}
	return valid
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a map"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}
