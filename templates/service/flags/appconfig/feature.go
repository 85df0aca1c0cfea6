package appconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/open-feature/go-sdk/openfeature"

	"github.com/resgen/resgen/templates/service/flags"
)

// feature is a flag in the JSON format of Microsoft's feature management schema.
type feature struct {
	ID         string
	Enabled    bool // false if absent, as the schema says
	Conditions struct {
		Requirement string        `json:"requirement_type"`
		Filters     []namedFilter `json:"client_filters"`
	}
	Variants   []variant
	Allocation allocation
}

type variant struct {
	Name     string
	Value    json.RawMessage `json:"configuration_value"`
	Override string          `json:"status_override"`
}

type allocation struct {
	WhenEnabled  string `json:"default_when_enabled"`
	WhenDisabled string `json:"default_when_disabled"`
	Seed         string
	User         []struct {
		Variant string
		Users   []string
	}
	Group []struct {
		Variant string
		Groups  []string
	}
	Percentile []struct {
		Variant  string
		From, To float64
	}
}

// compile validates the whole flag once, so that evaluating it can't fail. A bool flag's value is whether the feature is on. A flag
// of any other type takes the value of the variant that is allocated.
func compile(flag flags.Declared, text string) (func(flags.Target) flags.Answer, error) {
	var f feature
	if err := json.Unmarshal([]byte(text), &f); err != nil {
		return nil, fmt.Errorf("it is not a feature flag's JSON: %w", err)
	}
	f.ID = cmp.Or(f.ID, flag.Key)
	passes, err := f.condition()
	if err != nil && f.Enabled { // a disabled flag works even if its filters are invalid
		return nil, err
	}
	values, err := f.values(flag.Type)
	if err != nil {
		return nil, err
	}
	return func(target flags.Target) flags.Answer {
		who := subjectOf(target)
		on := f.Enabled && passes(who)
		answer := flags.Answer{Variant: f.Allocation.WhenDisabled, Reason: f.reason(on)}
		if on {
			answer.Variant = f.Allocation.choose(f.ID, who)
		}
		answer.Value = values[answer.Variant]
		// A variant's status_override can't enable a disabled feature.
		if flag.Type == flags.Bool && (answer.Value == nil || !f.Enabled) {
			answer.Value = on
		}
		return answer
	}, nil
}

func (f feature) reason(on bool) openfeature.Reason {
	switch a := f.Allocation; {
	case !f.Enabled:
		return openfeature.DisabledReason
	case !on:
		return openfeature.DefaultReason
	case len(f.Conditions.Filters)+len(a.User)+len(a.Group)+len(a.Percentile) > 0:
		return openfeature.TargetingMatchReason
	default:
		return openfeature.StaticReason
	}
}

func (f feature) condition() (filter, error) {
	needsAll := strings.EqualFold(f.Conditions.Requirement, "All")
	if !needsAll && !strings.EqualFold(cmp.Or(f.Conditions.Requirement, "Any"), "Any") {
		return nil, fmt.Errorf("its requirement_type is %q; use Any or All", f.Conditions.Requirement)
	}
	var filters []filter
	for _, named := range f.Conditions.Filters {
		one, err := named.compile(f.ID)
		if err != nil {
			return nil, fmt.Errorf("its filter %q: %w", named.Name, err)
		}
		filters = append(filters, one)
	}
	return func(who subject) bool {
		if needsAll || len(filters) == 0 {
			return !slices.ContainsFunc(filters, func(passes filter) bool { return !passes(who) })
		}
		return slices.ContainsFunc(filters, func(passes filter) bool { return passes(who) })
	}, nil
}

var overrides = map[string]any{"enabled": true, "disabled": false}

// values returns each variant's value by the variant's name. The value is nil if the variant has none.
func (f feature) values(as flags.Type) (map[string]any, error) {
	if as != flags.Bool && len(f.Variants) == 0 {
		return nil, fmt.Errorf("it is only on or off; give it variants with values of type %s", as)
	}
	values := map[string]any{"": nil}
	for _, v := range f.Variants {
		var err error
		switch {
		case as == flags.Bool:
			values[v.Name] = overrides[strings.ToLower(v.Override)]
		case len(v.Value) == 0 || string(v.Value) == "null":
			values[v.Name] = nil
		default:
			if values[v.Name], err = as.FromJSON(v.Value); err != nil {
				return nil, fmt.Errorf("its variant %q: %w", v.Name, err)
			}
		}
	}
	for _, name := range f.Allocation.variants() {
		if _, exists := values[name]; !exists {
			return nil, fmt.Errorf("it allocates the variant %q, which it doesn't have; add that, or allocate another", name)
		}
	}
	return values, nil
}

func (a allocation) variants() []string {
	names := []string{a.WhenEnabled, a.WhenDisabled}
	for _, rule := range a.User {
		names = append(names, rule.Variant)
	}
	for _, rule := range a.Group {
		names = append(names, rule.Variant)
	}
	for _, rule := range a.Percentile {
		names = append(names, rule.Variant)
	}
	return names
}

func (a allocation) choose(id string, who subject) string {
	for _, rule := range a.User {
		if who.isAmong(rule.Users) {
			return rule.Variant
		}
	}
	for _, rule := range a.Group {
		if who.isInAny(rule.Groups) {
			return rule.Variant
		}
	}
	for _, rule := range a.Percentile {
		if who.fallsIn(cmp.Or(a.Seed, "allocation\n"+id), rule.From, rule.To) {
			return rule.Variant
		}
	}
	return a.WhenEnabled
}
