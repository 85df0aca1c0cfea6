package proposal

import (
	"math"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// deployFormulas has no formula for CPU, memory, replicas or startup time, which depend on the user's code and spending.
func deployFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyProbePeriod:    probePeriod,
		setting.KeyProbeFailures:  catalogDefault(setting.KeyProbeFailures),
		setting.KeyTargetCPU:      catalogDefault(setting.KeyTargetCPU),
		setting.KeyMaxUnavailable: fixedValue(choice{1, "the least that allows a drain"}),

		setting.KeyGatewayTimeout:         gatewayTimeout,
		setting.KeyGatewayBreakerWindow:   catalogDefault(setting.KeyGatewayBreakerWindow),
		setting.KeyGatewayBreakerFailures: gatewayFailures,
		setting.KeyGatewayBreakerOpen:     catalogDefault(setting.KeyGatewayBreakerOpen),
		setting.KeyQueueAlertWindow:       catalogDefault(setting.KeyQueueAlertWindow),
		setting.KeyQueueAlertDepth:        queueAlertDepth,
		setting.KeyQueueAlertDeadLetters:  fixedValue(choice{0, "each needs an operator"}),
		setting.KeyScrapeInterval:         scrapeInterval,
	}
}

func probePeriod(p *solver, c *spec.Component) choice {
	startup := math.Floor(p.given(c, setting.KeyStartupTimeout, unlimited)/second) * second
	return catalogDefaultOr(c, setting.KeyProbePeriod, choice{}).atMost(max(startup, second), "within startup-timeout")
}

func scrapeInterval(p *solver, c *spec.Component) choice {
	half := math.Floor(p.given(p.spec.Process, setting.KeyAlertWindow, unlimited)/2/second) * second
	return catalogDefaultOr(c, setting.KeyScrapeInterval, choice{}).atMost(max(half, second), "half of alert-window")
}

// gatewayTimeout is 1.25 x request-timeout, since the server gives a handler that extra quarter to write its error.
func gatewayTimeout(p *solver, _ *spec.Component) choice {
	timeout := math.Ceil(1.25*p.value(p.spec.Process, setting.KeyRequestTimeout)/second) * second
	return choice{timeout, "1.25 x request-timeout"}.atMost(deployrules.MaxGatewayTimeout, "API Management's limit")
}

// gatewayFailures converts Hystrix's rule (open when half of at least 20 requests fail) to a failure count, which is what the gateway
// takes. It assumes that all replicas run at peak-rate.
func gatewayFailures(p *solver, c *spec.Component) choice {
	half := inProgress(p.given(c, setting.KeyReplicas, 1)*p.rate(p.spec.Process)/2, p.value(c, setting.KeyGatewayBreakerWindow))
	return choice{half, "half a window at peak-rate"}.atLeast(hystrixMinCalls.value, hystrixMinCalls.source).
		atMost(deployrules.MaxGatewayFailures, "API Management's limit")
}

func queueAlertDepth(p *solver, c *spec.Component) choice {
	var rate float64
	for _, consumer := range p.in(catalog.Consumers) {
		rate = max(rate, p.rate(consumer))
	}
	return choice{inProgress(p.given(c, setting.KeyReplicas, 1)*rate, p.value(c, setting.KeyQueueAlertWindow)), "a window at peak-rate"}
}

// hasResiliencyPolicy reports whether Container Apps retries a client's calls. Its policy takes only whole seconds or milliseconds.
func hasResiliencyPolicy(c *spec.Component) bool {
	return c.Text(setting.KeyRetriedBy) == deployrules.ContainerApps
}
