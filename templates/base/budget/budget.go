// Package budget validates a service's settings against each other: for example, that all retries fit in a deadline. The same
// rules run when the project is generated and when the process starts. A rule is skipped if a setting that it needs has no value.
package budget

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/setting"
)

// The sections of the manifest, resgen.yaml, that validation rules read.
const (
	Process    = "process"
	Clients    = "clients"
	Brokers    = "brokers"
	Consumers  = "consumers"
	Publishers = "publishers"
	Webhooks   = "webhooks"
)

// Component holds the settings of the process, or of one client, broker or consumer.
type Component struct {
	Section, Name, Kind string
	Numbers             map[string]float64 // the numeric settings that have a value, by key, in the units of setting.Value
	Choices             map[string]string  // the non-numeric settings by key, such as a consumer's "store"
}

// Ref names one setting of one component.
type Ref struct{ Section, Name, Key string }

// Finding describes one violation of a validation rule.
type Finding struct {
	Rule     string // a stable id
	Warning  bool   // the service can run, though the settings are probably a mistake
	Settings []Ref  // the settings involved, the likeliest to change first
	Problem  string // what is wrong and why it matters, with the calculation
	Remedy   string // values that would pass
}

func (f Finding) String() string { return f.Problem + "; " + f.Remedy }

// Rule checks the settings, and calls Report for each problem.
type Rule func(*Sheet)

// Check runs the rules that apply to every service, and any extra ones, such as a broker's own limits. The argument name returns
// what messages call a setting: its path in resgen.yaml in the CLI, and its environment variable in the running service.
func Check(components []Component, name func(Ref) string, extra ...Rule) []Finding {
	sheet := &Sheet{name: name, sections: map[string][]*Component{}, named: map[string]*Component{}}
	for i := range components {
		c := &components[i]
		sheet.all = append(sheet.all, c)
		sheet.sections[c.Section] = append(sheet.sections[c.Section], c)
		if c.Section != Process {
			sheet.named[c.Name] = c
		}
	}
	sheet.consumers = slices.Concat(sheet.sections[Consumers], sheet.sections[Webhooks])
	for _, rule := range slices.Concat(sharedRules, extra) {
		rule(sheet)
	}
	return sheet.findings
}

// Sheet gives a rule access to all of a service's settings, and collects its findings.
type Sheet struct {
	name      func(Ref) string
	all       []*Component
	sections  map[string][]*Component
	named     map[string]*Component
	consumers []*Component // includes webhooks, whose events are handled like messages
	findings  []Finding
}

// All lists every component.
func (s *Sheet) All() []*Component { return s.all }

// Section lists the components of one section.
func (s *Sheet) Section(section string) []*Component { return s.sections[section] }

// Process returns the settings of the process as a whole, such as its ports and shutdown timeouts.
func (s *Sheet) Process() *Component {
	return cmp.Or(cmp.Or(s.sections[Process]...), &Component{Section: Process})
}

// Linked returns the component whose name is the value of from's setting key, such as "store". If there is none, it is empty.
func (s *Sheet) Linked(from *Component, key string) *Component {
	return cmp.Or(s.named[from.Choices[key]], &Component{})
}

// Report records a finding.
func (s *Sheet) Report(f Finding) { s.findings = append(s.findings, f) }

// Term is a numeric setting in a rule. It prints as the setting's name and value.
type Term struct {
	Ref   Ref
	Name  string
	Value float64
	Known bool
	Type  setting.Type
}

func (t Term) String() string { return fmt.Sprintf("%s (%s)", t.Name, t.Amount()) }

// Amount is the value alone, as it would be typed.
func (t Term) Amount() string { return t.Type.Format(t.Value) }

// Term looks up a numeric setting. If it has no value, the result's Known is false.
func (s *Sheet) Term(c *Component, key string, as setting.Type) Term {
	ref := Ref{Section: c.Section, Name: c.Name, Key: key}
	value, known := c.Numbers[key]
	term := Term{Ref: ref, Value: value, Known: known, Type: as}
	if known {
		term.Name = s.name(ref)
	}
	return term
}

// Duration is Term for a duration setting.
func (s *Sheet) Duration(c *Component, key string) Term { return s.Term(c, key, setting.Duration) }

// Count is Term for a whole-number setting.
func (s *Sheet) Count(c *Component, key string) Term { return s.Term(c, key, setting.Count) }

// Known reports whether every term has a value.
func Known(terms ...Term) bool {
	return !slices.ContainsFunc(terms, func(term Term) bool { return !term.Known })
}

// Refs returns the Ref of each term that has a value.
func Refs(terms ...Term) (refs []Ref) {
	for _, term := range terms {
		if term.Known {
			refs = append(refs, term.Ref)
		}
	}
	return refs
}

// sum adds up the terms that have a value, and also returns the addition as text, such as "a (1s) + b (2s)".
func sum(terms ...Term) (total float64, written string) {
	for _, term := range terms {
		if term.Known {
			total, written = total+term.Value, written+" + "+term.String()
		}
	}
	return total, strings.TrimPrefix(written, " + ")
}

// longest returns the largest value of a duration setting among the components. Its Known is false if none has the setting.
func (s *Sheet) longest(components []*Component, key string) (longest Term) {
	for _, c := range components {
		if term := s.Duration(c, key); term.Value > longest.Value {
			longest = term
		}
	}
	return longest
}

// Order is the most common kind of rule: Low must be below High, or at most High if MayEqual is set.
type Order struct {
	Rule      string
	Low, High Term
	MayEqual  bool
	Warning   bool
	Otherwise string // what goes wrong if the rule is violated; it follows "otherwise" in the message
}

// Require reports a finding if both settings have values and they violate o.
func (s *Sheet) Require(o Order) {
	if !Known(o.Low, o.High) || o.Low.Value < o.High.Value || o.MayEqual && o.Low.Value == o.High.Value {
		return
	}
	verb, below, above := "must", "below", "above"
	if o.Warning {
		verb = "should"
	}
	if o.MayEqual {
		below, above = "at most", "at least"
	}
	s.Report(Finding{
		Rule: o.Rule, Warning: o.Warning, Settings: Refs(o.Low, o.High),
		Problem: fmt.Sprintf("%s %s be %s %s, otherwise %s", o.Low, verb, below, o.High, o.Otherwise),
		Remedy:  fmt.Sprintf("make %s %s %s, or %s %s %s", o.Low.Name, below, o.High.Amount(), o.High.Name, above, o.Low.Amount()),
	})
}

// Limit reports a term outside the range that a broker or protocol allows. The source names that range in the message.
func (s *Sheet) Limit(term Term, least, most float64, source string) {
	if !term.Known || term.Value >= least && term.Value <= most {
		return
	}
	bound := "at most " + term.Type.Format(most)
	if term.Value < least {
		bound = "at least " + term.Type.Format(least)
	}
	s.Report(Finding{
		Rule: "broker-limit", Settings: Refs(term),
		Problem: fmt.Sprintf("%s is outside %s", term, source),
		Remedy:  fmt.Sprintf("make %s %s", term.Name, bound),
	})
}

// Backoff is exponential backoff with jitter, by failsafe-go's formula: double from Base, cap at Max, then add jitter.
// Use it where a broker, a database or an SDK does the waiting, so that a failsafe-go retry policy can't be used.
type Backoff struct {
	Base, Max time.Duration // a Max below Base is treated as Base
	Jitter    float64       // the fraction by which a delay may be shorter or longer
}

// Delay returns how long to wait after the given number of consecutive failures, counting from 1.
func (b Backoff) Delay(failures int) time.Duration {
	return time.Duration(b.withoutJitter(failures) * (1 + b.Jitter*(2*rand.Float64()-1)))
}

func (b Backoff) withoutJitter(failures int) float64 {
	return min(math.Ldexp(float64(b.Base), max(failures, 1)-1), float64(max(b.Base, b.Max)))
}

// longestSum returns the most that the first n delays can add up to, in nanoseconds.
func (b Backoff) longestSum(n float64) float64 {
	var total float64
	failures := 1
	for ; n > 0 && b.withoutJitter(failures) < b.withoutJitter(failures+1); n, failures = n-1, failures+1 {
		total += b.withoutJitter(failures)
	}
	return math.Round((total + n*b.withoutJitter(failures)) * (1 + b.Jitter)) // the remaining delays are at the cap
}

// WorstCase is the longest time that a series of tries can take: a client's attempts, or a message's deliveries.
type WorstCase struct {
	Tries   float64
	EachTry float64 // nanoseconds, including any wait at the rate limiter and the bulkhead
	Backoff float64 // nanoseconds for all delays together, with the maximum jitter
}

// Total is in nanoseconds.
func (w WorstCase) Total() float64 { return w.Tries*w.EachTry + w.Backoff }

// String shows the arithmetic.
func (w WorstCase) String() string {
	text := fmt.Sprintf("%.0f x %s", w.Tries, setting.FormatDuration(w.EachTry))
	if w.Backoff > 0 {
		text += fmt.Sprintf(" + %s of backoff", setting.FormatDuration(w.Backoff))
	}
	return text + " = " + setting.FormatDuration(w.Total())
}

// Call returns the longest that one call to a client can take, with retries. It reports false if a needed setting has no value.
func (c *Component) Call() (WorstCase, bool) {
	attempt, hasAttempt := c.Numbers[setting.KeyAttemptTimeout]
	retries, hasRetries := c.Numbers[setting.KeyMaxRetries]
	// These need no max-retries: an SDK retries inside a single attempt, and an outbox retries at its next poll.
	hasRetries = hasRetries || c.Choices[setting.KeyRetriedBy] == "sdk" || c.Choices[setting.KeyOutbox] != ""
	backoff, hasBackoff := c.longestBackoff(retries)
	wait := c.Numbers[setting.KeyMaxWait]
	if _, limited := c.Numbers[setting.KeyRateLimit]; limited {
		wait *= 2 // once at the rate limiter, and once at the bulkhead
	}
	return WorstCase{Tries: retries + 1, EachTry: attempt + wait, Backoff: backoff}, hasAttempt && hasRetries && hasBackoff
}

// Redeliveries is the worst case from a message's first delivery until it is dead-lettered.
func (c *Component) Redeliveries() (WorstCase, bool) {
	return c.worstCase(setting.KeyMaxDeliveries, setting.KeyHandlerTimeout)
}

func (c *Component) worstCase(triesKey, timeoutKey string) (WorstCase, bool) {
	tries, hasTries := c.Numbers[triesKey]
	timeout, hasTimeout := c.Numbers[timeoutKey]
	backoff, hasBackoff := c.longestBackoff(tries - 1)
	return WorstCase{Tries: tries, EachTry: timeout, Backoff: backoff}, hasTries && hasTimeout && hasBackoff
}

func (c *Component) longestBackoff(n float64) (_ float64, known bool) {
	base, hasBase := c.Numbers[setting.KeyBackoffBase]
	most, hasMost := c.Numbers[setting.KeyBackoffMax]
	jitter, hasJitter := c.Numbers[setting.KeyJitter]
	switch {
	case n <= 0:
		return 0, true
	//resgen:with platform.go
	case c.isRetriedByPlatform():
		return n * c.longestPlatformDelay(base, most), hasBase && hasMost
	case !hasBase || !hasMost || !hasJitter:
		return 0, false
	}
	return Backoff{Base: time.Duration(base), Max: time.Duration(most), Jitter: jitter}.longestSum(n), true
}
