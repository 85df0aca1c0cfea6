package prompts

import (
	"cmp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/resgen/resgen/generator/proposal"
)

// ProposalText lays out a proposal's tables for a terminal of the usual width, each under its component's name.
func ProposalText(p proposal.Proposal) string {
	var text strings.Builder
	for _, table := range p.Tables {
		text.WriteString("\nProposed for " + table.Component.String() + ":\n")
		for _, line := range tableLines(table.Rows, defaultWidth-2) {
			text.WriteString("  " + line + "\n")
		}
	}
	return text.String()
}

// tableLines returns a heading and the rows. Text that is too long for the source or effect column wraps within that column.
func tableLines(rows []proposal.Row, width int) []string {
	const gap = 2
	cells := [][4]string{{"setting", "value", "source", "effect"}}
	for _, row := range rows {
		value := cmp.Or(row.Value, "unset")
		if row.Was != "" {
			value += " (was " + row.Was + ")"
		}
		cells = append(cells, [4]string{row.Key, value, row.Source, row.Effect})
	}
	var widths [4]int
	for _, row := range cells {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(cell))
		}
	}
	// The first column is followed by one space, since its longest key is usually far longer than the others.
	keyWidth, valueWidth := widths[0]+1, widths[1]+gap
	if keyWidth+valueWidth+widths[2]+gap+widths[3] == width+1 {
		valueWidth-- // one space less is easier to read than a wrapped row
	}
	room := max(width-keyWidth-valueWidth-gap, 2*len("source"))
	sourceWidth := min(widths[2], max(room/2, room-widths[3]))

	var lines []string
	for _, row := range cells {
		sources, effects := wrap(row[2], sourceWidth), wrap(row[3], room-sourceWidth)
		start := padded(row[0], keyWidth) + padded(row[1], valueWidth)
		for i := range max(len(sources), len(effects)) {
			line := start + padded(lineAt(sources, i), sourceWidth+gap) + lineAt(effects, i)
			lines, start = append(lines, strings.TrimRight(line, " ")), padded("", keyWidth+valueWidth)
		}
	}
	return lines
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}
