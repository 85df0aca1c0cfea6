package draw

import (
	"maps"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Pair is two options that occur together. An option paired with itself records that it occurred at all.
type Pair [2]string

// options lists the settings that affect a component's generated code, each as "clients.kind=http".
func options(c *spec.Component) (chosen []string) {
	for _, s := range c.Settings() {
		value := c.Text(s.Key)
		if linked := c.Linked(s.Key); s.Link != nil && linked != nil {
			value = linked.Kind().Name
		}
		if s.Link != nil || len(s.Choices) > 0 || s.Type == setting.Bool {
			chosen = append(chosen, c.Section.Key+"."+s.Key+"="+value)
		}
	}
	return chosen
}

// ShapesGo reports whether a section of resgen.yaml affects the generated Go. The others affect only checks and deployment files.
func ShapesGo(section *catalog.Section) bool {
	return section != catalog.Project && section != catalog.Deploy
}

// pairsOf pairs every option of a component with every other. It also pairs the component's kind with the project's
// kind and with its telemetry setting.
func pairsOf(c *spec.Component) (found []Pair) {
	if !ShapesGo(c.Section) {
		return nil
	}
	chosen := options(c)
	for i, a := range chosen {
		for _, b := range chosen[i:] {
			found = append(found, Pair{a, b})
		}
	}
	kind := c.Section.Key + ":" + c.Kind().Name
	return append(found,
		Pair{kind, c.Others(catalog.Project.Key)[0].Text("kind")},
		Pair{kind, c.Others(catalog.Process.Key)[0].Text("telemetry")})
}

// Pairwise greedily picks a small subset of the specs that covers every pair found in any of them.
// Each is reduced to the components that add a new pair.
func Pairwise(specs []*spec.Spec) (sample []*spec.Spec, covered map[Pair]bool) {
	uncovered := make([]map[Pair]bool, len(specs))
	for i, s := range specs {
		uncovered[i] = map[Pair]bool{}
		for _, c := range s.All() {
			for _, pair := range pairsOf(c) {
				uncovered[i][pair] = true
			}
		}
	}
	covered = map[Pair]bool{}
	for {
		most := len(slices.MaxFunc(uncovered, func(a, b map[Pair]bool) int { return len(a) - len(b) }))
		if most == 0 {
			return sample, covered
		}
		best := slices.IndexFunc(uncovered, func(left map[Pair]bool) bool { return len(left) == most })
		sample = append(sample, reduce(specs[best], covered))
		for _, left := range uncovered {
			maps.DeleteFunc(left, func(p Pair, _ bool) bool { return covered[p] })
		}
	}
}

// reduce keeps the components that have a pair not yet covered, and the components that they refer to. It adds their pairs to covered.
func reduce(s *spec.Spec, covered map[Pair]bool) *spec.Spec {
	s = s.Clone()
	linked := map[*spec.Component]bool{}
	for _, c := range slices.Backward(s.All()) { // a component refers only to earlier ones
		pairs := pairsOf(c)
		if !c.Section.Single && !linked[c] && !slices.ContainsFunc(pairs, func(p Pair) bool { return !covered[p] }) {
			s.Remove(c)
			continue
		}
		for _, pair := range pairs {
			covered[pair] = true
		}
		for _, setting := range c.Settings() {
			if setting.Link != nil {
				linked[c.Linked(setting.Key)] = true
			}
		}
	}
	return s
}
