package explain

import (
	"math"
	"slices"
	"time"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// segment is a Part whose start isn't known yet.
type segment struct {
	label  string
	style  style
	length amount
}

// span builds a bar from consecutive segments, beginning at start. If any segment's length is unknown, the whole bar is unknown.
func span(label string, start amount, segments ...segment) Bar {
	bar, length := Bar{Label: label}, amount{known: start.known}
	for _, s := range segments {
		if s.length.value > 0 {
			bar.Parts = append(bar.Parts, Part{Label: s.label, Start: roundToNanoseconds(start.value + length.value), Length: roundToNanoseconds(s.length.value), style: s.style})
		}
		length = length.plus(s.length)
	}
	if !length.known {
		return Bar{Label: label}
	}
	bar.Value = new(roundToNanoseconds(length.value))
	return bar
}

// knownZero is the amount 0, where most bars start. The zero value of amount means unknown.
var knownZero = amount{known: true}

// roundToNanoseconds rounds to whole nanoseconds, to remove floating-point error.
func roundToNanoseconds(value float64) float64 {
	return math.Round(value*float64(time.Second)) / float64(time.Second)
}

func (b Bar) amount() amount {
	if b.Value == nil {
		return amount{}
	}
	return amount{*b.Value, true}
}

// end is where a bar stops on its scale.
func (b Bar) end() float64 {
	if len(b.Parts) > 0 {
		return b.Parts[0].Start + *b.Value
	}
	return b.amount().value
}

// The values for the mayEqual parameter of limit: whether the load must stay below the limit, or may equal it.
const below, atMost = false, true

func limit(label string, value, load amount, mayEqual bool) Bar {
	bar := Bar{Label: label, Limit: true}
	if value.known {
		bar.Value = &value.value
	}
	if value.known && load.known {
		spare := roundToNanoseconds(value.value - load.value)
		bar.Margin = &Margin{Spare: spare, Fits: spare > 0 || mayEqual && spare == 0}
	}
	return bar
}

// retrySeries describes tries with backoff between them: a call's attempts, or a message's deliveries.
type retrySeries struct {
	label, try string
	// countKey is the setting that limits the tries. uncounted is 1 if it counts only retries, and so omits the first.
	countKey  string
	uncounted float64
	worst     func(*budget.Component) (budget.WorstCase, bool)
	// timeoutKey is the setting with the timeout of one try. The rest of a try's time is spent waiting for the bulkhead or rate limit.
	timeoutKey string
}

// maxTriesDrawn bounds the size of a chart. No picture has room for more.
const maxTriesDrawn = 20

// tries returns the bar for a series' worst case, and adds the calculation as a Fact. Each backoff delay is found by comparing the
// worst case with that of one try fewer.
func (ch *chart) tries(s retrySeries) Bar {
	numbers := ch.self.Budget()
	worst, _ := s.worst(numbers)
	known := ch.allKnown(s.timeoutKey, s.countKey, setting.KeyMaxWait)
	if has(ch.self, setting.KeyMaxWait) {
		known = ch.allKnown(setting.KeyRateLimit) && known // with a rate limit, an attempt may wait max-wait twice
	}
	if worst.Tries > 1 || !ch.own(s.countKey).known {
		known = ch.allKnown(setting.KeyBackoffBase, setting.KeyBackoffMax, setting.KeyJitter) && known
	}
	if !known {
		return Bar{Label: s.label}
	}
	timeout := ch.own(s.timeoutKey)
	var segments []segment
	var before budget.WorstCase
	for try := 1.0; try <= min(worst.Tries, maxTriesDrawn); try++ {
		numbers.Numbers[s.countKey] = try - s.uncounted
		soFar, _ := s.worst(numbers)
		segments = append(segments,
			segment{"backoff", pausing, amount{seconds(soFar.Backoff - before.Backoff), true}},
			segment{"wait for a permit", waiting, amount{roundToNanoseconds(seconds(worst.EachTry) - timeout.value), true}},
			segment{s.try, working, timeout})
		before = soFar
	}
	segments = append(segments, segment{"the rest", finishing, amount{seconds(worst.Total() - before.Total()), true}})
	if worst.Tries > 1 {
		ch.addNumberFact(s.label, seconds(worst.Total()), "%s", worst)
	}
	return span(s.label, knownZero, segments...)
}

// lowestLimit returns a bar for the lowest value of a setting among components, or none if no component has the setting.
func (ch *chart) lowestLimit(components []*spec.Component, key string, load amount) []Bar {
	components = slices.DeleteFunc(components, func(c *spec.Component) bool { return !has(c, key) })
	if len(components) == 0 {
		return nil
	}
	lowest := amount{math.Inf(1), true}
	for _, c := range components {
		next := ch.number(c, key)
		lowest = amount{min(lowest.value, next.value), lowest.known && next.known}
	}
	return []Bar{limit(key, lowest, load, below)}
}

func (b Bar) overrun() bool { return b.Margin != nil && !b.Margin.Fits }

// axisMax is the value at the right end of the axis.
func (s Scale) axisMax() (axisMax float64) {
	for _, bar := range s.Bars {
		axisMax = max(axisMax, bar.end())
	}
	return axisMax
}
