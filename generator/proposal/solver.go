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

// choice is a number and where it comes from.
type choice struct {
	value  float64
	source string
}

// formula chooses one number. It reads those that it depends on with solver.value, and those that merely bound it with
// solver.given, which computes nothing. That keeps the formulas free of cycles.
type formula func(*solver, *spec.Component) choice

// target is one setting of one component.
type target struct {
	component *spec.Component
	key       string
}

// solver evaluates formulas on demand, so that it asks only for the facts that the open numbers depend on.
type solver struct {
	spec     *spec.Spec
	declined []string
	numbers  map[*spec.Component]*budget.Component
	// proposesFor marks the components that get a table, and renews those whose earlier proposal doesn't count as given.
	proposesFor, renews map[*spec.Component]bool

	// turnedOn lists the settings that the proposal named in its copy of the spec, to turn their features on.
	turnedOn []target

	chosen map[target]choice
	// causes holds the facts and given numbers behind each choice.
	causes map[target][]target
	// inputs lists the facts and given numbers that the running formula has read so far.
	inputs []target

	missing   []target
	conflicts []Conflict
}

func newSolver(s *spec.Spec, o Options, turnedOn []target) *solver {
	p := &solver{
		spec: s, declined: o.Declined, turnedOn: turnedOn,
		numbers: map[*spec.Component]*budget.Component{}, chosen: map[target]choice{}, causes: map[target][]target{},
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

// isOpen reports whether a setting applies and is the proposal's to choose.
func (p *solver) isOpen(c *spec.Component, key string) bool {
	value, given := c.Given(key)
	given = given && !slices.Contains(p.turnedOn, target{c, key})
	return c.Setting(key) != nil && (!given || p.renews[c] && value.Proposed()) && !slices.Contains(p.declined, c.Path(key))
}

// given returns a number that the user gave, and otherwise the fallback.
func (p *solver) given(c *spec.Component, key string, fallback float64) float64 {
	if !p.isGiven(c, key) {
		return fallback
	}
	p.inputs = append(p.inputs, target{c, key})
	return p.numbers[c].Numbers[key]
}

func (p *solver) isGiven(c *spec.Component, key string) bool {
	_, known := p.numbers[c].Numbers[key]
	return known
}

// fact returns a fact. If it is missing, fact notes that and returns a placeholder, so that all missing facts are found in one pass.
func (p *solver) fact(c *spec.Component, key string) float64 {
	if !p.isGiven(c, key) {
		p.missing = append(p.missing, target{c, key})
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

// value returns a given number, or else its formula's. So a number that is left to deploy time counts as its formula's value.
func (p *solver) value(c *spec.Component, key string) float64 {
	if p.isGiven(c, key) {
		return p.given(c, key, 0)
	}
	return p.choose(c, key).value
}

// budgetOf is a component as package budget sees it, with the values of those of the settings that have an effect.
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
	at := target{c, key}
	if _, done := p.chosen[at]; !done {
		p.chosen[at], p.causes[at] = p.withCauses(func() choice { return formulaOf(c, key)(p, c) })
	}
	p.inputs = append(p.inputs, p.causes[at]...)
	return p.chosen[at]
}

// withCauses runs part of a formula, and returns what it read instead of adding that to the formula's causes.
func (p *solver) withCauses(part func() choice) (_ choice, causes []target) {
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

// tightest returns the lowest of several limits. Only that one's facts become causes, since the others decide nothing.
func (p *solver) tightest(limits ...func() choice) choice {
	lowest, causes := choice{value: math.Inf(1)}, []target(nil)
	for _, limit := range limits {
		if chosen, read := p.withCauses(limit); chosen.value < lowest.value {
			lowest, causes = chosen, read
		}
	}
	p.inputs = append(p.inputs, causes...)
	return lowest
}

func (p *solver) causesOf(c *spec.Component, key string) []target {
	if p.isGiven(c, key) {
		return []target{{c, key}}
	}
	return p.causes[target{c, key}]
}

// conflict reports that what the running formula has read can't all hold.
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

// atMost replaces a choice with a limit that is below it.
func (c choice) atMost(limit float64, source string) choice {
	if limit < c.value {
		return choice{limit, source}
	}
	return c
}

// atLeast replaces a choice with a limit that is above it.
func (c choice) atLeast(limit float64, source string) choice {
	if limit > c.value {
		return choice{limit, source}
	}
	return c
}

// unlimited is the fallback of a limit that the user didn't give.
var unlimited = math.Inf(1)

// roundDown and roundUp give a duration two significant digits, or whole minutes or hours if it is long.
// Neither returns less than a microsecond, since most durations must be above zero.
func roundDown(duration float64) float64 { return round(duration, math.Floor, 1e-9) }
func roundUp(duration float64) float64   { return round(duration, math.Ceil, -1e-9) }

// round adds the tolerance first, so that an error in a float's last digit doesn't cost a whole step.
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
