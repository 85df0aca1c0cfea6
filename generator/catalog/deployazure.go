package catalog

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// App Service can't mount a secret as a file, so it has no mounted-files.
var appService = &Kind{
	Name: deployrules.AppService, Summary: "Azure App Service for Linux, in Bicep or Terraform",
	Rules: deployrules.AppServiceRules,
	Settings: asStructure([]*Setting{
		image,
		{Key: setting.KeyPlan, Type: setting.Text, Help: "the size of each instance, which Azure bills by the hour", Choices: appServicePlans()},
		ingress("your network, through a private endpoint", "the internet"),
		goMemoryLimit.with(func(s *Setting) {
			s.Help, s.Advice = "GOMEMLIMIT, which is otherwise not set", "well below the plan's memory, which the platform's own processes share"
		}),
		{
			Key: setting.KeyReplicas, Type: setting.Count, Group: Replicas,
			Help: "how many instances run", Advice: "enough to carry the peak with one of them gone, so at least two",
		},
		{
			Key: setting.KeyProbeFailures, Type: setting.Count, Group: Probes,
			Help: "how many failed health checks, a minute apart, take an instance out of rotation", Advice: "more than one, so that one slow probe restarts nothing",
			Offers: []Offer{{Value: "2", Source: "the least that App Service takes"}, {Value: "10", Source: "App Service's default", Library: true}},
		},
		{
			Key: setting.KeyStartupTimeout, Type: setting.Duration, Group: Probes,
			Help: "how long a new instance has to become ready", Advice: "your slowest start on a busy machine, with room",
			Offers: []Offer{{Value: "230s", Source: "App Service's default", Library: true}},
		},
	}, azureSettings),
}

func appServicePlans() (choices []Choice) {
	for _, tier := range deployrules.AppServiceTiers {
		for _, plan := range tier.Plans {
			choices = append(choices, Choice{plan, tier.Name})
		}
	}
	return choices
}

// ingress returns the ingress setting. The arguments are help texts that say who can reach an internal and an external ingress.
func ingress(internal, external string) *Setting {
	return &Setting{
		Key: setting.KeyIngress, Type: setting.Text, Default: "internal", Applies: servesAPI,
		Help: "who can reach the API", Choices: []Choice{{"internal", internal}, {"external", external}},
	}
}

// azureSettings are shared by Container Apps and App Service.
var azureSettings = slices.Concat(
	[]*Setting{
		{
			Key: setting.KeyFormat, Type: setting.Text, Default: deployrules.Bicep, Optional: true,
			Help:    "the language of the deployment files",
			Choices: []Choice{{deployrules.Bicep, "Bicep, for the az command"}, {deployrules.Terraform, "Terraform or OpenTofu, on the azurerm provider"}},
		},
		{
			Key: setting.KeyAPIManagement, Type: setting.Bool, Optional: true, Applies: servesAPI,
			Help: "publish the API through API Management, with a circuit breaker",
		},
		{
			Key: setting.KeyQueueAlerts, Type: setting.Bool, Optional: true,
			Help: "alert through Azure Monitor on the depth of queues and dead letters",
		},
	},
	onlyWhen(hasValue(setting.KeyAPIManagement, "true"),
		&Setting{
			Key: setting.KeyGatewayTimeout, Type: setting.Duration, Group: Gateway,
			Help: "how long API Management waits for a response", Advice: "a little above the service's own deadline, so that the service answers first",
		},
		&Setting{
			Key: setting.KeyGatewayBreakerWindow, Type: setting.Duration, Group: Gateway,
			Help: "the time over which API Management counts failures", Advice: "several times a brief stall; the breaker can take this long to open",
			Offers: []Offer{{Value: "10s", Source: "Hystrix's default"}},
		},
		&Setting{
			Key: setting.KeyGatewayBreakerFailures, Type: setting.Count, Group: Gateway,
			Help: "how many 502s, 503s and 504s in that time open its breaker", Advice: "most of the requests in that time, since it then refuses every route",
		},
		&Setting{
			Key: setting.KeyGatewayBreakerOpen, Type: setting.Duration, Group: Gateway,
			Help: "how long the gateway's breaker stays open, if there was no Retry-After", Advice: "a few seconds: even the briefest outage lasts this long for your callers",
			Offers: []Offer{{Value: "5s", Source: "hystrix-go's default"}},
		},
	),
	onlyWhen(hasValue(setting.KeyQueueAlerts, "true"),
		&Setting{
			Key: setting.KeyQueueAlertWindow, Type: setting.Duration, Group: Alerts,
			Help: "how long a queue stays above queue-alert-depth before its alert fires", Advice: "longer than a burst takes to work off: 1m, 5m, 15m, 30m, 1h, 6h, 12h or 24h",
			Offers: []Offer{{Value: "5m", Source: "the SRE Workbook's short window"}},
		},
		&Setting{
			Key: setting.KeyQueueAlertDepth, Type: setting.Count, Group: Alerts, Applies: ifSetOr(setting.KeyQueueAlertDepth, consumesServiceBus),
			Help: "how many messages may wait in a queue without an alert", Advice: "what your consumers handle in the delay that you can accept",
		},
		&Setting{
			Key: setting.KeyQueueAlertDeadLetters, Type: setting.CountOrZero, Group: Alerts,
			Help: "how many dead letters a queue may have without an alert", Advice: "0, unless some are expected and nobody redrives them",
		},
	),
)

// scrapeSettings add a sidecar, since Container Apps gives no replica an address that Prometheus could scrape.
var scrapeSettings = []*Setting{
	{
		Key: setting.KeyScrapeMetrics, Type: setting.Bool, Optional: true,
		Applies: func(a Answers) bool { return ServesMetrics(a.Others(budget.Process)[0]) },
		Help:    "scrape each replica from a Prometheus sidecar, and send the samples on",
	},
	{
		Key: setting.KeyScrapeInterval, Type: setting.Duration, Group: Telemetry, Applies: hasValue(setting.KeyScrapeMetrics, "true"),
		Help: "how often the sidecar scrapes", Advice: "at most half the shortest window that you alert on",
		Offers: []Offer{{Value: "1m", Source: "Prometheus's default scrape_interval", Library: true}},
	},
}

func consumesServiceBus(a Answers) bool {
	return slices.ContainsFunc(a.Others(budget.Consumers), func(c Answers) bool { return brokerOf(c).Kind == deployrules.ServiceBus })
}
