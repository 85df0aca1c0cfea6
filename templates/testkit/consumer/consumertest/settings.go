package consumertest

import (
	"time"

	"github.com/resgen/resgen/templates/worker/broker"
	"github.com/resgen/resgen/templates/worker/consumer"
)

// These timeouts and limits are for tests only, and say nothing about what a service should use. A limit that shouldn't be reached is
// long, so that a busy machine can't reach it. One that a test waits for is short.
const (
	maxWait = 90 * time.Second // for anything that should happen
	long    = 20 * time.Second
	short   = 10 * time.Millisecond
	// expiringTimeout is a handler timeout that a test expects to expire.
	expiringTimeout = 200 * time.Millisecond

	maxDeliveries = 3
	backlog       = 10
	logTail       = 16 << 10 // bytes of log shown for a failed test
)

// BrokerSettings returns test timeouts and backoff for a broker, with no address.
func BrokerSettings() broker.Settings {
	return broker.Settings{EnvPrefix: "EVENTS_", Timeout: long, BackoffBase: short, BackoffMax: 20 * short, Jitter: 0.25}
}

// Settings returns test timeouts and limits for a consumer with one worker.
func Settings(queue string) consumer.Settings {
	return consumer.Settings{
		EnvPrefix: "JOBS_", Queue: queue, Declare: true, Concurrency: 1, HandlerTimeout: maxWait, Lease: long,
		MaxDeliveries: maxDeliveries, BackoffBase: short, BackoffMax: 4 * short, Jitter: 0.25,
		RedriveWindow: time.Hour, DedupRetention: 2 * time.Hour, SweepInterval: time.Hour, SweepBatch: 100,
	}
}
