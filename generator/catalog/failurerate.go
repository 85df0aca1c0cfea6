package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/setting"
)

// failureRateSettings are for a dependency that can fail a share of its calls, and whose breaker is in this process.
var failureRateSettings = only(func(a Answers) bool {
	return hasServer(a) && !is(setting.KeyRetriedBy, "dapr", "mesh", "containerapps")(a)
}, feature(
	&Setting{
		Key: setting.KeyBreakerFailureRate, Type: setting.Fraction, Group: Breaker,
		Help:   "the share of attempts in breaker-window that must fail to open the breaker",
		Advice: "high, so that it stays closed while retries can still save most calls",
	},
	slices.Concat([]*Setting{
		{
			Key: setting.KeyBreakerWindow, Type: setting.Duration, Group: Breaker,
			Help: "the window of the failure rate, and how long consecutive failures must last", Advice: "several times a brief stall; the breaker can take this long to open",
			Offers: []Offer{{Value: "10s", Source: "Hystrix's default"}},
		},
		{
			Key: setting.KeyBreakerMinCalls, Type: setting.Count, Group: Breaker,
			Help: "the attempts that breaker-window must hold before the failure rate counts", Advice: "enough that a few unlucky attempts can't open the breaker",
			Offers: []Offer{{Value: "20", Source: "hystrix-go's default"}},
		},
	}, feature(&Setting{
		Key: setting.KeyThrottleFailureRate, Type: setting.Fraction, Group: Breaker,
		Help:   "the failure rate above which a growing share of attempts is shed",
		Advice: "below the breaker's rate; a lower one sends less, and fails more calls",
		// failsafe-go's default, 0.1, sheds calls that one retry would save.
		Offers: []Offer{{Value: "0.5", Source: "Google's SRE book, K = 2"}},
	}))...)...)
