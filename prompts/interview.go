package prompts

import (
	"errors"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// interview is the state of the interactive setup. It stores no current position: the next question is always computed
// from the spec, so any answer can change at any time.
type interview struct {
	Options
	spec     *spec.Spec
	initial  *spec.Spec // as it was before the first question
	prompter prompter

	// added lists the components that were added here, oldest first. Only these can be renamed or removed.
	added []*spec.Component
	// addedForLink marks the components that were added only because another needed one, such as a consumer's broker.
	addedForLink map[*spec.Component]bool
	// declined holds the optional settings that the user has left unset.
	declined map[step]bool
	// gapReported lists the components for which the user has been told that the --profile file lacks values.
	gapReported []*spec.Component
	// componentsDone is set once the user has said that the service needs nothing more.
	componentsDone bool
	confirmed      bool
	checkedName    string // the latest project name that passed CheckName
	proposals      proposals

	history []step   // what has been asked, for going back
	notices []notice // for the next screen
}

// step identifies a question. It is about a setting if it has a key, about the component's name if it has none, and
// about the list of components if it is the zero value.
type step struct {
	component *spec.Component
	key       string
}

var (
	componentsStep = step{}
	summaryStep    = step{key: "summary"}
)

func stepOf(q spec.Question) step { return step{q.Component, q.Setting.Key} }

func (st step) question() spec.Question { return question(st.component, st.key) }

func newInterview(s *spec.Spec, o Options, p prompter) *interview {
	return &interview{
		Options: o, spec: s, initial: s.Clone(), prompter: p, proposals: newProposals(),
		addedForLink: map[*spec.Component]bool{}, declined: map[step]bool{}, componentsDone: !o.AskComponents,
	}
}

// initialValue returns the answer that a setting had before the interview.
func (iv *interview) initialValue(st step) (value spec.Value, given bool) {
	if was := iv.initial.Counterpart(st.component); was != nil {
		return was.Given(st.key)
	}
	return spec.Value{}, false
}

func (iv *interview) inFile(q spec.Question) bool {
	value, _ := iv.initialValue(stepOf(q))
	return value.At.File != ""
}

func (iv *interview) run() error {
	at, leaving := iv.advance(), false
	for {
		err := iv.ask(at)
		if errors.Is(err, errReview) {
			if err = iv.review(); errors.Is(err, errBack) && at != summaryStep {
				continue
			} else if errors.Is(err, errBack) {
				err = nil
			}
		}
		earlier, hasEarlier := iv.previousStep(at)
		switch back := errors.Is(err, errBack); {
		case iv.confirmed:
			return nil
		case err == nil:
			at, leaving = iv.advance(), false
		case back && hasEarlier:
			at = earlier
		case back && !leaving:
			leaving = true
			iv.notify("This is the first question. Going back again leaves.")
		case back:
			err = ErrCancelled
			fallthrough
		default:
			iv.revertViolations()
			return err
		}
	}
}

func (iv *interview) ask(st step) error {
	switch {
	case st == summaryStep:
		return iv.askToConfirm()
	case st == conflictStep:
		return iv.askAboutConflict()
	case st.key == tableKey:
		return iv.askTable(st.component)
	case st == componentsStep:
		return iv.askComponents()
	case st.key == "":
		return iv.askNewName(st.component)
	default:
		return iv.askSetting(st.question())
	}
}

func (iv *interview) advance() step {
	iv.checkName()
	next := iv.next()
	if next != summaryStep && next != conflictStep {
		iv.visit(next)
	}
	return next
}

// checkName clears the project's name if the project can't be written under it, so that the name is asked for again before
// anything else.
func (iv *interview) checkName() {
	name := iv.spec.Name()
	if iv.CheckName == nil || name == "" || name == iv.checkedName {
		return
	}
	err := iv.CheckName()
	if err == nil {
		iv.checkedName = name
		return
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	iv.notices = append(iv.notices, notice{text: "The folder " + name + " can't be used: " + first + ". Or give another name here.", warning: true})
	iv.spec.Project.Unset(setting.KeyName)
}

func (iv *interview) visit(st step) {
	iv.history = append(slices.DeleteFunc(iv.history, func(other step) bool { return other == st }), st)
}

// previousStep finds the latest earlier step that can still be asked.
func (iv *interview) previousStep(st step) (step, bool) {
	earlier := iv.history
	if i := slices.Index(earlier, st); i >= 0 {
		earlier = earlier[:i]
	}
	for _, other := range slices.Backward(earlier) {
		if other.component == nil || other.key == "" || other.key == tableKey && iv.proposedRows(other.component) != nil || relevant(other.question()) {
			return other, true
		}
	}
	return step{}, false
}

func (iv *interview) notify(text string) { iv.notices = append(iv.notices, notice{text: text}) }

// present shows a screen with the notices that have been added since the last one.
func (iv *interview) present(sc *screen) error {
	sc.notices, iv.notices = append(iv.notices, sc.notices...), nil
	if sc.progress.stage == "" {
		sc.progress = iv.progress()
	}
	return present(iv.prompter, sc)
}

// presentWithFollowUps shows a screen whose options open follow-up questions, and rebuilds it each time the user returns from one.
func (iv *interview) presentWithFollowUps(draw func() *screen) error {
	for {
		if err := iv.present(draw()); !errors.Is(err, errReturn) {
			return err
		}
	}
}
