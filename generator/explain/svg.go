package explain

import (
	"fmt"
	"html"
	"strings"
)

// The picture's dimensions, in pixels.
const (
	pageWidth    = 900
	pageMargin   = 28
	barLeft      = 168
	barLength    = 480
	valueRight   = 740
	marginLeft   = 756
	rowHeight    = 24
	noteHeight   = 20
	barHeight    = 14
	minPartWidth = 1.5 // so that a part of one second is visible on a scale of days
	noteWidth    = 92
	// letterWidth overestimates a character's width in the legend, since text can't be measured here.
	letterWidth = 7
)

// The picture has its own background, so that it reads the same on a dark page.
const (
	textColour    = "#1f2933"
	mutedColour   = "#616e7c"
	dividerColour = "#e4e7eb"
	fitsColour    = "#18794e"
	overrunColour = "#c62828"
)

// svgFills differ in lightness too, for print and for colour-blind readers.
var svgFills = map[style]string{working: "#1f5fbf", pausing: "#f5c869", waiting: "#8fd0dc", finishing: "#9b6fcf", failed: "#b8c0c9"}

type picture struct {
	strings.Builder
	y float64 // the top of what comes next
}

// SVG draws the charts as one picture that needs no script, style sheet or particular font.
func (e Explanation) SVG() string {
	p := &picture{y: pageMargin}
	title := e.Service + ": worst cases and their limits"
	p.text(pageMargin, p.y+16, textColour, `font-size="19" font-weight="bold"`, title)
	p.y += 34
	for _, chart := range e.Charts {
		p.chart(chart)
	}
	height := p.y + pageMargin/2
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%g" viewBox="0 0 %[1]d %[2]g" role="img" `+
		`font-family="system-ui, 'Segoe UI', Helvetica, Arial, sans-serif" font-size="13">`+"\n"+
		"<title>%s</title>\n"+`<rect width="100%%" height="100%%" fill="#ffffff"/>`+"\n%s</svg>\n",
		pageWidth, height, html.EscapeString(title), p.String())
}

func (p *picture) add(format string, args ...any) { p.WriteString(fmt.Sprintf(format, args...) + "\n") }

func (p *picture) text(x, y float64, fill, attributes, text string) {
	if text != "" {
		p.add(`<text x="%g" y="%g" %s>%s</text>`, x, y, strings.TrimSpace(fmt.Sprintf("fill=%q %s", fill, attributes)), html.EscapeString(text))
	}
}

func (p *picture) chart(c Chart) {
	p.add(`<path d="M%d %gH%d" stroke=%q/>`, pageMargin, p.y+0.5, pageWidth-pageMargin, dividerColour)
	p.add(`<text x="%d" y="%g" fill=%q font-size="15" font-weight="bold">%s<tspan dx="10" fill=%q font-size="13" font-weight="normal">%s</tspan></text>`,
		pageMargin, p.y+26, textColour, html.EscapeString(c.Name), mutedColour, html.EscapeString(c.Kind))
	p.y += 38
	for _, scale := range c.Scales {
		p.scale(scale)
	}
	for _, note := range c.notes() {
		p.text(pageMargin, p.y+14, mutedColour, "", note.Label)
		for _, line := range wrap(note.Text, noteWidth) {
			p.text(barLeft, p.y+14, textColour, "", line)
			p.y += noteHeight
		}
	}
	p.y += 14
}

func (p *picture) scale(s Scale) {
	axisMax, top := s.axisMax(), p.y
	x := func(at float64) float64 { return barLeft + at/axisMax*barLength }
	for i, bar := range s.Bars {
		if i > 0 && s.Bars[i-1].Limit && !bar.Limit {
			top = p.y // a limit's guide line crosses only the bars that it bounds
		}
		middle := p.y + rowHeight/2
		value, margin := bar.text(s.Unit)
		line, marginColour := mutedColour, fitsColour
		if bar.overrun() {
			line, marginColour = overrunColour, overrunColour
		}
		p.text(pageMargin, middle+4, textColour, "", bar.Label)
		switch {
		case bar.Value == nil:
			p.text(barLeft, middle+4, mutedColour, `font-style="italic"`, unknownBar)
		case bar.Limit:
			p.add(`<path d="M%d %gH%.1fm0 -%dv%d" fill="none" stroke=%q stroke-width="1.5"/>`, barLeft, middle, x(*bar.Value), barHeight/2, barHeight, line)
			p.add(`<path d="M%.1f %gV%g" stroke=%q stroke-dasharray="2 3" opacity="0.6"/>`, x(*bar.Value), top+2, middle, line)
		}
		drawnTo := 0.0
		for _, part := range bar.Parts {
			from := max(x(part.Start), min(drawnTo, x(part.Start)+minPartWidth))
			drawnTo = max(x(part.Start+part.Length), from+minPartWidth)
			p.add(`<rect x="%.1f" y="%g" width="%.1f" height="%d" fill=%q><title>%s: %s</title></rect>`,
				from, middle-barHeight/2, drawnTo-from, barHeight, svgFills[part.style], html.EscapeString(part.Label), s.Unit.format(part.Length))
		}
		p.text(valueRight, middle+4, textColour, `text-anchor="end"`, value)
		p.text(marginLeft, middle+4, marginColour, "", margin)
		p.y += rowHeight
	}
	left := float64(barLeft)
	for _, part := range s.legend() {
		p.add(`<rect x="%g" y="%g" width="10" height="10" fill=%q/>`, left, p.y+4, svgFills[part.style])
		p.text(left+15, p.y+13, mutedColour, `font-size="12"`, part.Label)
		left += float64(28 + letterWidth*len(part.Label))
	}
	if left > barLeft {
		p.y += noteHeight
	}
	p.y += 8
}
