package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/resgen/resgen/templates/base/cmdline"
	"github.com/resgen/resgen/templates/base/redact"
)

// The exit codes.
const (
	ExitOK          = 0   // stopped when asked, with nothing abandoned
	ExitFailed      = 1   // a fatal error, abandoned work or a failed command
	ExitRefused     = 2   // wrong settings or arguments; nothing was started
	ExitInterrupted = 130 // a second signal, or a signal during a command; the shell's code for SIGINT
)

var errInterrupted = errors.New("interrupted by a signal")

// Build makes a service from the environment. It does no network I/O.
type Build func(environ map[string]string) (*Service, error)

// Process holds the output streams, signals and listeners that a service gets from the operating system. Tests supply their own.
type Process struct {
	Stdout, Stderr io.Writer
	Signals        <-chan os.Signal
	// Listen has the shape of net.Listen.
	Listen func(network, address string) (net.Listener, error)
}

// OS returns the real process, which catches SIGTERM and SIGINT until release is called.
func OS() (p Process, release func()) {
	signals := make(chan os.Signal, 2) // the first starts the shutdown, and the second cuts it short
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	return Process{Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals, Listen: net.Listen}, func() { signal.Stop(signals) }
}

// Main builds the service and runs it, or the command that args name. Pass the result straight to os.Exit: abandoned
// work may still be running.
func Main(args []string, environ map[string]string, build Build) int {
	process, release := OS()
	defer release()
	return process.Main(args, environ, func(environ map[string]string) (*Service, error) {
		s, err := build(environ)
		if err == nil {
			slog.SetDefault(s.log) // libraries that use package log or slog then log JSON with secrets masked, too
		}
		return s, err
	})
}

// Main is like the package's Main, with p in place of the operating system.
func (p Process) Main(args []string, environ map[string]string, build Build) int {
	var s *Service
	built := inBackground(func() (err error) {
		if s, err = build(environ); err != nil {
			return err
		}
		return s.markRunning()
	})
	select {
	case <-p.Signals:
		if len(args) > 0 {
			return ExitInterrupted
		}
		return ExitOK // nothing has started
	case err := <-built:
		if err != nil {
			p.printError(err)
			return ExitRefused
		}
	}
	if len(args) > 0 {
		return p.runCommand(s, args)
	}
	s.LogTo(p.Stdout)
	return exitCode((&run{Service: s, process: p}).supervise(context.Background()))
}

// printError writes plain text and not JSON, for a person who has just started the program.
func (p Process) printError(err error) {
	_, _ = fmt.Fprintln(p.Stderr, redact.Error(err)) // there is nowhere else to report a failure
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return ExitOK
	case errors.Is(err, errInterrupted):
		return ExitInterrupted
	case errors.Is(err, ErrUsage):
		return ExitRefused
	default:
		return ExitFailed
	}
}

// ErrUsage, wrapped in a command's error, makes the process print its usage and exit with ExitRefused.
var ErrUsage = cmdline.ErrUsage

type command struct {
	name, usage string
	run         func(ctx context.Context, args []string, stdout io.Writer) error
}

// AddCommand adds a subcommand; usage shows its arguments. It runs after dependencies and components have started, but no port is
// bound and no server or worker runs. A signal cancels its context.
func (s *Service) AddCommand(name, usage string, run func(ctx context.Context, args []string, stdout io.Writer) error) {
	if s.mustNotBeRunning(name); slices.ContainsFunc(s.commands, func(c command) bool { return c.name == name }) {
		s.reject(fmt.Errorf("two commands are named %q; rename one", name))
	} else if s.requireNonNil(name, run) {
		s.commands = append(s.commands, command{name, usage, run})
	}
}

func (s *Service) usage() string {
	lines := []string{"usage:", "  " + s.name + "    (runs the service; its settings come from the environment)"}
	for _, c := range s.commands {
		lines = append(lines, strings.TrimRight(fmt.Sprintf("  %s %s %s", s.name, c.name, strings.TrimPrefix(c.usage, c.name+" ")), " "))
	}
	return strings.Join(lines, "\n")
}

func (p Process) runCommand(s *Service, args []string) int {
	found := slices.IndexFunc(s.commands, func(c command) bool { return c.name == args[0] })
	if found < 0 && slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		_, err := fmt.Fprintln(p.Stdout, s.usage())
		return exitCode(err)
	}
	if found < 0 {
		p.printError(fmt.Errorf("%q is not a command\n%s", args[0], s.usage()))
		return ExitRefused
	}

	s.LogTo(p.Stderr) // standard output is kept for the command's own output
	finished, finish := context.WithCancel(context.Background())
	defer finish()
	var completed atomic.Bool
	asWorker := WorkerFunc(func(intake, _ context.Context) error {
		defer finish()
		err := s.commands[found].run(intake, args[1:], p.Stdout)
		completed.Store(err == nil)
		return err
	})
	s.servers, s.workers = nil, []named[Worker]{{args[0], asWorker}}
	err := (&run{Service: s, process: Process{Signals: p.Signals}, isCommand: true}).supervise(finished)
	if err == nil && !completed.Load() {
		err = errInterrupted
	}
	if errors.Is(err, ErrUsage) {
		err = fmt.Errorf("%w\n%s", err, s.usage())
	}
	if err != nil {
		p.printError(err)
	}
	return exitCode(err)
}

// Log returns a logger that writes JSON to standard output, with secrets masked.
func (s *Service) Log() *slog.Logger { return s.log }

// LogTo redirects the log, including loggers that were obtained earlier.
func (s *Service) LogTo(w io.Writer) {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	s.output.to = w
}

// FormatLog sets a function that rewrites each JSON log line before it is written.
func (s *Service) FormatLog(format func(line []byte) []byte) { s.output.format.Store(&format) }

// logOutput holds the log's destination and formatting, which can change after loggers have been handed out.
type logOutput struct {
	mu     sync.Mutex
	to     io.Writer
	format atomic.Pointer[func([]byte) []byte]

	//resgen:with annotate.go
	annotate atomic.Pointer[func(context.Context) []slog.Attr]
}

func (o *logOutput) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if format := o.format.Load(); format != nil {
		_, err := o.to.Write((*format)(line))
		return len(line), err
	}
	return o.to.Write(line)
}

func (o *logOutput) logger(level slog.Level) *slog.Logger {
	format := func(groups []string, attr slog.Attr) slog.Attr {
		if attr.Value.Kind() == slog.KindDuration {
			return slog.String(attr.Key, attr.Value.Duration().String()) // rather than bare nanoseconds
		}
		return redact.Attr(groups, attr)
	}
	handler := slog.Handler(slog.NewJSONHandler(o, &slog.HandlerOptions{Level: level, ReplaceAttr: format}))
	//resgen:with annotate.go
	handler = annotatingHandler{handler, o}
	return slog.New(handler)
}
