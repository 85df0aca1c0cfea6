package prompts

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/huh/v2"
)

// burstGap is longer than the gaps within pasted or typed-ahead input, and too short to be seen.
const burstGap = 60 * time.Millisecond

// form shows a screen as a text input above a list, both from the huh library. Typing goes to the input, and the arrow
// keys to the list.
//
// It updates the two fields itself: a huh.Form changes field asynchronously, so later keys can reach the wrong one.
type form struct {
	styles        styles
	exchange      func(answer string) *screen
	width, height int

	screen  *screen
	text    string
	input   *huh.Input
	list    *huh.Select[int]
	picking bool // the list has the focus
	scroll  int

	// After an answer is refused, the rest of that burst of keys is dropped, since it was meant for later questions.
	dropping bool
	dropped  int
}

// burstOver is sent burstGap after a key was dropped. It carries the count of dropped keys at that time.
type burstOver struct{ dropped int }

func newForm(first *screen, s styles, exchange func(string) *screen) *form {
	f := &form{styles: s, exchange: exchange, width: defaultWidth, height: defaultHeight}
	f.show(first)
	return f
}

func (f *form) Init() tea.Cmd { return nil }

func (f *form) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		f.width, f.height = msg.Width, msg.Height
		if f.screen != nil {
			f.build(f.hovered())
		}
	case burstOver:
		f.dropping = f.dropping && msg.dropped != f.dropped
	case tea.KeyPressMsg, tea.PasteMsg:
		return f, f.handle(msg)
	}
	return f, nil
}

func (f *form) handle(msg tea.Msg) tea.Cmd {
	var key string
	if press, ok := msg.(tea.KeyPressMsg); ok {
		key = press.String()
	}
	switch {
	case f.screen == nil:
		return nil
	case key == "ctrl+c" || key == "ctrl+d":
		f.screen = nil
		return tea.Quit
	case f.dropping:
		return f.dropBurst()
	case key == reviewKey && f.text == "":
		return f.submit(reviewKey)
	}
	switch key {
	case "enter", "ctrl+j": // an Enter from before the terminal was raw arrives as a line feed
		return f.submit(f.answer())
	case "esc", "shift+tab":
		return f.submit(backKey)
	case "down", "tab":
		f.move(1)
	case "up":
		f.move(-1)
	case "pgdown":
		f.scroll += f.height / 2
	case "pgup":
		f.scroll -= f.height / 2
	default:
		// The input's commands only blink the cursor and read the system's clipboard.
		f.input.Focus()
		f.input.Update(msg)
		f.focus(f.picking && f.text == "")
	}
	return nil
}

func (f *form) answer() string {
	if f.picking {
		return f.screen.options[f.hovered()].key
	}
	return f.text
}

func (f *form) submit(answer string) tea.Cmd {
	next := f.exchange(answer)
	if next == nil {
		f.screen = nil
		return tea.Quit
	}
	f.show(next)
	if next.problem != "" {
		return f.dropBurst()
	}
	return nil
}

func (f *form) dropBurst() tea.Cmd {
	f.dropping = true
	f.dropped++
	over := burstOver{f.dropped}
	return tea.Tick(burstGap, func(time.Time) tea.Msg { return over })
}

func (f *form) show(sc *screen) {
	// Refused text, such as a long module path, is left to be corrected. A number is quicker to type again.
	if !sc.refused || sc.number || sc.acceptText == nil {
		f.text = ""
	}
	preset := slices.Index(sc.keys(), sc.preset)
	f.screen, f.scroll, f.picking = sc, 0, preset >= 0 && f.text == ""
	f.build(max(0, preset))
}

func (f *form) build(hovered int) {
	placeholder := "type the first letters, or pick with ↑↓"
	if f.screen.acceptText != nil {
		placeholder = "type " + f.screen.syntax
	}
	f.input = huh.NewInput().Value(&f.text).Placeholder(placeholder)
	f.input.WithTheme(f.styles).WithWidth(f.textWidth())

	var options []huh.Option[int]
	for i, text := range f.optionTexts() {
		options = append(options, huh.NewOption(text, i))
	}
	f.list = huh.NewSelect[int]().Options(options...)
	f.list.WithTheme(f.styles).WithKeyMap(huh.NewDefaultKeyMap()).WithWidth(f.textWidth())
	f.hover(hovered)
	f.focus(f.picking)
}

func (f *form) hovered() int {
	i, _ := f.list.Hovered()
	return i
}

func (f *form) hover(i int) {
	f.list.Update(tea.KeyPressMsg{Code: tea.KeyHome})
	for range i {
		f.list.Update(tea.KeyPressMsg{Code: tea.KeyDown})
	}
}

// move steps through the options and the input, and wraps around. Past either end, a long summary scrolls first.
func (f *form) move(by int) {
	last := len(f.screen.options) - 1
	to := f.hovered() + by
	switch {
	case by > 0 && f.picking && to > last && f.scroll < f.layout().overflow, by < 0 && !f.picking && f.scroll > 0:
		f.scroll += by
	case last < 0:
	case !f.picking:
		f.hover(max(0, -by*last))
		f.focus(true)
	case to < 0 || to > last:
		f.focus(false)
	default:
		f.list.Update(tea.KeyPressMsg{Code: map[int]rune{1: tea.KeyDown, -1: tea.KeyUp}[by]})
	}
}

func (f *form) focus(picking bool) {
	if f.picking = picking; picking {
		f.input.Blur()
		f.list.Focus()
	} else {
		f.list.Blur()
		f.input.Focus()
	}
}

// preview returns the value that pressing Enter would submit.
func (f *form) preview() string {
	text := strings.TrimSpace(f.answer())
	if picked := f.screen.find(text); picked != nil {
		return picked.value
	}
	return text
}
