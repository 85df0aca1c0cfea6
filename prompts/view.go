package prompts

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

const (
	margin = " "
	// Lines longer than maxWidth are hard to read, and below minWidth nothing fits anyway.
	minWidth, maxWidth = 30, 110
	// The list shrinks to make room for the body, but not below minListHeight lines.
	minListHeight = 4
)

// layout is a screen's parts, cut to the terminal's height.
type layout struct {
	head, body, question []string
	listHeight           int
	listScrolls          bool
	overflow             int // how far the body can scroll
}

func (f *form) textWidth() int { return min(max(f.width, minWidth), maxWidth) - 2*len(margin) }

func (f *form) View() tea.View {
	view := tea.View{AltScreen: true}
	if f.screen == nil {
		return view
	}
	l := f.layout()
	f.scroll = min(max(f.scroll, 0), l.overflow)
	lines := slices.Concat(l.head, l.body, l.question)
	if l.listHeight > 0 {
		f.list.View() // it scrolls to its cursor only once it has content
		lines = append(lines, strings.Split(f.list.WithHeight(l.listHeight).View(), "\n")...)
	}
	// On a very short terminal, the heading is cut before the question is.
	lines = lines[max(0, len(lines)-max(1, f.height-1)):]
	for len(lines) < f.height-1 {
		lines = append(lines, "")
	}
	lines = append(lines, f.keyHelp(l))
	for i, line := range lines {
		lines[i] = ansi.Truncate(margin+line, f.width, "")
	}
	view.SetContent(strings.Join(lines, "\n"))
	return view
}

// layout divides the terminal's height. The question gets room first, then notices, then the options, and last the group's
// other settings.
func (f *form) layout() layout {
	l := layout{head: []string{f.heading(), ""}, question: f.question()}
	if len(f.screen.table) > 0 {
		l.head = l.head[:1] // the longest tables need all the lines of a 24-line terminal
	}
	room := f.height - len(l.head) - len(l.question) - 1
	var listLines int
	for _, text := range f.optionTexts() {
		listLines += lipgloss.Height(text)
	}
	body := f.body()
	if tooTall := len(body) + listLines - room; len(f.screen.table) > 0 && len(l.question) == 2 && tooTall >= 0 && tooTall <= 1 {
		// To fit a table that is slightly too tall, omit the blank line below it, and put the title and the input on one line.
		l.body, l.question, l.listHeight = body, []string{strings.Join(l.question, " ")}, listLines
		return l
	}
	l.listHeight = min(listLines, max(minListHeight, room/2, room-len(body)-1))
	l.listScrolls = l.listHeight < listLines
	room -= l.listHeight + 1

	if len(body) > room {
		shown := max(0, room-1)
		l.overflow = len(body) - shown
		from := min(max(f.scroll, 0), l.overflow)
		body = append(body[from:from+shown], f.styles.accent.Render(scrollHint(from, l.overflow-from)))
	} else {
		body = append(body, f.rows(room-len(body))...)
	}
	if len(body) > 0 {
		l.body = append(body, "")
	}
	return l
}

func scrollHint(above, below int) string {
	var hints []string
	if above > 0 {
		hints = append(hints, fmt.Sprintf("↑ %d more (PgUp)", above))
	}
	if below > 0 {
		hints = append(hints, fmt.Sprintf("↓ %d more (PgDn)", below))
	}
	return strings.Join(hints, "   ")
}

func (f *form) heading() string {
	const barWidth = 10
	p := f.screen.progress
	right := f.styles.faint.Render(p.String())
	if p.total > 0 {
		filled := barWidth * p.done / p.total
		right = f.styles.accent.Render(strings.Repeat("█", filled)) + f.styles.faint.Render(strings.Repeat("░", barWidth-filled)) +
			fmt.Sprintf(" %d/%d", p.done, p.total)
	}
	room := f.textWidth() - lipgloss.Width(right) - 1
	if p.total == 0 && room < lipgloss.Width(f.screen.heading) {
		right, room = "", f.textWidth()
	}
	return padded(f.styles.heading.Render(ansi.Truncate(f.screen.heading, room, "…")), room+1) + right
}

func (f *form) body() []string {
	var lines []string
	for _, n := range f.screen.notices {
		lines = append(lines, f.notice(n)...)
	}
	if len(lines) > 0 && len(f.screen.blocks)+len(f.screen.rows) > 0 {
		lines = append(lines, "")
	}
	if sc := f.screen; len(sc.table) > 0 {
		if sc.basis != "" {
			lines = append(lines, wrap(sc.basis, f.textWidth())...)
		}
		table := tableLines(sc.table, f.textWidth())
		table[0] = f.styles.heading.Render(table[0])
		lines = append(lines, table...)
	}
	const indent = "  "
	for _, b := range f.screen.blocks {
		lines = append(lines, f.styles.strong.Render(b.title))
		cells := make([]string, len(b.cells))
		for i, cell := range b.cells {
			key, value, _ := strings.Cut(cell, " ")
			cells[i] = key + " " + f.styles.accent.Render(value)
		}
		lines = append(lines, prefixed(columns(cells, f.textWidth()-len(indent)), indent, indent)...)
		if b.note != "" {
			lines = append(lines, prefixed(wrapStyled(f.styles.faint, b.note, f.textWidth()-len(indent)), indent, indent)...)
		}
	}
	return lines
}

func (f *form) notice(n notice) []string {
	if n.warning {
		return wrapStyled(f.styles.warning, n.text, f.textWidth())
	}
	return wrapStyled(f.styles.accent, n.text, f.textWidth())
}

// rows shows as many of the group's settings around the current question as there is room for.
func (f *form) rows(room int) []string {
	rows := f.screen.rows
	var keyWidth, valueWidth, at int
	for i, r := range rows {
		keyWidth = max(keyWidth, len(r.key))
		if r.note != "" {
			valueWidth = max(valueWidth, lipgloss.Width(r.value))
		}
		if r.current {
			at = i
		}
	}
	from := max(0, min(at, at+1-room))
	var lines []string
	for _, r := range rows[from:min(len(rows), from+room)] {
		key := padded(r.key, keyWidth+2)
		switch {
		case r.current:
			key = f.styles.heading.Render("› " + key)
		case r.value != "":
			key = f.styles.done.Render("✓ ") + key
		default:
			key = f.styles.faint.Render("  " + key)
		}
		lines = append(lines, ansi.Truncate(key+padded(r.value, valueWidth)+"  "+f.styles.faint.Render(r.note), f.textWidth(), "…"))
	}
	return lines
}

func (f *form) question() []string {
	sc := f.screen
	lines := wrapStyled(f.styles.strong, sc.title, f.textWidth())
	if sc.advice != "" {
		lines = append(lines, wrap(advicePrefix+sc.advice, f.textWidth())...)
	}
	if len(sc.table) == 0 {
		lines = append(lines, "")
	}
	lines = append(lines, f.input.View())
	if sc.worstCaseWith != nil {
		// Its line is kept even while empty, so that the options don't jump as a number is typed.
		lines = append(lines, f.notice(sc.worstCaseWith(f.preview()))...)
	}
	if sc.problem != "" && !f.dropping {
		lines = append(lines, wrapStyled(f.styles.problem, sc.problem, f.textWidth())...)
	}
	if sc.number {
		lines = append(lines, "")
	}
	return lines
}

func (f *form) optionTexts() []string {
	var keyWidth int
	for _, o := range f.screen.options {
		keyWidth = max(keyWidth, lipgloss.Width(o.key)+2)
	}
	room := f.textWidth() - lipgloss.Width(selector)
	keyWidth = min(keyWidth, room/2)
	texts := make([]string, len(f.screen.options))
	for i, o := range f.screen.options {
		lines := prefixed(wrap(o.label, room-keyWidth), padded(o.key+" ", keyWidth), padded("", keyWidth))
		lines[0] = ansi.Truncate(lines[0], room, "…")
		texts[i] = strings.Join(lines, "\n")
	}
	return texts
}

// keyHelp is the last line, which says what the keys do.
func (f *form) keyHelp(l layout) string {
	keys := []string{"Enter accept", "Esc back", "? all answers", "Ctrl-C leave"}
	if len(f.screen.table) > 0 {
		keys[0] = "then Enter" // "Enter accept" would read as if Enter alone took the numbers
	}
	switch count := len(f.screen.options); {
	case l.listScrolls:
		return f.styles.accent.Render(fmt.Sprintf("↑↓ %d options", count)) + f.styles.faint.Render(" · "+strings.Join(keys, " · "))
	case f.screen.number && count > 0:
		keys = slices.Insert(keys, 0, "↓ or a letter picks")
	case count > 0:
		keys = slices.Insert(keys, 0, "↑↓ pick")
	}
	return f.styles.faint.Render(strings.Join(keys, " · "))
}

func wrapStyled(style lipgloss.Style, text string, width int) []string {
	lines := wrap(text, width)
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return lines
}
