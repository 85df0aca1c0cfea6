package prompts

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// The size of a terminal that reports none, and the width of plain mode.
const defaultWidth, defaultHeight = 80, 24

const advicePrefix = "Advice: "

// wrap breaks lines at spaces only. The terminal libraries' functions also break at hyphens, which would split nearly
// every setting's name.
func wrap(text string, width int) []string {
	var lines []string
	for paragraph := range strings.Lines(text) {
		var line string
		for word := range strings.FieldsSeq(paragraph) {
			switch {
			case line == "":
				line = word
			case ansi.StringWidth(line+" "+word) <= width:
				line += " " + word
			default:
				lines, line = append(lines, line), word
			}
		}
		lines = append(lines, line)
	}
	return strings.Split(ansi.Hardwrap(strings.Join(lines, "\n"), width, true), "\n")
}

func prefixed(lines []string, first, others string) []string {
	for i := range lines {
		lines[i], first = first+lines[i], others
	}
	return lines
}

func padded(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// columns lays cells out on a grid. A long one takes as many columns as it needs.
func columns(cells []string, width int) []string {
	const column = 25 // fits a long key with its value, and three columns fit in 80 characters
	var lines []string
	var line string
	for _, cell := range cells {
		start := (ansi.StringWidth(line)/column + 1) * column
		switch {
		case line == "":
			line = cell
		case start+ansi.StringWidth(cell) <= width:
			line = padded(line, start) + cell
		default:
			lines, line = append(lines, line), cell
		}
	}
	if line == "" {
		return nil
	}
	return strings.Split(ansi.Hardwrap(strings.Join(append(lines, line), "\n"), width, true), "\n")
}
