package proposal

import (
	"fmt"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// effects describe what each setting does. They must fit in the last column of the proposal's table, on an 80-column terminal.
var effects = map[string]string{
	setting.KeyPort:            "the API listens here",
	setting.KeyGRPCPort:        "gRPC listens here",
	setting.KeyGRPCMaxStreams:  "more at once are refused",
	setting.KeyAdminPort:       "/livez and /readyz",
	setting.KeyRequestTimeout:  "a slower request ends",
	setting.KeyIdleTimeout:     "idle connections close",
	setting.KeyMaxRequestSize:  "a larger body gets 413",
	setting.KeyMaxInFlight:     "more at once get 503",
	setting.KeyLatencyTarget:   "slower lowers the limit",
	setting.KeyMinInFlight:     "these are never shed",
	setting.KeyMinConcurrent:   "these are never shed",
	setting.KeyCheckTimeout:    "a slower check fails",
	setting.KeyDrainDelay:      "serves on after SIGTERM",
	setting.KeyShutdownGrace:   "work in flight finishes",
	setting.KeyTraceOneIn:      "every trace is recorded",
	setting.KeyTraceInterval:   "spans are sent this often",
	setting.KeyMetricInterval:  "metrics are sent this often",
	setting.KeyOTLPTimeout:     "a slower export fails",
	setting.KeyAttemptTimeout:  "a slower attempt fails",
	setting.KeyBackoffBase:     "the first delay",
	setting.KeyBackoffMax:      "the longest delay",
	setting.KeyJitter:          "delays vary by a fifth",
	setting.KeyRetryBudget:     "caps retries and hedges",
	setting.KeyTotalTimeout:    "the longest call",
	setting.KeyFallbackTimeout: "a slower fallback fails",
	setting.KeyBreakerFailures: "failures that open it",
	setting.KeyBreakerOpen:     "refuses, then probes",
	setting.KeyBreakerProbes:   "one success closes it",
	setting.KeyMaxWait:         "queues for a free slot",
	setting.KeyRateLimit:       "attempts are spaced out",
	setting.KeyMaxResponseSize: "a larger answer fails",
	setting.KeyStaleMaxAge:     "older answers aren't used",
	setting.KeyPollInterval:    "the delay when idle",
	setting.KeyBatchSize:       "messages in each poll",
	setting.KeyReplicas:        "no copy on another server",
	setting.KeyTimeout:         "a slower operation fails",
	setting.KeyHandlerTimeout:  "a slower delivery fails",
	setting.KeyRunTimeout:      "a slower run fails",
	setting.KeyStepTimeout:     "a slower step fails",
	setting.KeyLease:           "takeover after a crash",
	setting.KeySessionTimeout:  "takeover after a crash",
	setting.KeyMaxDeliveries:   "then it is dead-lettered",
	setting.KeyMaxAttempts:     "then the work has failed",
	setting.KeyRedriveWindow:   "to resend a dead letter",
	setting.KeyDedupRetention:  "duplicates are known",
	setting.KeyRetention:       "a repeat is recognised",
	setting.KeySweepInterval:   "old records are deleted",
	setting.KeySweepBatch:      "rows in each delete",
	setting.KeyMaxAnswerSize:   "the largest stored answer",
	setting.KeyRetryAfter:      "a repeat is told to wait",
	setting.KeyRefreshInterval: "the delay of a change",
	setting.KeyMaxTargets:      "users with cached values",
	setting.KeyProbePeriod:     "the time between probes",
	setting.KeyProbeFailures:   "failed probes mean down",
	setting.KeyTargetCPU:       "more use adds replicas",
	setting.KeyMaxUnavailable:  "drains take one at a time",

	setting.KeyTolerance:    "an older request gets 401",
	setting.KeyMaxStreams:   "more at once get 503",
	setting.KeyWriteTimeout: "drops a stalled client",

	setting.KeyBreakerFailureRate:  "opens if 4 in 5 fail",
	setting.KeyBreakerWindow:       "how far it looks back",
	setting.KeyBreakerMinCalls:     "needed to judge a rate",
	setting.KeyThrottleFailureRate: "sheds if more fail",

	setting.KeyAlertWindow:        "a longer problem alerts",
	setting.KeyAlertShedRatio:     "more shedding alerts",
	setting.KeyAvailabilityTarget: "sets the error budget",
	setting.KeyAvailabilityPeriod: "the budget's period",
	setting.KeyAlertAge:           "older work alerts",
	setting.KeyAlertOverdue:       "a later run alerts",

	setting.KeyGatewayTimeout:         "the gateway then gives up",
	setting.KeyGatewayBreakerWindow:   "how far it looks back",
	setting.KeyGatewayBreakerFailures: "open the gateway's breaker",
	setting.KeyGatewayBreakerOpen:     "the gateway refuses calls",
	setting.KeyQueueAlertWindow:       "a longer backlog alerts",
	setting.KeyQueueAlertDepth:        "a deeper queue alerts",
	setting.KeyQueueAlertDeadLetters:  "any dead letter alerts",
	setting.KeyScrapeInterval:         "the time between samples",
}

func (p *solver) effect(c *spec.Component, key string, value float64) string {
	switch {
	case key == setting.KeyRateLimit && c.RateLimitStore() != nil:
		return "for all replicas together"
	case key == setting.KeyRateLimitFallback:
		return "each, if the store is down"
	case key == setting.KeyBreakerFailures && c.Uses(setting.KeyBreakerFailureRate):
		return "in a row, at low load"
	case key == setting.KeyMaxRetries && value == 0:
		return "a single attempt"
	case key == setting.KeyMaxRetries:
		return fmt.Sprintf("up to %.0f attempts", value+1)
	case key == setting.KeyMaxConcurrent && isSQLite(c): // SQLite runs reads concurrently, but writes one at a time
		return fmt.Sprintf("queues %.0f slow writes", max(1, value-p.heldConnections(c))+p.callsPerSlot(c)-1)
	case key == setting.KeyMaxConcurrent:
		return fmt.Sprintf("takes a burst of %.0f", max(1, value-p.heldConnections(c))*p.callsPerSlot(c))
	case key == setting.KeyConcurrency && c.Section == catalog.Consumers && p.isGiven(c, setting.KeySlowLatency):
		if rate := value * second / p.latency(c); rate >= 1 {
			return fmt.Sprintf("%.0f messages/s when slow", rate)
		}
		fallthrough
	case key == setting.KeyConcurrency:
		return "run side by side"
	}
	return effects[key]
}
