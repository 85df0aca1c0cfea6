package admin

import (
	"cmp"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/service/health"
)

// version is set with the linker's -X flag, by builds that have no Git repository to derive a version from.
var version string

// Status is the body of /status.
type Status struct {
	Service       string        `json:"service"`
	Version       string        `json:"version"`
	Instance      string        `json:"instance,omitempty"` // the host's name, which on Kubernetes is the pod's
	Started       time.Time     `json:"started"`
	UptimeSeconds int64         `json:"uptime_seconds"`
	Status        health.Status `json:"status"`
	Roles         []string      `json:"roles"`
	Actions       string        `json:"actions"` // "on" or "off"

	Dependencies map[string]DependencyStatus `json:"dependencies"`
	Consumers    map[string]*ConsumerStatus  `json:"consumers"`
}

// DependencyStatus is one dependency's part of a Status.
type DependencyStatus struct {
	*health.Result // nil while the process starts or stops, when no check runs
	*CallStatus    // nil for a broker, and for a check added with Service.AddCheck
}

// CallStatus is the state of the concurrency limit and circuit breaker of a client or publisher.
type CallStatus struct {
	CallsInFlight int            `json:"calls_in_flight"`
	MaxConcurrent int            `json:"max_concurrent"`
	Breaker       *BreakerStatus `json:"breaker,omitempty"`
	Fallback      *CallStatus    `json:"fallback_endpoint,omitempty"`
}

// BreakerStatus is the state of a circuit breaker.
type BreakerStatus struct {
	State     string    `json:"state"`
	Cause     string    `json:"cause,omitempty"`
	NextProbe time.Time `json:"next_probe,omitzero"`
}

// ConsumerStatus is one consumer's part of a Status.
type ConsumerStatus struct {
	State       string    `json:"state"`
	InFlight    int       `json:"in_flight"`
	Concurrency int       `json:"concurrency"`
	PausedSince time.Time `json:"paused_since,omitzero"`
	NextProbe   time.Time `json:"next_probe,omitzero"`
}

// serveStatus answers 200 whatever the state, since it is for people and not for probes.
func (a *API) serveStatus(w http.ResponseWriter, _ *http.Request) {
	report := a.service.Health().Report()
	s := Status{
		Service: a.service.Name(), Version: buildVersion(), Instance: a.instance,
		Started: timestamp(a.started), UptimeSeconds: int64(time.Since(a.started).Seconds()),
		Status: report.Status, Roles: a.roles, Actions: "off",
		Dependencies: map[string]DependencyStatus{}, Consumers: map[string]*ConsumerStatus{},
	}
	if a.token.isSet() {
		s.Actions = "on"
	}
	for name, result := range report.Dependencies {
		s.Dependencies[name] = DependencyStatus{Result: &result}
	}
	for name, g := range a.guards {
		s.Dependencies[name] = DependencyStatus{s.Dependencies[name].Result, callStatus(g)}
	}
	for name, c := range a.consumers {
		if s.Consumers[name] = c.status(); report.Status == health.Stopping {
			s.Consumers[name].State = string(health.Stopping)
		}
	}
	respond(w, http.StatusOK, s)
}

func callStatus(g *guard.Control) *CallStatus {
	if g == nil {
		return nil
	}
	now := g.Snapshot()
	s := &CallStatus{CallsInFlight: now.InFlight, MaxConcurrent: now.MaxConcurrent, Fallback: callStatus(g.Endpoint)}
	if now.Breaker != "" {
		s.Breaker = &BreakerStatus{State: now.Breaker, Cause: now.Cause, NextProbe: timestamp(now.NextProbe)}
	}
	return s
}

func timestamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// buildVersion falls back on the version that the go command derives from the repository's tags and commit.
func buildVersion() string {
	var stamped string
	if build, ok := debug.ReadBuildInfo(); ok {
		stamped = build.Main.Version
	}
	return cmp.Or(version, stamped, "(devel)")
}
