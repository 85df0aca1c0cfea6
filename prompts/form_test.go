package prompts

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

func shown(f *form) string { return ansi.Strip(f.View().Content) }

// formFixture is a form, and the answers that it has given. Each answer leads to the next of the screens.
type formFixture struct {
	*form
	answers []string
}

func newFormFixture(screens ...*screen) *formFixture {
	d := &formFixture{}
	d.form = newForm(screens[0], newStyles(true), func(answer string) *screen {
		d.answers = append(d.answers, answer)
		return screens[min(len(d.answers), len(screens)-1)]
	})
	return d
}

func (d *formFixture) press(codes ...rune) {
	for _, code := range codes {
		d.Update(tea.KeyPressMsg{Code: code})
		d.View()
	}
}

func (d *formFixture) write(text string) {
	for _, r := range text {
		if r == '\r' {
			d.press(tea.KeyEnter)
		} else {
			d.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
}

func (d *formFixture) expect(t *testing.T, answers ...string) {
	t.Helper()
	if !slices.Equal(d.answers, answers) {
		t.Errorf("answered %q, want %q", d.answers, answers)
	}
}

func (d *formFixture) shows(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(shown(d.form), text) {
		t.Errorf("no %q in:\n%s", text, shown(d.form))
	}
}

func aNumber() *screen {
	return &screen{
		title: "timeout", number: true, acceptText: func(string) error { return nil },
		options:       []option{{key: "a", value: "2s"}, {key: "b", value: "3s"}, {key: "env"}},
		worstCaseWith: func(text string) notice { return notice{text: "worst with [" + text + "]"} },
	}
}

func TestAnOfferTakesAnArrowOrALetter(t *testing.T) {
	d := newFormFixture(aNumber())
	d.press(tea.KeyEnter)
	d.press(tea.KeyDown, tea.KeyDown, tea.KeyEnter)
	d.press(tea.KeyUp, tea.KeyEnter)
	d.press(tea.KeyDown, tea.KeyUp, tea.KeyEnter)
	d.press(tea.KeyDown)
	d.write("5s\r") // typing leaves the list
	d.press(tea.KeyEscape)
	d.write("?")
	d.expect(t, "", "b", "env", "", "5s", backKey, reviewKey)
}

func TestTheWorstCaseFollowsTheKeys(t *testing.T) {
	d := newFormFixture(aNumber())
	d.press(tea.KeyDown, tea.KeyDown)
	d.shows(t, "worst with [3s]")
	d.write("7s")
	d.shows(t, "worst with [7s]")
}

func TestKeysTypedAheadOfARefusalAreDropped(t *testing.T) {
	refused := aNumber()
	refused.problem, refused.refused = "has no unit", true
	d := newFormFixture(aNumber(), aNumber(), refused, aNumber())
	d.write("1s\r5\r")
	early := burstOver{d.dropped}
	d.write("3s")
	d.Update(early)
	d.write("\r4s\r")
	d.expect(t, "1s", "5")

	d.Update(burstOver{d.dropped})
	d.shows(t, "has no unit")
	d.write("5s\r")
	d.expect(t, "1s", "5", "5s")
}

func TestLongScreensScroll(t *testing.T) {
	sc := &screen{title: "Go ahead?"}
	for i := range 30 {
		sc.blocks = append(sc.blocks, block{title: fmt.Sprintf("block %d.", i)})
		sc.options = append(sc.options, option{key: fmt.Sprintf("option-%d.", i)})
	}
	d := newFormFixture(sc)
	d.shows(t, "block 0.")
	d.press(tea.KeyPgDown, tea.KeyPgDown, tea.KeyPgDown, tea.KeyUp, tea.KeyPgDown)
	d.shows(t, "block 29.")
	d.press(tea.KeyPgUp, tea.KeyPgUp, tea.KeyPgUp, tea.KeyUp)
	d.shows(t, selector+"option-29.")

	for _, size := range []tea.WindowSizeMsg{{Width: 40, Height: 12}, {Width: 200, Height: 90}} {
		d.Update(size)
		d.shows(t, "Go ahead?")
		d.shows(t, selector+"option-29.")
	}
	d.Update(tea.WindowSizeMsg{Width: 1, Height: 1})
	d.press(tea.KeyUp, tea.KeyEnter)
	d.expect(t, "option-28.")
}
