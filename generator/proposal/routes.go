package proposal

import (
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func routeFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyRequestTimeout: routeTimeout,
		setting.KeyMaxRequestSize: fromProcess(setting.KeyMaxRequestSize, "as for any request"),
		setting.KeyMaxStreams:     fromProcess(setting.KeyMaxInFlight, "as max-in-flight"),
		setting.KeyWriteTimeout: func(p *solver, _ *spec.Component) choice {
			return choice{roundDown(p.killDeadline() / 6), "a sixth of kill-deadline"}.
				atMost(roundDown(p.value(p.spec.Process, setting.KeyShutdownGrace)/2), "half of shutdown-grace")
		},
	}
}

// routeTimeout proposes a route's request-timeout. It isn't below the API-wide one, which every client's total-timeout is sized for.
func routeTimeout(p *solver, c *spec.Component) choice {
	return p.withinGrace(c, aboveLatency(p.latency(c)).atLeast(p.value(p.spec.Process, setting.KeyRequestTimeout), "as for any request"))
}
