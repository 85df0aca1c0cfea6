package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// The ids of the reliability checks that follow the Azure Well-Architected Framework (WAF).
const (
	breakerCheck  = "WAF-REL-FT-001"
	retryCheck    = spec.RetryRangeCheck
	bulkheadCheck = "WAF-REL-FT-003"
	// degradeCheck is advisory: policy: waf doesn't make its findings errors.
	degradeCheck  = "WAF-REL-FT-004"
	levelingCheck = "WAF-REL-FT-005"
)

// wellArchitected runs the checks and records their findings. It returns provisional results, which finalResults changes for
// the checks that have findings.
func (ch *checker) wellArchitected() []CheckResult {
	results := []CheckResult{
		ch.breakers().named(breakerCheck, "circuit breakers"),
		ch.retries().named(retryCheck, "bounded retries"),
		ch.bulkheads().named(bulkheadCheck, "bulkheads"),
		ch.degradation().named(degradeCheck, "degradation"),
		ch.leveling().named(levelingCheck, "load leveling"),
	}
	results = append(results, ch.azureResults()...)
	for i, f := range ch.findings {
		check := cmp.Or(azureCheckOf[f.Rule], f.Rule)
		if slices.ContainsFunc(results, func(result CheckResult) bool { return result.ID == check }) {
			ch.findings[i].Check = check
		}
	}
	return results
}

func (result CheckResult) named(id, title string) CheckResult {
	result.ID, result.Title = id, title
	return result
}

// passedFor returns Passed with a list of the components, or NotApplicable if there are none.
func passedFor(components []*spec.Component, passed, none string) CheckResult {
	if len(components) == 0 {
		return CheckResult{Status: NotApplicable, Detail: none}
	}
	listed := make([]string, len(components))
	for i, c := range components {
		listed[i] = c.Name
	}
	return CheckResult{Status: Passed, Detail: passed + ": " + strings.Join(listed, ", ")}
}

func where(components []*spec.Component, wanted func(*spec.Component) bool) []*spec.Component {
	return slices.DeleteFunc(slices.Clone(components), func(c *spec.Component) bool { return !wanted(c) })
}

func (ch *checker) breakers() CheckResult {
	guarded := slices.Concat(ch.spec.In(catalog.Clients), ch.spec.In(catalog.Publishers))
	for _, c := range guarded {
		if c.Setting(setting.KeyBreakerFailures) == nil {
			ch.add(breakerCheck, Warning, c, setting.KeyRetriedBy, "%s has no breaker that resgen can see; configure one in the mesh, and %s", c, waiverHint(breakerCheck, c))
		}
	}
	return passedFor(guarded, "threshold, open time and probes", "no client or publisher")
}

// retries adds no findings, since spec.RetryRange reports them together with the validation rules.
func (ch *checker) retries() CheckResult {
	owners := where(ch.spec.In(catalog.Clients), (*spec.Component).OwnsRetries)
	for _, c := range owners {
		for _, key := range c.Deferred() {
			if key == setting.KeyMaxRetries || key == setting.KeyBackoffBase {
				return CheckResult{Status: Undecided, Detail: "needs " + c.Variable(key) + " from --env-file"}
			}
		}
	}
	return passedFor(owners, "3 to 5, from 1s to 2s, jittered", "no remote client owns its retries")
}

// bulkheads checks that there is a deployment with spare replicas. It needn't check pool sizes or a deployment's container limits,
// which a valid manifest can't leave out.
func (ch *checker) bulkheads() CheckResult {
	deployments := where(ch.spec.In(catalog.Deploy), func(d *spec.Component) bool { return d.Name != deployrules.Compose })
	if len(deployments) == 0 {
		lacks, remedy := "container limits and no disruption budget", "run `resgen add deploy kubernetes`, or if that is done elsewhere"
		if len(ch.spec.In(catalog.Deploy)) > 0 {
			lacks = "disruption budget"
		}
		if ch.spec.Project.Kind() == catalog.Adopted { // a module added with `resgen init`, for which resgen writes no deployment
			remedy = "set them in your own deployment, and"
		}
		ch.add(bulkheadCheck, Warning, ch.spec.Project, setting.KeyKind, "pools are bounded, but the manifest has no %s; %s %s",
			lacks, remedy, waiverHint(bulkheadCheck, ch.spec.Project))
	}
	for _, d := range deployments {
		// Azure has no disruption budget to set, so it needs a second replica instead.
		unavailable := int(max(d.Budget().Numbers[setting.KeyMaxUnavailable], 1))
		fleet := d.Fleet()
		if i := slices.IndexFunc(fleet, func(g deployrules.Group) bool { return g.Min <= unavailable }); i >= 0 {
			ch.add(bulkheadCheck, Warning, d, fleet[i].MinKey, "with %s (%d), a node's maintenance can take every replica at once; make it at least %d, or %s",
				d.Path(fleet[i].MinKey), fleet[i].Min, unavailable+1, waiverHint(bulkheadCheck, d))
		}
	}
	return passedFor(deployments, "pools, limits, spare replicas", "")
}

// degradation checks that optional dependencies have a fallback. One is optional if requests call it but the
// API stays ready without it.
func (ch *checker) degradation() CheckResult {
	optional := where(ch.spec.In(catalog.Clients), func(c *spec.Component) bool {
		return c.Setting(setting.KeyFallback) != nil && c.Text(setting.KeyReadiness) == "degrade" && c.Text(setting.KeyBackground) != "true" &&
			ch.spec.Project.Text(setting.KeyKind) != "worker" && !ch.isStaleStore(c) && (c.Kind().Store || !c.KeepsRateLimits())
	})
	for _, c := range optional {
		if c.Text(setting.KeyFallback) == "none" {
			ch.add(degradeCheck, Warning, c, setting.KeyFallback, "the API stays ready without %s, but has nothing to answer with in its place; "+
				"set %s, or if no fallback is possible %s", c.Name, c.Path(setting.KeyFallback), waiverHint(degradeCheck, c))
		}
	}
	return passedFor(optional, "a fallback", "no request waits for an optional client")
}

// isStaleStore reports whether a cache holds the stale responses that another client falls back to.
func (ch *checker) isStaleStore(cache *spec.Component) bool {
	return slices.ContainsFunc(ch.spec.In(catalog.Clients), func(c *spec.Component) bool { return c.Linked(setting.KeyStaleStore) == cache })
}

func (ch *checker) leveling() CheckResult {
	queues := slices.Concat(ch.spec.In(catalog.Publishers), ch.spec.In(catalog.Consumers))
	if len(queues) == 0 && ch.spec.Project.Text(setting.KeyBursty) == "true" {
		ch.add(levelingCheck, Warning, ch.spec.Project, setting.KeyBursty, "the load is bursty, and no queue levels it; "+
			"run `resgen add publisher` and `resgen add consumer`, or %s", waiverHint(levelingCheck, ch.spec.Project))
	}
	return passedFor(queues, "a queue", "not marked bursty")
}

func waiverHint(check string, c *spec.Component) string {
	return fmt.Sprintf("add \"%s: REASON\" under waive", strings.TrimSuffix(check+"/"+c.Name, "/"))
}

// applyPolicy turns the findings of failed checks into errors if the manifest has policy: waf.
func (ch *checker) applyPolicy() {
	for i, f := range ch.findings {
		if catalog.FollowsWAF(ch.spec.Project) && f.Check != "" && f.Check != degradeCheck && !strings.HasPrefix(f.Check, azureChecks) {
			ch.findings[i].Level = Error
		}
	}
}

// finalResults marks each check as failed or waived, according to its findings.
func (ch *checker) finalResults(results []CheckResult) []CheckResult {
	for i, result := range results {
		var failures, reasons []string
		for _, f := range ch.findings {
			switch {
			case f.Check != result.ID:
			case f.Waiver == nil:
				failures = appendNew(failures, f.where())
			default:
				reasons = appendNew(reasons, f.Waiver.Reason)
			}
		}
		key, waived := ch.spec.Waiver(result.ID, "")
		switch {
		case len(failures) > 0:
			results[i].Status, results[i].Detail = Failed, strings.Join(failures, ", ")
		case result.Status == Undecided && waived:
			results[i].Status, results[i].Detail = Waived, ch.spec.Waivers[key].Text
		case result.Status != Undecided && len(reasons) > 0:
			results[i].Status, results[i].Detail = Waived, strings.Join(reasons, "; ")
		}
	}
	return results
}

// WithoutOptionalChecks leaves out the findings of the Well-Architected checks, unless the project's policy requires them.
// The results stay in the JSON and SARIF forms, where they affect nothing.
func (r Report) WithoutOptionalChecks() Report {
	if !r.checksRequired {
		isOfCheck := func(f Finding) bool { return f.Rule == f.Check }
		r.Findings, r.Waived = slices.DeleteFunc(slices.Clone(r.Findings), isOfCheck), slices.DeleteFunc(slices.Clone(r.Waived), isOfCheck)
		r.checksHidden = true
	}
	return r
}

func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}
