// Package dev runs the service on a developer's machine: on loopback, with settings from the project's env files, and
// with a fake for each dependency whose address isn't set. Only cmd/dev and tests import it.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/caarlos0/env/v11"
	"golang.org/x/term"

	"github.com/resgen/resgen/templates/base/envconfig"
	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/service/service"
)

const (
	sharedFile = "service.env"
	localFile  = ".env"
	stateDir   = ".dev"
	loopback   = "127.0.0.1"
)

// Project describes the service to run: its settings, the fakes for its dependencies, and how to build it.
type Project struct {
	Settings []envconfig.Component
	Fakes    []Fake
	// Build makes the service, and an Input for each of its consumers.
	Build func(environ map[string]string) (*service.Service, []Input, error)

	//resgen:with HasMetrics
	// HasMetrics says that the admin port serves /metrics.
	HasMetrics bool

	//resgen:with StandIns
	// Deprecated: Use Fakes.
	StandIns []Fake
}

// Main runs the project in the current folder, or the command that args name, and returns the exit code.
func Main(args []string, project Project) int {
	//resgen:with StandIns
	project.Fakes = append(project.Fakes, project.StandIns...)
	s := session{Project: project, dir: ".", environ: env.ToMap(os.Environ()), out: os.Stderr, process: service.Main}
	if s.logsToTerminal = term.IsTerminal(int(os.Stdout.Fd())); s.logsToTerminal && term.IsTerminal(int(os.Stdin.Fd())) {
		s.terminal = os.Stdin
	}
	return s.run(args)
}

// session is one run of the service. Tests replace its folder, environment and terminal.
type session struct {
	Project
	dir            string
	environ        map[string]string
	terminal       io.Reader // nil unless standard input and output are a terminal
	out            io.Writer
	process        func(args []string, environ map[string]string, build service.Build) int
	logsToTerminal bool
}

func (s *session) run(args []string) int {
	environ, err := readLayers(s.dir, s.environ)
	if err == nil {
		environ["HOST"] = loopback
		err = s.askForMissing(environ)
	}
	if err != nil {
		s.printf("%v\n", redact.Error(err))
		if errors.Is(err, errCancelled) {
			return service.ExitInterrupted
		}
		return service.ExitRefused
	}

	// Fakes start inside the build function, when signals are already caught, and stop only after the service has shut down.
	stops := make(chan func(), len(s.Fakes))
	running, end := context.WithCancel(context.Background())
	defer func() {
		end()
		for len(stops) > 0 {
			(<-stops)()
		}
	}()
	return s.process(args, environ, func(environ map[string]string) (*service.Service, error) {
		if err := s.startFakes(environ, stops); err != nil {
			return nil, err
		}
		svc, inputs, err := s.Build(environ)
		if err != nil || len(args) > 0 {
			return svc, err
		}
		if s.logsToTerminal {
			svc.FormatLog(formatForTerminal)
		}
		go func() {
			select {
			case <-svc.Ready():
				s.printf("%s", s.firstSteps(svc, serveInputs(running, inputs), inputs))
			case <-running.Done():
			}
		}()
		return svc, nil
	})
}

// startFakes starts a fake for each dependency whose address isn't set, and prints which dependencies are fake and which are real.
func (s *session) startFakes(environ map[string]string, stops chan<- func()) error {
	var rows strings.Builder // it never fails to write
	table := tabwriter.NewWriter(&rows, 0, 0, len("  "), ' ', 0)
	replaced := map[string]bool{}
	dir, err := filepath.Abs(filepath.Join(s.dir, stateDir))
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return fmt.Errorf("making a folder for the fakes: %w", err)
	}
	for _, fake := range s.Fakes {
		if environ[fake.Variable] != "" {
			continue
		}
		//resgen:with Choose
		if fake.Choose != nil {
			if fake, err = fake.Choose(environ); err != nil {
				return err
			}
		}
		stop, err := fake.Replace(environ, dir)
		if err != nil {
			return fmt.Errorf("starting the fake for %s: %w; delete %s to start again with no state, or set %s in %s",
				fake.Component, err, stateDir, fake.Variable, localFile)
		} else if stop != nil {
			stops <- stop
		}
		replaced[fake.Component] = true
		_, _ = fmt.Fprintf(table, "  %s\tFAKE\t%s (set %s for the real one)\n", fake.Component, fake.Label, fake.Variable)
	}
	for _, c := range s.Settings {
		isAddress := func(v envconfig.Variable) bool {
			return v.Type == setting.Secret && environ[v.Name] != "" && (c.Name != "" || strings.HasSuffix(v.Key, setting.KeyURL))
		}
		name := cmp.Or(c.Name, "telemetry") // the only process-wide address is the telemetry collector's
		if at := slices.IndexFunc(c.Variables, isAddress); at >= 0 && !replaced[name] {
			_, _ = fmt.Fprintf(table, "  %s\tREAL\tat %s\n", name, c.Variables[at].Name)
		}
	}
	if _ = table.Flush(); rows.Len() > 0 {
		s.printf("Dependencies:\n%s\n", &rows)
	}
	return nil
}

// printf prints a message for the developer. The service's own log goes to standard output.
func (s *session) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, format, args...) // there is nowhere else to report a failure
}

// Fake takes the place of a dependency whose address isn't set.
type Fake struct {
	// Component is the dependency's name. Variable is the environment variable that holds its address.
	Component, Variable string
	// Label says what runs in its place, as in "embedded NATS server".
	Label string
	// Start starts the fake, which may keep state in dir, a folder that git ignores. The address becomes the value of Variable.
	Start func(dir string) (address string, stop func(), err error)

	//resgen:with credential.go Credential
	// Credential lists the real dependency's credential variables, separated by spaces. They get placeholders while the fake runs.
	Credential string

	//resgen:with Choose
	// Choose, if set, returns the fake that `make run` starts in this one's place.
	Choose func(environ map[string]string) (Fake, error)
}

// Replace starts the fake, and sets its variables in environ. The stop function may be nil.
func (f Fake) Replace(environ map[string]string, dir string) (stop func(), err error) {
	environ[f.Variable], stop, err = f.Start(dir)
	//resgen:with credential.go Credential
	for variable := range strings.FieldsSeq(f.Credential) {
		environ[variable] = "placeholder-for-a-fake"
	}
	return stop, err
}

// Input is a way to hand the running service a message.
type Input struct {
	Name string
	// Hint is a sample JSON body, and Headers are the sample's headers. One of the two holds the message's deduplication key.
	Hint    string
	Headers map[string]string
	Send    func(ctx context.Context, id string, headers map[string]string, body []byte) error

	//resgen:with Purpose
	// Purpose, if set, is the title printed above the sample curl command. If Hint is also empty, the command sends no body.
	Purpose string
}
