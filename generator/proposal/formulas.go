package proposal

import (
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Values from outside sources. docs/reference/proposals.md says where each is found.
var (
	httpAlternatePort   = choice{8080, "IANA's alternate HTTP port"}
	prometheusPort      = choice{9464, "OpenTelemetry's metrics port"}
	nginxIdleTimeout    = choice{75 * second, "nginx's default"}
	nginxBodySize       = choice{1 << 20, "nginx's default"}
	kubernetesProbe     = choice{second, "Kubernetes' probe timeout"}
	kubernetesGrace     = choice{30 * second, "Kubernetes' default"}
	tcpRetransmission   = choice{second, "TCP's first retransmission"}
	failsafeRetries     = choice{2, "failsafe-go's default"}
	failsafeBudget      = choice{0.2, "failsafe-go's default"}
	failsafeProbes      = choice{1, "failsafe-go's default"}
	failsafeBreakerOpen = choice{minute, "failsafe-go's default"}
	gobreakerFailures   = choice{6, "gobreaker's default"}
	hystrixSleepWindow  = choice{5 * second, "hystrix-go's default"}
	grpcBackoffBase     = choice{second, "gRPC's backoff protocol"}
	grpcBackoffMax      = choice{120 * second, "gRPC's backoff protocol"}
	grpcJitter          = choice{0.2, "gRPC's backoff protocol"}
	grpcMessageSize     = choice{4 << 20, "grpc-go's default"}
	wafRetries          = choice{3, "the Well-Architected minimum"}
	wafBackoffBase      = choice{second, "the Well-Architected minimum"}
	sqsRetention        = choice{96 * hour, "SQS's default retention"}
	riverSweepInterval  = choice{30 * second, "River's job cleaner"}
	riverSweepBatch     = choice{1000, "River's job cleaner"}
	riverRetention      = choice{24 * hour, "River's job cleaner"}
	riverPollInterval   = choice{second, "River's default"}
	appConfigRefresh    = choice{30 * second, "App Configuration's default"}
	// providerRetries is how long a webhook's sender may retry: the Standard Webhooks example schedule,
	// 75.6 hours, rounded up to days.
	providerRetries = choice{96 * hour, "outlasts a provider's retries"}
)

// formulaOf returns a setting's formula, or nil if only the user can choose the value, as for a job's interval or a memory limit.
func formulaOf(c *spec.Component, key string) formula {
	if own := sectionFormulas(c.Section)[key]; own != nil {
		return own
	}
	return commonFormulas()[key]
}

func sectionFormulas(section *catalog.Section) map[string]formula {
	switch section {
	case catalog.Process:
		return processFormulas()
	case catalog.Clients, catalog.Publishers:
		return callFormulas()
	case catalog.Brokers:
		return brokerFormulas()
	case catalog.Consumers, catalog.Webhooks:
		return deliveryFormulas()
	case catalog.Routes:
		return routeFormulas()
	case catalog.Jobs, catalog.Sagas:
		return leasedWorkFormulas()
	case catalog.Idempotency:
		return idempotencyFormulas()
	case catalog.FlagSources:
		return flagSourceFormulas()
	case catalog.Deploy:
		return deployFormulas()
	}
	return nil
}

// commonFormulas apply in every section that has the setting, unless the section has a formula of its own.
func commonFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyBackoffBase:       firstDelay,
		setting.KeyBackoffMax:        longestDelay,
		setting.KeyJitter:            fixedValue(grpcJitter),
		setting.KeyLatencyTarget:     latencyTarget,
		setting.KeyMaxRequestSize:    fixedValue(nginxBodySize),
		setting.KeyPollInterval:      fixedValue(riverPollInterval),
		setting.KeyRateLimitFallback: rateLimitFallback,
		setting.KeySweepInterval:     fixedValue(riverSweepInterval),
		setting.KeySweepBatch:        fixedValue(riverSweepBatch),

		setting.KeyAlertWindow:        alertWindow,
		setting.KeyAlertShedRatio:     catalogDefault(setting.KeyAlertShedRatio),
		setting.KeyAvailabilityTarget: catalogDefault(setting.KeyAvailabilityTarget),
		setting.KeyAvailabilityPeriod: availabilityPeriod,
		setting.KeyAlertAge:           alertAge,
		setting.KeyAlertOverdue:       alertAge,
	}
}

func fixedValue(source choice) formula {
	return func(*solver, *spec.Component) choice { return source }
}

// fromProcess takes the value that the process has for a setting.
func fromProcess(key, source string) formula {
	return func(p *solver, _ *spec.Component) choice { return choice{p.value(p.spec.Process, key), source} }
}

// catalogDefault returns a formula that takes the first value that package catalog suggests. That value may
// depend on the component's kind.
func catalogDefault(key string) formula {
	return func(_ *solver, c *spec.Component) choice { return catalogDefaultOr(c, key, choice{}) }
}

func catalogDefaultOr(c *spec.Component, key string, fallback choice) choice {
	s := c.Setting(key)
	if len(s.Offers) == 0 {
		return fallback
	}
	parsed, _ := s.Type.Parse(s.Offers[0].Value) // the catalogue's tests parse every offer
	return choice{parsed.Number, s.Offers[0].Source}
}

func brokerFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyReplicas: catalogDefault(setting.KeyReplicas),
		setting.KeyTimeout: func(p *solver, c *spec.Component) choice {
			return catalogDefaultOr(c, setting.KeyTimeout, choice{value: unlimited}).atMost(p.cleanupTime(), "the time left at shutdown")
		},
		setting.KeyBackoffMax: func(p *solver, c *spec.Component) choice {
			library := catalogDefaultOr(c, setting.KeyBackoffMax, choice{value: unlimited})
			return longestDelay(p, c).atMost(library.value, library.source).atLeast(p.value(c, setting.KeyBackoffBase), "as backoff-base")
		},
	}
}

func idempotencyFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyRequestTimeout: fromProcess(setting.KeyRequestTimeout, "as for any request"),
		setting.KeyMaxAnswerSize:  fixedValue(choice{nginxBodySize.value, "nginx's largest body"}),
		setting.KeyRetryAfter:     catalogDefault(setting.KeyRetryAfter),
		setting.KeyRetention:      catalogDefault(setting.KeyRetention),
	}
}

func flagSourceFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyRefreshInterval: fixedValue(appConfigRefresh),
		setting.KeyTimeout:         flagTimeout,
		setting.KeyMaxTargets: func(p *solver, c *spec.Component) choice {
			return choice{inProgress(p.rate(c), p.value(c, setting.KeyRefreshInterval)), "peak-rate x refresh-interval"}
		},
	}
}

func flagTimeout(p *solver, c *spec.Component) choice {
	timeout := aboveLatency(p.latency(c)).atLeast(tcpRetransmission.value, tcpRetransmission.source)
	if c.Setting(setting.KeyMaxTargets) == nil || p.given(c, setting.KeyMaxTargets, 1) == 0 || p.isWorker() {
		return timeout // no request waits for a load
	}
	timeout = timeout.atMost(roundDown(p.value(p.spec.Process, setting.KeyRequestTimeout)/2), "half of request-timeout")
	if timeout.value <= p.latency(c) {
		p.conflict("a request can wait only %s for a flag of %s", show(timeout.value), c.Name)
	}
	return timeout
}
