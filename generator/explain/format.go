package explain

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/setting"
)

// format formats a value for a chart's column. A long duration is rounded up, since it is a worst case.
func (u Unit) format(value float64) string { return u.rounded(value, math.Ceil) }

func (u Unit) rounded(value float64, round func(float64) float64) string {
	const hundredths = 100
	switch {
	case u == Seconds:
		step := precisionFor(value)
		return setting.FormatDuration(round(math.Round(value*float64(time.Second))/step) * step)
	case u == PerSecond && value > 0 && value < 1:
		return decimal(math.Round(value*time.Hour.Seconds()*hundredths)/hundredths) + "/h"
	case u == PerSecond:
		return decimal(math.Round(value*hundredths)/hundredths) + "/s"
	default:
		return decimal(value)
	}
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func pluralize(count float64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return decimal(count) + " " + noun + "s"
}

// precisionFor returns the precision, in nanoseconds, to which a duration of this size is shown.
func precisionFor(seconds float64) float64 {
	step := time.Nanosecond
	for _, size := range []struct{ from, step time.Duration }{
		{time.Millisecond, time.Microsecond}, {time.Second, time.Millisecond}, {time.Minute, 10 * time.Millisecond},
		{10 * time.Minute, time.Second}, {10 * time.Hour, time.Minute}, {1000 * time.Hour, time.Hour},
	} {
		if seconds >= size.from.Seconds() {
			step = size.step
		}
	}
	return float64(step)
}

// text returns the figures that are printed beside a bar.
func (b Bar) text(unit Unit) (value, margin string) {
	if b.Value == nil {
		return "", ""
	}
	switch value = unit.format(*b.Value); {
	case b.Margin == nil:
		return value, ""
	case b.Margin.Spare < 0:
		return value, unit.format(-b.Margin.Spare) + " short"
	case b.Margin.Spare == 0 && b.Margin.Fits:
		return value, "just fits"
	case b.Margin.Spare == 0:
		return value, "no room"
	default:
		return value, unit.rounded(b.Margin.Spare, math.Floor) + " spare"
	}
}

// legend returns one part for each distinct label. It skips bars with a single part, which the bar's own label describes.
func (s Scale) legend() []Part {
	var parts []Part
	for _, bar := range s.Bars {
		for _, part := range bar.Parts {
			if len(bar.Parts) > 1 && !slices.ContainsFunc(parts, func(other Part) bool { return other.Label == part.Label }) {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

const unknownBar = "left to deploy time"

// notes returns a chart's Facts, plus one that lists the deploy-time variables that kept something from being drawn.
func (c Chart) notes() []Fact {
	if len(c.Deferred) == 0 {
		return c.Facts
	}
	return append(slices.Clone(c.Facts), Fact{Label: "not yet known", Text: strings.Join(c.Deferred, ", ") + "; pass --env-file to draw a deployment's values"})
}

// wrap breaks text at spaces only, so that a flag or a setting stays whole.
func wrap(text string, width int) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < width {
			lines[last] += " " + word
			continue
		}
		for piece := range slices.Chunk([]rune(word), width) {
			lines = append(lines, string(piece))
		}
	}
	return lines
}
