package latency

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/resgen/resgen/generator/lazyregexp"
)

// unitNamed returns zero if the word isn't a unit.
func unitNamed(word string) time.Duration {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "ns", "nanos", "nanoseconds":
		return time.Nanosecond
	case "us", "µs", "μs", "usec", "micros", "microseconds":
		return time.Microsecond
	case "ms", "msec", "millis", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "seconds":
		return time.Second
	}
	return 0
}

var (
	// headingUnit finds the ms of latency_ms, "Latency (ms)" and latencyMs.
	headingUnit = lazyregexp.New(`([A-Zµμ]?[a-zµμ]+|[A-Z]+)[)\]]?$`)
	quantity    = lazyregexp.New(`^\+?([0-9.,]+(?:[eE][-+]?[0-9]+)?) *(\pL*)$`)

	groupedThousands = lazyregexp.New(`^[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?$`)
	groupedByPoints  = lazyregexp.New(`^[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?$`)
	groupedBySpaces  = lazyregexp.New(`^[1-9][0-9]{0,2}( [0-9]{3})+([.,][0-9]+)?$`)
)

// maxLatency rejects implausible samples, such as those from a timestamp column or with the wrong unit.
const maxLatency = 24 * time.Hour

func durations(cells []cell, heading, unitFlag string) ([]time.Duration, error) {
	var fromHeading time.Duration
	if match := headingUnit.FindStringSubmatch(heading); match != nil {
		fromHeading = unitNamed(match[1])
	}
	fromFlag := unitNamed(unitFlag)
	switch {
	case unitFlag != "" && fromFlag == 0:
		return nil, fmt.Errorf("%q is not a unit; give --latency-unit ns, us, ms or s", unitFlag)
	case fromFlag != 0 && fromHeading != 0 && fromFlag != fromHeading:
		return nil, fmt.Errorf("the heading %q names a different unit from --latency-unit %s; correct one of them", heading, unitFlag)
	}
	for i, c := range cells {
		if c.fromCSV && groupedBySpaces.MatchString(c.text) {
			cells[i].text = strings.ReplaceAll(c.text, " ", "")
		}
	}
	plain, err := numberStyle(cells)
	if err != nil {
		return nil, err
	}
	samples := make([]time.Duration, len(cells))
	for i, c := range cells {
		if samples[i], err = duration(plain.Replace(c.text), cmp.Or(fromFlag, fromHeading)); err != nil {
			return nil, fmt.Errorf("line %d: %q %w", c.line, truncate(c.text), err)
		}
	}
	return samples, nil
}

// numberStyle decides, once for the whole file, whether commas are decimal separators or thousands separators. The replacer that it
// returns rewrites a number with a decimal point and no grouping.
func numberStyle(cells []cell) (*strings.Replacer, error) {
	var withComma []cell
	var hasPoint, hasDecimalPoint, hasDecimalComma, hasBoth bool
	for _, c := range cells {
		match := quantity.FindStringSubmatch(c.text)
		if match == nil {
			continue
		}
		point := strings.Contains(match[1], ".")
		hasPoint, hasDecimalPoint = hasPoint || point, hasDecimalPoint || point && !groupedByPoints.MatchString(match[1])
		if strings.Contains(match[1], ",") {
			withComma, hasBoth = append(withComma, c), hasBoth || point
			hasDecimalComma = hasDecimalComma || !groupedThousands.MatchString(match[1])
		}
	}
	// Two columns of whole numbers look just like decimal commas. A unit, or a row without a comma, tells them apart.
	couldBeColumns := len(withComma) == len(cells) && !slices.ContainsFunc(cells, func(c cell) bool { return c.fromCSV || hasUnit(c.text) })
	switch {
	case len(withComma) == 0 || hasPoint && !hasDecimalComma && !couldBeColumns:
		return strings.NewReplacer(",", ""), nil
	case hasDecimalComma && (!hasPoint || hasBoth && !hasDecimalPoint) && !couldBeColumns:
		return strings.NewReplacer(".", "", ",", "."), nil
	}
	return nil, fmt.Errorf("line %d: the comma in %q could be decimal, group thousands or separate columns; "+
		"write numbers with a decimal point and no grouping, or add a heading and name it with --latency-column", withComma[0].line, withComma[0].text)
}

func hasUnit(text string) bool { return strings.TrimRight(text, "0123456789") == text }

func duration(text string, bareUnit time.Duration) (time.Duration, error) {
	nanoseconds := -1.0
	if parsed, err := time.ParseDuration(text); err == nil {
		nanoseconds = float64(parsed)
	} else if match := quantity.FindStringSubmatch(text); match != nil {
		unit := unitNamed(match[2])
		if match[2] == "" {
			if unit = bareUnit; unit == 0 {
				return 0, errors.New("has no unit; give one with --latency-unit")
			}
		}
		if number, err := strconv.ParseFloat(match[1], 64); err == nil && unit != 0 {
			nanoseconds = math.Round(number * float64(unit))
		}
	}
	switch {
	case nanoseconds < 0:
		return 0, errors.New("is not a latency; correct or remove the line, or for CSV name a column with --latency-column")
	case nanoseconds > float64(maxLatency):
		return 0, errors.New("is more than a day; check the column and the unit")
	}
	return time.Duration(nanoseconds), nil
}
