package fit

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/base/setting"
)

// valueRange is the values from first to last, in equal steps.
type valueRange struct{ first, last, step float64 }

func expand(unit float64, ranges ...valueRange) (all []float64) {
	for _, r := range ranges {
		for value := r.first; value <= r.last; value += r.step {
			all = append(all, value*unit)
		}
	}
	return all
}

var (
	roundDurations = slices.Concat(
		expand(float64(time.Millisecond), valueRange{1, 5, 1}, valueRange{10, 50, 5}, valueRange{60, 100, 10}, valueRange{150, 500, 50}, valueRange{600, 900, 100}),
		expand(float64(time.Second), valueRange{1, 4.5, 0.5}, valueRange{5, 30, 1}, valueRange{35, 60, 5}, valueRange{90, 150, 30}),
		expand(float64(time.Minute), valueRange{3, 10, 1}, valueRange{15, 60, 5}, valueRange{90, 90, 1}),
		expand(float64(time.Hour), valueRange{2, 12, 1}, valueRange{18, 48, 6}, valueRange{72, 720, 24}, valueRange{1440, 8640, 720}, valueRange{8760, 87600, 8760}))
	roundCounts = expand(1, valueRange{1, 20, 1}, valueRange{25, 100, 5}, valueRange{110, 200, 10}, valueRange{250, 1000, 50}, valueRange{1500, 10_000, 500}, valueRange{20_000, 100_000, 10_000},
		valueRange{200_000, 1_000_000, 200_000})

	// roundValues lists, in ascending order, the values of each type that a person would choose.
	roundValues = map[setting.Type][]float64{
		setting.Duration: roundDurations, setting.DurationOrZero: append([]float64{0}, roundDurations...),
		setting.Count: roundCounts, setting.CountOrZero: append([]float64{0}, roundCounts...), setting.PerPeriod: roundCounts,
		setting.Fraction: {0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9},
		setting.Cores:    append([]float64{0.01, 0.05, 0.1}, expand(1, valueRange{0.25, 4, 0.25}, valueRange{5, 64, 1})...),
		setting.Size: slices.Concat(expand(1<<10, valueRange{1, 1, 1}, valueRange{4, 16, 4}, valueRange{64, 960, 64}),
			expand(1<<20, valueRange{1, 16, 1}, valueRange{32, 224, 32}, valueRange{256, 896, 128}), expand(1<<30, valueRange{1, 8, 0.5}, valueRange{9, 64, 1})),
	}
)

// roundValuesFrom lists the round values above a value if up is set, and otherwise those below it, nearest first.
func roundValuesFrom(kind setting.Type, value float64, up bool) []float64 {
	if kind == setting.Port { // ports have no round values, so try the next port
		if up && value < math.MaxUint16 {
			return []float64{value + 1}
		}
		return nil
	}
	beyond := slices.DeleteFunc(slices.Clone(roundValues[kind]), func(round float64) bool { return round == value || round > value != up })
	if !up {
		slices.Reverse(beyond)
	}
	return beyond
}

// RoundUp returns the least round value that is at least the given one, or the value itself if it is beyond them all.
func RoundUp(kind setting.Type, value float64) float64 {
	if i, _ := slices.BinarySearch(roundValues[kind], value); i < len(roundValues[kind]) {
		return roundValues[kind][i]
	}
	return math.Ceil(value)
}

// resolution is the smallest step between values that aren't round. It is infinite for a type that has only round ones.
func resolution(kind setting.Type) float64 {
	switch kind {
	case setting.Duration, setting.DurationOrZero:
		return float64(time.Millisecond)
	case setting.Count, setting.CountOrZero:
		return 1
	}
	return math.Inf(1)
}

func format(kind setting.Type, value float64) string {
	if seconds := value / float64(time.Second); resolution(kind) == float64(time.Millisecond) && seconds > 60 && seconds < 180 && math.Mod(seconds, 60) != 0 {
		return fmt.Sprintf("%gs", seconds) // 90s reads better than 1m30s
	}
	return kind.Format(value)
}
