package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/resgen/resgen/templates/base/redact"
)

// run is the state of a running service.
type run struct {
	*Service
	process   Process
	isCommand bool
	events    *slog.Logger // for lifecycle events, which a command doesn't log

	//resgen:with within.go
	external []func(context.Context) error // shut down the servers of a program that calls RunWithin

	intake, work             context.Context // intake is canceled when shutdown begins, and work when SHUTDOWN_GRACE ends
	cancelIntake, cancelWork context.CancelFunc
	stopOnce                 sync.Once
	stoppedAt                time.Time // set, with the reason, before intake is canceled
	reason                   string

	adminServer *http.Server
	serving     bool
	tasks       []named[<-chan error] // startup, workers and draining servers, which must end before anything closes
	failures    []error               // guarded by mu
}

// supervise runs the service until ctx ends, a signal arrives or a part (such as a server or worker) fails. Then it shuts down.
func (r *run) supervise(ctx context.Context) error {
	if r.events = r.log; r.isCommand {
		r.events = slog.New(slog.DiscardHandler)
	}
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx)) // keeps ctx's values, but work continues after ctx ends
	defer cancel()
	r.work, r.cancelWork = context.WithCancel(lifetime)
	r.intake, r.cancelIntake = context.WithCancel(lifetime)
	//resgen:with intake.go
	for _, pair := range r.intakeValues {
		r.intake = context.WithValue(r.intake, pair[0], pair[1])
	}
	done := inBackground(func() error {
		r.start(lifetime)
		<-r.intake.Done()
		return r.shutDown(lifetime)
	})

	stopping, ended, signaled := r.intake.Done(), ctx.Done(), false
	var overdue <-chan time.Time
	for {
		select {
		case err := <-done:
			return redact.Error(err)
		case <-ended:
			r.stop("context ended")
			ended = nil
		case <-stopping:
			stopping, overdue = nil, time.After(time.Until(r.deadline(exitPhase)))
		case <-overdue: // every other wait has an earlier deadline, so a write to the log must be blocked
			return errors.New("shutdown didn't finish before KILL_DEADLINE")
		case signal := <-r.process.Signals:
			if !signaled { // even after a failure, the first signal doesn't cut the shutdown short
				signaled = true
				r.stop(signal.String())
				continue
			}
			select {
			case <-time.After(time.Until(r.deadline(exitPhase))):
			case <-inBackground(func() error {
				r.log.Error("second signal: exiting now, and abandoning any work in flight", "signal", signal.String())
				return nil
			}):
			}
			return errInterrupted
		}
	}
}

// stop begins the shutdown. Later calls do nothing.
func (r *run) stop(reason string) {
	r.stopOnce.Do(func() {
		r.stoppedAt, r.reason = time.Now(), reason
		r.health.MarkStopping()
		r.cancelIntake()
	})
}

// fail records the named part's error and begins the shutdown. It does nothing if err is nil.
func (r *run) fail(part string, err error) {
	if err == nil {
		return
	}
	err = fmt.Errorf("%s: %w", part, err)
	r.mu.Lock()
	r.failures = append(r.failures, err)
	r.mu.Unlock()
	r.stop(err.Error())
}

// spawn runs a task that the shutdown waits for. Its error begins the shutdown at once.
func (r *run) spawn(name string, task func() error) {
	done := make(chan error)
	r.tasks = append(r.tasks, named[<-chan error]{name, done})
	go func() {
		defer close(done)
		r.fail(name, recovering(task))
	}()
}

// inBackground calls f in a goroutine. The caller need not receive the result.
func inBackground(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- recovering(f) }()
	return done
}

// recovering turns a panic into an error, so that the rest of the service shuts down gracefully and secrets in its text are masked.
func recovering(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return f()
}

// start starts every part. It returns early if the shutdown begins.
func (r *run) start(lifetime context.Context) {
	for _, warning := range r.warnings {
		r.events.Warn(warning)
	}
	// Ports come first, so that one in use is reported before a migration runs or a message is fetched.
	listeners, bound := r.bind()
	if r.serving = bound && r.startParts(lifetime); !r.serving {
		for _, listener := range listeners {
			_ = listener.Close() // it never served
		}
		return
	}
	for i, server := range r.servers {
		go func() { r.fail(server.name, recovering(func() error { return server.Serve(listeners[i]) })) }()
	}
	for _, worker := range r.workers {
		r.spawn(worker.name, func() error {
			err := worker.part.Run(r.intake, r.work)
			if errors.Is(err, context.Canceled) && r.intake.Err() != nil && r.work.Err() == nil {
				return nil // a worker may return intake.Err() when asked to stop
			}
			return err
		})
	}
	if !r.isCommand {
		go r.becomeReady()
	}
}

// bind returns a listener for each server. It serves the admin port at once, so that liveness passes during startup.
func (r *run) bind() (listeners []net.Listener, ok bool) {
	if r.process.Listen == nil {
		return nil, true
	}
	var addresses []any
	for _, server := range append([]server{{name: Admin, port: r.settings.AdminPort}}, r.servers...) {
		listener, err := r.process.Listen("tcp", net.JoinHostPort(strings.Trim(r.settings.Host, "[]"), strconv.Itoa(server.port)))
		if err != nil {
			variable := cmp.Or(map[string]string{Admin: "ADMIN_PORT", API: "PORT", "grpc": "GRPC_PORT"}[server.name], "its port")
			r.fail(server.name, fmt.Errorf("%w; free the port, or change %s or HOST", err, variable))
			return listeners, false
		}
		listeners, addresses = append(listeners, listener), append(addresses, server.name, listener.Addr().String())
		r.addresses.Store(server.name, listener.Addr())
	}
	r.events.Info("starting", addresses...)

	// These timeouts only clear dead connections. They use KILL_DEADLINE because it is long, and is set even with no API.
	r.adminServer = &http.Server{
		Handler: &r.admin, ErrorLog: slog.NewLogLogger(r.log.Handler(), slog.LevelWarn),
		ReadTimeout: r.settings.KillDeadline, WriteTimeout: r.settings.KillDeadline + r.settings.CheckTimeout,
	}
	go func(listener net.Listener) {
		if err := r.adminServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.fail(Admin, err)
		}
	}(listeners[0])
	return listeners[1:], true
}

// startParts starts the dependencies concurrently, and then the components in order. It reports whether all started.
func (r *run) startParts(lifetime context.Context) bool {
	// A shutdown during startup cancels ctx. After startup ctx stays valid, in case a Start function kept it.
	ctx, cancel := context.WithCancel(lifetime)
	defer context.AfterFunc(r.intake, cancel)()
	start := func(name string, f func(context.Context) error) {
		r.spawn("starting "+name, func() error {
			if err := f(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	allStarted := func() bool {
		for _, task := range r.tasks {
			_ = await(r.intake, task.part) // a task reports its own error
		}
		if r.intake.Err() != nil {
			cancel()
		}
		return ctx.Err() == nil
	}

	for _, dependency := range r.starters {
		if starter, ok := dependency.part.(Starter); ok {
			start(dependency.name, starter.Start)
		}
		if failer, ok := dependency.part.(Failer); ok {
			go func() {
				select {
				case err := <-failer.Failed():
					r.fail(dependency.name, err)
				case <-r.intake.Done():
				}
			}()
		}
	}
	for _, component := range r.components {
		if !allStarted() {
			return false
		}
		start(component.name, func(ctx context.Context) (err error) {
			if component.part.Start != nil {
				err = component.part.Start(ctx)
			}
			if err == nil && component.part.Stop != nil {
				r.addCloser(&r.toStop, closer{name: component.name, close: component.part.Stop, isComponent: true})
			}
			return err
		})
	}
	return allStarted()
}

func (r *run) becomeReady() {
	for _, worker := range r.workers {
		if announcer, ok := worker.part.(Announcer); ok {
			select {
			case <-announcer.Started():
			case <-r.intake.Done():
				return
			}
		}
	}
	r.health.MarkStarted()
	if r.health.AwaitReady(r.intake) {
		r.log.Info("ready")
		close(r.ready)
	}
}

// The spare time is KILL_DEADLINE minus DRAIN_DELAY, SHUTDOWN_GRACE and the time reserved for returning messages to brokers. Each
// phase of the shutdown must end while this many eighths of the spare time are left.
const (
	tasksPhase = 6 // a worker that hasn't returned is abandoned
	closePhase = 2 // a component or dependency that hasn't closed is abandoned
	exitPhase  = 1 // the process exits even if it can't write its log
)

// deadline returns when a phase must end. It is valid once intake has been canceled.
func (r *run) deadline(phase time.Duration) time.Time {
	spare := max(r.settings.KillDeadline-r.settings.DrainDelay-r.settings.ShutdownGrace-r.returnTime, 0)
	return r.stoppedAt.Add(r.settings.KillDeadline - spare*phase/8)
}

// shutDown drains the servers and workers, and closes the other parts. Every wait in it has a deadline.
func (r *run) shutDown(lifetime context.Context) error {
	defer time.AfterFunc(time.Until(r.stoppedAt.Add(r.settings.DrainDelay+r.settings.ShutdownGrace)), r.cancelWork).Stop()
	var delay time.Duration
	if r.serving {
		delay = r.settings.DrainDelay
		for _, server := range r.servers {
			server.Drain()
			r.drain(server.name, delay, server.Shutdown)
		}
	}
	//resgen:with within.go
	for _, shutdown := range r.external {
		r.drain("the program's own server", delay, shutdown)
	}
	r.events.Info("stopping", "reason", r.reason, "drain_delay", r.settings.DrainDelay, "shutdown_grace", r.settings.ShutdownGrace)

	ctx, cancel := context.WithDeadline(lifetime, r.deadline(tasksPhase))
	defer cancel()
	for _, task := range r.tasks {
		r.fail(task.name, await(ctx, task.part))
	}
	r.cancelWork()
	r.closeParts(lifetime)
	if r.adminServer != nil {
		_ = r.adminServer.Close() // last, so that liveness passes until the end; cutting off a probe is harmless
	}

	r.mu.Lock()
	err := errors.Join(r.failures...)
	r.mu.Unlock()
	if err != nil {
		r.events.Error("stopped with a fault or abandoned work", "error", err, "took", time.Since(r.stoppedAt))
	} else {
		r.events.Info("stopped", "took", time.Since(r.stoppedAt))
	}
	return err
}

// drain shuts a server down after the delay, during which load balancers notice that readiness has failed.
func (r *run) drain(name string, delay time.Duration, shutdown func(context.Context) error) {
	r.spawn(name, func() error {
		select {
		case <-time.After(time.Until(r.stoppedAt.Add(delay))):
		case <-r.work.Done():
		}
		if err := shutdown(r.work); !errors.Is(err, context.Canceled) {
			return err
		}
		return errors.New("abandoned the requests still running after SHUTDOWN_GRACE")
	})
}

type closer struct {
	name        string
	close       func(context.Context) error
	isComponent bool // it may hold unfinished work, so its error makes the exit code non-zero
}

// addCloser appends to one of the service's lists of closers.
func (s *Service) addCloser(to *[]closer, c closer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*to = append(*to, c)
}

// closeParts stops the components and then closes the dependencies, each in reverse order.
func (r *run) closeParts(lifetime context.Context) {
	r.mu.Lock()
	closers := slices.Concat(r.toClose, r.toStop)
	r.mu.Unlock()
	for i, c := range slices.Backward(closers) {
		timeout := time.Until(r.deadline(closePhase))
		if i > 0 {
			timeout /= 2 // so that a part which hangs leaves time for the rest
		}
		ctx, cancel := context.WithTimeout(lifetime, timeout)
		if err := await(ctx, inBackground(func() error { return c.close(ctx) })); c.isComponent || ctx.Err() != nil {
			r.fail("closing "+c.name, err)
		} else if err != nil { // a connection to a server that is down may fail to close, which loses no work
			r.log.Warn("dependency didn't close cleanly", "dependency", c.name, "error", err)
		}
		cancel()
	}
}

// await returns the result from done, or an error if ctx ends first. If both are ready, the result wins.
func await(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	default:
		return errors.New("abandoned, as it hadn't returned in time for KILL_DEADLINE")
	}
}
