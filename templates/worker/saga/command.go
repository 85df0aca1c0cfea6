package saga

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/cmdline"
)

// The command's name and arguments, for service.AddCommand.
const (
	CommandName  = "sagas"
	CommandUsage = "list|resume|skip SAGA [--id ID]... [--open, --json (list)] [--all (resume)]"
)

type request struct {
	saga            *Saga
	verb            string
	ids             []string
	all, open, json bool
}

// Command returns the function that runs the sagas command. It lists sagas that are parked (waiting for an operator), and
// resumes them or skips their current step.
func Command(sagas ...*Saga) func(ctx context.Context, args []string, stdout io.Writer) error {
	return func(ctx context.Context, args []string, stdout io.Writer) error {
		r, err := parse(args, sagas)
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", cmdline.ErrUsage, err)
		case r.verb == "list":
			return r.list(ctx, stdout)
		case r.verb == "resume":
			return r.change(ctx, r.saga.Resume, "resumed", stdout)
		default:
			return r.change(ctx, r.saga.Skip, "skipped the step of", stdout)
		}
	}
}

func parse(args []string, sagas []*Saga) (r request, err error) {
	if len(args) == 0 {
		return r, errors.New("say list, resume or skip")
	}
	flags := flag.NewFlagSet(CommandName, flag.ContinueOnError)
	flags.Func("id", "", func(id string) error {
		if !slices.Contains(r.ids, id) { // a repeated id could make skip pass over two steps
			r.ids = append(r.ids, id)
		}
		return nil
	})
	switch r.verb = args[0]; r.verb {
	case "list":
		flags.BoolVar(&r.json, "json", false, "")
		flags.BoolVar(&r.open, "open", false, "")
	case "resume":
		flags.BoolVar(&r.all, "all", false, "")
	case "skip":
	default:
		return r, fmt.Errorf("%q is not list, resume or skip", r.verb)
	}

	words, err := cmdline.ParseFlags(flags, args[1:])
	if err != nil {
		return r, err
	}
	switch named := len(r.ids) > 0; {
	case named && (r.all || r.open):
		return r, errors.New("--id names the sagas, so leave out --all and --open")
	case !named && r.verb == "resume" && !r.all:
		return r, errors.New("say which to resume, with --id or --all")
	case !named && r.verb == "skip":
		return r, errors.New("pass --id to name the saga whose step was done by hand")
	}
	var names []string
	for _, s := range sagas {
		if len(words) == 1 && words[0] == s.Name() {
			r.saga = s
			return r, nil
		}
		names = append(names, s.Name())
	}
	return r, fmt.Errorf("name one saga (%s), not %q", strings.Join(names, ", "), words)
}

// each visits the sagas given with --id. Without --id it visits the unfinished ones for --open, and otherwise the parked ones.
func (r request) each(ctx context.Context, visit func(Status) error) error {
	switch {
	case r.open:
		return r.saga.walk(ctx, isOpen, visit)
	case len(r.ids) == 0:
		return r.saga.walk(ctx, isParked, visit)
	}
	var problems []error
	for _, id := range r.ids {
		status, err := r.saga.Status(ctx, id)
		if err == nil {
			err = visit(status)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s %q: %w", r.saga.Name(), id, err))
		}
	}
	return errors.Join(problems...)
}

func (r request) list(ctx context.Context, stdout io.Writer) error {
	count, encoder := 0, json.NewEncoder(stdout)
	encoder.SetEscapeHTML(false)
	err := r.each(ctx, func(status Status) error {
		if count++; r.json {
			return encoder.Encode(status)
		}
		_, err := fmt.Fprintln(stdout, status)
		return err
	})
	if err != nil || r.json || len(r.ids) > 0 {
		return err
	}
	which := "parked"
	if r.open {
		which = "open"
	}
	_, err = fmt.Fprintf(stdout, "%s: %d %s\n", r.saga.Name(), count, which)
	return err
}

func (r request) change(ctx context.Context, apply func(context.Context, string) error, done string, stdout io.Writer) error {
	count := 0
	err := r.each(ctx, func(status Status) error {
		if err := apply(ctx, status.ID); err != nil {
			return err
		}
		count++
		_, err := fmt.Fprintf(stdout, "%s %q, which was %s at %s\n", done, status.ID, status.State, status.Step)
		return err
	})
	if err == nil && count == 0 {
		_, err = fmt.Fprintf(stdout, "%s: 0 parked\n", r.saga.Name())
	}
	return err
}

// String formats the status as one line. It quotes ids and errors, which could hold terminal escape codes.
func (s Status) String() string {
	line := fmt.Sprintf("%s  %q  %s", s.StartedAt.Format(time.RFC3339), s.ID, s.State)
	if !s.State.Ended() {
		line += fmt.Sprintf(" at %s (of %s)  attempts %d", s.Step, strings.Join(s.Steps, ","), s.Attempts)
	}
	if !s.ParkedAt.IsZero() {
		line += "  parked " + s.ParkedAt.Format(time.RFC3339)
	}
	if s.LastError != "" {
		line += fmt.Sprintf("  last error %q", s.LastError)
	}
	if s.Failure != "" {
		line += fmt.Sprintf("  compensation caused by %q", s.Failure)
	}
	return line
}
