package tune

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/resgen/resgen/generator/textfile"
)

// Metrics holds the samples of one or more /metrics pages, by metric name. Repeated series, such as those of
// several replicas, are summed.
type Metrics map[string][]sample

type sample struct {
	labels model.Metric
	value  float64
}

// labels selects series. A value may list alternatives, with | between them.
type labels map[model.LabelName]string

func (l labels) match(s sample) bool {
	for name, wanted := range l {
		if !slices.Contains(strings.Split(wanted, "|"), string(s.labels[name])) {
			return false
		}
	}
	return true
}

// Parse reads a page in Prometheus's text format.
func Parse(page []byte) (Metrics, error) {
	page = textfile.Decode(page)
	var text bytes.Buffer
	for line := range bytes.Lines(page) { // the parser refuses CRLF, trailing blanks and a last line with no end
		text.Write(bytes.TrimSpace(line))
		text.WriteByte('\n')
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&text)
	if mistake, ok := errors.AsType[expfmt.ParseError](err); ok {
		// The parser's message quotes the text, which may be a secret if this is the wrong file.
		if strings.HasPrefix(mistake.Msg, "second ") {
			return nil, fmt.Errorf("line %d starts a second page; save each replica's page in its own file, and repeat --metrics", mistake.Line)
		}
		return nil, fmt.Errorf("line %d isn't in Prometheus's text format; give the page at /metrics on the service's admin port", mistake.Line)
	} else if err != nil {
		return nil, err
	}
	m := Metrics{}
	for _, family := range slices.Sorted(maps.Keys(families)) {
		extracted, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families[family])
		if err != nil {
			return nil, err
		}
		for _, s := range extracted {
			name, value := string(s.Metric[model.MetricNameLabel]), float64(s.Value)
			if value >= 0 && !math.IsInf(value, 0) { // no count or duration is NaN, negative or infinite
				m[name] = append(m[name], sample{s.Metric, value})
			}
		}
	}
	return m, nil
}

// Merge combines the samples of several pages.
func Merge(pages ...Metrics) Metrics {
	all := Metrics{}
	for _, page := range pages {
		for name, samples := range page {
			all[name] = append(all[name], samples...)
		}
	}
	return all
}

func (m Metrics) sum(name string, where labels) (total float64) {
	for _, s := range m[name] {
		if where.match(s) {
			total += s.value
		}
	}
	return total
}

// values lists the values that a label has in some metrics, sorted.
func (m Metrics) values(label model.LabelName, names ...string) (values []string) {
	for _, name := range names {
		for _, s := range m[name] {
			if value := string(s.labels[label]); value != "" {
				values = append(values, value)
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// histogram holds durations in nanoseconds.
type histogram struct {
	buckets    []bucket // ascending
	count, sum float64
}

// bucket counts the durations above low and up to high.
type bucket struct{ low, high, count float64 }

// histogram adds up the matching series of a histogram of seconds.
func (m Metrics) histogram(name string, where labels) histogram {
	const second = 1e9
	cumulative := map[float64]float64{}
	for _, s := range m[name+"_bucket"] {
		if bound, err := strconv.ParseFloat(string(s.labels[model.BucketLabel]), 64); err == nil && bound >= 0 && where.match(s) {
			cumulative[math.Round(bound*second)] += s.value
		}
	}
	h := histogram{sum: m.sum(name+"_sum", where) * second}
	var low float64
	for _, high := range slices.Sorted(maps.Keys(cumulative)) {
		count := max(cumulative[high]-h.count, 0)
		h.buckets, h.count, low = append(h.buckets, bucket{low, high, count}), h.count+count, high
	}
	return h
}

// above returns how many durations were certainly longer than a limit, and how many may have reached it. The difference is the count
// of the bucket that contains the limit.
func (h histogram) above(limit float64) (certainly, possibly float64) {
	for _, b := range h.buckets {
		if b.low >= limit {
			certainly += b.count
		}
		if b.high >= limit {
			possibly += b.count
		}
	}
	return certainly, possibly
}

// quantile returns the bucket that contains a quantile. A histogram can't give a more precise value.
func (h histogram) quantile(q float64) bucket {
	var seen float64
	for _, b := range h.buckets {
		if seen += b.count; seen >= q*h.count {
			return b
		}
	}
	return bucket{}
}
