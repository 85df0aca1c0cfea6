package prompts

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/resgen/resgen/generator/proposal"
)

// The user can type these at any question, to go back or to review all answers. Neither is a valid name or number.
const (
	backKey   = "<"
	reviewKey = "?"
)

var (
	errBack   = errors.New("go back")
	errReview = errors.New("review the answers")
	errReturn = errors.New("return to the question that led here")
)

// refusal is the reason why a question is asked again.
type refusal string

func (r refusal) Error() string { return string(r) }

// screen is one question, with all that helps to answer it.
type screen struct {
	heading  string // the component and the group
	progress progress
	notices  []notice
	rows     []row   // the other settings of the question's group
	blocks   []block // a list of components
	// table holds proposed values, and basis describes the settings that they were computed from.
	table []proposal.Row
	basis string
	// worstCaseWith describes the worst-case duration if text were the answer.
	worstCaseWith func(text string) notice

	title, advice string
	options       []option
	// preset is the key of the option that Enter alone selects. A numeric question never has one.
	preset string
	// acceptText handles an answer that is none of the options, and syntax describes such an answer. If it is nil, only
	// the options are accepted.
	acceptText func(text string) error
	syntax     string
	number     bool
	// standalone marks a single yes-or-no question, with no earlier question to go back to.
	standalone bool

	problem string
	// refused is set once an answer to this screen has been refused.
	refused bool
}

type option struct {
	key, label string
	value      string // what worstCaseWith previews
	choose     func() error
}

type progress struct {
	stage       string
	done, total int // zero until the number of questions is known
}

func (p progress) String() string {
	if p.total == 0 {
		return p.stage
	}
	return fmt.Sprintf("%d of %d answered", p.done, p.total)
}

// notice is a message that is shown above a question.
type notice struct {
	text    string
	warning bool
}

// row is a setting that is shown above the question, for context.
type row struct {
	key, value, note string
	current          bool
}

// block is one component in a list or in the summary.
type block struct {
	title, note string
	cells       []string // a key, a space and its value
}

// present asks until an answer is accepted.
func present(p prompter, sc *screen) error {
	for {
		text, err := p.ask(sc)
		if err != nil {
			return err
		}
		err = sc.answer(strings.TrimSpace(text))
		reason, refused := errors.AsType[refusal](err)
		if !refused {
			return err
		}
		sc.problem, sc.refused = string(reason), true
	}
}

func (sc *screen) answer(text string) error {
	if text == "" {
		text = sc.preset
	}
	switch picked := sc.find(text); {
	case text == backKey && !sc.standalone:
		return errBack
	case text == reviewKey && !sc.standalone:
		return errReview
	case picked != nil:
		err := picked.choose()
		if errors.Is(err, errBack) { // the user went back from a follow-up question that the option opened
			return errReturn
		}
		return err
	case text == "" && sc.number:
		return refusal("Enter alone accepts no number. Type " + sc.syntax + ", or pick an option.")
	case text == "" && len(sc.table) > 0:
		return refusal("Enter alone accepts no number. " + sc.pickOne())
	case sc.acceptText != nil && text == "":
		return refusal("This has no default. Type " + sc.syntax + ".")
	case sc.acceptText != nil:
		return sc.acceptText(text)
	case text == "":
		return refusal("This has no default. " + sc.pickOne())
	default:
		return refusal(fmt.Sprintf("%q is not an option. %s", text, sc.pickOne()))
	}
}

// find returns the option that text names, or nil. If the screen accepts only its options, an unambiguous prefix is enough.
func (sc *screen) find(text string) *option {
	var started []*option
	for i, o := range sc.options {
		switch {
		// Case is ignored, except where the user may be typing a new name.
		case o.key == text || (sc.acceptText == nil || sc.number) && strings.EqualFold(o.key, text):
			return &sc.options[i]
		case sc.acceptText == nil && text != "" && strings.HasPrefix(strings.ToLower(o.key), strings.ToLower(text)):
			started = append(started, &sc.options[i])
		}
	}
	if len(started) == 1 {
		return started[0]
	}
	return nil
}

func (sc *screen) pickOne() string { return "Pick " + joinWords(sc.keys(), "or") + "." }

func (sc *screen) keys() []string {
	keys := make([]string, len(sc.options))
	for i, o := range sc.options {
		keys[i] = o.key
	}
	return keys
}

// addLettered adds an option under the next free letter, which can't be mistaken for a number.
func (sc *screen) addLettered(o option) {
	for letter := 'a'; o.key == "" || slices.Contains(sc.keys(), o.key); letter++ {
		o.key = string(letter)
	}
	sc.options = append(sc.options, o)
}

func joinWords(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

func capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
