package deploy

import (
	"time"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// daprFirstDelay is the first delay of Dapr's exponential backoff, even if maxInterval is lower. So a lower backoff-max is
// written as a constant delay.
const daprFirstDelay = 500 * time.Millisecond

func behindDapr(c *spec.Component) bool { return c.Text(setting.KeyRetriedBy) == "dapr" }

// daprTarget is one client's settings, in the terms of Dapr's Resiliency resource.
type daprTarget struct {
	catalog.DaprProtocol
	Policy, AppID string
	Timeout       string
	Retries       int
	// Constant is the delay if the backoff is constant. MaxInterval is the longest delay if it is exponential.
	Constant, MaxInterval string
	Failures, Probes      int
	Open                  string
}

// DaprTargets lists the clients that leave their retries to Dapr.
func (s *service) DaprTargets() (targets []daprTarget) {
	for _, c := range s.components {
		if !behindDapr(c) {
			continue
		}
		duration := func(key string) string { return setting.FormatDuration(number(c, key)) }
		t := daprTarget{
			Policy: names.Kebab(c.Name), AppID: c.Text(setting.KeyDaprAppID), Timeout: duration(setting.KeyAttemptTimeout),
			Retries: int(number(c, setting.KeyMaxRetries)), MaxInterval: duration(setting.KeyBackoffMax), DaprProtocol: deployInfo(c).Dapr,
			Failures: int(number(c, setting.KeyBreakerFailures)), Probes: int(number(c, setting.KeyBreakerProbes)), Open: duration(setting.KeyBreakerOpen),
		}
		if duration(setting.KeyBackoffBase) == t.MaxInterval || time.Duration(number(c, setting.KeyBackoffMax)) < daprFirstDelay {
			t.Constant = t.MaxInterval
		}
		targets = append(targets, t)
	}
	return targets
}

// SidecarShutdownDelay is how long Dapr must outlive SIGTERM, since work in flight still makes calls through it.
func (s *service) SidecarShutdownDelay() string {
	numbers := s.Spec.Process.Budget().Numbers
	grace, graceKnown := numbers[setting.KeyShutdownGrace]
	drain, drainKnown := numbers[setting.KeyDrainDelay]
	if !graceKnown || s.HasAPI && !drainKnown {
		return setting.FormatDuration(numbers[setting.KeyKillDeadline])
	}
	return setting.FormatDuration(drain + grace)
}
