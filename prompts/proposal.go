package prompts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/proposal"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// tableKey is the key of the step that shows the table of a component's proposed values. No setting has this key.
const tableKey = "(proposal)"

// eachKey is the key of the option that asks for each value instead of proposing it.
const eachKey = "each"

var conflictStep = step{key: "conflict"}

// proposals holds the state of the proposal: the timeouts, retry counts and limits computed from facts, which are the
// user's load and latency figures. Proposed values are written to the spec only for the final summary, once every table is
// accepted. They are removed for any other question, so that they are recomputed from each new answer.
type proposals struct {
	latest proposal.Proposal
	// shown and accepted hold each component's rows as the user last saw them, and as they last accepted them.
	shown, accepted map[*spec.Component][]proposal.Row
	// oneByOne marks the components for which the user wants to be asked for each value.
	oneByOne map[*spec.Component]bool
	// delegated marks the settings that the user was asked for, and left to the proposal.
	delegated map[step]bool
	// inSpec lists the proposed values that are in the spec now.
	inSpec []step
}

func newProposals() proposals {
	return proposals{
		shown: map[*spec.Component][]proposal.Row{}, accepted: map[*spec.Component][]proposal.Row{},
		oneByOne: map[*spec.Component]bool{}, delegated: map[step]bool{},
	}
}

// propose recomputes the proposal from the answers so far.
func (iv *interview) propose() proposal.Proposal {
	iv.withdrawProposal()
	var declined []string
	for st := range iv.declined {
		declined = append(declined, st.component.Path(st.key))
	}
	iv.proposals.latest = proposal.For(iv.spec, proposal.Options{Declined: declined})
	return iv.proposals.latest
}

func (iv *interview) withdrawProposal() {
	for _, st := range iv.proposals.inSpec {
		iv.revert(st)
	}
	iv.proposals.inSpec = nil
}

// nextForProposal finds the next question on the way to an accepted proposal. If there is none, it writes the proposed
// values to the spec.
func (iv *interview) nextForProposal() (step, bool) {
	leftToProposal := func(q spec.Question) bool {
		return iv.proposals.delegated[stepOf(q)] || !iv.hasOwnOffer(q) && !iv.proposals.oneByOne[q.Component]
	}
	if st, found := iv.firstPending(slices.DeleteFunc(iv.numberQuestions(), leftToProposal)); found {
		return st, true
	}
	proposed := iv.propose()
	if len(proposed.MissingFacts) > 0 {
		return stepOf(proposed.MissingFacts[0]), true
	}
	// After --accept-proposal, --library-defaults and --defer may still answer these.
	if st, found := iv.firstPending(slices.DeleteFunc(iv.numberQuestions(), proposal.CanPropose)); found && !iv.Sources.AcceptProposal {
		return st, true
	}
	if len(proposed.Conflicts) > 0 {
		return conflictStep, true
	}
	for _, table := range proposed.Tables {
		if !iv.Sources.AcceptProposal && !sameValues(iv.proposals.accepted[table.Component], table.Rows) {
			return step{table.Component, tableKey}, true
		}
	}
	proposed.Accept(spec.Origin{})
	for _, table := range proposed.Tables {
		for _, row := range table.Rows {
			iv.proposals.inSpec = append(iv.proposals.inSpec, step{table.Component, row.Key})
		}
	}
	if iv.Sources.AcceptProposal {
		_ = iv.spec.Fill(iv.Sources) // it fails only if --like names no component, which fill has ruled out
	}
	return step{}, false
}

// hasOwnOffer reports whether a value was found in the user's measurements or Go code. Such a setting is asked for before
// anything is proposed.
func (iv *interview) hasOwnOffer(q spec.Question) bool {
	_, measured := iv.Sources.Measured[q.Path()]
	return measured || !iv.Sources.AcceptProposal && iv.spec.ModuleOffers != nil && len(iv.spec.ModuleOffers(q)) > 0
}

// sameValues reports whether every one of the rows was accepted, with its value.
func sameValues(accepted, rows []proposal.Row) bool {
	return !slices.ContainsFunc(rows, func(row proposal.Row) bool {
		earlier, found := rowOf(accepted, row.Key)
		return !found || earlier.Value != row.Value
	})
}

func rowOf(rows []proposal.Row, key string) (proposal.Row, bool) {
	if i := slices.IndexFunc(rows, func(row proposal.Row) bool { return row.Key == key }); i >= 0 {
		return rows[i], true
	}
	return proposal.Row{}, false
}

func (iv *interview) askTable(c *spec.Component) error {
	tables := iv.propose().Tables
	i := slices.IndexFunc(tables, func(table proposal.Table) bool { return table.Component == c })
	if i < 0 {
		return nil // the user came back to a table that later answers have made unnecessary
	}
	rows := tables[i].Rows
	if changes := changedRows(iv.proposals.shown[c], rows); len(changes) > 0 {
		iv.notify("What follows: " + strings.Join(changes, ", ") + ".")
	}
	iv.proposals.shown[c] = rows
	return iv.presentWithFollowUps(func() *screen {
		return &screen{
			heading: capitalize(label(c)) + ": proposal", progress: progress{stage: "tables", done: i, total: len(tables)},
			basis: basisOf(c), table: withGivenRows(c, rows), title: "Take these numbers?",
			options: []option{
				{key: "accept", label: "take them, each with its source", choose: func() error {
					iv.proposals.accepted[c] = rows
					return nil
				}},
				{key: "change", label: "a row, a fact or a choice; the rest is recomputed", choose: func() error {
					delete(iv.proposals.accepted, c)
					return iv.askWhichSetting(c)
				}},
				{key: eachKey, label: "ask me for each of these instead", choose: func() error {
					iv.proposals.oneByOne[c] = true
					maps.DeleteFunc(iv.proposals.delegated, func(st step, _ bool) bool { return st.component == c })
					delete(iv.proposals.shown, c)
					return nil
				}},
			},
		}
	})
}

func changedRows(before, after []proposal.Row) (changes []string) {
	for _, row := range after {
		if earlier, found := rowOf(before, row.Key); found && earlier.Value != row.Value {
			changes = append(changes, fmt.Sprintf("%s %s (was %s)", row.Key, row.Value, earlier.Value))
		}
	}
	return changes
}

// basisOf returns the line above a proposal's table. It lists the component's facts, and its settings that have a default,
// since those aren't asked.
func basisOf(c *spec.Component) string {
	var parts, absent []string
	for _, q := range questions(c) {
		switch {
		case currentValue(q) == "" || !q.Setting.IsFact() && (q.Setting.Default == "" || q.Setting.Optional && !answered(q)):
		case currentValue(q) == "none":
			absent = append(absent, q.Setting.Key)
		default:
			parts = append(parts, q.Setting.Key+" "+currentValue(q))
		}
	}
	if len(absent) > 0 { // joined, so that a client's settings fit on one line
		parts = append(parts, "no "+strings.Join(absent, "/"))
	}
	if len(parts) == 0 {
		return ""
	}
	return "For " + strings.Join(parts, ", ")
}

// withGivenRows adds rows for the values that the user gave, so that the table lists every numeric setting.
func withGivenRows(c *spec.Component, proposed []proposal.Row) (rows []proposal.Row) {
	for _, s := range c.Settings() {
		value, given := c.Given(s.Key)
		if row, found := rowOf(proposed, s.Key); found {
			rows = append(append(rows, row), rowsNeeding(proposed, s.Key)...)
		} else if given && s.Type.IsNumber() && !s.IsFact() {
			rows = append(rows, proposal.Row{Key: s.Key, Value: c.Text(s.Key), Source: cmp.Or(strings.TrimPrefix(source(value), spec.ProposedNote), "typed by you")})
		}
	}
	return rows
}

// rowsNeeding lists the rows whose settings apply only once the row with the key is accepted.
func rowsNeeding(rows []proposal.Row, key string) []proposal.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row proposal.Row) bool { return row.Needs != key })
}

// dependentOptions returns options to change the proposed rows that apply only if q is set. Choosing one accepts q's proposed value.
func (iv *interview) dependentOptions(q spec.Question) (options []option) {
	needed, proposed := iv.proposedRow(q)
	if !proposed {
		return nil
	}
	for _, row := range rowsNeeding(iv.proposedRows(q.Component), needed.Key) {
		options = append(options, option{key: row.Key, label: proposedStatus(row), choose: func() error {
			iv.withdrawProposal()
			q.Accept(catalog.Offer{Value: needed.Value, Source: needed.Source}, spec.Origin{})
			return iv.askSetting(question(q.Component, row.Key))
		}})
	}
	return options
}

func proposedStatus(row proposal.Row) string {
	return row.Value + ", " + spec.ProposedNote + row.Source
}

func (iv *interview) askAboutConflict() error {
	return iv.presentWithFollowUps(func() *screen {
		conflict := iv.proposals.latest.Conflicts[0]
		sc := &screen{
			heading: "No proposal fits", title: "Which of these can change?",
			notices: []notice{{text: "These conflict: " + conflict.Problem + ".", warning: true}},
		}
		for _, q := range conflict.Causes {
			sc.options = append(sc.options, option{key: displayName(nil, q), label: currentValue(q), choose: iv.followUp(q)})
		}
		sc.options = append(sc.options, iv.stopProposing())
		return sc
	})
}

func (iv *interview) stopProposing() option {
	return option{key: eachKey, label: "propose nothing; ask me for each number", choose: func() error {
		iv.Propose, iv.Sources.AcceptProposal = false, false
		return nil
	}}
}

// adaptToProposal rewords the question for a fact that the proposal needs, such as peak-rate.
func (iv *interview) adaptToProposal(sc *screen, q spec.Question) {
	if iv.Propose && q.Setting.IsFact() && !iv.proposals.oneByOne[q.Component] {
		sc.heading, sc.rows = "Facts: "+label(q.Component), iv.factRows(q)
		if subject := latencySubjects[q.Component.Section]; q.Setting.Key == setting.KeySlowLatency {
			sc.title = fmt.Sprintf("%s: how long %s %s takes when it is slow but healthy", q.Setting.Key, subject, q.Component.Name)
			sc.advice = "its 99th percentile; a rough figure will do"
		}
	}
}

var latencySubjects = map[*catalog.Section]string{
	catalog.Clients: "a call to", catalog.Publishers: "a publish by", catalog.FlagSources: "a load from",
	catalog.Consumers: "a message of", catalog.Webhooks: "an event of", catalog.Routes: "a request to",
	catalog.Jobs: "a run of", catalog.Sagas: "a step of",
}

func (iv *interview) isMissingFact(q spec.Question) bool {
	return iv.Propose && slices.Contains(iv.proposals.latest.MissingFacts, q)
}

// factRows lists the facts that are known or still to be asked.
func (iv *interview) factRows(asked spec.Question) (rows []row) {
	for _, c := range iv.spec.All() {
		for _, q := range questions(c) {
			if q.Setting.IsFact() && (q == asked || answered(q) || iv.isMissingFact(q)) {
				rows = append(rows, row{key: displayName(nil, q), value: currentValue(q), current: q == asked})
			}
		}
	}
	return rows
}

// proposalOptions returns the extra options of a numeric question: to stop proposing, or to leave this value to the proposal.
func (iv *interview) proposalOptions(q spec.Question) []option {
	switch {
	case iv.isMissingFact(q):
		return []option{iv.stopProposing()}
	case !iv.Propose || !proposal.CanPropose(q) || iv.inFile(q):
		return nil
	}
	label := "leave it to the proposal"
	if row, found := iv.proposedRow(q); found {
		label += ": " + row.Value + ", " + row.Source
	}
	return []option{{key: "propose", label: label, choose: iv.action(func() {
		q.Component.Unset(q.Setting.Key)
		delete(iv.declined, stepOf(q))
		iv.proposals.delegated[stepOf(q)] = true
	})}}
}

// proposedRow returns what the latest proposal has for a question that the user hasn't answered.
func (iv *interview) proposedRow(q spec.Question) (proposal.Row, bool) {
	row, found := rowOf(iv.proposedRows(q.Component), q.Setting.Key)
	return row, found && !answered(q)
}

// proposedRows returns the component's table in the latest proposal, or nil.
func (iv *interview) proposedRows(c *spec.Component) []proposal.Row {
	for _, table := range iv.proposals.latest.Tables {
		if iv.Propose && table.Component == c {
			return table.Rows
		}
	}
	return nil
}
