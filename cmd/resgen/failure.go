package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/prompts"
)

const (
	exitDone      = 0
	exitFailed    = 1
	exitBadInput  = 2
	exitCancelled = 130 // as a shell reports SIGINT
)

// usageError is a command line that can't be understood.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func problemAt(at spec.Origin, err error) spec.Problems {
	if err == nil {
		return nil
	}
	return spec.Problems{{At: at, Message: err.Error()}}
}

func problemf(at spec.Origin, format string, args ...any) spec.Problems {
	return spec.Problems{{At: at, Message: fmt.Sprintf(format, args...)}}
}

// cancelledError means that the user cancelled the interactive setup. resume is a command line that continues with the answers so far.
type cancelledError struct{ resume string }

func (cancelledError) Error() string { return "cancelled; nothing was written" }

// reportedError ends a command that has printed its own outcome.
type reportedError struct{ code int }

func (e reportedError) Error() string { return fmt.Sprintf("exit code %d", e.code) }

// failureReport is the JSON form of any error.
type failureReport struct {
	OK       bool             `json:"ok"`
	Error    string           `json:"error"`
	Problems []problemEntry   `json:"problems"`
	Missing  []missingSetting `json:"missing"`
	Fit      *setRemedy       `json:"fit,omitempty"`
	Proposal []proposalEntry  `json:"proposal,omitempty"`
}

type problemEntry struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Flag    string `json:"flag,omitempty"`
	Path    string `json:"path,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Message string `json:"message"`
	// Environment is set if the problem is in one environment only.
	Environment string `json:"environment,omitempty"`
}

func problemEntries(problems spec.Problems) []problemEntry {
	entries := make([]problemEntry, len(problems))
	for i, p := range problems {
		entries[i] = problemEntry{File: p.At.File, Line: p.At.Line, Flag: p.At.Flag, Path: p.Path, Rule: p.Rule, Message: p.Message, Environment: p.Environment}
	}
	return entries
}

// fail reports an error and returns its exit code.
func (c *cli) fail(cmd *cobra.Command, err error) int {
	if reported, ok := errors.AsType[reportedError](err); ok {
		return reported.code
	}
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		err = inputError{problems: problems}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, prompts.ErrCancelled) {
		err = cancelledError{}
	}

	code, details := exitFailed, ""
	input, isInput := errors.AsType[inputError](err)
	if isInput {
		code, details = exitBadInput, input.details()
	} else if _, ok := errors.AsType[usageError](err); ok {
		code, details = exitBadInput, fmt.Sprintf("See \"%s --help\".\n", cmd.CommandPath())
	} else if cancelled, ok := errors.AsType[cancelledError](err); ok {
		code = exitCancelled
		if cancelled.resume != "" {
			details = "To go on with the answers so far:\n\n" + cancelled.resume + "\n"
		}
	}

	problems := problemEntries(input.problems)
	if refusal, ok := errors.AsType[project.Refusal](err); ok {
		for _, obstacle := range refusal {
			problems = append(problems, problemEntry{File: obstacle.Path, Message: obstacle.Cause + "; " + obstacle.Remedy})
		}
	}
	// Flag parsing may have stopped before it reached --json.
	if c.json || slices.Contains(os.Args[1:], "--json") {
		c.printJSON(failureReport{
			Error: err.Error(), Problems: problems, Missing: append([]missingSetting{}, input.missing...), Fit: input.remedy,
			Proposal: proposalEntries(input.proposal),
		})
	}
	c.warnf("resgen: %v\n%s", err, details)
	return code
}
