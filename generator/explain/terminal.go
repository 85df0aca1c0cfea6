package explain

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// The terminal's columns, which add up to width with an indent of two and a space between each.
const (
	width       = 80
	labelWidth  = 17
	barWidth    = 34
	valueWidth  = 9
	marginWidth = 15
	textIndent  = 2 + labelWidth + 1
)

// The codes of Select Graphic Rendition, from ECMA-48. The terminal's theme picks the colours.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	blue   = "34"
	purple = "35"
	cyan   = "36"
)

var terminalStyles = map[style]struct{ glyph, colour string }{
	working: {"█", blue}, pausing: {"░", yellow}, waiting: {"▒", cyan}, finishing: {"▓", purple}, failed: {"▄", faint},
}

type terminal struct {
	strings.Builder
	colour bool
}

// Text draws the charts in 80 columns. They are complete without colour, since shading and labels carry the same information.
func (e Explanation) Text(colour bool) string {
	t := &terminal{colour: colour}
	for i, chart := range e.Charts {
		if i > 0 {
			t.line("")
		}
		if heading := chart.Name + "  " + chart.Kind; len(heading) <= width {
			t.line(t.paint(bold, chart.Name) + "  " + t.paint(faint, chart.Kind))
		} else {
			t.line(t.paint(bold, chart.Name))
		}
		for _, scale := range chart.Scales {
			t.scale(scale)
			t.line("")
		}
		for _, note := range chart.notes() {
			label := note.Label
			for _, line := range wrap(note.Text, width-textIndent) {
				t.line(fmt.Sprintf("  %-*s %s", labelWidth, label, line))
				label = ""
			}
		}
	}
	return strings.ReplaceAll(strings.TrimRight(t.String(), "\n"), "\n\n\n", "\n\n") + "\n"
}

func (t *terminal) line(text string) { t.WriteString(strings.TrimRight(text, " ") + "\n") }

func (t *terminal) paint(code, text string) string {
	if !t.colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (t *terminal) scale(s Scale) {
	for _, bar := range s.Bars {
		drawn, cells := t.bar(bar, s.axisMax())
		value, margin := bar.text(s.Unit)
		colour := green
		if bar.overrun() {
			colour, margin = red, margin+"!"
		}
		row := fmt.Sprintf("  %-*s %s%*s %*s", labelWidth, bar.Label, drawn, barWidth-cells, "", valueWidth, value)
		if max(len(value), valueWidth)+len(margin) > valueWidth+marginWidth {
			t.line(row)
			row = strings.Repeat(" ", width-len(margin)-1)
		}
		t.line(row + " " + t.paint(colour, margin))
	}
	row, used := "", 0
	for _, part := range s.legend() {
		entry := utf8.RuneCountInString("█ " + part.Label)
		if used+entry > width-textIndent {
			t.line(strings.Repeat(" ", textIndent) + row)
			row, used = "", 0
		}
		appearance := terminalStyles[part.style]
		row, used = row+t.paint(appearance.colour, appearance.glyph)+" "+t.paint(faint, part.Label)+"  ", used+entry+2
	}
	if row != "" {
		t.line(strings.Repeat(" ", textIndent) + row)
	}
}

// bar returns a bar's text, and how many cells that fills.
func (t *terminal) bar(b Bar, axisMax float64) (string, int) {
	if b.Value == nil {
		return t.paint(faint, unknownBar), len(unknownBar)
	}
	if *b.Value == 0 {
		return "", 0
	}
	cell := func(at float64) int { return int(math.Round(at / axisMax * barWidth)) }
	end := max(cell(b.end()), 1)
	if b.Limit {
		colour := faint
		if b.overrun() {
			colour = red
		}
		return t.paint(colour, strings.Repeat("─", end-1)+"┤"), end
	}
	from := min(cell(b.Parts[0].Start), end-1)
	drawn := strings.Repeat(" ", from)
	for i, cells := range allocateCells(b.Parts, end-from) {
		appearance := terminalStyles[b.Parts[i].style]
		drawn += t.paint(appearance.colour, strings.Repeat(appearance.glyph, cells))
	}
	return drawn, end
}

// allocateCells divides cells among parts in proportion to their lengths. If there are enough cells, every part gets one.
func allocateCells(parts []Part, cells int) []int {
	var total float64
	for _, part := range parts {
		total += part.Length
	}
	shares := make([]int, len(parts))
	if len(parts) <= cells {
		shares, cells = slices.Repeat([]int{1}, len(parts)), cells-len(parts)
	}
	perCell := total / float64(cells+len(parts)*shares[0])
	shortfall := func(i int) float64 { return parts[i].Length - float64(shares[i])*perCell }
	for range cells {
		largest := 0
		for i := range parts {
			if shortfall(i) > shortfall(largest) {
				largest = i
			}
		}
		shares[largest]++
	}
	return shares
}
