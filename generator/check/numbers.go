package check

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// addValidationFindings runs the validation rules, which check that timeouts, retry counts and limits are consistent with one another.
func (ch *checker) addValidationFindings() {
	for _, f := range ch.withBurstRemedies(ch.spec.AllFindings(ch.nameOf, ch.spec.CapacityRules()...)) {
		ch.addValidationFinding(ch.spec, f)
	}
	if ch.spec == ch.manifest {
		return
	}
	// An env file can mask an error in the manifest. Report it anyway, since it would still stop `resgen sync`.
	for _, f := range ch.manifest.Findings() {
		reported := slices.ContainsFunc(ch.findings, func(other Finding) bool { return other.Message == f.String() })
		if !f.Warning && !reported {
			ch.addValidationFinding(ch.manifest, f)
		}
	}
}

// overridden reports whether an env file gives a setting another value than the manifest does.
func (ch *checker) overridden(s *spec.Spec, ref budget.Ref) bool {
	return s.Component(ref).Text(ref.Key) != ch.manifest.Component(ref).Text(ref.Key)
}

// nameOf names a setting by its variable if an env file overrides it, and otherwise by its path.
func (ch *checker) nameOf(ref budget.Ref) string {
	if ch.overridden(ch.spec, ref) {
		return ch.spec.Component(ref).Variable(ref.Key)
	}
	return ch.spec.Component(ref).Path(ref.Key)
}

// addValidationFinding records a validation rule's finding. If an env file overrides one of the settings involved, the finding points
// there, since the override is the likeliest cause.
func (ch *checker) addValidationFinding(s *spec.Spec, found budget.Finding) {
	f := Finding{
		Rule: found.Rule, Level: levelOf(found.Warning), Component: spec.Subject(found), Message: found.String(),
		Place: placeOfSetting(s.Project, ""), unwaivable: !spec.Waivable(found),
	}
	if found.Rule == retryCheck {
		f.Level = Warning
	}
	primary := slices.IndexFunc(found.Settings, func(ref budget.Ref) bool { return ch.overridden(s, ref) })
	if primary < 0 { // an environment's own value is the next likeliest cause
		primary = max(0, slices.IndexFunc(found.Settings, func(ref budget.Ref) bool { return s.Component(ref).IsOverridden(ref.Key) }))
	}
	for i, ref := range found.Settings {
		if place := placeOfSetting(s.Component(ref), ref.Key); i == primary {
			f.Place = place
		} else if !slices.Contains(f.Related, place) {
			f.Related = append(f.Related, place)
		}
	}
	ch.findings = append(ch.findings, f)
}

func (ch *checker) addReadiness() {
	for _, c := range ch.spec.All() {
		// A client with no quota setting, such as SQLite, has no server, so instances don't share it.
		shared := c.Section != catalog.Clients || c.Setting(setting.KeyQuotaConnections) != nil
		if c.Text(setting.KeyReadiness) == "require" && shared {
			ch.add(readinessRequire, Warning, c, setting.KeyReadiness,
				"%s is require, so an outage of %s takes every instance out at once, with the routes that don't need it; "+
					"use startup or degrade, unless each instance has its own", c.Path(setting.KeyReadiness), c.Name)
		}
	}
}

// defaultMaxConnections is from https://www.postgresql.org/docs/current/runtime-config-connection.html#GUC-MAX-CONNECTIONS.
const defaultMaxConnections = 100

// addUnknownQuotas notes the pools that would exceed PostgreSQL's default connection limit, if the user hasn't given the real limit.
func (ch *checker) addUnknownQuotas() {
	replicas := max(ch.spec.MaxReplicas().Max, 1)
	for _, c := range ch.spec.In(catalog.Clients) {
		connections := (int(c.Budget().Numbers[setting.KeyMaxConcurrent]) + c.SpareConnections()) * replicas
		if c.Kind().Name == "postgres" && c.Text(setting.KeyQuotaConnections) == "" && connections > defaultMaxConnections {
			ch.add(quotaUnknown, Note, c, setting.KeyMaxConcurrent,
				"all replicas together can open %d connections to %s, and PostgreSQL's max_connections is %d by default; set %s to what your server or pooler allows",
				connections, c.Name, defaultMaxConnections, c.Path(setting.KeyQuotaConnections))
		}
	}
}

func (ch *checker) addDeferred() {
	for _, c := range ch.spec.All() {
		var variables []string
		for _, key := range c.Deferred() {
			variables = append(variables, c.Variable(key))
		}
		if len(variables) > 0 {
			ch.add(deferredValue, Note, c, c.Deferred()[0], "no validation rule was run on %s, left to deploy time; pass --env-file to check a deployment's values",
				strings.Join(variables, ", "))
		}
	}
}
