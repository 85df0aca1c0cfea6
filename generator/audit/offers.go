package audit

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// kindsBySetting lists the kinds of Number that can be suggested for each setting. It is the only place in the
// package that names settings.
var kindsBySetting = []struct {
	section *catalog.Section
	key     string
	kinds   []Kind
}{
	{catalog.Process, setting.KeyRequestTimeout, []Kind{ServerTimeout}},
	{catalog.Process, setting.KeyIdleTimeout, []Kind{ServerIdleTimeout}},
	{catalog.Process, setting.KeyCheckTimeout, []Kind{HealthTimeout}},
	{catalog.Process, setting.KeyDrainDelay, []Kind{DrainDelay}},
	{catalog.Process, setting.KeyShutdownGrace, []Kind{ShutdownTimeout}},
	{catalog.Process, setting.KeyKillDeadline, []Kind{TerminationGrace}},

	{catalog.Clients, setting.KeyAttemptTimeout, []Kind{Timeout}},
	{catalog.Clients, setting.KeyTotalTimeout, []Kind{Timeout}},
	{catalog.Clients, setting.KeyMaxRetries, []Kind{Retries, Attempts}},
	{catalog.Clients, setting.KeyBackoffBase, []Kind{Backoff}},
	{catalog.Clients, setting.KeyBackoffMax, []Kind{MaxBackoff}},
	{catalog.Clients, setting.KeyBreakerFailures, []Kind{BreakerFailures}},
	{catalog.Clients, setting.KeyBreakerOpen, []Kind{BreakerDelay}},
	{catalog.Clients, setting.KeyMaxConcurrent, []Kind{PoolSize}},

	{catalog.Brokers, setting.KeyTimeout, []Kind{Timeout, ConnectionTimeout}},
	{catalog.Brokers, setting.KeyBackoffBase, []Kind{Backoff}},
	{catalog.Brokers, setting.KeyBackoffMax, []Kind{MaxBackoff}},

	{catalog.Consumers, setting.KeyConcurrency, []Kind{Workers}},
	{catalog.Consumers, setting.KeyHandlerTimeout, []Kind{Timeout, ServerTimeout}},
	{catalog.Consumers, setting.KeyMaxDeliveries, []Kind{Attempts, Retries}},
	{catalog.Consumers, setting.KeyBackoffBase, []Kind{Backoff}},
	{catalog.Consumers, setting.KeyBackoffMax, []Kind{MaxBackoff}},

	{catalog.Jobs, setting.KeyRunTimeout, []Kind{Timeout}},
	{catalog.Jobs, setting.KeyMaxAttempts, []Kind{Attempts, Retries}},
	{catalog.Jobs, setting.KeyBackoffBase, []Kind{Backoff}},
	{catalog.Jobs, setting.KeyBackoffMax, []Kind{MaxBackoff}},

	{catalog.Deploy, setting.KeyReplicas, []Kind{Replicas}},
	{catalog.Deploy, setting.KeyMaxReplicas, []Kind{MaxReplicas}},
	{catalog.Deploy, setting.KeyMaxUnavailable, []Kind{MaxUnavailable}},
	{catalog.Deploy, setting.KeyCPURequest, []Kind{CPURequest}},
	{catalog.Deploy, setting.KeyCPULimit, []Kind{CPULimit}},
	{catalog.Deploy, setting.KeyMemoryRequest, []Kind{MemoryRequest}},
	{catalog.Deploy, setting.KeyMemoryLimit, []Kind{MemoryLimit}},
	{catalog.Deploy, setting.KeyProbePeriod, []Kind{ProbePeriod}},
	{catalog.Deploy, setting.KeyProbeFailures, []Kind{ProbeFailures}},
}

// topicPatterns use the words in a Number's name, context and file path to decide which component kinds or resgen.yaml sections it
// suits. For example, an HTTP client's timeout or breaker delay can do harm on a database, so it isn't suggested for one.
var topicPatterns = []struct {
	words *lazyregexp.Regexp
	suits []string
}{
	{lazyregexp.New(`\b(db|database|sql|sqlx|postgres|postgresql|pg|pgx|pgxpool|mysql|sqlite|query|open conns)\b`), []string{"postgres", "sqlite"}},
	{lazyregexp.New(`\b(redis|cache)\b`), []string{"redis"}},
	{lazyregexp.New(`\b(kafka|sarama|nats|amqp|rabbit|rabbitmq|rmq|sqs|servicebus|broker|consumer|queue|messages?)\b`), []string{catalog.Brokers.Key, catalog.Consumers.Key}},
	{lazyregexp.New(`\b(job|cron)\b`), []string{catalog.Jobs.Key}},
	{lazyregexp.New(`\b(grpc)\b`), []string{"grpc"}},
	{lazyregexp.New(`\b(http|retryablehttp|resty|webhook)\b`), []string{"http", "sdk"}},
}

// maxOffers limits the suggestions for one setting, so that the prompt fits on one screen. `resgen audit` lists the rest.
const maxOffers = 3

// Offers returns a function that suggests values for a setting, best first, from the timeouts, counts and sizes that the module
// already has. The module is read only when the function is first called for a setting in kindsBySetting.
func Offers(tree fs.FS) func(spec.Question) []catalog.Offer {
	numbers := sync.OnceValue(func() []Number {
		all, _ := Numbers(gosource.Load(tree))
		return all
	})
	return func(q spec.Question) []catalog.Offer {
		for _, entry := range kindsBySetting {
			if entry.section == q.Component.Section && entry.key == q.Setting.Key {
				return offersFor(q, entry.kinds, numbers())
			}
		}
		return nil
	}
}

func offersFor(q spec.Question, kinds []Kind, numbers []Number) (offers []catalog.Offer) {
	byRelevance := map[relevance][]Number{}
	for _, n := range numbers {
		if slices.Contains(kinds, n.Kind) {
			r := relevanceOf(n, q.Component)
			if r == general && q.AboveCeiling(n.Value) {
				r = unrelated // too high for this component, so most likely meant for a remote API
			}
			byRelevance[r] = append(byRelevance[r], n)
		}
	}
	for _, n := range slices.Concat(byRelevance[namesComponent], byRelevance[sameKind], byRelevance[general], byRelevance[otherwiseNamed]) {
		offer := offerOf(n, kinds[0])
		parsed, err := q.Setting.Parse(offer.Value)
		offer.Value = parsed.Text
		if err == nil && len(offers) < maxOffers && !slices.ContainsFunc(offers, func(o catalog.Offer) bool { return o.Value == offer.Value }) {
			offers = append(offers, offer)
		}
	}
	return offers
}

// offerOf turns a Number into a suggestion. It converts between retries and attempts if needed, and notes that in Source.
func offerOf(n Number, wanted Kind) catalog.Offer {
	offer := catalog.Offer{Value: n.Value, Source: fmt.Sprintf("from %s at %s", n.Name, n.where())}
	count, _ := strconv.Atoi(n.Value)
	if n.Kind == Attempts && wanted == Retries {
		offer.Value, offer.Source = strconv.Itoa(count-1), offer.Source+", less the first attempt"
	} else if n.Kind == Retries && wanted == Attempts {
		offer.Value, offer.Source = strconv.Itoa(count+1), offer.Source+", plus the first attempt"
	}
	return offer
}

// relevance is how likely it is that a number is meant for a component.
type relevance int

const (
	unrelated relevance = iota
	// otherwiseNamed is a number such as upstreamTimeout, which may be for this component under another name.
	otherwiseNamed
	// general is a number such as defaultTimeout, whose name doesn't say what it is for.
	general
	sameKind       // its words suit the component's kind or section
	namesComponent // its words include the component's name
)

// notProduction matches code and manifests that take no part in serving: examples, tests, tools and migrations.
var notProduction = lazyregexp.New(`(^|/)(examples?|tests?|e2e|docs?|hack|tools)/|migrat`)

var generalName = lazyregexp.New(`^((default|max|min|base|initial|config|options|client|request|call|context|with|timeout|retry|retries|attempts|` +
	`tries|count|loop|delay|backoff|wait|interval|pool|size|conns|connections|breaker|failures|seconds|ms) ?)+$`)

func relevanceOf(n Number, c *spec.Component) relevance {
	if notProduction.MatchString(n.File) {
		return unrelated
	}
	described := words(n.Name, n.context, strings.TrimSuffix(n.File, ".go"))
	if c.Section.Single || c.Section == catalog.Deploy {
		return general
	}
	r := general
	// Match the number's own name and context first, since they are more specific than its file's path.
	for _, text := range []string{words(n.Name, n.context), described} {
		for _, topic := range topicPatterns {
			if r == general && topic.words.MatchString(text) {
				r = unrelated
				if slices.Contains(topic.suits, c.Section.Key) || c.Kind() != nil && slices.Contains(topic.suits, c.Kind().Name) {
					r = sameKind
				}
			}
		}
	}
	switch {
	case r != unrelated && strings.Contains(" "+described+" ", " "+words(c.Name)+" "):
		return namesComponent
	case r == general && c.Section != catalog.Clients && n.Kind != Workers:
		return unrelated // a timeout or retry count with a generic name is most likely a client's
	case r == general && !generalName.MatchString(words(n.Name)):
		if c.Section == catalog.Clients && (c.Kind() == nil || !c.Kind().Remote) {
			return unrelated
		}
		return otherwiseNamed
	}
	return r
}
