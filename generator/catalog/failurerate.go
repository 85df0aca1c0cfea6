package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/setting"
)

// failureRateSettings let a breaker open on a failure rate. They apply to a client of a server, unless a mesh, Dapr or
// Container Apps runs its breaker.
var failureRateSettings = onlyWhen(func(a Answers) bool {
	return hasServer(a) && !hasValue(setting.KeyRetriedBy, "dapr", "mesh", "containerapps")(a)
}, optionalFeature(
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
	}, optionalFeature(&Setting{
		Key: setting.KeyThrottleFailureRate, Type: setting.Fraction, Group: Breaker,
		Help:   "the failure rate above which a growing share of attempts is shed",
		Advice: "below the breaker's rate; a lower one sends less, and fails more calls",
		// failsafe-go's default, 0.1, isn't suggested, since it sheds calls that would succeed with one retry.
		Offers: []Offer{{Value: "0.5", Source: "Google's SRE book, K = 2"}},
	}))...)...)
