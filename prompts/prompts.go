// Package prompts is resgen's interactive setup, which the code calls the interview. Everything that it asks comes from
// package catalog, so a new kind or section needs no change here.
//
// The interview describes each question as a screen. A prompter shows it, full-screen or line by line, and returns what was typed.
package prompts

import (
	"context"
	"errors"
	"io"

	"github.com/resgen/resgen/generator/spec"
)

// ErrCancelled means that the user left or declined, or that the context ended.
var ErrCancelled = errors.New("cancelled")

// Options say where and what to ask.
type Options struct {
	In  io.Reader
	Out io.Writer
	// Plain asks line by line, with no escape codes.
	Plain   bool
	NoColor bool
	// AskComponents also asks which components the service needs.
	AskComponents bool
	// Propose asks for load and latency figures, and shows proposed timeouts, retry counts and limits for each component,
	// instead of asking for each one.
	Propose bool
	// Sources fill in the numeric settings of components as they are added.
	Sources spec.Sources
	// CheckName, if set, runs whenever the project gets a new name. If it fails, the name is asked for again.
	CheckName func() error
	// Action is what the user confirms, such as "Create ./orders".
	Action string
}

// Interview asks for the settings that s lacks, and again for any that is invalid or breaks a validation rule. It writes
// the answers into s, where they stay after ErrCancelled. The caller should cancel ctx on a signal.
func Interview(ctx context.Context, s *spec.Spec, o Options) (err error) {
	var p prompter = &plain{ctx: ctx, in: o.In, out: o.Out}
	if !o.Plain {
		p = newFullScreen(ctx, o)
	}
	defer func() { err = errors.Join(err, p.close()) }()
	return newInterview(s, o, p).run()
}

// Confirm asks a question whose answer is yes or no. Enter alone repeats the question.
func Confirm(ctx context.Context, question string, o Options) (bool, error) {
	// Line by line, since the question is about what has just been printed, which a full screen would hide.
	p := &plain{ctx: ctx, in: o.In, out: o.Out}
	var yes bool
	err := present(p, &screen{title: question, standalone: true, options: []option{
		{key: "yes", choose: func() error { yes = true; return nil }},
		{key: "no", choose: func() error { return nil }},
	}})
	return yes, err
}

// prompter shows questions, either full-screen or line by line.
type prompter interface {
	// ask returns what was typed, or the key of the option that was picked.
	ask(*screen) (string, error)
	// close restores the terminal.
	close() error
}
