package prompts

import (
	"fmt"
	"path"
	"slices"

	"golang.org/x/mod/module"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// unsetKey turns an optional setting off. It can't be mistaken for a name.
const unsetKey = "-"

func (iv *interview) askSetting(q spec.Question) error {
	iv.withdrawProposal()
	return iv.presentWithFollowUps(func() *screen { return iv.settingScreen(q) })
}

func (iv *interview) settingScreen(q spec.Question) *screen {
	c, s := q.Component, q.Setting
	sc := &screen{heading: heading(c, s.Group), rows: iv.rows(q), title: s.Key + ": " + s.Help, advice: s.Advice}
	if given, ok := c.Given(s.Key); ok {
		if err := c.Check(s.Key, given.Text); err != nil {
			sc.problem = err.Error()
		} else {
			sc.problem = describeBroken(iv.brokenBy(q))
		}
	}
	switch {
	case s.Type.IsNumber():
		iv.offerNumbers(sc, q)
		iv.adaptToProposal(sc, q)
		return sc
	case s.Link != nil:
		iv.offerTargets(sc, q)
	case len(choices(s)) > 0:
		for _, choice := range choices(s) {
			sc.options = append(sc.options, option{key: choice.Value, label: choice.Help, choose: iv.action(assign(q, choice.Value))})
		}
	default:
		iv.offerText(sc, q)
	}
	if slices.Contains(sc.keys(), currentValue(q)) {
		sc.preset = currentValue(q)
	} else if len(sc.options) == 1 && !s.Optional {
		sc.preset = sc.options[0].key
	}
	iv.offerUnset(sc, q)
	return sc
}

func choices(s *catalog.Setting) []catalog.Choice {
	if s.Type == setting.Bool {
		return []catalog.Choice{{Value: "true"}, {Value: "false"}}
	}
	return s.Choices
}

func (iv *interview) offerText(sc *screen, q spec.Question) {
	sc.syntax = q.Setting.Type.Describe()
	sc.acceptText = func(text string) error {
		parsed, err := q.Setting.Parse(text)
		if err != nil {
			return refusal(err.Error())
		}
		return iv.action(assign(q, parsed.Text))()
	}
	value, source := currentValue(q), "the default"
	if answered(q) {
		source = "as it is now"
	} else if q.Component == iv.spec.Project && q.Setting.Key == setting.KeyName {
		value, source = nameFromModule(iv.spec.Module()), "from the module path"
	}
	if value != "" {
		sc.options = append(sc.options, option{key: value, label: source, choose: iv.action(assign(q, value))})
	}
}

// nameFromModule returns the path's last element, or nothing if that isn't a valid name.
func nameFromModule(modulePath string) string {
	prefix, _, _ := module.SplitPathVersion(modulePath)
	if name := path.Base(prefix); names.CheckProject(name) == nil {
		return name
	}
	return ""
}

// usualNames are the names given to the first store, broker or cache that is added for another component, which saves a
// question. The user can go back to rename it.
var usualNames = map[string]string{"store": "db", "broker": "events", "cache": "cache"}

// offerTargets adds an option for each component that the setting can refer to, and one to create a component of each accepted kind.
func (iv *interview) offerTargets(sc *screen, q spec.Question) {
	link := q.Setting.Link
	targets := q.Targets()
	for _, target := range targets {
		sc.options = append(sc.options, option{key: target.Name, label: label(target), choose: iv.action(assign(q, target.Name))})
	}
	if len(targets) == 1 && !q.Setting.Optional {
		sc.preset = targets[0].Name
	}
	section := catalog.SectionByKey(link.Section)
	for _, kind := range link.Kinds() {
		create := func(c *spec.Component) {
			if section.KindKey != "" {
				c.Set(section.KindKey, spec.Value{Text: kind.Name})
			}
			iv.addedForLink[c] = true
			assign(q, c.Name)()
		}
		add := option{
			key: "+" + kind.Name, label: fmt.Sprintf("a new %s: %s", link.Noun, kind.Summary),
			choose: func() error { return iv.askName(section, link.Noun, create) },
		}
		if name := usualNames[link.Noun]; iv.Propose && name != "" && iv.spec.Find(name) == nil {
			add.label = fmt.Sprintf("a new %s named %s: %s", link.Noun, name, kind.Summary)
			add.choose = func() error { return iv.addComponent(section, name, create) }
		}
		sc.options = append(sc.options, add)
	}
}

// offerUnset adds an option to unset an optional setting. It doesn't if a file set the value, since the command line
// printed for resuming couldn't express that.
func (iv *interview) offerUnset(sc *screen, q spec.Question) {
	if q.Setting.Optional && !iv.inFile(q) && !iv.isMissingFact(q) {
		sc.options = append(sc.options, option{
			key: unsetKey, label: "leave it unset", choose: iv.action(func() {
				q.Component.Unset(q.Setting.Key)
				iv.declined[stepOf(q)] = true
			}),
		})
		if q.Setting.AlwaysPrompt && !answered(q) || iv.isAskedWithoutList(q) {
			sc.preset = unsetKey
		}
	}
}

// rows lists the question together with the others of its group.
func (iv *interview) rows(asked spec.Question) []row {
	var rows []row
	for _, q := range questions(asked.Component) {
		isAsked := q.Setting.Key == asked.Setting.Key
		if q.Setting.Group != asked.Setting.Group || !isAsked && !answered(q) && !iv.pending(q) {
			continue
		}
		value, _ := q.Component.Given(q.Setting.Key)
		r := row{key: q.Setting.Key, note: source(value), current: isAsked}
		if answered(q) {
			r.value = currentValue(q)
		} else if row, proposed := iv.proposedRow(q); proposed && !isAsked {
			r.note = spec.ProposedNote + row.Value
		}
		rows = append(rows, r)
	}
	return rows
}

// source says where an answer came from, unless it was typed here.
func source(value spec.Value) string {
	switch {
	case value.Note != "":
		return value.Note
	case value.At != spec.Origin{}:
		return "from " + value.At.String()
	case value.Text == catalog.Deferred:
		return "at deploy time"
	}
	return ""
}

func label(c *spec.Component) string {
	switch kind := c.Kind(); {
	case c.Section.Single:
		return c.Section.Noun
	case kind == nil || kind.Name == "" || c.Section.NamedByKind():
		return c.Section.Noun + " " + c.Name
	default:
		return fmt.Sprintf("%s %s (%s)", c.Section.Noun, c.Name, kind.Name)
	}
}

func heading(c *spec.Component, group catalog.Group) string {
	if group == catalog.Setup {
		return capitalize(label(c))
	}
	return capitalize(label(c)) + ": " + group.String()
}
