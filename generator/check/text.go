package check

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Text prints the findings, the results of the Well-Architected checks, and a summary.
func (r Report) Text() string {
	if r.checksHidden {
		return r.FindingsText() + r.summary() + "\n"
	}
	var results strings.Builder
	table := tabwriter.NewWriter(&results, 0, 0, 2, ' ', 0)
	for _, result := range r.WellArchitected {
		if result.ID == platformRetryCheck { // the first of the Azure checks, which are a table of their own
			_, _ = fmt.Fprintln(table)
		}
		_, _ = fmt.Fprintf(table, "%s %s\t%s\t%s\n", result.ID, result.Title, strings.ReplaceAll(string(result.Status), "-", " "), oneLine(result.Detail))
	}
	_ = table.Flush() // a strings.Builder doesn't fail
	return r.FindingsText() + paragraph(results.String()) + r.summary() + "\n"
}

// FindingsText prints one finding on each line, in the file:line form that editors and CI logs turn into links.
func (r Report) FindingsText() string {
	var findings, waived strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&findings, "%s: %s: %s [%s]\n", Printable(f.where()), f.Level, Printable(f.Message), f.Rule)
	}
	for _, f := range r.Waived {
		fmt.Fprintf(&waived, "%s: waived: %s [%s]\n", Printable(f.where()), Printable(oneLine(f.Waiver.Reason)), f.Rule)
	}
	return paragraph(findings.String()) + paragraph(waived.String())
}

func paragraph(lines string) string {
	if lines == "" {
		return ""
	}
	return lines + "\n"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Printable replaces control characters, so that a name in an untrusted module can't send escape sequences to the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Counted formats a count with its noun: "no errors", "1 error", "2 errors".
func Counted(count int, noun string) string {
	switch count {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	default:
		return fmt.Sprintf("%d %ss", count, noun)
	}
}

func (r Report) summary() string {
	errors, warnings := Counted(r.Count(Error), "error"), Counted(r.Count(Warning), "warning")
	switch {
	case r.BadInput():
		return "Found " + errors + " in the input, so nothing else was checked."
	case len(r.Waived) > 0:
		return fmt.Sprintf("Found %s and %s; %d waived.", errors, warnings, len(r.Waived))
	default:
		return fmt.Sprintf("Found %s and %s.", errors, warnings)
	}
}
