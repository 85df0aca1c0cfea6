package prompts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// plain asks line by line, for dumb terminals and screen readers. It never changes the terminal's mode.
//
// It doesn't use huh's accessible mode: at the end of input it makes up answers or loops, and it loses typed-ahead lines.
type plain struct {
	ctx context.Context
	in  io.Reader
	out io.Writer

	// What has been printed already, so that a screen reader doesn't repeat it.
	introduced         bool
	heading, worstCase string
	options            []string
}

func (p *plain) close() error { return nil }

func (p *plain) ask(sc *screen) (string, error) {
	if p.ctx.Err() != nil {
		return "", ErrCancelled
	}
	if _, err := io.WriteString(p.out, p.describe(sc)); err != nil {
		return "", fmt.Errorf("writing a question: %w", err)
	}
	type result struct {
		line string
		err  error
	}
	read := make(chan result, 1)
	go func() {
		line, err := readLine(p.in)
		read <- result{line, err}
	}()
	select {
	case r := <-read:
		if !errors.Is(r.err, io.EOF) {
			return r.line, r.err
		}
	case <-p.ctx.Done():
	}
	_, _ = io.WriteString(p.out, "\n") // ends the prompt's line, if the terminal is still there
	return "", ErrCancelled
}

// readLine reads no further than the line's end, which leaves typed-ahead input for the next question.
func readLine(in io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		if _, err := io.ReadFull(in, b); err != nil {
			return "", fmt.Errorf("reading an answer: %w", err)
		}
		if b[0] == '\n' {
			return string(line), nil
		}
	}
}

func (p *plain) describe(sc *screen) string {
	if sc.standalone && !sc.refused {
		return sc.title + " (" + joinWords(sc.keys(), "or") + ") "
	}
	var lines []string
	if !sc.refused {
		lines = p.preamble(sc)
	}
	if sc.problem != "" {
		lines = append(lines, wrap(sc.problem, defaultWidth)...)
	}
	var options []string
	for _, o := range sc.options {
		options = append(options, wrapHanging("  "+strings.TrimSuffix(o.key+": "+o.label, ": "), "    ")...)
	}
	if !sc.standalone && (!sc.refused || !slices.Equal(options, p.options)) {
		lines = append(append(lines, instruction(sc)), options...)
	}
	p.options = options

	prompt := "> "
	if sc.preset != "" {
		prompt = "Enter takes " + sc.preset + " > "
	}
	return strings.Join(append(lines, prompt), "\n")
}

// preamble returns the lines that come before the options.
func (p *plain) preamble(sc *screen) []string {
	var lines []string
	say := func(text string) { lines = append(lines, wrap(text, defaultWidth)...) }
	if !p.introduced {
		p.introduced = true
		say("At any question, type " + backKey + " to go back or " + reviewKey + " to change any answer. Ctrl-C leaves.")
	}
	for _, n := range sc.notices {
		say(n.text)
	}
	lines = append(lines, "")
	if sc.heading != p.heading {
		p.heading = sc.heading
		if sc.progress.total > 0 {
			say(sc.heading + " (" + sc.progress.String() + ")")
		} else {
			say(sc.heading)
		}
	}
	for _, b := range sc.blocks {
		lines = append(lines, wrapHanging("  "+strings.TrimSuffix(b.title+": "+strings.Join(b.cells, ", "), ": "), "    ")...)
		if b.note != "" {
			lines = append(lines, wrapHanging("    "+b.note, "    ")...)
		}
	}
	if len(sc.table) > 0 {
		if sc.basis != "" {
			say(sc.basis)
		}
		lines = append(lines, tableLines(sc.table, defaultWidth)...)
	}
	if sc.worstCaseWith != nil {
		if worst := sc.worstCaseWith("").text; worst != p.worstCase && worst != "" {
			p.worstCase = worst
			say(worst)
		}
	}
	say(sc.title)
	if sc.advice != "" {
		say(advicePrefix + sc.advice)
	}
	return lines
}

func instruction(sc *screen) string {
	switch {
	case sc.acceptText == nil:
		return "Type one of:"
	case len(sc.options) == 0:
		return "Type " + sc.syntax + "."
	default:
		return "Type " + sc.syntax + ", or one of:"
	}
}

// wrapHanging wraps text with a hanging indent. The first line keeps its own indent, and the others start with indent.
func wrapHanging(text, indent string) []string {
	words := strings.TrimLeft(text, " ")
	return prefixed(wrap(words, defaultWidth-len(indent)), text[:len(text)-len(words)], indent)
}
