package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/resgen/resgen/generator/fit"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// setRemedy is the advice for a `resgen set` that breaks validation rules: either a command that also adjusts other
// settings so that the rules pass, or the values that conflict.
type setRemedy struct {
	Command  string       `json:"command,omitempty"`
	Changes  []fit.Change `json:"changes,omitempty"`
	Conflict []string     `json:"conflict,omitempty"`

	words []string // Command, before it is quoted
}

// withSetRemedy adds a setRemedy to an error, if broken validation rules are all that is wrong. environment is the value of --env.
func withSetRemedy(err error, before, after *spec.Spec, environment string) error {
	input, isInput := errors.AsType[inputError](err)
	if !isInput || len(input.missing) > 0 || slices.ContainsFunc(input.problems, func(p spec.Problem) bool { return p.Rule == "" }) {
		return err
	}
	switch changes, conflict := fit.Everywhere(before, after); {
	case conflict != nil && len(conflict.Values) > 0:
		input.remedy = &setRemedy{Conflict: conflict.Values}
	case conflict == nil && canSet(after, changes, environment):
		// Repeating the command line keeps all that was asked for, such as --unset and -C.
		words := slices.Concat([]string{"resgen"}, os.Args[1:], fit.Assignments(changes, environment))
		input.remedy = &setRemedy{Command: shellescape.QuoteCommand(words), Changes: changes, words: words}
	}
	return input
}

// canSet reports whether `resgen set` would accept the changes. With --env it can change only overrides, not base values.
func canSet(s *spec.Spec, changes []fit.Change, environment string) bool {
	fitted := s.Clone()
	fit.Apply(fitted, changes)
	broken, _ := fitted.Budget()
	return len(changes) > 0 && len(broken)+len(fitted.Validate()) == 0 &&
		(environment == "" || !slices.ContainsFunc(changes, func(c fit.Change) bool { return c.Environment == "" }))
}

// warningRemedy returns a note with the command that clears the warnings that a change has caused, if there is one.
func (c *cli) warningRemedy(before, after *spec.Spec) []string {
	_, had := before.Budget()
	_, has := after.Budget()
	isNew := func(p spec.Problem) bool {
		return !slices.ContainsFunc(had, func(old spec.Problem) bool { return old.Rule == p.Rule && old.Environment == p.Environment })
	}
	if !slices.ContainsFunc(has, isNew) {
		return nil
	}
	changes, _ := fit.Everywhere(before, after)
	if !canSet(after, changes, "") {
		return nil
	}
	return []string{"this fits the other numbers to the change: " + shellescape.QuoteCommand(c.setCommandFor(changes, ""))}
}

// setCommandFor returns the words of a `resgen set` that makes the changes in the same project.
func (c *cli) setCommandFor(changes []fit.Change, environment string) []string {
	head := []string{"resgen", "set"}
	if c.workDir != "." {
		head = []string{"resgen", "-C", c.workDir, "set"}
	}
	if environment != "" {
		head = append(head, "--env", environment)
	}
	return append(head, fit.Assignments(changes, environment)...)
}

func (f *setRemedy) details() string {
	switch {
	case f == nil:
		return ""
	case len(f.Conflict) == 1:
		return fmt.Sprintf("\nNo values of the other settings were found that fit %s. Choose another value for it.\n", f.Conflict[0])
	case len(f.Conflict) > 1:
		return fmt.Sprintf("\nThese values conflict, and no values of the other settings were found that fit them all:\n  %s\n"+
			"Change one of them, or leave it out to have it fitted.\n", strings.Join(f.Conflict, "\n  "))
	}
	return fmt.Sprintf("\nTo keep what you asked for, these can change too:\n%s\nThis command does both:\n\n%s\n", changeTable(f.Changes), quoteAndWrap(f.words))
}

func changeTable(changes []fit.Change) string {
	var rows []string
	for _, change := range changes {
		rows = append(rows, fmt.Sprintf("  %s\t%s -> %s%s", change.FullPath(), cmp.Or(change.From, "none"), change.To, caution(change)))
	}
	return alignColumns(rows)
}

// caution returns a remark on a change that the rules allow, and that may still do harm.
func caution(change fit.Change) string {
	number := func(text string) float64 {
		value, _ := setting.Duration.Parse(text) // zero if it isn't a duration
		return value.Number
	}
	switch key, longer := change.Ref.Key, number(change.To) > number(change.From); {
	case key == setting.KeyKillDeadline:
		return "  (must match your platform's)"
	case key == setting.KeyRequestTimeout && longer:
		return "  (check what your callers wait)"
	case (key == setting.KeyAttemptTimeout || key == setting.KeyHandlerTimeout) && !longer:
		return "  (check that healthy work is quicker)"
	case key == setting.KeyMaxRetries && change.To == "0":
		return "  (turns retries off)"
	}
	return ""
}
