package fit

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// values holds the trial values that differ from the spec's.
type values map[*variable]float64

func (v values) of(x *variable) float64 {
	if value, changed := v[x]; changed {
		return value
	}
	return x.original
}

func (v values) with(x *variable, value float64) values {
	next := make(values, len(v)+1)
	maps.Copy(next, v)
	if next[x] = value; value == x.original {
		delete(next, x)
	}
	return next
}

// variable is a numeric setting that the search may change.
type variable struct {
	ref      budget.Ref
	kind     setting.Type
	original float64
	numbers  map[string]float64 // all of its component's numeric settings, which the rules read
	// least and most are the bounds that follow from slow-latency and caller-wait, or zero if there is none.
	// Crossing one has a high cost.
	least, most float64
}

// weights make it costlier to change a setting that reflects something outside the service, such as the platform's grace period. Any
// other setting has a weight of 1.
var weights = map[string]float64{
	setting.KeyKillDeadline: 3, setting.KeyDrainDelay: 3, setting.KeyRequestTimeout: 2, setting.KeyRedriveWindow: 2,
	setting.KeyMaxInFlight: 2, setting.KeyJitter: 3,
}

// workDeadlines are the timeouts of one attempt, delivery, step or run. Shortening one cuts off healthy
// work, so it is the last resort.
var workDeadlines = []string{setting.KeyAttemptTimeout, setting.KeyHandlerTimeout, setting.KeyStepTimeout, setting.KeyRunTimeout, setting.KeyTimeout}

// cost is the penalty for changing x to value: 1 for any change, plus 1 for each doubling or halving, times the setting's weight.
func (x *variable) cost(value float64) float64 {
	const shorterDeadlineWeight, distanceToZero, againstFactCost = 4, 3, 30
	distance := math.Abs(math.Log2(value / x.original))
	if value == 0 || x.original == 0 {
		distance = distanceToZero
	}
	weight := max(weights[x.ref.Key], 1)
	if value < x.original && slices.Contains(workDeadlines, x.ref.Key) {
		weight = shorterDeadlineWeight
	}
	if value < min(x.least, x.original) || x.most > 0 && value > max(x.most, x.original) {
		return againstFactCost + weight*(1+distance)
	}
	return weight * (1 + distance)
}

// model runs the validation rules on trial values, without parsing the spec again.
type model struct {
	spec       *spec.Spec
	goal       Goal
	components []budget.Component
	rules      []budget.Rule
	variables  []*variable // in the order of the components
	byRef      map[budget.Ref]*variable

	// trials counts the runs of the rules in the current pass.
	trials int
	// blockers are the settings that may not change, in the findings that the search tried to resolve.
	blockers []budget.Ref
}

func newModel(s *spec.Spec, goal Goal) *model {
	m := &model{spec: s, goal: goal, byRef: map[budget.Ref]*variable{}}
	m.components, m.rules = s.BudgetInput()
	// Sorted, so that the result doesn't depend on the order in which components were added.
	rank := func(b budget.Component) int { return slices.Index(catalog.Sections, catalog.SectionByKey(b.Section)) }
	slices.SortFunc(m.components, func(a, b budget.Component) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	m.rules = append(m.rules, s.CapacityRules()...)
	for _, b := range m.components {
		c := s.Component(budget.Ref{Section: b.Section, Name: b.Name})
		for _, declared := range c.Settings() {
			ref := RefOf(c, declared.Key)
			value, known := b.Numbers[declared.Key]
			needsMoreSettings := value == 0 && declared.Key == setting.KeyMaxRetries // turning retries on would require backoff settings too
			if known && !needsMoreSettings && goal.Movable(ref) && (s.Environment() == "" || c.CheckOverridable(declared.Key) == nil) {
				x := &variable{ref: ref, kind: declared.Type, original: value, numbers: b.Numbers}
				switch declared.Key {
				case setting.KeyAttemptTimeout:
					x.least = b.Numbers[setting.KeySlowLatency]
				case setting.KeyRequestTimeout:
					x.most = b.Numbers[setting.KeyCallerWait]
				}
				m.variables, m.byRef[ref] = append(m.variables, x), x
			}
		}
	}
	return m
}

// broken lists the required rules that the values break.
func (m *model) broken(v values) []budget.Finding {
	m.trials++
	for x, value := range v {
		x.numbers[x.ref.Key] = value
	}
	findings := budget.Check(m.components, func(budget.Ref) string { return "" }, m.rules...)
	for x := range v {
		x.numbers[x.ref.Key] = x.original
	}
	return slices.DeleteFunc(findings, func(f budget.Finding) bool { return m.spec.IsWaived(f) || !m.goal.Required(f) })
}

func (m *model) cost(v values) (total float64) {
	for _, x := range m.variables { // in a fixed order, since a sum of floats depends on it
		if value, changed := v[x]; changed {
			total += x.cost(value)
		}
	}
	return total
}

// trim undoes each change that later ones made unnecessary. It moves the others as close to their original values as it can, using
// round values that still pass.
func (m *model) trim(v values) values {
	for improved := true; improved; {
		improved = false
		for _, x := range m.variables {
			value, changed := v[x]
			if !changed {
				continue
			}
			nearer := slices.DeleteFunc(roundValuesFrom(x.kind, x.original, value > x.original), func(round float64) bool {
				return math.Abs(round-x.original) >= math.Abs(value-x.original)
			})
			for _, candidate := range append([]float64{x.original}, nearer...) {
				if trial := v.with(x, candidate); len(m.broken(trial)) == 0 {
					v, improved = trial, true
					break
				}
			}
		}
	}
	return v
}

func (m *model) changes(v values) (changes []Change) {
	for _, x := range m.variables {
		if value, changed := v[x]; changed {
			changes = append(changes, newChange(m.spec, x.ref, format(x.kind, value)))
		}
	}
	return changes
}
