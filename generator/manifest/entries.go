package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
)

// The top-level keys that aren't settings or sections.
const (
	versionKey = "version"
	keepKey    = "keep"
	waiveKey   = "waive"
)

// Entry is one key of a map, with its value.
type Entry struct {
	// Name is the key in its canonical spelling. Path is the dotted path from the top of the file. Only a Reader sets Path.
	Name, Path string

	key, value *yaml.Node
	inherited  bool // through a merge key
}

// normalizer returns a key's canonical form.
type normalizer func(key string) string

// settingKey reads max_retries, MaxRetries and "Max Retries" as max-retries.
func settingKey(key string) string {
	const lower, others = "abcdefghijklmnopqrstuvwxyz0123456789-", "ABCDEFGHIJKLMNOPQRSTUVWXYZ_ "
	if strings.Trim(key, lower) == "" || strings.Trim(key, lower+others) != "" {
		return key
	}
	return names.Kebab(key)
}

// entries lists a map's keys in order, with those that it inherits in the place of the merge key.
// A key written twice is listed twice.
func entries(mapping *yaml.Node, normalize normalizer) []Entry {
	own := ownEntries(mapping, normalize)
	taken := make(map[string]bool, len(own))
	for _, e := range own {
		taken[e.Name] = true
	}
	var all []Entry
	for _, e := range own {
		sources, ok := e.mergeSources()
		if !ok {
			all = append(all, e)
		}
		for _, source := range sources {
			inherited := slices.DeleteFunc(entries(source, normalize), func(e Entry) bool { return taken[e.Name] })
			for _, e := range inherited {
				taken[e.Name], e.inherited = true, true
				all = append(all, e)
			}
		}
	}
	return all
}

func ownEntries(mapping *yaml.Node, normalize normalizer) []Entry {
	var own []Entry
	for pair := range slices.Chunk(resolve(mapping).Content, 2) {
		own = append(own, Entry{Name: normalize(resolve(pair[0]).Value), key: pair[0], value: pair[1]})
	}
	return own
}

func (e Entry) isMerge() bool {
	return e.key.Kind == yaml.ScalarNode && e.key.Value == "<<" && e.key.Style == 0
}

// mergeSources returns the maps that a well-formed merge key names, in order of precedence.
func (e Entry) mergeSources() (sources []*yaml.Node, ok bool) {
	if !e.isMerge() {
		return nil, false
	}
	if sources = []*yaml.Node{e.value}; resolve(e.value).Kind == yaml.SequenceNode {
		sources = resolve(e.value).Content
	}
	if slices.ContainsFunc(sources, func(source *yaml.Node) bool { return resolve(source).Kind != yaml.MappingNode }) {
		return nil, false
	}
	return sources, true
}

// holdsAnchors reports whether a top-level entry is there only for aliases to refer to.
func (e Entry) holdsAnchors() bool {
	if sectionOf(e.Name) != nil || e.Name == waiveKey || e.Name == spec.EnvironmentsKey {
		return false
	}
	return strings.HasPrefix(e.Name, "x-") || e.value.Kind == yaml.MappingNode && e.value.Anchor != ""
}

// sectionOf returns the section with a top-level key, or nil.
func sectionOf(key string) *catalog.Section {
	if key == catalog.Project.Key {
		return nil
	}
	return catalog.SectionByKey(key)
}
