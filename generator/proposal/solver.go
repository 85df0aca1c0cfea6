package proposal

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Durations are nanoseconds in a float64, as in package budget.
const (
	millisecond = float64(time.Millisecond)
	second      = float64(time.Second)
	minute      = float64(time.Minute)
	hour        = float64(time.Hour)
)

const (
	// margin is the part of an outer deadline that an inner one may use, so that the inner one ends first.
	margin = 0.9
	// headroom multiplies a slow latency or a peak load, so that a healthy service stays clear of its limits.
	headroom = 2
)

// choice is a proposed value, and the description of its source that the user sees.
type choice struct {
	value  float64
	source string
}

// formula proposes the value of one setting. It reads the settings that it is derived from with solver.value, which may run their
// formulas. It reads those that only bound it with solver.given, which runs none. That keeps the formulas free of cycles.
type formula func(*solver, *spec.Component) choice

// settingRef is one setting of one component.
type settingRef struct {
	component *spec.Component
	key       string
}

// solver evaluates formulas on demand, so that the user is asked only for the facts that the missing settings depend on. A fact is a
// setting that describes the load or the platform, such as peak-rate, and that only the user can know.
type solver struct {
	spec     *spec.Spec
	declined []string
	numbers  map[*spec.Component]*budget.Component
	// proposesFor marks the components that get a Table. renews marks those whose earlier proposed values are computed again.
	proposesFor, renews map[*spec.Component]bool

	// turnedOn lists the optional settings that the proposal added to its copy of the spec, to turn their features on.
	turnedOn []settingRef

	chosen map[settingRef]choice
	// causes holds the user's settings, facts included, that each choice was derived from.
	causes map[settingRef][]settingRef
	// inputs lists the user's settings, facts included, that the running formula has read so far.
	inputs []settingRef

	missing   []settingRef
	conflicts []Conflict
}

func newSolver(s *spec.Spec, o Options, turnedOn []settingRef) *solver {
	p := &solver{
		spec: s, declined: o.Declined, turnedOn: turnedOn,
		numbers: map[*spec.Component]*budget.Component{}, chosen: map[settingRef]choice{}, causes: map[settingRef][]settingRef{},
		proposesFor: map[*spec.Component]bool{}, renews: map[*spec.Component]bool{},
	}
	renew := slices.Clone(o.Renew)
	for _, q := range s.Missing() {
		if CanPropose(q) || q.Setting.IsFact() {
			p.proposesFor[q.Component] = true
			// A new consumer, job or saga changes the pool and the deadline that its store needs.
			renew = append(renew, q.Component.Linked(setting.KeyStore))
		}
	}
	for _, c := range s.All() {
		p.numbers[c] = c.Budget()
		for _, key := range c.GivenKeys() {
			if value, _ := c.Given(key); value.Proposed() && slices.Contains(renew, c) && formulaOf(c, key) != nil {
				p.proposesFor[c], p.renews[c] = true, true
				delete(p.numbers[c].Numbers, key)
			}
		}
	}
	return p
}

// isProposable reports whether a setting applies, and the user has neither set it nor declined it.
func (p *solver) isProposable(c *spec.Component, key string) bool {
	value, given := c.Given(key)
	given = given && !slices.Contains(p.turnedOn, settingRef{c, key})
	return c.Setting(key) != nil && (!given || p.renews[c] && value.Proposed()) && !slices.Contains(p.declined, c.Path(key))
}

// given returns a number that the user gave, and otherwise the fallback.
func (p *solver) given(c *spec.Component, key string, fallback float64) float64 {
	if !p.isGiven(c, key) {
		return fallback
	}
	p.inputs = append(p.inputs, settingRef{c, key})
	return p.numbers[c].Numbers[key]
}

func (p *solver) isGiven(c *spec.Component, key string) bool {
	_, known := p.numbers[c].Numbers[key]
	return known
}

// fact returns a fact. If it is missing, fact notes that and returns a placeholder, so that all missing facts are found in one pass.
func (p *solver) fact(c *spec.Component, key string) float64 {
	if !p.isGiven(c, key) {
		p.missing = append(p.missing, settingRef{c, key})
	}
	return p.given(c, key, second)
}

func (p *solver) latency(c *spec.Component) float64 { return p.fact(c, setting.KeySlowLatency) }

func (p *solver) outage() float64 { return p.fact(p.spec.Process, setting.KeyOutage) }

// rate is a component's own peak rate, or else the service's.
func (p *solver) rate(c *spec.Component) float64 {
	if p.isGiven(c, setting.KeyPeakRate) {
		return p.fact(c, setting.KeyPeakRate)
	}
	return p.fact(p.spec.Process, setting.KeyPeakRate)
}

// value returns the user's value, or else the formula's. So a setting that is left to deploy time counts as its formula's value.
func (p *solver) value(c *spec.Component, key string) float64 {
	if p.isGiven(c, key) {
		return p.given(c, key, 0)
	}
	return p.choose(c, key).value
}

// budgetOf converts a component for package budget's worst-case calculations. It fills in those of the keys that apply to it.
func (p *solver) budgetOf(c *spec.Component, keys ...string) *budget.Component {
	b := &budget.Component{Section: c.Section.Key, Numbers: map[string]float64{}, Choices: p.numbers[c].Choices}
	for _, key := range keys {
		if s := c.Setting(key); s != nil && (s.NeededWhen == "" || p.value(c, s.NeededWhen) > 0) {
			b.Numbers[key] = p.value(c, key)
		}
	}
	return b
}

func (p *solver) choose(c *spec.Component, key string) choice {
	at := settingRef{c, key}
	if _, done := p.chosen[at]; !done {
		p.chosen[at], p.causes[at] = p.withCauses(func() choice { return formulaOf(c, key)(p, c) })
	}
	p.inputs = append(p.inputs, p.causes[at]...)
	return p.chosen[at]
}

// withCauses runs part of a formula, and returns the settings that it read instead of adding them to inputs.
func (p *solver) withCauses(part func() choice) (_ choice, causes []settingRef) {
	outer := p.inputs
	p.inputs = nil
	chosen := part()
	for _, cause := range p.inputs {
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	p.inputs = outer
	return chosen, causes
}

// tightest returns the lowest of several limits. Only the settings that this one read are added to inputs,
// since the others had no effect.
func (p *solver) tightest(limits ...func() choice) choice {
	lowest, causes := choice{value: math.Inf(1)}, []settingRef(nil)
	for _, limit := range limits {
		if chosen, read := p.withCauses(limit); chosen.value < lowest.value {
			lowest, causes = chosen, read
		}
	}
	p.inputs = append(p.inputs, causes...)
	return lowest
}

func (p *solver) causesOf(c *spec.Component, key string) []settingRef {
	if p.isGiven(c, key) {
		return []settingRef{{c, key}}
	}
	return p.causes[settingRef{c, key}]
}

// conflict records a Conflict between the settings that the running formula has read.
func (p *solver) conflict(format string, args ...any) {
	p.report(p.inputs, fmt.Sprintf(format, args...))
}

// in lists the components of some sections.
func (p *solver) in(sections ...*catalog.Section) (components []*spec.Component) {
	for _, section := range sections {
		components = append(components, p.spec.In(section)...)
	}
	return components
}

func (p *solver) backgroundWork() []*spec.Component {
	return p.in(catalog.Consumers, catalog.Webhooks, catalog.Jobs, catalog.Sagas)
}

// atMost returns the limit, with its source, if that is below c. Otherwise it returns c.
func (c choice) atMost(limit float64, source string) choice {
	if limit < c.value {
		return choice{limit, source}
	}
	return c
}

// atLeast returns the limit, with its source, if that is above c. Otherwise it returns c.
func (c choice) atLeast(limit float64, source string) choice {
	if limit > c.value {
		return choice{limit, source}
	}
	return c
}

// unlimited stands for a limit that the user didn't set.
var unlimited = math.Inf(1)

// roundDown and roundUp give a duration two significant digits, or whole minutes or hours if it is long.
// Neither returns less than a microsecond, since most durations must be above zero.
func roundDown(duration float64) float64 { return round(duration, math.Floor, 1e-9) }
func roundUp(duration float64) float64   { return round(duration, math.Ceil, -1e-9) }

// round adds the tolerance before rounding, so that floating-point error doesn't move the result by a whole step.
func round(duration float64, toWhole func(float64) float64, tolerance float64) float64 {
	duration = max(duration, float64(time.Microsecond))
	step := math.Pow(10, math.Floor(math.Log10(duration))-1)
	switch {
	case math.IsInf(duration, 1):
		return duration
	case duration >= 10*hour:
		step = hour
	case duration >= 10*minute:
		step = minute
	}
	return toWhole(duration/step+tolerance) * step
}

// inProgress is Little's law: how many things are in progress at a rate per second, if each takes the duration.
func inProgress(rate, duration float64) float64 { return max(1, math.Ceil(rate*duration/second-1e-9)) }

func aboveLatency(latency float64) choice {
	return choice{roundUp(headroom * latency), "2 x slow-latency"}
}

func show(duration float64) string { return setting.FormatDuration(duration) }
