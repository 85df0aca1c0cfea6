package proposal

import (
	"math"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// deployFormulas has none for CPU, memory, replicas and startup, which depend on the user's code and budget.
func deployFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyProbePeriod:    probePeriod,
		setting.KeyProbeFailures:  offered(setting.KeyProbeFailures),
		setting.KeyTargetCPU:      offered(setting.KeyTargetCPU),
		setting.KeyMaxUnavailable: cited(choice{1, "the least that allows a drain"}),

		setting.KeyGatewayTimeout:         gatewayTimeout,
		setting.KeyGatewayBreakerWindow:   offered(setting.KeyGatewayBreakerWindow),
		setting.KeyGatewayBreakerFailures: gatewayFailures,
		setting.KeyGatewayBreakerOpen:     offered(setting.KeyGatewayBreakerOpen),
		setting.KeyQueueAlertWindow:       offered(setting.KeyQueueAlertWindow),
		setting.KeyQueueAlertDepth:        queueAlertDepth,
		setting.KeyQueueAlertDeadLetters:  cited(choice{0, "each needs an operator"}),
		setting.KeyScrapeInterval:         scrapeInterval,
	}
}

func probePeriod(p *solver, c *spec.Component) choice {
	startup := math.Floor(p.given(c, setting.KeyStartupTimeout, unlimited)/second) * second
	return offerOr(c, setting.KeyProbePeriod, choice{}).atMost(max(startup, second), "within startup-timeout")
}

func scrapeInterval(p *solver, c *spec.Component) choice {
	half := math.Floor(p.given(p.spec.Process, setting.KeyAlertWindow, unlimited)/2/second) * second
	return offerOr(c, setting.KeyScrapeInterval, choice{}).atMost(max(half, second), "half of alert-window")
}

// gatewayTimeout covers the extra quarter that the server gives a handler to write its error.
func gatewayTimeout(p *solver, _ *spec.Component) choice {
	timeout := math.Ceil(1.25*p.value(p.spec.Process, setting.KeyRequestTimeout)/second) * second
	return choice{timeout, "1.25 x request-timeout"}.atMost(deployrules.MaxGatewayTimeout, "API Management's limit")
}

// gatewayFailures takes Hystrix's rule, that half of at least 20 requests fail, at all replicas' peak rate. The gateway's rule is a count.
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

// hasResiliencyPolicy reports a client whose numbers go to Container Apps, which takes whole seconds or milliseconds.
func hasResiliencyPolicy(c *spec.Component) bool {
	return c.Text(setting.KeyRetriedBy) == deployrules.ContainerApps
}
