package spec

import (
	"fmt"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/setting"
)

// This file finds the components that a project can't have, or can't have together.

// CanHave is false for a section that needs an HTTP server, in a project that has none.
func (s *Spec) CanHave(section *catalog.Section) bool {
	kind, servesHTTP := s.Project.Kind(), s.Process.Setting(setting.KeyPort) != nil
	switch section {
	case catalog.Webhooks:
		return kind == nil || servesHTTP || kind == catalog.Adopted // an adopted program can mount a webhook on its own server
	case catalog.Routes:
		return kind == nil || servesHTTP
	}
	return true
}

func (c *Component) problem(format string, args ...any) Problem {
	return Problem{At: c.At, Message: fmt.Sprintf(format, args...)}
}

// nameCollisions finds components whose environment variable, or whose field in the generated Deps struct, is already in use. For
// example, the timeout of a broker named "request" and the process's request-timeout would both be REQUEST_TIMEOUT.
func (s *Spec) nameCollisions() (problems Problems) {
	owners := map[string]*Component{}
	for _, c := range s.All() {
		for _, one := range c.Settings() {
			if !c.Reads(one) {
				continue
			}
			variable := c.Variable(one.Key)
			if other, taken := owners[variable]; taken {
				problems = append(problems, c.problem("%s and %s would both read %s; give the %s another name", c, other, variable, c.Section.Noun))
				break
			}
			owners[variable] = c
		}
	}
	if c := s.Find(catalog.TelemetryKey); c != nil && catalog.HasTelemetry(s.Process) {
		problems = append(problems, c.problem("%s and the process's telemetry would both be d.Telemetry in Go; give the %s another name", c, c.Section.Noun))
	}
	return problems
}

func (s *Spec) undeployable() (problems Problems) {
	if s.Project.Kind() != catalog.Adopted {
		return nil
	}
	for _, c := range s.In(catalog.Deploy) {
		problems = append(problems, c.problem("%s needs a main, ports and probes that resgen wrote, and this program has its own; "+
			"leave it out, and give your deployment the variables in service.env", c))
	}
	return problems
}

// unreachableWebhooks finds webhooks that no request could reach.
func (s *Spec) unreachableWebhooks() (problems Problems) {
	owners := map[string]*Component{}
	for _, c := range s.In(catalog.Webhooks) {
		path := catalog.WebhookPath(c)
		switch {
		case !s.CanHave(catalog.Webhooks) && catalog.ServesGRPC(s.Process):
			problems = append(problems, c.problem("%s needs an HTTP API; set process.protocol to both", c))
		case !s.CanHave(catalog.Webhooks):
			problems = append(problems, c.problem(
				"%s needs an HTTP API, and this project has none; add it to a service, which can run without its API under ROLE", c))
		case owners[path] != nil:
			problems = append(problems, c.problem(
				"%s and %s would both be at %s; give one of them another path", c, owners[path], path))
		}
		owners[path] = c
	}
	return problems
}

// unservedRoutes finds routes whose limits no server would apply.
func (s *Spec) unservedRoutes() (problems Problems) {
	routes := s.In(catalog.Routes)
	for i, c := range routes {
		if !s.CanHave(catalog.Routes) && catalog.ServesGRPC(s.Process) {
			problems = append(problems, c.problem("%s needs an HTTP API; set process.protocol to both, or remove it", c))
		} else if !s.CanHave(catalog.Routes) {
			problems = append(problems, c.problem("%s needs resgen's HTTP server, and this project has none; remove it", c))
		}
		for _, earlier := range routes[:i] {
			if own, other := c.Text(setting.KeyPattern), earlier.Text(setting.KeyPattern); own != "" && other != "" && !catalog.CanRoute(own, other) {
				problems = append(problems, Problem{At: c.values[setting.KeyPattern].At, Path: c.Path(setting.KeyPattern), Message: fmt.Sprintf(
					"some requests match both this and the pattern of %s, and neither is more specific; narrow one of them", earlier)})
			}
		}
	}
	return problems
}
