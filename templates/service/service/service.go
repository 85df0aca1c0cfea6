// Package service runs a process from startup to exit: its dependencies, servers, workers and health endpoints.
//
// Call New, add the parts (dependencies, components, servers and workers), and pass the result to Main. On SIGTERM or SIGINT /readyz
// returns 503 and workers stop fetching; servers keep serving for DRAIN_DELAY; work in flight gets SHUTDOWN_GRACE before its context
// is canceled; dependencies close last; and the process exits before KILL_DEADLINE. All three are environment variables.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/resgen/resgen/templates/service/health"
)

// The names of the standard listeners, for Address.
const (
	API   = "api"
	Admin = "admin"
)

// Service holds a process's parts. Add them from one goroutine, and then run it once. An invalid part stops it from
// starting. Adding a part while it runs panics if that part would be ignored.
type Service struct {
	name      string
	settings  Settings
	log       *slog.Logger
	output    logOutput
	health    *health.Monitor
	admin     http.ServeMux
	ready     chan struct{}
	running   atomic.Bool
	addresses sync.Map // from a listener's name to its net.Addr

	starters   []named[Dependency] // the dependencies that are a Starter or a Failer
	components []named[Component]
	servers    []server
	workers    []named[Worker]
	commands   []command
	roles      []string
	warnings   []string
	invalid    []error
	returnTime time.Duration

	//resgen:with intake.go
	intakeValues [][2]any // keys and values to add to the intake context of Worker.Run

	mu      sync.Mutex
	toClose []closer // the dependencies
	toStop  []closer // the components that have started
}

// New returns a service with no parts.
func New(name string, settings Settings) *Service {
	s := &Service{name: name, settings: settings, output: logOutput{to: os.Stdout}, ready: make(chan struct{})}
	s.log = s.output.logger(slog.Level(settings.LogLevel)).With("service", name)
	s.health = health.New(settings.CheckTimeout, s.log)
	s.health.Mount(&s.admin)
	return s
}

// Name returns the service's name.
func (s *Service) Name() string { return s.name }

// Settings returns the settings passed to New.
func (s *Service) Settings() Settings { return s.settings }

// Health returns the monitor that has the handlers for /livez and /readyz, for a program that serves them itself.
func (s *Service) Health() *health.Monitor { return s.health }

// Ready is closed when the service first becomes ready. It is never closed if startup fails.
func (s *Service) Ready() <-chan struct{} { return s.ready }

// Address returns where Admin, API or another server listens, or nil if no such port has been bound.
func (s *Service) Address(name string) net.Addr {
	stored, _ := s.addresses.Load(name)
	address, _ := stored.(net.Addr)
	return address
}

// AddWarnings logs the configuration's warnings at startup.
func (s *Service) AddWarnings(warnings ...string) {
	s.mustNotBeRunning("a warning")
	s.warnings = append(s.warnings, warnings...)
}

// AddDependency adds a dependency to start, check and close. They close in the reverse of the order they are added.
func (s *Service) AddDependency(name string, readiness Readiness, dependency Dependency) {
	if !s.requireNonNil(name, dependency) {
		return
	}
	switch dependency.(type) {
	case Starter, Failer:
		s.mustNotBeRunning(name)
		s.starters = append(s.starters, named[Dependency]{name, dependency})
	}
	s.addCloser(&s.toClose, closer{name: name, close: dependency.Close})
	s.AddCheck(name, readiness, dependency.Check)
}

// AddCheck adds a check of your own to /readyz.
func (s *Service) AddCheck(name string, readiness Readiness, check func(ctx context.Context) error) {
	if err := s.health.Register(name, readiness, check); err != nil {
		s.reject(err)
	}
}

// AddComponent adds a component to start and stop. They start in the order they are added, and stop in reverse.
func (s *Service) AddComponent(name string, component Component) {
	s.mustNotBeRunning(name)
	s.components = append(s.components, named[Component]{name, component})
}

// AddWorker adds a worker to run. Call it inside AddRole if the ROLE variable should be able to exclude it.
func (s *Service) AddWorker(name string, worker Worker) {
	if s.mustNotBeRunning(name); s.requireNonNil(name, worker) {
		s.workers = append(s.workers, named[Worker]{name, worker})
	}
}

// RemoveWorker undoes AddWorker and returns the worker, so that a test can run it. It returns nil for an unknown name.
func (s *Service) RemoveWorker(name string) Worker {
	for i, worker := range s.workers {
		if worker.name == name {
			s.workers = slices.Concat(s.workers[:i], s.workers[i+1:])
			return worker.part
		}
	}
	return nil
}

// AddServer binds a port on HOST, and serves it once the dependencies and components have started.
func (s *Service) AddServer(name string, port int, srv Server) {
	if s.mustNotBeRunning(name); s.requireNonNil(name, srv) {
		s.servers = append(s.servers, server{srv, name, port})
	}
}

// HandleAdmin adds a route, such as "GET /metrics", to the admin port.
func (s *Service) HandleAdmin(pattern string, handler http.Handler) { s.admin.Handle(pattern, handler) }

// ReserveForReturns reserves time after SHUTDOWN_GRACE to return unfinished messages to the broker. The longest timeout applies.
func (s *Service) ReserveForReturns(timeout time.Duration) {
	s.mustNotBeRunning("the time reserved at shutdown")
	s.returnTime = max(s.returnTime, timeout)
}

// AddRole declares a role: a part of the service that can be deployed alone. It calls build if ROLE is empty or lists the name.
func (s *Service) AddRole(name string, build func() error) error {
	s.roles = append(s.roles, name)
	if wanted := s.wantedRoles(); !s.requireNonNil(name, build) || len(wanted) > 0 && !hasRole(wanted, name) {
		return nil
	}
	if err := build(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (s *Service) wantedRoles() []string {
	return strings.Fields(strings.ReplaceAll(s.settings.Role, ",", " "))
}

// hasRole treats ORDER_PLACED and order-placed as the same name.
func hasRole(roles []string, name string) bool {
	return slices.ContainsFunc(roles, func(role string) bool {
		return strings.EqualFold(strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(role, "_", "-"))
	})
}

func (s *Service) mustNotBeRunning(what string) {
	if s.running.Load() {
		panic("service: " + what + " was added after the service started, so it would be ignored; add it in extend or in a constructor")
	}
}

// requireNonNil reports whether part is non-nil, and otherwise calls reject. It detects a nil pointer or function in an interface.
func (s *Service) requireNonNil(name string, part any) bool {
	v := reflect.ValueOf(part)
	isNil := part == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
	if isNil {
		s.reject(fmt.Errorf("%q is nil; create it before you add it to the service", name))
	}
	return !isNil
}

// reject stops the service from starting, or panics if it has already started.
func (s *Service) reject(err error) {
	if s.running.Load() {
		panic(err)
	}
	s.invalid = append(s.invalid, err)
}

// markRunning marks the service as running, and returns the errors that show only once every part has been added.
func (s *Service) markRunning() error {
	if s.running.Swap(true) {
		return errors.New("this service has already run; build a new one")
	}
	remedy := "leave it blank, as this service has no roles"
	if len(s.roles) > 0 {
		remedy = "choose from " + strings.Join(s.roles, ", ") + ", or leave it blank for all of them"
	}
	if len(s.wantedRoles()) == 0 && strings.TrimSpace(s.settings.Role) != "" {
		s.invalid = append(s.invalid, fmt.Errorf("ROLE: %q names no role; %s", s.settings.Role, remedy))
	}
	for _, role := range s.wantedRoles() {
		if !hasRole(s.roles, role) {
			s.invalid = append(s.invalid, fmt.Errorf("ROLE: %q is not a role; %s", role, remedy))
		}
	}
	if s.settings.CheckTimeout <= 0 || s.settings.ShutdownGrace <= 0 || s.settings.KillDeadline <= 0 {
		s.invalid = append(s.invalid, errors.New("CHECK_TIMEOUT, SHUTDOWN_GRACE and KILL_DEADLINE must all be above zero"))
	}
	return errors.Join(s.invalid...)
}

// Settings are read from environment variables. With no API, DrainDelay and the fields from Port to MaxInFlight are zero.
type Settings struct {
	Host      string   `env:"HOST"` // empty for every interface
	Role      string   `env:"ROLE"` // comma-separated; empty for every role
	LogLevel  LogLevel `env:"LOG_LEVEL"`
	AdminPort int      `env:"ADMIN_PORT"`

	//resgen:with admin AdminToken AdminTokenFile
	AdminToken     string `env:"ADMIN_TOKEN"` // for package admin
	AdminTokenFile string `env:"ADMIN_TOKEN_FILE"`

	Port           int           `env:"PORT"`
	RequestTimeout time.Duration `env:"REQUEST_TIMEOUT"`
	IdleTimeout    time.Duration `env:"IDLE_TIMEOUT"`
	MaxRequestSize int64         `env:"MAX_REQUEST_SIZE"`
	MaxInFlight    int           `env:"MAX_IN_FLIGHT"`

	//resgen:with overload MinInFlight LatencyTarget
	MinInFlight   int           `env:"MIN_IN_FLIGHT"`
	LatencyTarget time.Duration `env:"LATENCY_TARGET"`

	CheckTimeout  time.Duration `env:"CHECK_TIMEOUT"`
	DrainDelay    time.Duration `env:"DRAIN_DELAY"`
	ShutdownGrace time.Duration `env:"SHUTDOWN_GRACE"`
	KillDeadline  time.Duration `env:"KILL_DEADLINE"`

	//resgen:with export.go
	Export Export
}

// LogLevel is the least severe level that is logged. Its zero value is info.
type LogLevel slog.Level

// UnmarshalText reads debug, info, warn (or warning) and error, in any case.
func (l *LogLevel) UnmarshalText(text []byte) error {
	name := strings.Replace(strings.ToLower(string(text)), "warning", "warn", 1)
	if (*slog.Level)(l).UnmarshalText([]byte(name)) != nil {
		return fmt.Errorf("%q is not a log level; write debug, info, warn or error", text)
	}
	return nil
}

// Readiness is what a dependency's failure means for /readyz.
type Readiness = health.Policy

// The readiness policies.
const (
	Degrade = health.Degrade // reported, and the instance stays ready
	Startup = health.Startup // must be up once, and is then treated as Degrade
	Require = health.Require // the instance isn't ready while it is down
)

// Dependency is a client, store or broker. It may also be a Starter, a Failer, or both.
type Dependency interface {
	Check(ctx context.Context) error
	Close(ctx context.Context) error
}

// Starter is a Dependency that makes one attempt to connect, with a timeout, before any work begins.
type Starter interface {
	// Start's error is fatal. A dependency that is merely down returns nil, keeps trying, and reports it from Check.
	Start(ctx context.Context) error
}

// Failer is a Dependency that can find a fatal error after it has started, such as a broken migration.
type Failer interface {
	Failed() <-chan error
}

// Worker does background work, such as consuming a queue. It may also be an Announcer.
type Worker interface {
	// Run stops taking new work when intake is canceled, at the start of shutdown, and returns when its work in flight is done. The
	// work context is canceled when SHUTDOWN_GRACE ends: Run then releases unfinished work, without waiting for a stuck handler,
	// and returns an error that says what was abandoned. An error before shutdown stops the service.
	Run(intake, work context.Context) error
}

// WorkerFunc makes a function a Worker.
type WorkerFunc func(intake, work context.Context) error

// Run calls the function.
func (f WorkerFunc) Run(intake, work context.Context) error { return f(intake, work) }

// Announcer is a Worker that reports when it has started. The service isn't ready until then.
type Announcer interface {
	// Started is closed after the worker's first attempt to subscribe, whether or not that succeeded.
	Started() <-chan struct{}
}

// Server answers requests on a port that the service binds for it.
type Server interface {
	// Serve returns nil once Shutdown has closed the listener. An error is fatal.
	Serve(listener net.Listener) error
	// Drain is called when shutdown begins. The server keeps serving, and tells its clients to reconnect.
	Drain()
	// Shutdown stops accepting and waits for the requests in flight. If ctx ends first, it returns an error.
	Shutdown(ctx context.Context) error
}

// Component is anything else to start and stop, such as a cache to warm or a buffer to flush. Either function may be nil.
type Component struct {
	// Start runs after the dependencies have started, and before any server or worker. An error is fatal.
	Start func(ctx context.Context) error
	// Stop runs after servers and workers have finished, and before the dependencies close, if Start succeeded.
	// An error makes the process exit with ExitFailed, since work may have been lost.
	Stop func(ctx context.Context) error
}

type named[T any] struct {
	name string
	part T
}

type server struct {
	Server
	name string
	port int
}
