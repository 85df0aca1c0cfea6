package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/spec"
)

// Export describes a profile to write.
type Export struct {
	// Project is a valid and complete spec. Manifest is the file that it was read from, whose comments give each value's source.
	Project  *spec.Spec
	Manifest []byte
	// Models are the components whose values the profile uses for their kind. A kind with no model uses its first component.
	Models []*spec.Component
	// Replaces is the profile that is overwritten, if any. A value that the project took from it keeps the source that it has there.
	Replaces *Profile
}

// Write returns the profile's text, and notes on where components disagree and on what was left out.
func (e Export) Write() (text []byte, notes []string, err error) {
	groups, err := e.groups()
	if err != nil {
		return nil, nil, err
	}
	x := exporter{Export: e, comments: manifest.Comments(e.Manifest)}
	for _, group := range groups {
		x.addKind(group)
	}
	if facts := e.facts(); len(facts) > 0 {
		x.notes = append(x.notes, "left out, as facts about one service or dependency: "+strings.Join(facts, ", "))
	}
	if environments := e.Project.EnvironmentNames(); len(environments) > 0 {
		x.notes = append(x.notes, "the profile has the base values, without the overrides of "+strings.Join(environments, ", "))
	}
	return x.print(), x.notes, nil
}

// groups divides the components that a profile covers by kind. The first of each group supplies the values for its kind.
func (e Export) groups() ([][]*spec.Component, error) {
	for _, model := range e.Models {
		if _, covered := kindOf(model); !covered {
			return nil, fmt.Errorf("a profile holds no numbers of a %s; leave %s out", model.Section.Noun, model.Name)
		}
	}
	var groups [][]*spec.Component
	index := map[kind]int{}
	for _, c := range e.Project.All() {
		k, covered := kindOf(c)
		i, seen := index[k]
		switch {
		case !covered:
		case !seen:
			index[k], groups = len(groups), append(groups, []*spec.Component{c})
		case !slices.Contains(e.Models, c):
			groups[i] = append(groups[i], c)
		case slices.Contains(e.Models, groups[i][0]):
			return nil, fmt.Errorf("%s and %s would both give the numbers of %s; name one of them", groups[i][0].Name, c.Name, k)
		default:
			groups[i] = slices.Insert(groups[i], 0, c)
		}
	}
	return groups, nil
}

func (e Export) facts() (keys []string) {
	for _, c := range e.Project.All() {
		for _, s := range c.Settings() {
			if c.Named(s.Key) && isFact(c.Section, s) && !slices.Contains(keys, s.Key) {
				keys = append(keys, s.Key)
			}
		}
	}
	return keys
}

type exporter struct {
	Export
	comments map[int]string
	blocks   []*block
	notes    []string
}

// addKind adds a block with the first component's values for the whole kind, and a block for each other component that
// differs from them.
func (x *exporter) addKind(group []*spec.Component) {
	model := group[0]
	k, _ := kindOf(model)
	shared := &block{kind: k, values: map[string]spec.Value{}}
	var agreeing []string
	var exceptions []*block
	for _, c := range group {
		own := &block{kind: k, component: c.Name, comment: withFacts("where "+c.Name+" differs", c), values: map[string]spec.Value{}}
		var differences []string
		for _, s := range shareableSettings(c) {
			value := x.value(c, s)
			held, isHeld := shared.values[s.Key]
			switch agreed := cmp.Or(held.Text, unset); {
			case sameValue(s, value.Text, agreed):
			case c == model:
				shared.values[s.Key] = value
			case !isHeld && !s.Optional && model.Setting(s.Key) == nil: // such as fallback-timeout, if the model has no fallback
				value.Note = strings.TrimSuffix("from "+c.Name+": "+value.Note, ": ")
				shared.values[s.Key] = value
			default:
				own.values[s.Key] = value
				differences = append(differences, fmt.Sprintf("%s (%s, not %s)", s.Key, value.Text, agreed))
			}
		}
		if len(differences) == 0 {
			agreeing = append(agreeing, c.Name)
			continue
		}
		exceptions = append(exceptions, own)
		x.notes = append(x.notes, fmt.Sprintf("%s differs from %s in %s. %s has the numbers of %s, and %[4]s/%[6]s these differences",
			c, model.Name, strings.Join(differences, ", "), k, model.Name, c.Name))
		if !slices.Contains(x.Models, model) {
			x.notes[len(x.notes)-1] += "; for the reverse, pass --from " + c.Name
		}
	}
	if !k.section.Single && !k.section.NamedByKind() {
		shared.comment = "from " + strings.Join(agreeing, ", ")
	}
	shared.comment = withFacts(shared.comment, model)
	x.blocks = append(append(x.blocks, shared), exceptions...)
}

// withFacts appends a component's load and latency figures, such as peak-rate, to a comment. The source comments of
// proposed values refer to them.
func withFacts(comment string, c *spec.Component) string {
	var facts []string
	for _, s := range c.Settings() {
		if s.Group == catalog.Facts && c.Text(s.Key) != "" {
			facts = append(facts, s.Key+" "+c.Text(s.Key))
		}
	}
	if len(facts) == 0 {
		return comment
	}
	return strings.TrimPrefix(comment+"; made for "+strings.Join(facts, ", "), "; ")
}

// value returns the value of a component's setting, with its recorded source as the note.
func (x *exporter) value(c *spec.Component, s *catalog.Setting) spec.Value {
	given, ok := c.Given(s.Key)
	if !ok {
		return spec.Value{Text: unset}
	}
	value := spec.Value{Text: c.Text(s.Key), Note: x.comments[given.At.Line]}
	if x.Replaces == nil {
		return value
	}
	// Otherwise the new profile would cite a line of itself.
	if old, found := x.Replaces.lookup(c, s); found && sameValue(s, old.Text, value.Text) && strings.HasPrefix(value.Note, x.Replaces.notePrefix()) {
		value.Note = old.Note
	}
	return value
}

const header = `# A resgen profile: numbers by kind of component, exported from %s.
# Review it once. "resgen new" and "resgen add" then take missing numbers from it
# with --profile FILE, and "resgen check --profile FILE" lists departures.
# The comment beside a number is its source, if the project recorded one.
version: %d
`

func (x *exporter) print() []byte {
	var text strings.Builder
	fmt.Fprintf(&text, header, x.Project.Name(), manifest.Version)
	var section *catalog.Section
	for _, b := range x.blocks {
		if len(b.values) == 0 {
			continue
		}
		if b.kind.section != section {
			section = b.kind.section
			text.WriteString("\n" + section.Key + ":")
			if !section.Single {
				text.WriteString("\n")
			}
		}
		indent := "  "
		if !section.Single {
			text.WriteString(indent + strings.TrimSuffix(b.kind.name+"/"+b.component, "/") + ":")
			indent += indent
		}
		text.WriteString(manifest.Comment(b.comment) + "\n")
		var printed []string // a key is listed twice if it has two meanings
		for _, s := range b.kind.settings() {
			if value, held := b.values[s.Key]; held && !slices.Contains(printed, s.Key) {
				text.WriteString(indent + s.Key + ": " + value.Text + manifest.Comment(value.Note) + "\n")
				printed = append(printed, s.Key)
			}
		}
	}
	return []byte(text.String())
}
