// Package check implements `resgen check`, for CI. It checks that a project's generated files are current and that its timeouts, retry
// counts and limits are consistent. It also runs the Azure Well-Architected reliability checks, and scans the hand-written Go.
package check

import (
	"slices"

	"github.com/resgen/resgen/generator/spec"
)

// Level is how much a finding matters. The names are SARIF's.
type Level string

// The levels.
const (
	Error   Level = "error"
	Warning Level = "warning"
	Note    Level = "note"
)

// Place is a file, or a position in one. A project's files are relative to its root, and env files are named as the user gave them.
type Place struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Path is the setting at that position, if there is one.
	Path string `json:"path,omitempty"`
}

func placeOf(at spec.Origin, path string) Place {
	return Place{File: at.File, Line: at.Line, Column: at.Column, Path: path}
}

func (p Place) where() string { return spec.Origin{File: p.File, Line: p.Line}.String() }

// Finding is one problem.
type Finding struct {
	Rule  string `json:"rule"`
	Level Level  `json:"level"`
	Place
	Component string `json:"component,omitempty"`
	// Environment is set if the finding applies to one environment's values, and not to the manifest's base values.
	Environment string `json:"environment,omitempty"`
	// Message gives the cause and the fix.
	Message string `json:"message"`
	// Related are the places of the other settings involved.
	Related []Place `json:"related,omitempty"`
	// Check is the Well-Architected check that this fails, if any.
	Check  string  `json:"check,omitempty"`
	Waiver *Waiver `json:"waiver,omitempty"`

	// unwaivable marks a finding that can't be waived, since resgen would still reject the project or the service wouldn't start.
	unwaivable bool
}

// Waiver is the user's reason for accepting a finding, and where that is written.
type Waiver struct {
	Reason string `json:"reason"`
	Place
}

// Status is the outcome of a Well-Architected check.
type Status string

// The outcomes.
const (
	Passed        Status = "passed"
	Failed        Status = "failed"
	NotApplicable Status = "not-applicable"
	Waived        Status = "waived"
	// Undecided is a check that needs a value which is left to deploy time.
	Undecided Status = "undecided"
)

// CheckResult is the result of one Well-Architected check.
type CheckResult struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Status Status `json:"status"`
	// Detail is what the status is based on, or the waiver's reason.
	Detail string `json:"detail"`
}

// Report is all that one run found.
type Report struct {
	Findings []Finding `json:"findings"`
	// Waived findings don't affect the exit code.
	Waived []Finding `json:"waived"`
	// WellArchitected is empty if the input couldn't be read.
	WellArchitected []CheckResult `json:"well_architected"`

	// checksRequired is set if the manifest has policy: waf, which enforces the Well-Architected checks. checksHidden leaves
	// WellArchitected out of the text output.
	checksRequired, checksHidden bool
}

// Count is the number of findings of a level.
func (r Report) Count(level Level) (count int) {
	for _, f := range r.Findings {
		if f.Level == level {
			count++
		}
	}
	return count
}

// BadInput reports whether the manifest or an env file couldn't be used, so that the rest wasn't checked.
func (r Report) BadInput() bool { return len(r.WellArchitected) == 0 }

func newReport(findings []Finding, results []CheckResult) Report {
	levels := []Level{Error, Warning, Note}
	slices.SortStableFunc(findings, func(a, b Finding) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	r := Report{Findings: []Finding{}, Waived: []Finding{}, WellArchitected: append([]CheckResult{}, results...)}
	for _, f := range findings {
		if f.Waiver == nil {
			r.Findings = append(r.Findings, f)
		} else {
			r.Waived = append(r.Waived, f)
		}
	}
	return r
}
