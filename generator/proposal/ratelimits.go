package proposal

import (
	"math"

	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// rateLimit derives rate-limit from the dependency's quota-rate. With no quota it is zero, which leaves the setting unset.
func rateLimit(p *solver, c *spec.Component) choice {
	quota := p.given(c, setting.KeyQuotaRate, 0)
	switch {
	case quota == 0 || !p.proposesFor[c] || !p.isProposable(c, setting.KeyRateLimit):
		return choice{source: "it has no quota-rate"}
	case c.RateLimitStore() != nil:
		return choice{quota, "as quota-rate"}
	}
	return choice{wholeRate(quota / p.replicas()), "quota-rate / replicas"}
}

// lacksQuota reports whether key is a rate-limit that a rate-limit-store requires, but that has no quota-rate to be derived from.
func lacksQuota(c *spec.Component, key string) bool {
	return key == setting.KeyRateLimit && c.RateLimitStore() != nil && c.Text(setting.KeyQuotaRate) == ""
}

// rateLimitFallback proposes each replica's rate limit for when the rate-limit-store is down. It is zero, which leaves the setting
// unset, unless a deployment says how many replicas there are.
func rateLimitFallback(p *solver, c *spec.Component) choice {
	limit := p.given(c, setting.KeyRateLimit, 0)
	if limit == 0 {
		limit = rateLimit(p, c).value
	}
	if limit == 0 || c.Replicas() == 0 {
		return choice{source: "the number of replicas is unknown"}
	}
	return choice{wholeRate(limit / float64(c.Replicas())), "rate-limit / replicas"}
}

// wholeRate rounds down to a whole count each second, or to one in a whole number of seconds.
func wholeRate(perSecond float64) float64 {
	if perSecond >= 1 {
		return math.Floor(perSecond)
	}
	return 1 / math.Ceil(1/perSecond)
}

// permitLimits returns upper bounds for the attempt-timeout of a rate-limit-store: half the time of each
// call that asks it for a permit.
func (p *solver) permitLimits(store *spec.Component) (limits []func() choice) {
	for _, user := range p.spec.All() {
		if user.RateLimitStore() == store && user.Setting(setting.KeyTotalTimeout) != nil {
			limits = append(limits, func() choice { return choice{p.callTime(user) / 2, "half of a call to " + user.Name} })
		}
	}
	return limits
}
