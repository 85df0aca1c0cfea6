package proposal

import (
	"math"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func processFormulas() map[string]formula {
	return map[string]formula{
		setting.KeyPort:           port(httpAlternatePort, setting.KeyAdminPort, setting.KeyGRPCPort),
		setting.KeyGRPCPort:       port(choice{50051, "as in gRPC's examples"}, setting.KeyPort, setting.KeyAdminPort),
		setting.KeyGRPCMaxStreams: fromProcess(setting.KeyMaxInFlight, "as max-in-flight"), // the user isn't asked how many streams there are
		setting.KeyAdminPort:      port(prometheusPort, setting.KeyPort, setting.KeyGRPCPort),
		setting.KeyRequestTimeout: requestTimeout,
		setting.KeyIdleTimeout:    fixedValue(nginxIdleTimeout),
		setting.KeyMaxInFlight:    maxInFlight,
		setting.KeyMinInFlight:    adaptiveFloor(setting.KeyMaxInFlight),
		setting.KeyCheckTimeout:   checkTimeout,
		setting.KeyDrainDelay:     drainDelay,
		setting.KeyShutdownGrace:  shutdownGrace,
		setting.KeyTraceOneIn:     catalogDefault(setting.KeyTraceOneIn),
		setting.KeyTraceInterval:  catalogDefault(setting.KeyTraceInterval),
		setting.KeyMetricInterval: catalogDefault(setting.KeyMetricInterval),
		setting.KeyOTLPTimeout:    catalogDefault(setting.KeyOTLPTimeout),
	}
}

func (p *solver) isWorker() bool { return p.spec.Project.Text(setting.KeyKind) == "worker" }

func port(usual choice, otherKeys ...string) formula {
	return func(p *solver, process *spec.Component) choice {
		free := usual
		for range otherKeys { // the next port may be taken too
			for _, key := range otherKeys {
				if p.given(process, key, 0) == free.value {
					free = choice{free.value + 1, "the port after " + key}
				}
			}
		}
		return free
	}
}

func requestTimeout(p *solver, process *spec.Component) choice {
	return p.tightest(
		func() choice {
			wait := p.fact(process, setting.KeyCallerWait)
			timeout := choice{roundDown(margin * wait), "90% of caller-wait"}
			for _, c := range p.in(catalog.Clients, catalog.Publishers) {
				if !p.requestsWaitFor(c) {
					continue
				}
				if call := p.given(c, setting.KeyTotalTimeout, 0) + p.given(c, setting.KeyFallbackTimeout, 0); call >= timeout.value {
					timeout = choice{wait, "all of caller-wait"}
				}
			}
			return timeout
		},
		func() choice { return choice{p.value(process, setting.KeyShutdownGrace), "as shutdown-grace"} },
	)
}

// maxInFlight proposes a limit that admits peak-rate even if every request takes the whole request-timeout. It is lower if a client's
// pool has a fixed size and can't serve or queue that many.
func maxInFlight(p *solver, process *spec.Component) choice {
	timeout := p.value(process, setting.KeyRequestTimeout)
	admitted := choice{inProgress(p.rate(process), timeout), "peak-rate x request-timeout"}.atLeast(math.Ceil(p.rate(process)), "a second of peak-rate")
	for _, c := range p.in(catalog.Clients, catalog.Publishers) {
		if limit := p.poolLimit(c); p.requestsWaitFor(c) && limit != unlimited {
			admitted = admitted.atMost(max(1, limit-p.heldConnections(c))*p.callsPerSlot(c), "what "+c.Name+" can queue")
		}
	}
	return admitted
}

// checkTimeout allows for a slow dependency only if readiness waits for it.
func checkTimeout(p *solver, _ *spec.Component) choice {
	timeout := kubernetesProbe
	for _, c := range p.in(catalog.Clients, catalog.FlagSources) {
		if c.Text(setting.KeyReadiness) != "degrade" {
			timeout = timeout.atLeast(roundUp(headroom*p.given(c, setting.KeySlowLatency, 0)), "2 x slow-latency of "+c.Name)
		}
	}
	return timeout
}

// killDeadline assumes Kubernetes' default while the real one is left to deploy time.
func (p *solver) killDeadline() float64 {
	if p.spec.Process.Text(setting.KeyKillDeadline) == catalog.Deferred {
		return kubernetesGrace.value
	}
	return p.fact(p.spec.Process, setting.KeyKillDeadline)
}

// longestGivenWork is the longest timeout that the user set for work that shutdown has to wait for.
func (p *solver) longestGivenWork() float64 {
	longest := p.given(p.spec.Process, setting.KeyRequestTimeout, 0)
	for _, c := range p.in(catalog.Consumers, catalog.Webhooks, catalog.Sagas) {
		longest = max(longest, p.given(c, setting.KeyHandlerTimeout, 0), p.given(c, setting.KeyStepTimeout, 0))
	}
	for _, c := range p.in(catalog.Routes) {
		longest = max(longest, p.given(c, setting.KeyRequestTimeout, 0), p.given(c, setting.KeyWriteTimeout, 0)/margin)
	}
	return longest
}

// longestGivenCleanup is the longest timeout that the user set for a call made after shutdown-grace, to nack a
// message or release a lease.
func (p *solver) longestGivenCleanup() (longest float64) {
	for _, broker := range p.in(catalog.Brokers) {
		longest = max(longest, p.given(broker, setting.KeyTimeout, 0))
	}
	for _, c := range p.in(catalog.Webhooks, catalog.Jobs, catalog.Sagas) {
		longest = max(longest, p.given(c.Linked(setting.KeyStore), setting.KeyTotalTimeout, 0))
	}
	return longest
}

// shutdownPhase is the time for each of the two phases around shutdown-grace: drain-delay before it, and cleanup after it.
func (p *solver) shutdownPhase() choice {
	process, kill := p.spec.Process, p.killDeadline()
	free := kill - p.given(process, setting.KeyDrainDelay, 0) - p.given(process, setting.KeyShutdownGrace, p.longestGivenWork()) - p.longestGivenCleanup()
	return choice{roundDown(kill / 6), "a sixth of kill-deadline"}.atMost(roundDown(free/3), "what kill-deadline leaves")
}

func drainDelay(p *solver, _ *spec.Component) choice {
	if p.isWorker() {
		return choice{} // a worker has no traffic to drain
	}
	return p.shutdownPhase()
}

func shutdownGrace(p *solver, process *spec.Component) choice {
	left := p.killDeadline() - p.value(process, setting.KeyDrainDelay) - max(p.shutdownPhase().value, p.longestGivenCleanup())
	if left <= 0 {
		p.conflict("a shutdown has no time left for work in flight")
	}
	return choice{roundDown(margin * left), "what kill-deadline leaves"}.atLeast(p.longestGivenWork(), "the longest request or handler")
}

// cleanupTime is how long a call may take once shutdown-grace has ended.
func (p *solver) cleanupTime() float64 {
	process := p.spec.Process
	return roundDown(margin * (p.killDeadline() - p.value(process, setting.KeyDrainDelay) - p.value(process, setting.KeyShutdownGrace)))
}

// withinGrace caps a component's timeout at shutdown-grace, and reports a conflict if that isn't above its slow-latency.
func (p *solver) withinGrace(c *spec.Component, timeout choice) choice {
	timeout = timeout.atMost(p.value(p.spec.Process, setting.KeyShutdownGrace), "as shutdown-grace")
	if latency := p.latency(c); timeout.value <= latency {
		p.conflict("a shutdown can wait only %s for %s, which can take %s", show(timeout.value), c.Name, show(latency))
	}
	return timeout
}
