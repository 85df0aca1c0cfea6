package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/latency"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// measuredKey is the setting whose value --latencies gives.
const measuredKey = setting.KeyAttemptTimeout

// latencyFlags take attempt timeouts from the user's own measurements.
type latencyFlags struct {
	files      []string
	percentile string
	format     latency.Format
	// replace lets a measurement replace the value in the manifest.
	replace bool
}

func (l *latencyFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&l.files, "latencies", nil, "take attempt-timeout from the durations in `[NAME=]FILE`: one a line, or CSV")
	flags.StringVar(&l.percentile, "percentile", "", "set attempt-timeout to the percentile `P` of those latencies")
	flags.StringVar(&l.format.Column, "latency-column", "", "the CSV column `NAME` that holds them")
	flags.StringVar(&l.format.Unit, "latency-unit", "", "the `UNIT` of bare numbers there: ns, us, ms or s")
	completeFlag(cmd, "percentile", cobra.NoFileCompletions)
	completeFlag(cmd, "latency-column", cobra.NoFileCompletions)
	completeFlag(cmd, "latency-unit", completeOneOf("ns", "us", "ms", "s"))
}

// measurement is the result of one --latencies flag.
type measurement struct {
	question spec.Question
	offer    catalog.Offer
	file     string
}

// measurements are keyed by the setting's path.
type measurements map[string]measurement

// measure reads the --latencies files. Without a terminal, or when a value is being replaced, each result becomes the
// setting's value. Otherwise the interactive setup shows it as the first suggestion.
func (c *cli) measure(d draft) (offered measurements, notes []string, problems spec.Problems) {
	l := d.answers.latencies
	if len(l.files) == 0 {
		if l.percentile != "" || l.format != (latency.Format{}) {
			return nil, nil, problemf(spec.Origin{Flag: "--latencies"}, "is missing; name the file that the other latency flags describe")
		}
		return nil, nil, nil
	}
	percentile, err := latency.ParsePercentile(l.percentile)
	if err != nil {
		return nil, nil, problemAt(spec.Origin{Flag: "--percentile"}, err)
	}
	offered = measurements{}
	for _, described := range l.files {
		at := spec.Origin{Flag: "--latencies " + described}
		q, file, err := measuredQuestion(d, described)
		var result latency.Result
		if err == nil {
			result, err = latency.Measure(c.path(file), l.format, percentile)
		}
		if err != nil {
			problems = append(problems, problemAt(at, err)...)
			continue
		}
		notes = append(notes, result.Cautions...)
		offer := catalog.Offer{Value: result.Value, Source: result.Source}
		_, twice := offered[q.Path()]
		switch given, answered := q.Component.Given(measuredKey); {
		case twice || given.At.Flag != "":
			problems = append(problems, problemf(at, "%s is given twice; keep one of them", q.Path())...)
		case answered && !l.replace && q.Component.Text(measuredKey) != offer.Value:
			problems = append(problems, problemf(at, "%s is %s already; run \"resgen set --latencies %s=FILE\" to replace it",
				q.Path(), given.Text, q.Component.Name)...)
		case answered || !c.canPrompt():
			q.Accept(offer, at)
		default:
			offered[q.Path()] = measurement{q, offer, file}
		}
	}
	return offered, notes, problems
}

// measuredQuestion finds the component that [NAME=]FILE is about.
func measuredQuestion(d draft, described string) (q spec.Question, file string, err error) {
	var candidates []*spec.Component
	var known []string
	for _, component := range d.spec.All() {
		if component.Setting(measuredKey) != nil {
			candidates, known = append(candidates, component), append(known, component.Name)
		}
	}
	name, file, named := strings.Cut(described, "=")
	if !named || strings.ContainsAny(name, `/\.`) { // a path can hold = too
		name, file = d.target, described
	}
	component := d.spec.Find(name)
	if name == "" && len(candidates) == 1 {
		component = candidates[0]
	}
	switch {
	case slices.Contains(candidates, component):
		return spec.Question{Component: component, Setting: component.Setting(measuredKey)}, file, nil
	case component != nil && !component.SettingsKnown():
		lacking := "links"
		if component.Kind() == nil {
			lacking = component.Section.KindKey
		}
		return q, "", fmt.Errorf("%s may have no %s; give its %s on the command line too", component, measuredKey, lacking)
	case component != nil:
		return q, "", fmt.Errorf("%s has no %s to take from latencies; leave the flag out", component, measuredKey)
	case len(candidates) == 0:
		return q, "", fmt.Errorf("no component has an %s; name a client with its kind, or leave the flag out", measuredKey)
	}
	return q, "", fmt.Errorf("say whose latencies these are, as NAME=FILE with one of: %s", strings.Join(known, ", "))
}

func (m measurements) offers() map[string]catalog.Offer {
	offers := map[string]catalog.Offer{}
	for path, one := range m {
		offers[path] = one.offer
	}
	return offers
}

// flags returns the latency flags for the measured settings that are still unanswered, for the command line that resumes
// the interactive setup.
func (m measurements) flags(l latencyFlags) (flags []string) {
	for _, path := range slices.Sorted(maps.Keys(m)) {
		if one := m[path]; one.question.Open() {
			flags = append(flags, "--latencies "+shellescape.Quote(one.question.Component.Name+"="+one.file))
		}
	}
	if len(flags) == 0 {
		return nil
	}
	for _, flag := range [][2]string{{"--percentile", l.percentile}, {"--latency-column", l.format.Column}, {"--latency-unit", l.format.Unit}} {
		if flag[1] != "" {
			flags = append(flags, shellescape.QuoteCommand(flag[:]))
		}
	}
	return flags
}
