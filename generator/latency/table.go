package latency

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/textfile"
)

// Format holds the hints that are needed to read a file.
type Format struct {
	// Column names a CSV column. Without it the file holds one duration a line.
	Column string
	// Unit is the unit of numbers that are written without one. If it is empty, the column's name must end
	// in a unit, as in latency_ms.
	Unit string
}

// cell is one latency as it was written.
type cell struct {
	line int
	text string
	// fromCSV marks a cell that came from a CSV column, and so holds exactly one value.
	fromCSV bool
}

// read returns a file's samples, and the number of rows whose latency was blank.
func read(data []byte, format Format) (samples []time.Duration, blanks int, err error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\u202f", " ").Replace(string(textfile.Decode(data)))
	if strings.ContainsRune(text, 0) {
		return nil, 0, errors.New("is not text; save it as CSV, in UTF-8")
	}
	var heading string
	var cells []cell
	if format.Column == "" {
		heading, cells, err = lines(text)
	} else {
		heading, cells, err = column(text, format.Column)
	}
	if err != nil {
		return nil, 0, err
	}
	rows := len(cells)
	cells = slices.DeleteFunc(cells, func(c cell) bool { return c.text == "" })
	samples, err = durations(cells, heading, format.Unit)
	return samples, rows - len(cells), err
}

const delimiters = ",;\t|"

// startsAsNumber distinguishes a sample, even a mistyped one, from a heading.
var startsAsNumber = lazyregexp.New(`^[-+.]?[0-9]`)

// lines reads one duration a line, below a heading if there is one.
func lines(text string) (heading string, cells []cell, err error) {
	for i, line := range strings.Split(text, "\n") {
		switch line = strings.Trim(line, ` "`+delimiters); {
		case line == "" || line[0] == '#':
		case len(cells) > 0 || startsAsNumber.MatchString(line):
			cells = append(cells, cell{line: i + 1, text: line})
		case strings.ContainsAny(line, delimiters):
			return "", nil, fmt.Errorf("line %d has several columns (%s); name one with --latency-column", i+1, truncate(line))
		default:
			heading = line
		}
	}
	return heading, cells, nil
}

// column reads the named CSV column. It tries each delimiter, and uses one that splits the name into a cell of its own.
func column(text, name string) (heading string, cells []cell, err error) {
	isWanted := func(cell string) bool { return normalize(cell) == normalize(name) }
	var table []row
	for _, delimiter := range delimiters {
		rows := split(text, delimiter)
		top := slices.IndexFunc(rows, func(r row) bool { return slices.ContainsFunc(r.cells, isWanted) })
		if top >= 0 && (table == nil || len(rows[top].cells) > len(table[0].cells)) {
			table = rows[top:]
		}
	}
	if table == nil {
		first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
		return "", nil, fmt.Errorf("has no column %q, and starts with %q; check --latency-column", name, truncate(first))
	}
	header := table[0]
	index := slices.IndexFunc(header.cells, isWanted)
	if slices.ContainsFunc(header.cells[index+1:], isWanted) {
		return "", nil, fmt.Errorf("line %d has two columns named %q; rename one", header.line, name)
	}
	for _, r := range table[1:] {
		switch {
		case slices.Equal(r.cells, header.cells): // a repeated header, from concatenated exports
		case summaryLabel.MatchString(r.cells[0]):
			return "", nil, fmt.Errorf("line %d (%s) looks like a summary, not a sample; remove it", r.line, r.cells[0])
		case len(r.cells) <= index || strings.Join(r.cells[min(len(header.cells), len(r.cells)):], "") != "":
			return "", nil, fmt.Errorf("line %d doesn't have the heading's %d columns; remove it, or put quotes around a value that holds the delimiter",
				r.line, len(header.cells))
		default:
			cells = append(cells, cell{line: r.line, text: r.cells[index], fromCSV: true})
		}
	}
	return header.cells[index], cells, nil
}

var summaryLabel = lazyregexp.New(`(?i)^(grand |sub)?(totals?|sum|average|mean|median):?$`)

// normalize lets "Latency MS" match latency_ms.
func normalize(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(" _-()[]", r) }), " ")
}

type row struct {
	line  int
	cells []string
}

// split parses text as CSV with one delimiter. It leaves out comments and empty rows.
func split(text string, delimiter rune) (rows []row) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.Comment, reader.FieldsPerRecord = delimiter, '#', -1
	reader.LazyQuotes, reader.TrimLeadingSpace = true, delimiter != '\t'
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) { // with these options, and from a string, there is no other error
			return rows
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if line, _ := reader.FieldPos(0); strings.Join(cells, "") != "" {
			rows = append(rows, row{line, cells})
		}
	}
}

func truncate(text string) string {
	const shown = 60
	if runes := []rune(text); len(runes) > shown {
		return string(runes[:shown]) + "..."
	}
	return text
}
