package job

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/cmdline"
)

// The command's name and arguments, for service.AddCommand.
const (
	CommandName  = "jobs"
	CommandUsage = "list [--json] | run JOB"
)

// Command returns the function that runs the jobs command, which lists the jobs' status or triggers a run.
func Command(jobs ...*Job) func(ctx context.Context, args []string, stdout io.Writer) error {
	return func(ctx context.Context, args []string, stdout io.Writer) error {
		switch asJSON := slices.Equal(args, []string{"list", "--json"}); {
		case asJSON, slices.Equal(args, []string{"list"}):
			return list(ctx, jobs, asJSON, stdout)
		case len(args) == 2 && args[0] == "run":
			return trigger(ctx, jobs, args[1], stdout)
		}
		return fmt.Errorf("%w: say list, or run with one job's name", cmdline.ErrUsage)
	}
}

func list(ctx context.Context, jobs []*Job, asJSON bool, stdout io.Writer) error {
	for _, j := range jobs {
		status, err := j.Status(ctx)
		switch {
		case err != nil:
		case asJSON:
			err = json.NewEncoder(stdout).Encode(status)
		default:
			_, err = fmt.Fprintln(stdout, status)
		}
		if err != nil {
			return fmt.Errorf("job %s: %w", j.Name(), err)
		}
	}
	return nil
}

func trigger(ctx context.Context, jobs []*Job, name string, stdout io.Writer) error {
	var names []string
	for _, j := range jobs {
		if names = append(names, j.Name()); j.Name() != name {
			continue
		}
		if err := j.Trigger(ctx); err != nil {
			return fmt.Errorf("job %s: %w", name, err)
		}
		_, err := fmt.Fprintf(stdout, "%s is due now, and a running replica will take it\n", name)
		return err
	}
	return fmt.Errorf("%w: name one job (%s), not %q", cmdline.ErrUsage, strings.Join(names, ", "), name)
}

// String formats the status as one line. It quotes the error, which could hold terminal escape codes.
func (s Status) String() string {
	state := "idle"
	switch {
	case s.Running:
		state = fmt.Sprintf("running attempt %d", s.Attempts)
	case s.Attempts > 0:
		state = fmt.Sprintf("waiting for attempt %d", s.Attempts+1)
	}
	success := "never"
	if !s.LastSuccess.IsZero() {
		success = s.LastSuccess.Format(time.RFC3339)
	}
	line := fmt.Sprintf("%s  %s  due %s  last success %s", s.Name, state, s.Due.Format(time.RFC3339), success)
	if s.LastError != "" {
		line += fmt.Sprintf("  last error %q", s.LastError)
	}
	return line
}
