package check

import (
	"github.com/resgen/resgen/generator/bypass"
	"github.com/resgen/resgen/generator/envfile"
	"github.com/resgen/resgen/generator/spec"
)

// The rules that this package reports or refers to.
const (
	invalidManifest  = "manifest"
	deferredValue    = "deferred"
	envDisagrees     = "env-disagrees"
	envRole          = "env-role"
	readinessRequire = "readiness-require"
	quotaUnknown     = "quota-unknown"
	quotaExceeded    = spec.QuotaExceeded
	quotaUnenforced  = spec.QuotaUnenforced
	burstRefused     = spec.BurstRefused
)

// summaries lists every rule that a finding or a waiver can name, with its description for SARIF.
var summaries = map[string]string{
	invalidManifest:     "The manifest is valid and complete",
	deferredValue:       "Values left to deploy time are checked with --env-file",
	bypass.BadWaiver:    "A waiver names a rule that can be waived, and a reason",
	bypass.UnusedWaiver: "A waiver has a finding to waive",

	"file-edited":   "Generated files are as resgen wrote them",
	"file-missing":  "Generated files exist",
	"file-stale":    "Generated files follow the manifest",
	"file-orphaned": "Files that are no longer generated are removed",

	invalidProfile:   "The profile is valid",
	profileDeparture: "A number is the one in the team's profile",
	profileLacksKind: "The profile has numbers for each kind of component",

	envfile.Syntax:  "An env file can be read",
	envfile.Invalid: "A variable's value is of its type and in its range",
	envfile.Unset:   "Every needed number is set",
	envDisagrees:    "A variable agrees with the deployment files that were made from it",
	envRole:         "ROLE names roles that the service has",
	envfile.Ignored: "A variable has the effect that it seems to have",

	breakerCheck:  "Every external call has a circuit breaker",
	retryCheck:    "Retries number 3 to 5, and back off from 1s to 2s with jitter",
	bulkheadCheck: "Pools, containers and disruptions are bounded",
	degradeCheck:  "Optional dependencies have a fallback",
	levelingCheck: "A bursty service has a queue",

	platformRetryCheck: "A client that leaves its retries to Container Apps has a policy there",
	metricsCheck:       "The metrics of every replica are collected",
	scalingCheck:       "A bursty service scales on its backlog",
	gatewayCheck:       "API Management has a breaker, and a timeout that fits the service's",
	appServiceCheck:    "App Service has a spare instance, and time for a shutdown",
	queueAlertsCheck:   "Azure Monitor alerts on deep queues and dead letters",
	templatesCheck:     "The Azure resources are described in code",

	bypass.DefaultClient:         "Calls don't use net/http's default client",
	bypass.ClientWithoutDeadline: "An HTTP client has a deadline",
	bypass.CallWithoutDeadline:   "A call to a database or another server has a deadline",
	bypass.MissingDrain:          "A server finishes its requests on SIGTERM",
	bypass.StackedRetries:        "Only one layer retries a call",
	bypass.ServerWithoutTimeouts: "An HTTP server has timeouts",
	bypass.SleepRetryLoop:        "Retries are not written by hand",
	bypass.NilError:              "Permanent, Postpone, Unavailable and Reject are given an error that isn't nil",
	bypass.DetachedContext:       "A handler passes its context to guarded calls",
	bypass.Unscanned:             "Go files can be parsed",

	readinessRequire: "A shared dependency's outage doesn't take every instance out",
	quotaExceeded:    "All replicas together stay within a dependency's quota",
	quotaUnknown:     "Pools that need more than PostgreSQL's default of connections are checked against the server's own limit",
	quotaUnenforced:  "A client with a quota on calls has a rate limit",
	burstRefused:     "A burst that the server admits isn't refused by a healthy dependency's bulkhead",

	"distinct-ports":                "The API and the health endpoints have a port each",
	"request-within-grace":          "A request can finish within the shutdown grace",
	"shutdown-within-kill-deadline": "Shutdown ends before the kill deadline",
	"backoff-order":                 "The first delay is within the cap",

	"attempt-within-total":        "An attempt times out before its call does",
	"retries-within-total":        "All attempts and backoff fit the call's deadline",
	"total-within-request":        "A call ends before its request does",
	"fallback-within-request":     "A call and its fallback end before the request does",
	"store-within-fallback":       "A lookup of a stale response times out before the fallback does",
	"breaker-outlasts-one-call":   "One call can't open the breaker",
	"hedge-within-attempt":        "A hedge is sent before the first attempt times out",
	"hedge-has-time":              "A hedge has time to answer",
	"hedge-has-slot":              "The bulkhead has room for a hedge",
	"token-within-total":          "A call has time to wait for a token",
	"min-calls-above-retries":     "One call can't open a breaker on failure rate",
	"window-outlasts-attempt":     "A breaker's window is longer than an attempt",
	"deliveries-outlast-window":   "An outage opens a breaker before a message runs out of deliveries",
	"throttle-before-breaker":     "Throttling starts before the breaker opens",
	"attempt-within-handler":      "An attempt times out before its handler does",
	"dapr-repeats-writes":         "Dapr repeats only writes that have a key",
	"min-within-max":              "An adaptive limit's floor is within its ceiling",
	"target-within-timeout":       "An adaptive limit sees slow work before it times out",
	"target-covers-latency":       "An adaptive limit doesn't take healthy answers for overload",
	"wait-covers-replicas":        "A request may wait behind the permits that background work has reserved",
	"permit-within-total":         "Asking a rate-limit store for a permit times out before the call does",
	"fallback-within-rate-limit":  "An outage of a rate-limit store doesn't raise the limit",
	"fallbacks-within-rate-limit": "All replicas together stay within a rate limit while its store is down",
	"wait-covers-pace":            "A call may wait for the rate limit's next permit",

	"handler-within-grace":             "A handler can finish within the shutdown grace",
	"delivery-limit-is-backstop":       "The broker's delivery limit lies above the consumer's",
	"retention-covers-redrive":         "A key is remembered for as long as its message can come back",
	"key-covers-redrive":               "A provider remembers a key for as long as its message can come back",
	"pool-above-handlers":              "Handlers leave a connection for other work",
	"sqlite-one-writer":                "An inbox on SQLite has one handler",
	"broker-limit":                     "A number is within the broker's own limits",
	"broker-name":                      "A name is one that the broker accepts",
	"dead-letters-apart":               "Dead letters go to another queue",
	"one-reader-per-queue":             "Two consumers don't compete for one queue",
	"ack-within-consumer-timeout":      "A message is settled before RabbitMQ takes it back",
	"flag-within-request":              "Reading a flag leaves a request time for its work",
	"flag-polls-within-quota":          "All replicas together poll App Configuration within its quota",
	"session-within-cluster-range":     "A Kafka cluster accepts the session timeout by default",
	"breaker-opens-before-dead-letter": "On Kafka, an outage opens the breaker before a message's last delivery",
	"hubs-within-standard-tier":        "The event hubs fit in a Standard namespace",
	"commits-within-hub-limit":         "Event Hubs doesn't throttle a consumer's commits",
	"redrive-within-retention":         "The broker keeps dead letters for the redrive window",

	"ordered-at-both-ends":          "A queue's publisher and consumer are both ordered, or neither is",
	"order-needs-fifo":              "An ordered consumer or publisher on SQS has a FIFO queue",
	"order-needs-deduplication":     "An ordered consumer skips the messages that it has handled",
	"concurrency-within-partitions": "An ordered consumer has a partition for each worker",

	"retention-covers-tolerance":   "An event's id is remembered for as long as its signature is accepted",
	"stream-ends-within-grace":     "A stalled stream is closed within the shutdown grace",
	"retention-covers-request":     "A stored response's key outlasts its request",
	"lease-covers-renewals":        "A lease survives one slow renewal",
	"release-within-kill-deadline": "Leases are released before the kill deadline",
	"pool-above-leases":            "Background work leaves a connection to renew leases with",
	"step-within-grace":            "A saga's step can finish within the shutdown grace",
	"key-covers-attempts":          "A provider remembers a key through all attempts",

	"alert-outlasts-retries":     "An alert doesn't fire for work that is still being retried",
	"alert-window-holds-samples": "An alert's window holds the two samples that a rate needs",
	"alert-window-within-burn":   "The alerts on the error budget have a short window within the long one",
	"burn-rate-reachable":        "The fastest alert on the error budget can fire",

	"go-memory-within-limit":    "GOMEMLIMIT is below the memory limit",
	"request-within-limit":      "A resource request is within its limit",
	"platform-limit":            "A number is within the platform's own limits",
	"probe-within-startup":      "A starting replica is probed more than once",
	"replicas-order":            "The fewest replicas don't exceed the most",
	"evictions-possible":        "The disruption budget lets a node be drained",
	"evictions-leave-a-replica": "The disruption budget keeps a replica running",
	"nothing-to-split":          "A split deployment has background work",
	"queue-to-scale-on":         "Scaling on queues has a queue to watch",
	"partitions-unwatched":      "No autoscaler relies on the queue of a consumer that has partitions",
	"one-namespace-watched":     "The queues that KEDA watches are in one namespace",
	"sqlite-one-replica":        "A SQLite file has one replica",
	"sqlite-ephemeral":          "A SQLite file outlives its replica",
	"grace-period-cap":          "The kill deadline is within the platform's longest grace period",
	"readiness-restarts":        "A dependency's outage doesn't make the platform restart every replica",
	"mounted-file-misspelt":     "A mounted file is for a variable that the service reads",
	"dapr-policy-unused":        "The platform's Dapr takes the resiliency policy",
	"policy-deployed":           "A client that Container Apps retries is deployed there",
	"policy-repeats-writes":     "Container Apps repeats only writes that have a key",
	"request-within-gateway":    "A request ends before API Management stops waiting for it",
	"gateway-reaches-ingress":   "API Management can reach the service",
	"queue-alerts-cover":        "Every consumer has an alert on its backlog",
	"kill-within-stop-limit":    "The kill deadline is within App Service's longest wait for a container to stop",
	"spare-instance":            "App Service has another instance to send traffic to",
}
