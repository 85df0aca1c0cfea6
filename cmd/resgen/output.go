package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"al.essio.dev/pkg/shellescape"
)

// printf and warnf ignore a failed write, which leaves nowhere to report it.
func (c *cli) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.stdout, format, args...) }
func (c *cli) warnf(format string, args ...any)  { _, _ = fmt.Fprintf(c.stderr, format, args...) }

func (c *cli) printJSON(report any) {
	encoder := json.NewEncoder(c.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		c.warnf("resgen: writing JSON: %v\n", err)
	}
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// alignColumns lines up the tab-separated cells of some rows.
func alignColumns(rows []string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, strings.Join(rows, "\n")) // a strings.Builder doesn't fail
	_ = table.Flush()
	return text.String()
}

// wrapCommand breaks lines between flags, so that a narrow terminal never splits one.
func wrapCommand(words []string) string {
	const width = 76
	lines := []string{"  " + words[0]}
	for _, word := range words[1:] {
		if last := len(lines) - 1; len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, "    "+word)
		}
	}
	return strings.Join(lines, " \\\n")
}

func quoteAndWrap(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellescape.Quote(word)
	}
	return wrapCommand(quoted)
}
