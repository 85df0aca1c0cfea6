package servicetest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/resgen/resgen/templates/base/envconfig"
	"github.com/resgen/resgen/templates/base/setting"
)

// samples holds, for each type, one valid value and those that are zero, negative, unitless or malformed.
// Free text has no entry; see texts. The feature flag types, "integer" and "decimal", are written as literals, because only
// projects with flags have their constants.
var samples = map[setting.Type]struct {
	valid   string
	invalid []string
}{
	setting.Duration:       {"1s", []string{"0", "0s", "-1s", "5"}},
	setting.DurationOrZero: {"0s", []string{"-1s", "5"}},
	setting.Count:          {"1", []string{"0", "-1", "2.5"}},
	setting.CountOrZero:    {"0", []string{"-1", "2.5"}},
	setting.Size:           {"1KiB", []string{"0", "0B", "-1KiB", "5"}},
	setting.Fraction:       {"0.5", []string{"0", "-0.5", "1", "0,5"}},
	setting.Port:           {"1", []string{"0", "-1", "65536"}},
	setting.PerPeriod:      {"1/s", []string{"0/s", "-1/s", "5"}},
	"integer":              {"-1", []string{"2.5", "ten"}},
	"decimal":              {"-0.5", []string{"0,5", "NaN"}},
	setting.Bool:           {"true", []string{"perhaps"}},
	setting.Name:           {"name", []string{"two words"}},
}

// texts has a valid value for each kind of free text: anything at all, a cron expression, a time zone.
var texts = []string{"text-for-a-test", "@daily", "UTC"}

// Config checks that each environment variable in the table is loaded into a field. A value that is empty, zero, negative or
// without its unit must be refused with an error that names the variable. Config reads no env file, so the result doesn't depend on
// the project's own values.
func Config(t *testing.T, table []envconfig.Component) {
	if len(table) == 0 {
		t.Fatal("the table is empty")
	}
	for _, c := range table {
		for _, v := range c.Variables {
			t.Run(v.Name, func(t *testing.T) {
				sample := samples[v.Type]
				invalid := slices.Clone(sample.invalid)
				if !v.Optional && v.NeededWhen == "" {
					invalid = append(invalid, "", " ")
				}
				for _, value := range invalid {
					if problem := problemWith(c, v, value); !strings.Contains(problem, v.Name) {
						t.Errorf("%q wasn't refused by name", value)
					}
				}
				// With no sample, an optional variable is left blank and a required one gets the first text that suits it.
				if sample.valid == "" && !v.Optional {
					sample.valid = texts[max(0, slices.IndexFunc(texts, func(text string) bool { return problemWith(c, v, text) == "" }))]
				}
				if problem := problemWith(c, v, sample.valid); problem != "" {
					t.Errorf("%q was refused: %s", sample.valid, problem)
				}
			})
		}
	}
}

// problemWith loads only this variable, and returns the error text about it, or "". It ignores the validation rules that compare
// one setting with another.
func problemWith(c envconfig.Component, v envconfig.Variable, value string) string {
	_, err := envconfig.Load(map[string]string{v.Name: value}, []envconfig.Component{c}, nil)
	if refusal, ok := errors.AsType[*envconfig.Error](err); ok {
		for _, problem := range refusal.Problems {
			if problem.Rule == "" && slices.Contains(problem.Variables, v.Name) {
				return problem.Text
			}
		}
	}
	return ""
}
