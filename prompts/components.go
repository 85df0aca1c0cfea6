package prompts

import (
	"fmt"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const nameSyntax = "a name of letters and digits, with - between words"

// askComponents shows the screen for adding components. It is shown again after each one, until the user says that there are no more.
func (iv *interview) askComponents() error {
	return iv.presentWithFollowUps(iv.componentsScreen)
}

func (iv *interview) componentsScreen() *screen {
	sc := &screen{heading: "Components", title: fmt.Sprintf("What does %s need?", iv.spec.Name()), options: iv.listedOptions()}
	for _, section := range catalog.Named() {
		for _, c := range iv.spec.In(section) {
			sc.blocks = append(sc.blocks, block{title: labelWithChoices(c)})
			sc.title = fmt.Sprintf("What else does %s need? Type done if nothing.", iv.spec.Name())
		}
		if !iv.spec.CanHave(section) || section.NamedByKind() && len(iv.unusedKinds(section)) == 0 {
			continue
		}
		sc.options = append(sc.options, option{key: section.Noun, label: section.Summary, choose: func() error {
			return iv.askName(section, section.Noun, func(*spec.Component) { iv.componentsDone = false })
		}})
	}
	offerProcessSetting := func(key string, inUse bool) {
		q := question(iv.spec.Process, key)
		if q.Setting == nil {
			return
		}
		if inUse {
			sc.blocks = append(sc.blocks, block{title: key + " (" + currentValue(q) + ")"})
		}
		sc.options = append(sc.options, option{key: key, label: q.Setting.Help, choose: iv.followUp(q)})
	}
	offerProcessSetting(catalog.TelemetryKey, catalog.HasTelemetry(iv.spec.Process))
	offerProcessSetting(setting.KeyProtocol, catalog.ServesGRPC(iv.spec.Process))
	if len(iv.added) > 0 {
		sc.options = append(sc.options, option{key: "remove", label: "take one out again", choose: iv.askWhichToRemove})
	}
	sc.options = append(sc.options, option{key: "done", label: "nothing more; go on to the numbers", choose: func() error {
		iv.componentsDone = true
		return nil
	}})
	return sc
}

func nameScreen(section *catalog.Section, noun string) *screen {
	if section.NamedByKind() {
		return &screen{title: section.KindHelp}
	}
	return &screen{
		title: fmt.Sprintf("name: what your code and the variables call this %s", noun), syntax: nameSyntax,
		advice: "what it is for, rather than what it runs on",
	}
}

// askName adds a component, and calls finish on it as part of the same change.
func (iv *interview) askName(section *catalog.Section, noun string, finish func(*spec.Component)) error {
	sc := nameScreen(section, noun)
	sc.heading = "New " + noun
	add := func(name string) error { return iv.addComponent(section, name, finish) }
	if !section.NamedByKind() {
		sc.acceptText = add
		return iv.present(sc)
	}
	for _, kind := range iv.unusedKinds(section) {
		sc.options = append(sc.options, option{key: kind.Name, label: kind.Summary, choose: func() error { return add(kind.Name) }})
	}
	return iv.present(sc)
}

func (iv *interview) addComponent(section *catalog.Section, name string, finish func(*spec.Component)) error {
	if err := checkFree(iv.spec.Clone(), section, name); err != nil {
		return err
	}
	iv.change(func() {
		c, _ := iv.spec.Add(section, name, spec.Origin{}) // it succeeded on the clone
		iv.added = append(iv.added, c)
		iv.visit(step{component: c})
		finish(c)
	})
	return nil
}

// unusedKinds lists the kinds that can still be added to a section whose components are named by their kind.
func (iv *interview) unusedKinds(section *catalog.Section) []*catalog.Kind {
	return slices.DeleteFunc(slices.Clone(section.Kinds), func(kind *catalog.Kind) bool { return iv.spec.Find(kind.Name) != nil })
}

// checkFree checks that a name is valid and unused, by adding it to a copy of the spec.
func checkFree(trial *spec.Spec, section *catalog.Section, name string) error {
	taken := trial.Find(name)
	if _, err := trial.Add(section, name, spec.Origin{}); err != nil {
		return refusal(err.Error())
	}
	if taken != nil {
		return refusal(fmt.Sprintf("There is a %s already; give this one another name.", taken))
	}
	return nil
}

// askNewName offers to rename or remove a component, when the user goes back to its name.
func (iv *interview) askNewName(c *spec.Component) error {
	sc := nameScreen(c.Section, c.Section.Noun)
	sc.heading, sc.problem = capitalize(label(c)), nameProblem(c, iv.spec.Validate())
	if sc.problem == "" {
		sc.options, sc.preset = []option{{key: c.Name, label: "as it is now", choose: func() error { return nil }}}, c.Name
	}
	sc.options = append(sc.options, option{key: unsetKey, label: "remove this " + c.Section.Noun, choose: iv.action(func() { iv.remove(c) })})
	sc.acceptText = func(name string) error {
		trial := iv.spec.Clone()
		trial.Remove(trial.Find(c.Name))
		if err := checkFree(trial, c.Section, name); err != nil {
			return err
		}
		iv.change(func() { iv.rename(c, name) })
		return nil
	}
	if c.Section.NamedByKind() {
		sc.acceptText = nil // it can't be renamed, since another kind has other settings
	}
	return iv.present(sc)
}

func (iv *interview) rename(old *spec.Component, name string) {
	links := iv.linksTo(old)
	iv.spec.Remove(old)
	renamed, _ := iv.spec.Add(old.Section, name, old.At) // the caller has checked the name
	for _, key := range old.GivenKeys() {
		value, _ := old.Given(key)
		renamed.Set(key, value)
	}
	for _, link := range links {
		assign(link, name)()
	}
	iv.added[slices.Index(iv.added, old)], iv.addedForLink[renamed] = renamed, iv.addedForLink[old]
	for i, st := range iv.history {
		if st.component == old {
			iv.history[i].component = renamed
		}
	}
}

func (iv *interview) askWhichToRemove() error {
	sc := &screen{heading: "Components", title: "Which one should go?"}
	for _, c := range iv.added {
		sc.options = append(sc.options, option{key: c.Name, label: label(c), choose: iv.action(func() {
			iv.remove(c)
			iv.componentsDone = false
		})})
	}
	return iv.present(sc)
}

// remove removes a component and clears the settings that refer to it, so that they are asked again.
func (iv *interview) remove(c *spec.Component) {
	for _, link := range iv.linksTo(c) {
		iv.revert(stepOf(link))
	}
	iv.spec.Remove(c)
	iv.added = slices.DeleteFunc(iv.added, func(other *spec.Component) bool { return other == c })
	iv.history = slices.DeleteFunc(iv.history, func(st step) bool { return st.component == c })
}

func (iv *interview) wasAdded(c *spec.Component) bool { return slices.Contains(iv.added, c) }
