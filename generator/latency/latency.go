// Package latency computes a percentile of the user's measured latencies, which resgen suggests as the timeout of one attempt.
package latency

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/templates/base/setting"
)

// Percentile is a percentile such as p99.9. It is stored as an integer, since in floating point 99.9% of 1000
// samples rounds up to all 1000.
type Percentile struct {
	text  string
	share int64 // in millionths of a percent
}

// hundredPercent is 100% in millionths of a percent, which is the finest precision that percentileShape allows.
const hundredPercent = 100_000_000

func (p Percentile) String() string { return "p" + p.text }

var percentileShape = lazyregexp.New(`^[pP]?([0-9]{1,3}(?:\.[0-9]{1,6})?) ?%?$`)

// ParsePercentile reads 99, p99, 99.9 or 99%.
func ParsePercentile(text string) (Percentile, error) {
	const remedy = "give a percentage from 50 to below 100; the rest of the healthy attempts will time out"
	if strings.TrimSpace(text) == "" {
		return Percentile{}, errors.New("is missing; " + remedy)
	}
	match := percentileShape.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return Percentile{}, fmt.Errorf("%q is not a percentile; %s", text, remedy)
	}
	percent, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only decimals
	if percent < 50 || percent >= 100 {
		return Percentile{}, fmt.Errorf("%q is out of range; %s", text, remedy)
	}
	return Percentile{text: match[1], share: int64(math.Round(percent * hundredPercent / 100))}, nil
}

// rank is the percentile's place among sorted samples, from 1, by the nearest-rank method.
func (p Percentile) rank(samples int) int { return divideUp(p.share*int64(samples), hundredPercent) }

// samplesFor returns the sample size at which this many samples lie above the percentile.
func (p Percentile) samplesFor(above int) int {
	return divideUp(int64(above)*hundredPercent, hundredPercent-p.share)
}

func divideUp(a, b int64) int { return int((a + b - 1) / b) }

// Result is a measured percentile.
type Result struct {
	// Value is a duration, and Source says how it was found, for the manifest to record.
	Value, Source string
	// Cautions are warnings about its reliability.
	Cautions []string
}

// minTailSamples is how many samples must lie above a percentile before a few outliers stop deciding it.
const minTailSamples = 10

// Measure reads a file of latencies. It refuses one so short that the percentile would just be the slowest sample.
func Measure(file string, format Format, p Percentile) (Result, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return Result{}, fmt.Errorf("can't be read (%w); check the path", errors.Unwrap(err))
	}
	samples, blanks, err := read(data, format)
	if err != nil {
		return Result{}, err
	}
	if least := p.samplesFor(1); len(samples) < least {
		return Result{}, fmt.Errorf("%s needs at least %s samples, and this has %s; measure more, or choose a lower percentile",
			p, count(least), count(len(samples)))
	}
	slices.Sort(samples)
	value := samples[p.rank(len(samples))-1]
	if value == 0 {
		return Result{}, fmt.Errorf("%s is zero, which would let no attempt through; measure in a finer unit", p)
	}
	name := filepath.Base(file)
	result := Result{
		Value:  setting.FormatDuration(float64(roundUp(value))),
		Source: fmt.Sprintf("%s of %s samples in %s", p, count(len(samples)), name),
	}
	if steady := p.samplesFor(minTailSamples); len(samples) < steady {
		result.Cautions = append(result.Cautions, fmt.Sprintf("%s rests on its %d slowest; %s samples or more would give a steadier figure",
			result.Source, len(samples)-p.rank(len(samples))+1, count(steady)))
	}
	if blanks > 0 {
		result.Cautions = append(result.Cautions, fmt.Sprintf(
			"rows of %s with no latency were left out (%s); if those are calls that timed out, the true %s is higher", name, count(blanks), p))
	}
	return result, nil
}

func count(n int) string { return humanize.Comma(int64(n)) }

// roundUp keeps three significant digits, which is more precision than a measured tail has.
func roundUp(d time.Duration) time.Duration {
	step := time.Nanosecond
	for d/step >= 1000 {
		step *= 10
	}
	return (d + step - 1) / step * step
}
