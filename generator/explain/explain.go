// Package explain works out the worst cases that a service's timeouts, retries and limits add up to, and charts
// them for a terminal or as SVG.
//
// It uses the same calculations as the validation rules in package budget, so a chart can't disagree with those rules.
package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Explanation is the charts of a service, or of one part of it.
type Explanation struct {
	Service string  `json:"service"`
	Charts  []Chart `json:"charts"`
}

// Chart explains one component, or the shutdown.
type Chart struct {
	Section string `json:"section"`
	Name    string `json:"name"`
	// Kind is the text for the heading, such as "http client".
	Kind   string  `json:"kind"`
	Scales []Scale `json:"scales"`
	Facts  []Fact  `json:"facts"`
	// Failures holds simulated results at several failure rates. It is set only for a client whose retries and
	// breaker run in the process.
	Failures []Failure `json:"failures,omitempty"`
	// Deferred lists the environment variables whose values are set at deploy time. Anything that depends on one isn't drawn.
	Deferred []string `json:"deferred"`
}

// Scale is a group of bars that share one axis.
type Scale struct {
	Unit Unit  `json:"unit"`
	Bars []Bar `json:"bars"`
}

// Unit is what a scale's numbers count.
type Unit string

// The units.
const (
	Seconds   Unit = "seconds"
	PerSecond Unit = "per-second"
	Count     Unit = "count"
)

// Bar is something that takes time or capacity, or a limit on that.
type Bar struct {
	Label string `json:"label"`
	// Value is nil while it depends on a value that is left to deploy time.
	Value *float64 `json:"value"`
	// Parts is empty for a limit.
	Parts []Part `json:"parts,omitempty"`
	Limit bool   `json:"limit"`
	// Margin is nil for a limit if the value that it bounds is unknown.
	Margin *Margin `json:"margin,omitempty"`
}

// Part is a segment of a bar.
type Part struct {
	Label  string  `json:"label"`
	Start  float64 `json:"start"`
	Length float64 `json:"length"`
	style  style
}

// Margin is the distance between a limit and the load that it bounds.
type Margin struct {
	// Spare is negative if the limit is overrun.
	Spare float64 `json:"spare"`
	Fits  bool    `json:"fits"`
}

// Fact is a result that is shown as a sentence instead of a bar.
type Fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
	// Value is the sentence's main number, where it has one.
	Value *float64 `json:"value,omitempty"`
}

// style tells the parts of a bar apart, by shade as well as by colour.
type style int

const (
	working style = iota
	pausing
	waiting
	finishing
	failed
)

// Shutdown names the chart of the process, which isn't a component.
const Shutdown = "shutdown"

var chartBuilders = map[string]func(*chart){
	budget.Clients:     (*chart).calls,
	budget.Publishers:  (*chart).calls,
	budget.Consumers:   (*chart).deliveries,
	budget.Webhooks:    (*chart).deliveries,
	budget.Jobs:        (*chart).runs,
	budget.Sagas:       (*chart).runs,
	budget.Routes:      (*chart).route,
	budget.Idempotency: (*chart).idempotentRequests,
}

// Names lists the names that Service accepts.
func Names(s *spec.Spec) []string {
	var all []string
	for _, c := range s.All() {
		if chartBuilders[c.Section.Key] != nil {
			all = append(all, c.Name)
		}
	}
	return append(all, Shutdown)
}

// Service returns the charts of a valid spec: all of them if name is empty, and otherwise the named one.
func Service(s *spec.Spec, name string) (Explanation, error) {
	e := Explanation{Service: s.Name()}
	replicas, simulated := s.MaxReplicas(), map[model][]Failure{}
	add := func(c *spec.Component, fill func(*chart)) {
		ch := &chart{spec: s, self: c, replicas: replicas, simulated: simulated, Chart: Chart{
			Section: c.Section.Key, Name: c.Name, Kind: strings.TrimSpace(c.Text(c.Section.KindKey) + " " + c.Section.Noun),
			Scales: []Scale{}, Facts: []Fact{}, Deferred: []string{},
		}}
		fill(ch)
		ch.alerts()
		slices.Sort(ch.Deferred)
		e.Charts = append(e.Charts, ch.Chart)
	}
	picked := s.Find(name)
	for _, c := range s.All() {
		if fill := chartBuilders[c.Section.Key]; fill != nil && (name == "" || c == picked) {
			add(c, fill)
		}
	}
	if name == "" || strings.EqualFold(name, Shutdown) || strings.EqualFold(name, budget.Process) {
		add(s.Process, (*chart).shutdown)
	}
	switch {
	case len(e.Charts) > 0:
		return e, nil
	case picked != nil:
		return e, fmt.Errorf("%s has no chart of its own; use one of %s", picked, strings.Join(Names(s), ", "))
	default:
		return e, fmt.Errorf("there is no component %q; %s", name, names.Hint(name, Names(s)))
	}
}

// chart builds a Chart.
type chart struct {
	Chart
	spec     *spec.Spec
	self     *spec.Component
	replicas spec.Replicas
	// simulated caches simulation results across a service's charts, since many clients have the same settings.
	simulated map[model][]Failure
}

// amount is a number in a scale's unit, which may be unknown.
type amount struct {
	value float64
	known bool
}

func (a amount) plus(b amount) amount { return amount{a.value + b.value, a.known && b.known} }

func (a amount) max(b amount) amount { return amount{max(a.value, b.value), a.known && b.known} }

// has reports whether a setting applies and is set, even if only to a value that is supplied at deploy time.
func has(c *spec.Component, key string) bool { return c.Setting(key) != nil && c.Text(key) != "" }

// number returns a setting's value, with durations in seconds. A value that is needed but set at deploy time is unknown, and is added
// to Deferred. An absent setting is a known zero.
func (ch *chart) number(c *spec.Component, key string) amount {
	if !has(c, key) {
		return amount{known: true}
	}
	if c.Text(key) == catalog.Deferred {
		needed := slices.Contains(c.Deferred(), key)
		if needed && !slices.Contains(ch.Deferred, c.Variable(key)) {
			ch.Deferred = append(ch.Deferred, c.Variable(key))
		}
		return amount{known: !needed}
	}
	kind := c.Setting(key).Type
	parsed, _ := kind.Parse(c.Text(key)) // Text is empty unless it parses
	if kind == setting.Duration || kind == setting.DurationOrZero {
		return amount{seconds(parsed.Number), true}
	}
	return amount{parsed.Number, true}
}

func (ch *chart) own(key string) amount { return ch.number(ch.self, key) }

// allKnown reports whether all of these settings have known values. It adds every unknown one to Deferred, not only the first.
func (ch *chart) allKnown(keys ...string) bool {
	known := true
	for _, key := range keys {
		known = ch.own(key).known && known
	}
	return known
}

func seconds(nanoseconds float64) float64 { return nanoseconds / float64(time.Second) }

func (ch *chart) draw(unit Unit, bars ...Bar) {
	ch.Scales = append(ch.Scales, Scale{Unit: unit, Bars: bars})
}

func (ch *chart) addFact(label, format string, args ...any) {
	ch.Facts = append(ch.Facts, Fact{Label: label, Text: fmt.Sprintf(format, args...)})
}

func (ch *chart) addNumberFact(label string, value float64, format string, args ...any) {
	ch.Facts = append(ch.Facts, Fact{Label: label, Text: fmt.Sprintf(format, args...), Value: &value})
}
