package fit

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/budget"
)

// pass configures one best-first search. Each step takes a failing validation rule, and tries each setting involved at the nearest
// value that satisfies the rule. That may make another rule fail.
type pass struct {
	// ruleCost estimates the cost of fixing one failing rule. A higher value finds an answer sooner, but with larger changes.
	ruleCost float64
	// digits is how many extra decimal places a value may have, compared with a round value.
	digits int
}

var (
	quickPass = pass{ruleCost: 20}
	passes    = []pass{{ruleCost: 1.5}, quickPass, {ruleCost: 20, digits: 1}, {ruleCost: 20, digits: 9}}
)

// A pass gives up after this many runs of the rules, so that settings with no solution are reported promptly.
const trialsPerPass, trialsPerFinding = 4000, 1000

// quickComponentChecks bounds a quick pass's trials times the number of components, since each trial checks them all.
const quickComponentChecks = 100_000

type node struct {
	values   values
	broken   []budget.Finding
	priority float64
}

func (m *model) search(p pass) (values, bool) {
	m.trials = 0
	start := node{broken: m.broken(nil)}
	for _, f := range start.broken {
		if !slices.ContainsFunc(f.Settings, func(ref budget.Ref) bool { return m.byRef[ref] != nil }) {
			m.blockers = f.Settings
			return nil, false
		}
	}
	queue, seen := []node{start}, map[string]bool{m.key(nil): true}
	limit := trialsPerPass + trialsPerFinding*len(start.broken)
	if m.goal.Quick {
		limit = min(limit, quickComponentChecks/len(m.components))
	}
	for len(queue) > 0 {
		best := queue[0]
		if len(best.broken) == 0 {
			return best.values, true
		}
		if m.trials > limit {
			break
		}
		queue = queue[1:]
		for _, next := range m.moves(best.values, best.broken[0], p) {
			if key := m.key(next); !seen[key] {
				seen[key] = true
				broken := m.broken(next)
				priority := m.cost(next) + p.ruleCost*float64(len(broken))
				place := sort.Search(len(queue), func(i int) bool { return queue[i].priority > priority })
				queue = slices.Insert(queue, place, node{next, broken, priority})
			}
		}
	}
	return nil, false
}

func (m *model) key(v values) string {
	var key strings.Builder
	for i, x := range m.variables {
		if value, changed := v[x]; changed {
			fmt.Fprint(&key, i, "=", value, " ")
		}
	}
	return key.String()
}

// moves lists the ways to resolve a finding by changing one setting. If the rule adds up several settings, lowering one may not be
// enough. So moves also includes halving each of them, and a later step changes the others.
func (m *model) moves(v values, f budget.Finding, p pass) (moves []values) {
	for _, ref := range f.Settings {
		x := m.byRef[ref]
		if x == nil {
			if !slices.Contains(m.blockers, ref) {
				m.blockers = append(m.blockers, ref)
			}
			continue
		}
		above, raises := m.nearest(v, x, f, true, p)
		if raises {
			moves = append(moves, v.with(x, above))
		}
		below, lowers := m.nearest(v, x, f, false, p)
		if lowers {
			moves = append(moves, v.with(x, below))
		}
		if halves := roundValuesFrom(x.kind, v.of(x)/2, false); len(f.Settings) > 2 && len(halves) > 0 && (lowers && halves[0] > below || !lowers && !raises) {
			moves = append(moves, v.with(x, halves[0]))
		}
	}
	return moves
}

// nearest finds the closest value in one direction at which the finding is gone.
func (m *model) nearest(v values, x *variable, f budget.Finding, up bool, p pass) (float64, bool) {
	resolves := func(value float64) bool {
		return !slices.ContainsFunc(m.broken(v.with(x, value)), func(other budget.Finding) bool {
			return other.Rule == f.Rule && slices.Equal(other.Settings, f.Settings)
		})
	}
	candidates := roundValuesFrom(x.kind, v.of(x), up)
	var i int
	switch {
	case len(f.Settings) == 1 || x.ref.Section == catalog.Deploy.Key: // a range or a platform's list of values, which bisection could miss
		i = slices.IndexFunc(candidates, resolves)
	case len(candidates) == 0 || !resolves(candidates[len(candidates)-1]):
		i = -1
	default:
		i = sort.Search(len(candidates)-1, func(i int) bool { return resolves(candidates[i]) })
	}
	if i < 0 {
		return 0, false
	}
	fails, fits := v.of(x), candidates[i]
	if i > 0 {
		fails = candidates[i-1]
	}
	return refine(fails, fits, resolution(x.kind), p.digits, resolves), true
}

// refine moves from a value that passes towards one that fails, one decimal place at a time, and returns the last that passes.
func refine(fails, fits, finest float64, digits int, resolves func(float64) bool) float64 {
	step := math.Pow10(int(math.Ceil(math.Log10(math.Abs(fits - fails)))))
	for range digits {
		if step /= 10; step < finest {
			break
		}
		towards := math.Copysign(step, fails-fits)
		fits += towards * float64(sort.Search(10, func(n int) bool {
			trial := fits + towards*float64(n+1)
			return (trial-fails)*towards >= 0 || !resolves(trial)
		}))
	}
	return fits
}
