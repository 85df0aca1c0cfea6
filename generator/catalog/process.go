package catalog

import (
	"slices"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Process holds the settings of serving, health and shutdown.
var Process = &Section{
	Key: budget.Process, Noun: "process", Single: true,
	Kinds: []*Kind{{}}, Settings: slices.Concat(processSettings, grpcServerSettings, serverOverloadSettings, telemetrySettings, alertSettings, adminSettings),
}

var processSettings = []*Setting{
	callerWait, peakRate, outage,
	{
		Key: setting.KeyPort, Type: setting.Port, Group: Ports, Applies: ServesHTTP,
		Help: "the port that the API listens on", Advice: "whichever your platform routes to",
		Offers: []Offer{{Value: "8080", Source: "IANA's alternate port for HTTP"}},
	},
	{
		Key: setting.KeyAdminPort, Type: setting.Port, Group: Ports, Applies: hasGeneratedMain,
		Help: "the port of /livez and /readyz", Advice: "one that probes can reach and the public can't",
	},
	requestTimeout.when(servesAPI),
	{
		Key: setting.KeyRequestTimeout, Type: setting.Duration, Group: Requests, Applies: isAdopted, Optional: true,
		Help: "the deadline that your own server gives a request, for calls to be checked against", Advice: "copy it from your server",
	},
	{
		Key: setting.KeyIdleTimeout, Type: setting.Duration, Group: Requests, Applies: servesAPI,
		Help: "how long an idle keep-alive connection stays open", Advice: "longer than your load balancer's, so that the balancer closes first",
		Offers: []Offer{{Value: "75s", Source: "nginx's default keepalive_timeout"}},
	},
	maxRequestSize.when(servesAPI),
	{
		Key: setting.KeyMaxInFlight, Type: setting.Count, Group: Requests, Applies: servesAPI,
		Help: "how many requests run at once; the rest get a quick 503", Advice: "peak requests per second, times a slow request's latency in seconds",
	},
	{
		Key: setting.KeyCheckTimeout, Type: setting.Duration, Group: Health,
		Help: "the deadline of each dependency's readiness check", Advice: "below your platform's probe timeout",
	},
	{
		Key: setting.KeyDrainDelay, Type: setting.DurationOrZero, Group: Shutdown,
		Applies: func(a Answers) bool { return servesAPI(a) || isAdopted(a) },
		Help:    "how long the API keeps serving after SIGTERM", Advice: "the time your load balancer takes to stop sending traffic",
	},
	{
		Key: setting.KeyShutdownGrace, Type: setting.Duration, Group: Shutdown,
		Help: "how long work in flight gets to finish at shutdown", Advice: "at least your longest request or message handler",
		Derive: deriveShutdownGrace,
	},
	{
		Key: setting.KeyKillDeadline, Type: setting.Duration, Group: Shutdown,
		Help: "when your platform follows SIGTERM with SIGKILL", Advice: "copy it from the platform; the process exits before then",
		Offers: []Offer{{Value: "30s", Source: "Kubernetes' default terminationGracePeriodSeconds"}},
	},
	optionalEnvVar(setting.KeyHost, setting.Text, "the address to listen on, if not every interface").when(hasGeneratedMain),
	optionalEnvVar(setting.KeyLogLevel, setting.Text, "the lowest level that is logged, if not info: debug, warn or error"),
	optionalEnvVar(setting.KeyRole, setting.Text, "what to run, if not everything: api and the names of background components, with commas between"),
}

func deriveShutdownGrace(process Answers) (Offer, bool) {
	longest, source := process.Budget().Numbers[setting.KeyRequestTimeout], "request-timeout, the least that fits"
	consider := func(section, key string) {
		for _, other := range process.Others(section) {
			if c := other.Budget(); c.Numbers[key] > longest {
				longest, source = c.Numbers[key], "the "+key+" of "+c.Name
			}
		}
	}
	consider(budget.Consumers, setting.KeyHandlerTimeout)
	consider(budget.Webhooks, setting.KeyHandlerTimeout)
	consider(budget.Routes, setting.KeyRequestTimeout)
	return Offer{Value: setting.FormatDuration(longest), Source: source}, longest > 0
}
