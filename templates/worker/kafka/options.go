package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/worker/broker"
)

// The smallest values that franz-go accepts. Values derived from valid settings could be smaller, and are raised to these.
const (
	minInterval        = 10 * time.Millisecond // metadata age and fetch wait
	minDeliveryTimeout = time.Second
)

// pollsPerTimeout divides the broker timeout to give the long-poll wait. The wait is short, since a partition that is
// resumed isn't fetched until the current poll ends.
const pollsPerTimeout = 10

// timeoutOptions are the options of every SDK client.
func timeoutOptions(s broker.Settings) []kgo.Opt {
	return []kgo.Opt{
		kgo.DialTimeout(s.Timeout), kgo.RequestTimeoutOverhead(s.Timeout), kgo.ProduceRequestTimeout(s.Timeout),
		kgo.FetchMaxWait(max(s.Timeout/pollsPerTimeout, minInterval)),
		kgo.MetadataMinAge(metadataAge(s)),
		kgo.RetryBackoffFn(budget.Backoff{Base: s.BackoffBase, Max: s.BackoffMax, Jitter: s.Jitter}.Delay),
		kgo.DisableClientMetrics(),
	}
}

// metadataAge is the shortest time between metadata refreshes. A failure often means that a leader has moved, so a retry
// needs metadata that is no older than the backoff before it.
func metadataAge(s broker.Settings) time.Duration {
	return max(min(s.BackoffBase, s.Timeout/pollsPerTimeout), minInterval)
}

// noRetries leaves retries to the caller. It also turns off idempotent writes, which deduplicate only the SDK's own
// retries and would make it ignore the timeout.
func noRetries(s broker.Settings) []kgo.Opt {
	return []kgo.Opt{
		kgo.RequestRetries(0), kgo.RecordRetries(0), kgo.UnknownTopicRetries(0), kgo.DisableIdempotentWrite(),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(max(s.Timeout, minDeliveryTimeout)),
		// Keys hash as in Java's client. The default would keep messages with no key on one partition for 64 KiB.
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
	}
}
