package catalog

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Consumers handle a queue's messages. A consumer's kind is its idempotency mode: how it keeps a duplicate message from
// having a second effect.
var Consumers = &Section{
	Key: budget.Consumers, Noun: "consumer", Summary: "a handler for the messages of one queue", Role: true,
	KindKey: setting.KeyIdempotency, KindHelp: "what keeps a duplicate message from having a second effect",
	Kinds: []*Kind{naturalMode, inboxMode, externalMode}, Settings: slices.Concat(consumerSettings, consumerRateLimitSettings),
}

var consumerSettings = []*Setting{
	slowLatency, peakRate, messageAge,
	linkTo(brokerLink, setting.KeyBroker, "the broker that holds the queue"),
	{
		Key: setting.KeyQueue, Type: setting.Name,
		Help: "the queue, subject or topic to consume", Advice: "the name that the producer sends to",
	},
	{
		Key: setting.KeyKey, Type: setting.Text, Place: Structure, Default: "message-id", Check: checkKeySource,
		Help: "what identifies a message: message-id, header:NAME or json:PATH", Advice: "a business key, if producers resend under new ids",
	},
	orderedConsumer,
	{
		Key: setting.KeyConcurrency, Type: setting.Count, Group: Handling,
		Help: "how many messages one process handles at once", Advice: "what the handler's dependencies can take, divided by your replicas",
	},
	{
		Key: setting.KeyHandlerTimeout, Type: setting.Duration, Group: Handling,
		Help: "the deadline of one delivery's handling", Advice: "above the slowest healthy handling, with every call that it makes",
	},
	{
		Key: setting.KeyMaxDeliveries, Type: setting.Count, Group: Redelivery,
		Help: "the delivery on which a failing message is dead-lettered", Advice: "enough to outlast a transient error; a crash uses up a delivery too",
	},
	backoffBase(Redelivery, "the first redelivery"),
	backoffMax(Redelivery, "redeliveries", "how late a message may be and still be useful"),
	jitter(Redelivery),
}

var consumerRateLimitSettings = rateLimitSettings(&Setting{
	Key: setting.KeyRateLimit, Type: setting.PerPeriod, Group: Handling, Optional: true,
	Help: "the most messages that one process takes; replicas multiply it", Advice: "the downstream quota divided by your replicas",
}, "the most messages that all replicas take together, through rate-limit-store", "the downstream quota")

var redriveWindow = &Setting{
	Key: setting.KeyRedriveWindow, Type: setting.Duration, Group: Duplicates,
	Help: "how long after its failure a dead letter may be sent again", Advice: "the time to notice, fix and deploy, even over a weekend",
}

var naturalMode = &Kind{
	Name: "natural", Summary: "the handler is itself safe to repeat, as an upsert is",
	Settings: []*Setting{redriveWindow.optional()},
	Code:     Code{Stub: "worker/stubs/natural.go.tmpl"},
}

var inboxMode = &Kind{
	Name: "inbox", Summary: "the key and your writes commit in one transaction",
	Settings: dedupSettings,
	Code:     Code{Package: "inbox", TestKit: "inbox/inboxtest", Stub: "worker/stubs/inbox.go.tmpl"},
}

var externalMode = &Kind{
	Name: "external", Summary: "the effect is in another system, which is passed the key",
	Settings: dedupSettings,
	Code:     Code{Package: "external", TestKit: "external/externaltest", Stub: "worker/stubs/external.go.tmpl"},
}

var dedupSettings = []*Setting{
	linkTo(storeLink, setting.KeyStore, "the database that records handled keys"),
	redriveWindow,
	{
		Key: setting.KeyDedupRetention, Type: setting.Duration, Group: Duplicates,
		Help: "how long a handled key is remembered", Advice: "longer than any duplicate can lag, a producer's replay included",
		Derive: deriveDedupRetention,
	},
	sweepInterval("keys"),
	sweepBatch("keys"),
}

// deriveDedupRetention suggests the worst-case time of all deliveries plus redrive-window, rounded up to the next hour.
func deriveDedupRetention(consumer Answers) (Offer, bool) {
	c := consumer.Budget()
	worst, known := c.Redeliveries()
	redrive, hasRedrive := c.Numbers[setting.KeyRedriveWindow]
	hours := math.Floor((worst.Total()+redrive)/float64(time.Hour)) + 1
	return Offer{
		Value:  fmt.Sprintf("%.0fh", hours),
		Source: fmt.Sprintf("%s of deliveries + redrive-window, rounded up", setting.FormatDuration(worst.Total())),
	}, known && hasRedrive
}

// A header's name is a token (RFC 9110, section 5.6.2). A JSON path is field names with dots between.
var checkKeySource = matching("^(message-id|header:[A-Za-z0-9!#$%&'*+.^_`|~-]+|json:[\\pL\\pN_-]+(\\.[\\pL\\pN_-]+)*)$",
	"is not a key; write message-id, header:NAME, or json:PATH with dots between field names")
