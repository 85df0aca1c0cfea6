package prompts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// review lets the user change one answer. It returns errBack if they leave without doing so.
func (iv *interview) review() error {
	for {
		if err := iv.presentWithFollowUps(iv.reviewScreen); !errors.Is(err, errReview) {
			return err
		}
	}
}

func (iv *interview) reviewScreen() *screen {
	sc := &screen{heading: "All answers", title: "What would you like to change?"}
	for _, c := range iv.spec.All() {
		sc.options = append(sc.options, option{key: iv.optionKey(c), label: reviewLabel(c), choose: func() error { return iv.askWhichSetting(c) }})
	}
	if iv.AskComponents && iv.spec.Name() != "" {
		sc.options = append(sc.options, option{key: "+", label: "add or remove a component", choose: iv.askComponents})
	}
	return sc
}

// optionKey is the word that the user types to pick a component. A client may be called "project", which then needs another word.
func (iv *interview) optionKey(c *spec.Component) string {
	if c.Section.Single && iv.spec.Find(c.Section.Noun) != nil {
		return "the " + c.Section.Noun
	}
	return cmp.Or(c.Name, c.Section.Noun)
}

// reviewLabel returns a component's line in the list of answers. For the project it lists the keys, and for the process
// the groups of settings.
func reviewLabel(c *spec.Component) string {
	var inside []string
	for _, q := range questions(c) {
		switch {
		case c.Section == catalog.Project:
			inside = append(inside, q.Setting.Key)
		case c.Section.Single:
			inside = append(inside, strings.ToLower(q.Setting.Group.String()))
		default:
			return label(c)
		}
	}
	return strings.Join(slices.Compact(inside), ", ")
}

func (iv *interview) askWhichSetting(c *spec.Component) error {
	return iv.presentWithFollowUps(func() *screen { return iv.settingsScreen(c) })
}

func (iv *interview) settingsScreen(c *spec.Component) *screen {
	sc := &screen{heading: capitalize(label(c)), title: "Which setting?"}
	if iv.wasAdded(c) {
		sc.options = append(sc.options, option{key: setting.KeyName, label: c.Name, choose: func() error { return iv.askNewName(c) }})
	}
	for _, q := range questions(c) {
		sc.options = append(sc.options, option{key: q.Setting.Key, label: iv.status(q), choose: func() error {
			if reason := iv.readOnlyReason(q); reason != "" {
				return refusal(reason)
			}
			iv.withdrawProposal()
			was := currentValue(q)
			err := iv.askSetting(q)
			// The next screen may not show this answer.
			if now := currentValue(q); now != was {
				iv.notify(fmt.Sprintf("%s is now %s.", displayName(nil, q), cmp.Or(now, "unset")))
			}
			return err
		}})
		sc.options = append(sc.options, iv.dependentOptions(q)...)
	}
	return sc
}

func (iv *interview) status(q spec.Question) string {
	if row, found := iv.proposedRow(q); found {
		return proposedStatus(row)
	}
	value, _ := q.Component.Given(q.Setting.Key)
	switch {
	case currentValue(q) == "" && q.Setting.Optional:
		return "not set: " + q.Setting.Help
	case currentValue(q) == "":
		return "not answered yet"
	case source(value) != "":
		return currentValue(q) + ", " + source(value)
	default:
		return currentValue(q)
	}
}

// readOnlyReason returns why an answer can't be changed here: the command has already acted on it, or the rest of a file
// depends on it. It is empty if the answer can be changed.
func (iv *interview) readOnlyReason(q spec.Question) string {
	c, key := q.Component, q.Setting.Key
	value, given := iv.initialValue(stepOf(q))
	isKind, isProject := key == c.Section.KindKey, c == iv.spec.Project
	switch {
	case value.At.File != "" && (isKind || isProject && !q.Setting.Optional):
		return fmt.Sprintf("The %s is set in %s; change it there.", key, value.At)
	case given && isProject && (isKind || key == setting.KeyName):
		return fmt.Sprintf("The %s is part of the command; leave, and change it in the command that resumes.", key)
	}
	return ""
}
