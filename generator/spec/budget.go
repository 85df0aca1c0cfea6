package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// RetryRangeCheck is the id of the check on retries in Azure's Well-Architected Framework (WAF).
const RetryRangeCheck = "WAF-REL-FT-002"

// The retry counts and backoff-base values that RetryRangeCheck allows.
const (
	wafLeastRetries, wafMostRetries = 3, 5
	wafLeastBase, wafMostBase       = time.Second, 2 * time.Second
)

// featureRules lists the sets of validation rules that only some projects need. name is the set's variable in package budget.
var featureRules = []struct {
	name     string
	rules    []budget.Rule
	neededBy func(*Component) bool
}{
	{"FallbackRules", budget.FallbackRules, func(c *Component) bool { return c.Setting(setting.KeyFallbackTimeout) != nil }},
	{"GRPCRules", budget.GRPCRules, func(c *Component) bool { return c.Setting(setting.KeyGRPCPort) != nil }},
	{"HedgeRules", budget.HedgeRules, func(c *Component) bool { return c.Uses(setting.KeyHedgeDelay) }},
	{"OAuth2Rules", budget.OAuth2Rules, func(c *Component) bool { return c.Setting(setting.KeyTokenTimeout) != nil }},
	{"FailureRateRules", budget.FailureRateRules, func(c *Component) bool { return c.Uses(setting.KeyBreakerFailureRate) }},
	{"ThrottleRules", budget.ThrottleRules, func(c *Component) bool { return c.Uses(setting.KeyThrottleFailureRate) }},
	{"OverloadRules", budget.OverloadRules, func(c *Component) bool { return c.Setting(setting.KeyLatencyTarget) != nil }},
	{"SharedLimitRules", budget.SharedLimitRules, func(c *Component) bool { return c.RateLimitStore() != nil }},
	{"OrderRules", budget.OrderRules, func(c *Component) bool { return catalog.IsOrdered(c) }},
	{"DaprRules", budget.DaprRules, func(c *Component) bool { return c.Budget().Choices[setting.KeyRetriedBy] == "dapr" }},
	{"WebhookRules", budget.WebhookRules, func(c *Component) bool { return c.Section == catalog.Webhooks }},
	{"RouteRules", budget.RouteRules, func(c *Component) bool { return c.Section == catalog.Routes }},
	{"IdempotencyRules", budget.IdempotencyRules, func(c *Component) bool { return c.Section == catalog.Idempotency }},
	{"LeaseRules", budget.LeaseRules, func(c *Component) bool { return c.Section == catalog.Jobs || c.Section == catalog.Sagas }},
}

// FeatureRules names the variables of package budget whose rules the process must run for this component.
func (c *Component) FeatureRules() (sets []string) {
	for _, set := range featureRules {
		if set.neededBy(c) {
			sets = append(sets, set.name)
		}
	}
	return sets
}

// Findings runs the validation rules on the values known so far. The findings name settings by their paths in the manifest.
func (s *Spec) Findings() []budget.Finding { return s.FindingsNamedBy(pathOf) }

// FindingsNamedBy is Findings with another way to name settings. It leaves out what the manifest waives.
func (s *Spec) FindingsNamedBy(name func(budget.Ref) string) []budget.Finding {
	return slices.DeleteFunc(s.AllFindings(name), s.IsWaived)
}

// AuditFindings returns Findings plus the findings of CapacityRules. That is everything `resgen check` reports about
// timeouts, retry counts and limits.
func (s *Spec) AuditFindings() []budget.Finding {
	return slices.DeleteFunc(s.AllFindings(pathOf, s.CapacityRules()...), s.IsWaived)
}

// IsWaived reports whether the manifest waives a finding, or the finding is RetryRangeCheck and the manifest lacks policy: waf.
func (s *Spec) IsWaived(f budget.Finding) bool {
	if f.Rule == RetryRangeCheck && !catalog.FollowsWAF(s.Project) {
		return true
	}
	_, waived := s.Waiver(f.Rule, Subject(f))
	return waived && Waivable(f)
}

// Waivable reports whether the service can start in spite of a finding.
func Waivable(f budget.Finding) bool {
	return f.Warning || f.Rule == RetryRangeCheck || f.Rule == QuotaExceeded
}

// AllFindings runs the validation rules, retryRange and any others, whatever the policy and the waivers.
func (s *Spec) AllFindings(name func(budget.Ref) string, others ...budget.Rule) []budget.Finding {
	components, rules := s.BudgetInput()
	return budget.Check(components, name, append(rules, others...)...)
}

// BudgetInput returns the arguments of budget.Check: a copy of the components' values, and the rules to run in addition to
// its built-in ones.
func (s *Spec) BudgetInput() (components []budget.Component, rules []budget.Rule) {
	for _, set := range featureRules {
		rules = append(rules, set.rules...)
	}
	var kinds []*catalog.Kind
	for _, c := range s.All() {
		if c == s.Project {
			continue
		}
		components = append(components, *c.Budget())
		if kind := c.Kind(); kind != nil && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
			rules = append(rules, kind.Rules...)
		}
	}
	return components, append(rules, s.retryRange, s.flagPollsWithinQuota, deployrules.ResiliencyPolicy, s.alertRules)
}

// Subject is the name of the component that a finding is mainly about, or empty for the process.
func Subject(f budget.Finding) string {
	if len(f.Settings) == 0 {
		return ""
	}
	return f.Settings[0].Name
}

// Waiver returns the key in Waivers that covers a rule for a component: RULE/NAME if there is one, or else RULE.
func (s *Spec) Waiver(rule, name string) (key string, found bool) {
	for _, candidate := range slices.Sorted(maps.Keys(s.Waivers)) {
		id, only, narrowed := strings.Cut(candidate, "/")
		switch {
		case names.Package(strings.TrimSpace(id)) != names.Package(rule) || !IsReason(s.Waivers[candidate].Text):
		case !narrowed:
			key, found = candidate, true
		case name != "" && s.Find(only) == s.Find(name):
			return candidate, true
		}
	}
	return key, found
}

// IsReason reports whether text can be a waiver's reason. A word such as "true" or "off" can't, nor can the placeholder
// REASON from error messages.
func IsReason(text string) bool {
	placeholders := []string{"true", "false", "yes", "no", "on", "off", "reason"}
	return strings.ContainsFunc(text, unicode.IsLetter) && !slices.Contains(placeholders, strings.ToLower(strings.TrimSpace(text)))
}

// OwnsRetries reports whether this process retries a remote API's calls itself and isn't a worker. RetryRangeCheck applies
// only to such clients.
func (c *Component) OwnsRetries() bool {
	return c.Kind() != nil && c.Kind().Remote && c.spec.Project.Text(setting.KeyKind) != "worker" && catalog.RetriesInProcess(c)
}

// retryRange is the rule of RetryRangeCheck. It isn't one of budget.Check's built-in rules, since many request deadlines
// are too short for that many retries.
func (s *Spec) retryRange(sheet *budget.Sheet) {
	within := func(term budget.Term, least, most float64) {
		if term.Known && (term.Value < least || term.Value > most) {
			sheet.Report(budget.Finding{
				Rule: RetryRangeCheck, Settings: budget.Refs(term),
				Problem: fmt.Sprintf("%s is outside the Well-Architected range", term),
				Remedy: fmt.Sprintf("make it %s to %s, or add \"%s/%s: REASON\" under waive",
					term.Type.Format(least), term.Type.Format(most), RetryRangeCheck, term.Ref.Name),
			})
		}
	}
	for _, client := range sheet.Section(budget.Clients) {
		if !s.Find(client.Name).OwnsRetries() {
			continue
		}
		retries := sheet.Count(client, setting.KeyMaxRetries)
		within(retries, wafLeastRetries, wafMostRetries)
		if !retries.Known || retries.Value > 0 {
			within(sheet.Duration(client, setting.KeyBackoffBase), float64(wafLeastBase), float64(wafMostBase))
		}
	}
}

// appConfigRequestsPerHour is the quota of an Azure App Configuration store on the Standard tier.
const appConfigRequestsPerHour = 30_000

// flagPollsWithinQuota only warns, because the store may be on a tier with another quota.
func (s *Spec) flagPollsWithinQuota(sheet *budget.Sheet) {
	for _, source := range sheet.Section(catalog.FlagSources.Key) {
		interval := sheet.Duration(source, setting.KeyRefreshInterval)
		if source.Kind != "appconfig" || !interval.Known {
			continue
		}
		replicas := max(s.MaxReplicas().Max, 1)
		if shortest := float64(replicas) * float64(time.Hour/appConfigRequestsPerHour); interval.Value < shortest {
			sheet.Report(budget.Finding{
				Rule: "flag-polls-within-quota", Warning: true, Settings: budget.Refs(interval),
				Problem: fmt.Sprintf("1h / %s x %d, the most replicas, comes to %.0f requests an hour, and App Configuration's Standard tier allows %d",
					interval, replicas, float64(replicas)*float64(time.Hour)/interval.Value, appConfigRequestsPerHour),
				Remedy: fmt.Sprintf("make %s at least %s, or waive this rule if the store's tier allows more", interval.Name, interval.Type.Format(shortest)),
			})
		}
	}
}

// Component returns the component that a finding refers to.
func (s *Spec) Component(ref budget.Ref) *Component {
	if section := catalog.SectionByKey(ref.Section); section.Single {
		return s.In(section)[0]
	}
	return s.Find(ref.Name)
}

// Counterpart returns the component of s with the same section and name as c, or nil. c belongs to another version of the spec.
func (s *Spec) Counterpart(c *Component) *Component {
	if other := s.Component(budget.Ref{Section: c.Section.Key, Name: c.Name}); other != nil && other.Section == c.Section && other.Name == c.Name {
		return other
	}
	return nil
}

// problemOf converts a finding to a problem, located where one of its settings was given. It prefers a value from a --profile file,
// since the user hasn't seen that value and no other file holds it yet. Next it prefers a flag, which the user has just changed.
func (s *Spec) problemOf(f budget.Finding) Problem {
	problem := Problem{Rule: f.Rule, Warning: f.Warning, Message: f.String()}
	for i, ref := range f.Settings {
		c := s.Component(ref)
		at := c.values[ref.Key].At
		if i == 0 || at.InProfile || at.Flag != "" && problem.At.Flag == "" {
			problem.At, problem.Path = at, c.Path(ref.Key)
		}
		if at.InProfile {
			break
		}
	}
	if problem.At.InProfile && !f.Warning {
		problem.Message += " (--set PATH=VALUE overrides a profile's number)"
	}
	return problem
}

// Budget runs the validation rules on the base values and on each environment's. It returns the errors and the warnings separately.
func (s *Spec) Budget() (broken, warnings Problems) {
	report := func(p Problem) {
		if p.Warning {
			warnings = append(warnings, p)
		} else {
			broken = append(broken, p)
		}
	}
	inBase := map[string]bool{}
	for _, f := range s.Findings() {
		inBase[f.String()] = true
		report(s.problemOf(f))
	}
	for _, e := range s.environments {
		resolved := s.InEnvironment(e.Name)
		for _, f := range resolved.FindingsNamedBy(func(ref budget.Ref) string { return resolved.Component(ref).Path(ref.Key) }) {
			if inBase[f.String()] {
				continue
			}
			// problemOf uses the first setting by default. Put an overridden one first, since it is a likelier cause than
			// a base value.
			if i := slices.IndexFunc(f.Settings, func(ref budget.Ref) bool { return resolved.Component(ref).IsOverridden(ref.Key) }); i > 0 {
				f.Settings = append([]budget.Ref{f.Settings[i]}, f.Settings...)
			}
			problem := resolved.problemOf(f)
			problem.Environment, problem.Message = e.Name, InEnvironmentPrefix(e.Name)+problem.Message
			report(problem)
		}
	}
	return broken, warnings
}
