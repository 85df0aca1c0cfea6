// Package proposal proposes a service's missing timeouts, retry counts and limits. It derives them from published defaults and from
// "facts": settings such as peak-rate and slow-latency, with which the user describes the load and the dependencies.
//
// Making a proposal changes nothing. Only Accept writes its values to a spec, and the caller must have the user's consent.
package proposal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Proposal is the result of For. Tables is set only if no fact is missing and there is no conflict. Its values then pass every
// validation rule without a warning.
type Proposal struct {
	Tables       []Table
	MissingFacts []spec.Question
	Conflicts    []Conflict
	// unknownSettings is set while a component's kind, or a component that it refers to, is unknown. Those
	// decide which settings it has.
	unknownSettings bool
}

// Complete reports whether the proposal has all the input that it needs, and no conflict. It may still have nothing to propose.
func (p Proposal) Complete() bool {
	return !p.unknownSettings && len(p.MissingFacts)+len(p.Conflicts) == 0
}

// Table holds the numbers that are proposed for one component.
type Table struct {
	Component *spec.Component
	Rows      []Row
}

// Row is one proposed number.
type Row struct {
	Key string
	// Value is empty if an optional setting that was proposed earlier is to be removed.
	Value          string
	Source, Effect string
	// Needs is the key of an earlier row without which this setting doesn't apply, if there is one.
	Needs string
	// Was is the value of an earlier proposal that this one replaces, if there is one.
	Was string
}

// Conflict is a set of facts and other values from the user that no proposal can satisfy together.
type Conflict struct {
	Causes  []spec.Question
	Problem string
}

func (c Conflict) String() string {
	causes := make([]string, len(c.Causes))
	for i, q := range c.Causes {
		causes[i] = fmt.Sprintf("%s (%s)", q.Path(), q.Component.Text(q.Setting.Key))
	}
	switch last := len(causes) - 1; last {
	case -1:
		return c.Problem
	case 0:
		return fmt.Sprintf("nothing fits %s: %s; change it", causes[0], c.Problem)
	default:
		return fmt.Sprintf("%s and %s conflict: %s; change one of them", strings.Join(causes[:last], ", "), causes[last], c.Problem)
	}
}

// Options narrow or widen a proposal.
type Options struct {
	// Renew lists the components whose numbers from an earlier proposal are proposed again.
	Renew []*spec.Component
	// Declined lists the paths of optional settings that must stay unset.
	Declined []string
}

// For proposes values for the settings that s lacks. It keeps every value that the user gave, and chooses the others to be consistent
// with them. A setting with neither a formula nor a published default is left out.
func For(s *spec.Spec, o Options) Proposal {
	if slices.ContainsFunc(s.All(), func(c *spec.Component) bool { return !c.SettingsKnown() }) {
		return Proposal{unknownSettings: true}
	}
	if proposed, ok := withFailureRates(s, o); ok {
		return proposed
	}
	return propose(s, o, nil)
}

// propose implements For. turnedOn lists the optional settings that resgen, and not the user, added to s. It chooses their values too.
func propose(s *spec.Spec, o Options, turnedOn []settingRef) Proposal {
	p := newSolver(s, o, turnedOn)
	var tables []Table
	for _, c := range s.All() {
		if rows := p.rows(c); len(rows) > 0 {
			tables = append(tables, Table{Component: c, Rows: rows})
		}
	}
	if len(p.missing) > 0 {
		return Proposal{MissingFacts: p.inOrder(p.missing)}
	}
	if len(p.conflicts) == 0 && len(tables) > 0 {
		p.verify(tables)
	}
	if len(p.conflicts) > 0 {
		return Proposal{Conflicts: p.conflicts}
	}
	return Proposal{Tables: tables}
}

// CanPropose reports whether an unanswered setting has a formula or a published default.
func CanPropose(q spec.Question) bool {
	if q.Setting.Key == setting.KeyRetryBudget && q.Setting.Optional {
		return false // it is proposed only where hedging requires it
	}
	return formulaOf(q.Component, q.Setting.Key) != nil && !lacksQuota(q.Component, q.Setting.Key)
}

// HasFacts reports whether the user has given any fact, other than the kill-deadline that every service has.
func HasFacts(s *spec.Spec) bool {
	return slices.ContainsFunc(s.All(), func(c *spec.Component) bool {
		return slices.ContainsFunc(c.Settings(), func(one *catalog.Setting) bool { return one.Group == catalog.Facts && c.Text(one.Key) != "" })
	})
}

// Accept records the numbers in the spec that the proposal was made for, each with its source.
func (p Proposal) Accept(at spec.Origin) {
	for _, table := range p.Tables {
		table.acceptInto(table.Component, at)
	}
}

func (t Table) acceptInto(c *spec.Component, at spec.Origin) {
	for _, row := range t.Rows {
		if row.Value == "" {
			c.Unset(row.Key)
		} else {
			c.Set(row.Key, spec.Value{Text: row.Value, Note: spec.ProposedNote + row.Source, At: at})
		}
	}
}

// rows lists what is proposed for a component, without the numbers that an earlier proposal has set to the same value.
func (p *solver) rows(c *spec.Component) (rows []Row) {
	if !p.proposesFor[c] {
		return nil
	}
	for _, s := range c.Settings() {
		if s.Key == setting.KeyKillDeadline && (spec.Question{Component: c, Setting: s}).Open() {
			p.fact(c, s.Key)
		}
		if !p.isProposable(c, s.Key) || formulaOf(c, s.Key) == nil || lacksQuota(c, s.Key) || s.NeededWhen != "" && p.value(c, s.NeededWhen) == 0 {
			continue
		}
		turnedOn := slices.Contains(p.turnedOn, settingRef{c, s.Key})
		if s.Optional && !turnedOn && s.Key != setting.KeyMaxWait && s.Key != setting.KeyRateLimit && s.Key != setting.KeyRateLimitFallback {
			continue
		}
		chosen := p.choose(c, s.Key)
		row := Row{Key: s.Key, Source: chosen.source, Needs: p.prerequisite(c, s.Key)}
		if !turnedOn {
			row.Was = c.Text(s.Key)
		}
		if !s.Optional || chosen.value > 0 {
			row.Value, row.Effect = s.Type.Format(chosen.value), p.effect(c, s.Key, chosen.value)
		}
		if row.Value != row.Was {
			rows = append(rows, row)
		}
	}
	return rows
}

// verify runs every validation rule on the proposal. The formulas are consistent with one another, so a finding must come from the
// user's values, and is reported as a conflict.
func (p *solver) verify(tables []Table) {
	trial := p.spec.Clone()
	for _, table := range tables {
		c := trial.Counterpart(table.Component)
		table.acceptInto(c, spec.Origin{})
		for _, row := range table.Rows {
			if err := c.Check(row.Key, row.Value); err != nil && row.Value != "" {
				p.report(p.causesOf(table.Component, row.Key), fmt.Sprintf("the %s that follows can't be used, since %v", c.Path(row.Key), err))
			}
		}
	}
	var before []string
	for _, f := range p.spec.AuditFindings() {
		before = append(before, f.Problem)
	}
	for _, f := range trial.AuditFindings() {
		var causes []settingRef
		for _, ref := range f.Settings {
			causes = append(causes, p.causesOf(p.spec.Component(ref), ref.Key)...)
		}
		if !slices.Contains(before, f.Problem) {
			p.report(causes, f.Problem)
		}
	}
}

// inOrder converts settings to spec.Questions, in the manifest's order and without repeats.
func (p *solver) inOrder(targets []settingRef) (questions []spec.Question) {
	for _, c := range p.spec.All() {
		for _, s := range c.Settings() {
			if slices.Contains(targets, settingRef{c, s.Key}) {
				questions = append(questions, spec.Question{Component: c, Setting: s})
			}
		}
	}
	return questions
}

// report records a conflict. Its causes list the facts first, and then the other settings.
func (p *solver) report(causes []settingRef, problem string) {
	facts := slices.DeleteFunc(p.inOrder(causes), func(q spec.Question) bool { return !q.Setting.IsFact() })
	others := slices.DeleteFunc(p.inOrder(causes), func(q spec.Question) bool { return q.Setting.IsFact() })
	p.conflicts = append(p.conflicts, Conflict{Causes: append(facts, others...), Problem: problem})
}
