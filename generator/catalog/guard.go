package catalog

import (
	"fmt"
	"math"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// guardSettings are the timeout, retry, breaker, concurrency and rate limit settings of every client and publisher.
var guardSettings = append([]*Setting{
	{
		Key: setting.KeyAttemptTimeout, Type: setting.Duration, Group: Attempts,
		Help: "the deadline of one attempt, the whole answer included", Advice: "a little above the dependency's slowest healthy answers (p99)",
	},
	{
		Key: setting.KeyMaxRetries, Type: setting.CountOrZero, Group: Attempts,
		Help: "how often a safe call is repeated after a transient error", Advice: "as many as the caller can wait for; 0 turns retries off",
		Offers: []Offer{{Value: "2", Source: "failsafe-go's default", Library: true}},
	},
	backoffBase(Attempts, "the first retry").with(neededForRetries),
	backoffMax(Attempts, "retries", "the longest pause that the caller can afford").with(neededForRetries).
		with(func(s *Setting) { s.Derive = deriveBackoffMax }),
	jitter(Attempts).with(neededForRetries),
	{
		Key: setting.KeyTotalTimeout, Type: setting.Duration, Group: Attempts,
		Help: "the deadline of a whole call, retries included", Advice: "room for every attempt and delay, and less than the caller waits",
		Derive: deriveTotalTimeout,
	},
	{
		Key: setting.KeyBreakerFailures, Type: setting.Count, Group: Breaker,
		Help: "how many failed attempts in a row open the breaker", Advice: "more than one call's attempts, so that a single call can't open it",
		// failsafe-go's own default isn't suggested, since it opens the breaker after a single failure.
		Offers: []Offer{{Value: "6", Source: "gobreaker's default"}},
	},
	{
		// This version of the setting is for a database, a cache or a broker. Nearly every request needs those, so
		// failsafe-go's default of a minute would turn an outage of seconds into one of a minute.
		Key: setting.KeyBreakerOpen, Type: setting.Duration, Group: Breaker, OfferCeiling: float64(10 * time.Second),
		Help: "how long an open breaker refuses calls before it probes", Advice: "a few seconds: even the briefest outage lasts this long for your callers",
		// --library-defaults must be able to fill this setting, so Polly's default is marked as the library default.
		Offers: []Offer{{Value: "5s", Source: "Polly's default break duration", Library: true}},
	},
	{
		Key: setting.KeyBreakerProbes, Type: setting.Count, Group: Breaker,
		Help: "how many probe calls must succeed to close it again", Advice: "1 recovers soonest; raise it if the breaker closes and opens again",
		Offers: []Offer{{Value: "1", Source: "failsafe-go's default", Library: true}},
	},
	{
		Key: setting.KeyMaxConcurrent, Type: setting.Count, Group: Capacity,
		Help: "how many calls run at once, which is also the pool's size", Advice: "peak calls per second, times a slow call's latency in seconds",
		Derive: derivePoolSize,
	},
	{
		Key: setting.KeyMaxWait, Type: setting.Duration, Group: Capacity, Optional: true,
		Help: "how long a call may queue for a free slot, instead of failing at once", Advice: "long enough for a burst to clear; it adds to each attempt's worst case",
	},
}, attemptRateLimitSettings...)

var attemptRateLimitSettings = rateLimitSettings(&Setting{
	Key: setting.KeyRateLimit, Type: setting.PerPeriod, Group: Capacity, Optional: true,
	Help: "the most attempts that one process makes; with max-wait they are evenly spaced", Advice: "the dependency's quota divided by your replicas",
}, "the most attempts that all replicas make together, through rate-limit-store", "the dependency's quota, less what its other users take")

func neededForRetries(s *Setting) { s.NeededWhen = setting.KeyMaxRetries }

var retryBudget = &Setting{
	Key: setting.KeyRetryBudget, Type: setting.Fraction, Group: Attempts, Optional: true,
	Help: "the most retries for each call, on average", Advice: "the extra load that a struggling dependency can take",
	Offers: []Offer{{Value: "0.2", Source: "failsafe-go's default rate for a budget"}},
}

// remoteSettings returns guardSettings plus a retry budget, with the suggested values and advice that suit a remote API.
func remoteSettings() (all []*Setting) {
	const wellArchitected = "the least in Azure's Well-Architected range"
	for _, shared := range guardSettings {
		s := *shared
		switch s.Key {
		case setting.KeyMaxRetries:
			s.Derive = offerUnderWAFPolicy(Offer{Value: "3", Source: wellArchitected + " of 3 to 5"})
		case setting.KeyBackoffBase:
			s.Derive = offerUnderWAFPolicy(Offer{Value: "1s", Source: wellArchitected + " of 1s to 2s"})
		case setting.KeyBreakerOpen:
			s.Advice, s.OfferCeiling = "the dependency's recovery time; calls fail this long even if it is back sooner", 0
			s.Offers = []Offer{{Value: s.Offers[0].Value, Source: s.Offers[0].Source}, {Value: "1m", Source: "failsafe-go's default", Library: true}}
		}
		all = append(all, &s)
	}
	return append(all, retryBudget)
}

// retriesOnlyIf returns the settings, changed so that max-retries, the backoff settings and retry-budget apply only if the
// condition is true.
func retriesOnlyIf(condition func(Answers) bool, settings []*Setting) (all []*Setting) {
	for _, s := range settings {
		if s.Key == setting.KeyMaxRetries || s.NeededWhen == setting.KeyMaxRetries || s.Key == setting.KeyRetryBudget {
			s = s.when(condition)
		}
		all = append(all, s)
	}
	return all
}

// offerUnderWAFPolicy suggests a value only if the project follows Azure's Well-Architected Framework (policy: waf) and
// isn't a worker. In a worker, the broker's redelivery takes the place of retries.
func offerUnderWAFPolicy(offer Offer) func(Answers) (Offer, bool) {
	return func(a Answers) (Offer, bool) { return offer, FollowsWAF(a) && projectKind(a) != worker.Name }
}

// deriveTotalTimeout suggests the worst-case duration of a call, with all of its attempts and delays.
func deriveTotalTimeout(client Answers) (Offer, bool) {
	c := client.Budget()
	worst, known := c.Call()
	return Offer{Value: setting.FormatDuration(worst.Total()), Source: "the worst case, " + worst.String()},
		known && worst.Total() > c.Numbers[setting.KeyAttemptTimeout]
}

// deriveBackoffMax suggests the delay before the last retry, so that backoff-max shortens no delay.
func deriveBackoffMax(client Answers) (Offer, bool) {
	const mostRetries = 5 // with more retries, the doubled delay is longer than any caller waits
	numbers := client.Budget().Numbers
	base, retries := numbers[setting.KeyBackoffBase], numbers[setting.KeyMaxRetries]
	return Offer{Value: setting.FormatDuration(math.Ldexp(base, int(retries)-1)), Source: "the delay before the last retry"},
		base > 0 && retries >= 1 && retries <= mostRetries && RetriesInProcess(client)
}

// derivePoolSize suggests one connection for each inbox handler that uses the database, plus one. It does so only in a
// worker, since in a service all API requests would have to share that one extra connection.
func derivePoolSize(client Answers) (Offer, bool) {
	var held float64
	for _, consumer := range client.Others(budget.Consumers) {
		if consumer.Text(setting.KeyStore) == client.Budget().Name && consumer.Text(setting.KeyIdempotency) == "inbox" {
			held += consumer.Budget().Numbers[setting.KeyConcurrency]
		}
	}
	return Offer{Value: setting.Count.Format(held + 1), Source: fmt.Sprintf("the least that fits, %.0f for handlers + 1", held)},
		held > 0 && projectKind(client) == worker.Name
}
