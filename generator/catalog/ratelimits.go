package catalog

import (
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

var rateLimitStoreLink = &Link{
	Section: budget.Clients, Noun: "rate-limit store",
	Accepts: func(kind *Kind) bool { return kind.Name == "redis" || kind.Name == "postgres" },
}

// SharesRateLimit reports whether a component's rate-limit is for all replicas together.
func SharesRateLimit(a Answers) bool { return hasServer(a) && a.Named(setting.KeyRateLimitStore) }

// rateLimitSettings returns a per-process rate limit, and the settings that share one limit among all replicas instead.
// When rate-limit-store is set, rate-limit is required, so that neither the manifest nor an empty environment variable can
// leave the store with no limit to enforce.
func rateLimitSettings(perProcess *Setting, sharedHelp, sharedAdvice string) []*Setting {
	group := perProcess.Group
	return []*Setting{
		{
			Key: setting.KeyRateLimitStore, Type: setting.Text, Place: Structure, Group: group, Optional: true, Link: rateLimitStoreLink, Applies: hasServer,
			Help: "a redis or postgres client through which all replicas share rate-limit",
		},
		perProcess.when(not(SharesRateLimit)),
		perProcess.with(func(s *Setting) {
			s.Applies, s.Optional, s.Help, s.Advice = SharesRateLimit, false, sharedHelp, sharedAdvice
		}),
		{
			Key: setting.KeyRateLimitFallback, Type: setting.PerPeriod, Group: group, Optional: true, Applies: SharesRateLimit,
			Help: "the rate of one process while rate-limit-store is down; zero if unset", Advice: "the shared limit divided by your replicas",
		},
	}
}
