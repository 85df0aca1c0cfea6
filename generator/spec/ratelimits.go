package spec

import (
	"fmt"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// RateLimitStore returns the client through which replicas share the component's rate-limit, or nil.
func (c *Component) RateLimitStore() *Component {
	if !c.Uses(setting.KeyRateLimitStore) {
		return nil
	}
	return c.Linked(setting.KeyRateLimitStore)
}

// KeepsRateLimits reports whether a client is another component's rate-limit-store.
func (c *Component) KeepsRateLimits() bool {
	return slices.ContainsFunc(c.spec.All(), func(other *Component) bool { return other.RateLimitStore() == c })
}

// checkRateLimitStore rejects a client that would store its own rate limit, directly or through other clients. Getting
// each permit would be one more call to the server that the limit is meant to protect.
func (c *Component) checkRateLimitStore(name string) error {
	store := c.spec.Find(name)
	if store == c {
		return fmt.Errorf("%s can't keep its own rate limit, since each permit would be one more call to it; name another client", c.Name)
	}
	var seen []*Component
	for next := store; next != nil && !slices.Contains(seen, next); next = next.RateLimitStore() {
		if seen = append(seen, next); next.RateLimitStore() == c {
			return fmt.Errorf("%s already keeps the rate limit of %s, so the stores would form a cycle; name another client, or unset %s",
				c.Name, next.Name, next.Path(setting.KeyRateLimitStore))
		}
	}
	return nil
}

// sharedLimits holds the rules about a rate-limit-store that need the number of replicas.
func (s *Spec) sharedLimits(sheet *budget.Sheet) {
	for _, c := range sheet.All() {
		if c.Choices[setting.KeyRateLimitStore] == "" {
			continue
		}
		component, limit := s.Find(c.Name), sheet.Term(c, setting.KeyRateLimit, setting.PerPeriod)
		fallback, replicas := sheet.Term(c, setting.KeyRateLimitFallback, setting.PerPeriod), component.Replicas()
		// The rule fallback-within-rate-limit reports a fallback that is too high for even one replica.
		if total := fallback.Value * float64(replicas); budget.Known(fallback, limit) && fallback.Value <= limit.Value && !atMost(total, limit.Value) {
			sheet.Report(budget.Finding{
				Rule: "fallbacks-within-rate-limit", Warning: true, Settings: budget.Refs(fallback, limit),
				Problem: fmt.Sprintf("while %s is down, %s x %d, the most replicas, comes to %s, which is more than %s",
					c.Choices[setting.KeyRateLimitStore], fallback, replicas, limit.Type.Format(total), limit),
				Remedy: fmt.Sprintf("make %s at most %s", fallback.Name, limit.Type.Format(perReplicaShare(limit, replicas))),
			})
		}
		wait, ahead := sheet.Duration(c, setting.KeyMaxWait), component.PermitsAhead()
		// The rule wait-covers-pace reports a wait that is too short for even one permit.
		if spacing := setting.Spacing(limit.Value); budget.Known(wait, limit) && wait.Value >= spacing && wait.Value < ahead*spacing {
			needed := setting.FormatDuration(ahead * spacing)
			sheet.Report(budget.Finding{
				Rule: "wait-covers-replicas", Warning: true, Settings: budget.Refs(wait, limit),
				Problem: fmt.Sprintf("background work reserves one permit on each replica, so under %s a request can wait %.0f x %s = %s, and is refused after %s",
					limit, ahead, setting.FormatDuration(spacing), needed, wait),
				Remedy: fmt.Sprintf("make %s at least %s", wait.Name, needed),
			})
		}
	}
}

// PermitsAhead returns how many permit intervals of the client's rate-limit a single request may have to wait. That is
// one, plus, with a rate-limit-store, one for each replica whose background work has reserved a permit.
func (c *Component) PermitsAhead() float64 {
	s := c.spec
	hasWork := len(s.In(catalog.Consumers))+len(s.In(catalog.Webhooks))+len(s.In(catalog.Jobs))+len(s.In(catalog.Sagas)) > 0
	requestsWait := s.Project.Text(setting.KeyKind) != "worker" && c.Text(setting.KeyBackground) != "true" && c.Text(setting.KeyOutbox) == ""
	if c.RateLimitStore() == nil || !hasWork || !requestsWait {
		return 1
	}
	return 1 + float64(s.MaxReplicas().InBackground)
}
