package deployrules

import (
	"fmt"
	"math"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// The limits of Container Apps: the sizes of its Consumption plan, and the ranges in its API's reference.
const (
	// BytesPerCore is the memory that comes with each core.
	BytesPerCore = 2 << 30
	// MaxProbeFailures bounds a probe's failureThreshold.
	MaxProbeFailures = 10

	// ScraperCores is the CPU of the Prometheus sidecar. It is the smallest increment of a replica's CPU.
	ScraperCores = coreStep

	coreStep, maxCores = 0.25, 4
	maxProbeTime       = float64(240 * time.Second) // both period and timeout
	maxReplicas        = 1000
	// maxTerraformReplicas is the limit in Terraform's azurerm provider.
	maxTerraformReplicas = 300
	// maxGracePeriod is the limit in Terraform's azurerm provider. Microsoft documents none, so exceeding it is only a warning.
	maxGracePeriod = float64(600 * time.Second)
)

func consumptionSizes(d deployment) {
	cpu, memory := d.term(setting.KeyCPULimit, setting.Cores), d.term(setting.KeyMemoryLimit, setting.Size)
	d.requireRange(cpu, 0, maxCores, "what a replica can have on the Consumption plan")
	d.requireMultipleOf(cpu, coreStep, "quarters of a core")
	if paired := cpu.Value * BytesPerCore; budget.Known(cpu, memory) && math.Mod(cpu.Value, coreStep) == 0 && memory.Value != paired {
		d.Report(budget.Finding{
			Rule: "platform-limit", Settings: budget.Refs(memory, cpu),
			Problem: fmt.Sprintf("%s doesn't go with %s: the Consumption plan gives %s to each core", memory, cpu, setting.Size.Format(BytesPerCore)),
			Remedy:  fmt.Sprintf("make %s %s, or change %s", memory.Name, setting.Size.Format(paired), cpu.Name),
		})
	}
}

func containerAppsLimits(d deployment) {
	const probe = "the range of a Container Apps probe"
	d.requireRange(d.term(setting.KeyProbePeriod, setting.Duration), 0, maxProbeTime, probe)
	d.requireRange(d.term(setting.KeyProbeFailures, setting.Count), 1, MaxProbeFailures, probe)
	d.requireRange(d.term(setting.KeyStartupTimeout, setting.Duration), 0, MaxProbeFailures*maxProbeTime, probe)
	d.requireRange(d.Duration(d.Process(), setting.KeyCheckTimeout), 0, maxProbeTime-float64(time.Second), probe)
	d.limitReplicas(maxReplicas, "the number of replicas that a container app can have")
}

func (d deployment) limitReplicas(most float64, source string) {
	for _, key := range []string{setting.KeyReplicas, setting.KeyMaxReplicas, setting.KeyBackgroundReplicas, setting.KeyBackgroundMaxReplicas} {
		d.requireRange(d.term(key, setting.Count), 1, most, source)
	}
}

func terraformLimits(d deployment) {
	if d.self.Choices[setting.KeyFormat] == Terraform {
		const source = "what Terraform's azurerm provider takes for a container app"
		d.limitReplicas(maxTerraformReplicas, source)
		d.requireRange(d.Duration(d.Process(), setting.KeyKillDeadline), 0, maxGracePeriod, source)
	}
}

func scraperFits(d deployment) {
	if !d.isOn(setting.KeyScrapeMetrics) {
		return
	}
	d.requireRange(d.term(setting.KeyCPULimit, setting.Cores), 0, maxCores-ScraperCores, "what the Prometheus sidecar leaves of a replica on the Consumption plan")
	interval, window := d.term(setting.KeyScrapeInterval, setting.Duration), d.Duration(d.Process(), setting.KeyAlertWindow)
	d.requireWholeSeconds(interval)
	if budget.Known(interval, window) && window.Value < 2*interval.Value {
		d.Report(budget.Finding{
			Rule: "alert-window-holds-samples", Settings: budget.Refs(interval, window),
			Problem: fmt.Sprintf("%s must hold two samples at %s, otherwise no alert on a rate can fire", window, interval),
			Remedy:  fmt.Sprintf("make %s at most %s", interval.Name, setting.FormatDuration(window.Value/2)),
		})
	}
}

func gracePeriodCap(d deployment) {
	if deadline := d.Duration(d.Process(), setting.KeyKillDeadline); deadline.Value > maxGracePeriod && d.self.Choices[setting.KeyFormat] != Terraform {
		limit := setting.FormatDuration(maxGracePeriod)
		d.Report(budget.Finding{
			Rule: "grace-period-cap", Warning: true, Settings: budget.Refs(deadline),
			Problem: fmt.Sprintf("%s becomes the grace period on Container Apps, which may refuse one above %s", deadline, limit),
			Remedy:  fmt.Sprintf("make %s at most %s", deadline.Name, limit),
		})
	}
}

func readinessRestarts(d deployment) {
	for _, c := range d.All() {
		if c.Choices[setting.KeyReadiness] == "require" && c.Kind != SQLite {
			d.Report(budget.Finding{
				Rule: "readiness-restarts", Warning: true, Settings: refTo(c, setting.KeyReadiness),
				Problem: fmt.Sprintf("%s has readiness: require, and Container Apps restarts a replica that isn't ready, "+
					"so an outage of %[1]s restarts every replica", c.Name),
				Remedy: "make its readiness startup or degrade",
			})
		}
	}
}

func filesAreEphemeral(d deployment) {
	for _, store := range clientsWith(d.Sheet, setting.KeyKind, SQLite) {
		d.Report(budget.Finding{
			Rule: "sqlite-ephemeral", Warning: true, Settings: refTo(d.self, setting.KeyReplicas),
			Problem: fmt.Sprintf("%s is a SQLite file, which on %s is lost with its replica at every rollout, "+
				"since the only persistent volumes there are network shares, on which SQLite's WAL doesn't work", store.Name, d.self.Name),
			Remedy: fmt.Sprintf("make %s postgres, unless its data can be lost", store.Name),
		})
	}
}
