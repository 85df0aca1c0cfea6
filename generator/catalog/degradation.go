package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

var (
	noFallback       = Choice{"none", "the call fails"}
	staleFallback    = Choice{"stale", "the last good answer to the same read by the same caller"}
	endpointFallback = Choice{"endpoint", "a second address, with its own breaker"}
	customFallback   = Choice{"custom", "a function of yours"}
)

// fallbackSettings returns a client's fallback settings. The allowed fallbacks are "none" and the given choices.
func fallbackSettings(choices ...Choice) []*Setting {
	settings := []*Setting{
		{
			Key: setting.KeyFallback, Type: setting.Text, Place: Structure, Default: noFallback.Value,
			Help: "what answers while the dependency is down", Choices: append([]Choice{noFallback}, choices...),
		},
		{
			Key: setting.KeyFallbackTimeout, Type: setting.Duration, Group: Degradation, Applies: fallbackTakesTime,
			Help: "the deadline of the fallback, which starts once the call has failed", Advice: "what the caller can still wait after total-timeout",
		},
	}
	if slices.Contains(choices, staleFallback) {
		settings = append(settings, onlyWhen(hasValue(setting.KeyFallback, staleFallback.Value), staleSettings...)...)
	}
	if slices.Contains(choices, endpointFallback) {
		settings = append(settings, onlyWhen(hasValue(setting.KeyFallback, endpointFallback.Value), endpointSettings()...)...)
	}
	return settings
}

func fallbackTakesTime(a Answers) bool {
	if a.Text(setting.KeyFallback) == staleFallback.Value {
		return a.Text(setting.KeyStaleStore) != ""
	}
	return hasValue(setting.KeyFallback, endpointFallback.Value, customFallback.Value)(a)
}

var staleSettings = []*Setting{
	{
		Key: setting.KeyStaleStore, Type: setting.Text, Place: Structure, Group: Degradation, Optional: true,
		Link: &Link{Section: budget.Clients, Noun: "cache", Accepts: func(kind *Kind) bool { return kind.Name == "redis" }},
		Help: "a redis client that keeps stale answers for all replicas, instead of memory",
	},
	{
		Key: setting.KeyStaleMaxAge, Type: setting.Duration, Group: Degradation,
		Help: "the oldest answer that is served", Advice: "as long as an outdated answer is better than none",
	},
	{
		Key: setting.KeyStaleMaxSize, Type: setting.Size, Group: Degradation,
		Help: "the memory for stale answers or, with a stale-store, the largest one kept", Advice: "the reads worth keeping times their size",
	},
}

// endpointSettings returns the fallback endpoint's address and credentials. The primary address's credentials are never sent to it.
func endpointSettings() []*Setting {
	settings := []*Setting{address("the second address, in the same form as the first")}
	for _, credential := range credentials {
		settings = append(settings, credential.with(func(s *Setting) { s.Help += ", for the second address" }))
	}
	for _, s := range settings {
		s.Key = "fallback-" + s.Key
	}
	return settings
}
