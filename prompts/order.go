package prompts

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// next picks the next question. All components are added before any numeric setting is asked, so that the progress bar's
// total is known.
func (iv *interview) next() step {
	iv.withdrawProposal()
	if st, found := iv.invalidStep(); found {
		return st
	}
	if st, found := iv.firstPending(iv.setupQuestions()); found {
		return st
	}
	if !iv.componentsDone {
		return componentsStep
	}
	iv.fill()
	if st, found := iv.stepForBrokenRule(); found {
		return st
	}
	if iv.Propose {
		if st, found := iv.nextForProposal(); found {
			return st
		}
	}
	if st, found := iv.firstPending(iv.numberQuestions()); found {
		return st
	}
	return summaryStep
}

func (iv *interview) firstPending(questions []spec.Question) (step, bool) {
	if i := slices.IndexFunc(questions, iv.pending); i >= 0 {
		return stepOf(questions[i]), true
	}
	return step{}, false
}

// pending reports whether a question is still to be asked. That includes a setting with a default, unless the component's
// kind was given before the first question.
func (iv *interview) pending(q spec.Question) bool {
	if q.Open() || iv.isAskedWithoutList(q) {
		return true
	}
	if q.Setting.AlwaysPrompt {
		cause := q.Component.At
		if q.Setting.Key == setting.KeyAlerts { // asked when telemetry is chosen, and not on every later change
			telemetry, _ := q.Component.Given(catalog.TelemetryKey)
			cause = telemetry.At
		}
		return cause.File == "" && iv.isUndecided(q)
	}
	// Other settings with a default aren't asked, since the table of proposed values shows them. Idempotency is still
	// asked, because it decides whether writes can be retried.
	if iv.Propose && q.Setting.Key != setting.KeyIdempotency {
		return false
	}
	was := iv.initial.Counterpart(q.Component)
	return !answered(q) && q.Setting.Default != "" && !q.Setting.Optional && relevant(q) && (was == nil || was.Kind() == nil)
}

// invalidStep finds an invalid answer, such as a reference to a component whose kind has changed.
func (iv *interview) invalidStep() (step, bool) {
	problems := iv.spec.Validate()
	for _, problem := range problems {
		if c, key, err := iv.spec.Locate(problem.Path); err == nil && relevant(question(c, key)) {
			return step{c, key}, true
		}
	}
	for _, c := range slices.Backward(iv.added) {
		if nameProblem(c, problems) != "" {
			return step{component: c}, true
		}
	}
	return step{}, false
}

// nameProblem reports a collision of environment variable names, which is found only once a component's settings are known.
func nameProblem(c *spec.Component, problems spec.Problems) string {
	for _, problem := range problems {
		if problem.Path == "" && strings.Contains(problem.Message, c.String()) {
			return problem.Message
		}
	}
	return ""
}

// setupQuestions lists the questions that decide which settings each component has. A new component comes before those
// that it refers to.
func (iv *interview) setupQuestions() []spec.Question {
	var all []spec.Question
	for _, c := range append(slices.DeleteFunc(iv.spec.All(), iv.wasAdded), iv.added...) {
		all = append(all, slices.DeleteFunc(questions(c), func(q spec.Question) bool { return q.Setting.Group != catalog.Setup })...)
	}
	return all
}

// numberQuestions lists the remaining questions, each after those that limit its value. The process's request limits come
// first, then the components, then the process's later groups, such as shutdown, which must allow time for all the rest.
func (iv *interview) numberQuestions() []spec.Question {
	var first, named, last []spec.Question
	for _, c := range iv.dependentsFirst() {
		for _, q := range questions(c) {
			switch {
			case q.Setting.Group == catalog.Setup:
			case !c.Section.Single:
				named = append(named, q)
			case q.Setting.Group < catalog.Attempts:
				first = append(first, q)
			default:
				last = append(last, q)
			}
		}
	}
	return slices.Concat(first, named, last)
}

// dependentsFirst puts a component after those that use it, since they decide its capacity: a store's pool size
// follows from its consumers. The component named by --like comes first, so that there is something to copy.
func (iv *interview) dependentsFirst() []*spec.Component {
	var ordered []*spec.Component
	seen := map[*spec.Component]bool{}
	var visit func(*spec.Component)
	visit = func(c *spec.Component) {
		if c == nil || seen[c] {
			return
		}
		seen[c] = true
		for _, link := range iv.linksTo(c) {
			visit(link.Component)
		}
		ordered = append(ordered, c)
	}
	visit(iv.spec.Find(iv.Sources.Like))
	for _, c := range iv.spec.All() {
		visit(c)
	}
	return ordered
}

func (iv *interview) linksTo(target *spec.Component) []spec.Question {
	var links []spec.Question
	for _, c := range iv.spec.All() {
		for _, s := range c.Settings() {
			if s.Link != nil && c.Linked(s.Key) == target {
				links = append(links, spec.Question{Component: c, Setting: s})
			}
		}
	}
	return links
}

func (iv *interview) progress() progress {
	if _, inSetup := iv.firstPending(iv.setupQuestions()); inSetup || !iv.componentsDone {
		return progress{stage: "components first, then their numbers"}
	}
	if iv.Propose {
		return progress{stage: "facts first, then a proposal"}
	}
	p := progress{stage: "numbers"}
	for _, q := range iv.numberQuestions() {
		if iv.pending(q) {
			p.total++
		} else if answered(q) && slices.Contains(iv.history, stepOf(q)) {
			p.done++
			p.total++
		}
	}
	return p
}

// question returns the question for a component's key. Its Setting is nil if the key doesn't apply to the component.
func question(c *spec.Component, key string) spec.Question {
	return spec.Question{Component: c, Setting: c.Setting(key)}
}

// questions lists a component's relevant settings, optional ones included.
func questions(c *spec.Component) []spec.Question {
	var all []spec.Question
	for _, s := range c.Settings() {
		if q := (spec.Question{Component: c, Setting: s}); relevant(q) {
			all = append(all, q)
		}
	}
	if c.Section == catalog.Project {
		// Ask for the module path first, since the project's name can be suggested from it.
		name := slices.IndexFunc(all, func(q spec.Question) bool { return q.Setting.Key == setting.KeyName })
		module := slices.IndexFunc(all, func(q spec.Question) bool { return q.Setting.Key == setting.KeyModule })
		all[min(name, module)], all[max(name, module)] = all[module], all[name]
	}
	return all
}

// relevant reports whether a setting applies, belongs in the manifest, and has an effect. For example, backoff-base has
// none while max-retries is 0.
func relevant(q spec.Question) bool {
	return q.Setting != nil && q.Setting.Place != catalog.Environment && q.HasEffect()
}

func answered(q spec.Question) bool { return q.Component.Named(q.Setting.Key) }

func currentValue(q spec.Question) string { return q.Component.Text(q.Setting.Key) }
