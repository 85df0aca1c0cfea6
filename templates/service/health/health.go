// Package health answers liveness and readiness probes.
//
// Liveness checks no dependency, since restarting a process doesn't fix its database. Readiness reports on each
// dependency, and each one's Policy says whether its failure takes this instance out of service.
package health

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/resgen/resgen/templates/base/redact"
)

// Policy is what a dependency's failure means for readiness.
type Policy string

// The policies.
const (
	Degrade Policy = "degrade" // reported, and the instance stays ready
	Startup Policy = "startup" // must be up once, and is then treated as Degrade
	Require Policy = "require" // the instance isn't ready while it is down
)

// Status is the state of the instance as a whole.
type Status string

// The statuses. Ready and Degraded answer 200, and the rest 503.
const (
	Starting    Status = "starting"
	Ready       Status = "ready"
	Degraded    Status = "degraded"
	Unavailable Status = "unavailable"
	Stopping    Status = "stopping"
)

// TakesTraffic reports whether an instance in this state should be sent work.
func (s Status) TakesTraffic() bool { return s == Ready || s == Degraded }

// Report is the body of /readyz.
type Report struct {
	Status       Status            `json:"status"`
	Dependencies map[string]Result `json:"dependencies,omitempty"`
}

// Result is one dependency's part of a Report.
type Result struct {
	Status    string `json:"status"` // "up" or "down"
	Readiness Policy `json:"readiness"`
	Error     string `json:"error,omitempty"`
}

// Monitor tracks whether the process has started or is stopping, and checks its dependencies on demand.
type Monitor struct {
	timeout           time.Duration
	log               *slog.Logger
	started, stopping atomic.Bool
	inFlight          singleflight.Group // concurrent probes share one run of each check

	mu     sync.Mutex
	checks []*check
}

type check struct {
	name            string
	policy          Policy
	probe           func(context.Context) error
	hasBeenUp, down atomic.Bool
}

// New returns a monitor in the Starting state. The timeout applies to each check of a dependency.
func New(timeout time.Duration, log *slog.Logger) *Monitor {
	return &Monitor{timeout: timeout, log: cmp.Or(log, slog.Default())}
}

// Add is like Register, but panics on an error.
func (m *Monitor) Add(name string, policy Policy, probe func(context.Context) error) {
	if err := m.Register(name, policy, probe); err != nil {
		panic(err)
	}
}

// Register adds a dependency's check, at any time. It returns an error if an argument is invalid.
func (m *Monitor) Register(name string, policy Policy, probe func(context.Context) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case probe == nil:
		return fmt.Errorf("check %q is nil; pass a function", name)
	case policy != Degrade && policy != Startup && policy != Require:
		return fmt.Errorf("check %q has readiness %q; use Degrade, Startup or Require", name, policy)
	case slices.ContainsFunc(m.checks, func(c *check) bool { return c.name == name }):
		return fmt.Errorf("two readiness checks are named %q; rename one", name)
	}
	m.checks = append(m.checks, &check{name: name, policy: policy, probe: probe})
	return nil
}

// MarkStarted makes readiness depend on the checks from now on.
func (m *Monitor) MarkStarted() { m.started.Store(true) }

// MarkStopping turns readiness off permanently.
func (m *Monitor) MarkStopping() { m.stopping.Store(true) }

// Report checks all dependencies concurrently, and returns within the timeout.
func (m *Monitor) Report() Report { return m.report(m.registered()) }

// AwaitReady returns true once the instance is ready, or false if ctx ends first. It runs the checks itself, once per timeout, so a
// dependency with the Startup policy is seen to be up even if no /readyz request arrives at that moment.
func (m *Monitor) AwaitReady(ctx context.Context) bool {
	blocking := slices.DeleteFunc(m.registered(), func(c *check) bool { return c.policy == Degrade })
	ticker := time.NewTicker(m.timeout)
	defer ticker.Stop()
	for !m.report(blocking).Status.TakesTraffic() {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
	}
	return true
}

func (m *Monitor) registered() []*check {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.checks)
}

func (m *Monitor) report(checks []*check) Report {
	switch {
	case m.stopping.Load():
		return Report{Status: Stopping}
	case !m.started.Load():
		return Report{Status: Starting}
	}
	runs := make([]<-chan singleflight.Result, len(checks))
	for i, c := range checks {
		runs[i] = m.inFlight.DoChan(c.name, func() (any, error) { return nil, m.run(c) })
	}
	report := Report{Status: Ready, Dependencies: make(map[string]Result, len(checks))}
	for i, c := range checks {
		result := Result{Status: "up", Readiness: c.policy}
		if err := (<-runs[i]).Err; err != nil {
			result.Status, result.Error = "down", err.Error()
			if c.policy == Require || c.policy == Startup && !c.hasBeenUp.Load() {
				report.Status = Unavailable
			} else if report.Status == Ready {
				report.Status = Degraded
			}
		}
		report.Dependencies[c.name] = result
	}
	if m.stopping.Load() { // shutdown began while the checks ran
		report.Status = Stopping
	}
	return report
}

// run runs a check, and logs any change between up and down.
func (m *Monitor) run(c *check) error {
	// The context isn't the HTTP request's, because concurrent probes share this run, and one that disconnects mustn't cancel it.
	ctx, cancel := context.WithTimeout(context.Background(), m.timeout)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				m.log.Error("health check panicked", "dependency", c.name, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
				result <- fmt.Errorf("the check panicked: %v", cause)
			}
		}()
		result <- c.probe(ctx)
	}()
	var err error
	select {
	case err = <-result:
	case <-ctx.Done(): // abandon the check: it may be stuck on a dead connection long after the dependency has recovered
		err = fmt.Errorf("no answer within CHECK_TIMEOUT (%s)", m.timeout)
	}
	if wasDown := c.down.Swap(err != nil); err != nil && !wasDown {
		m.log.Warn("dependency is down", "dependency", c.name, "readiness", string(c.policy), "error", err)
	} else if err == nil && wasDown {
		m.log.Info("dependency is up", "dependency", c.name)
	}
	c.hasBeenUp.CompareAndSwap(false, err == nil)
	return redact.Error(err)
}

// Mount adds GET /livez and GET /readyz to a mux.
func (m *Monitor) Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /livez", m.Livez)
	mux.HandleFunc("GET /readyz", m.Readyz)
}

// Livez answers 200 for as long as the process can answer at all.
func (m *Monitor) Livez(w http.ResponseWriter, _ *http.Request) {
	respond(w, http.StatusOK, Report{Status: "alive"})
}

// Readyz answers with a Report: 200 if the instance should be sent work, and otherwise 503.
func (m *Monitor) Readyz(w http.ResponseWriter, _ *http.Request) {
	report, code := m.Report(), http.StatusOK
	if !report.Status.TakesTraffic() {
		code = http.StatusServiceUnavailable
	}
	respond(w, code, report)
}

func respond(w http.ResponseWriter, code int, report Report) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(report) // fails only if the prober has gone
}
