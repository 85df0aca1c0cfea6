package deployrules

import (
	"fmt"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// AppServiceTier is a group of plans with the same maximum number of instances.
type AppServiceTier struct {
	Name         string
	Plans        []string
	MaxInstances float64
}

// AppServiceTiers lists the tiers that support several instances, Always On and access to a virtual network.
var AppServiceTiers = []AppServiceTier{
	{"Basic", []string{"B1", "B2", "B3"}, 3},
	{"Standard", []string{"S1", "S2", "S3"}, 10},
	{"Premium v3", []string{"P0v3", "P1v3", "P2v3", "P3v3"}, 30},
}

// The limits of App Service, from its reference of app settings.
const (
	maxStartTime = float64(1800 * time.Second)
	maxStopTime  = float64(120 * time.Second)
	// maxResponseTime is how long App Service's load balancer waits for a response before it drops the request.
	maxResponseTime = float64(230 * time.Second)

	minFailedChecks, maxFailedChecks = 2, 10
)

// AppServiceRules check a deployment to App Service.
var AppServiceRules = rulesFor(AppService, appServiceLimits, killWithinStopLimit, spareInstance, oneReplicaPerFile, filesAreEphemeral,
	noDaprSidecar, noGRPC, gatewayFits, queueAlertsFit)

func appServiceLimits(d deployment) {
	for _, tier := range AppServiceTiers {
		if slices.Contains(tier.Plans, d.self.Choices[setting.KeyPlan]) {
			d.requireRange(d.term(setting.KeyReplicas, setting.Count), 1, tier.MaxInstances, "the instances that a "+tier.Name+" plan can have")
		}
	}
	d.requireRange(d.term(setting.KeyProbeFailures, setting.Count), minFailedChecks, maxFailedChecks, "the range of App Service's health check")
	d.requireRange(d.term(setting.KeyStartupTimeout, setting.Duration), 0, maxStartTime, "how long App Service waits for a container to start")
	d.requireRange(d.Duration(d.Process(), setting.KeyRequestTimeout), 0, maxResponseTime, "how long App Service waits for a response")
}

func killWithinStopLimit(d deployment) {
	if deadline := d.Duration(d.Process(), setting.KeyKillDeadline); deadline.Known && deadline.Value > maxStopTime {
		limit := setting.FormatDuration(maxStopTime)
		d.Report(budget.Finding{
			Rule: "kill-within-stop-limit", Settings: budget.Refs(deadline),
			Problem: fmt.Sprintf("%s is beyond the %s that App Service waits for a container to stop, so a shutdown could be cut short", deadline, limit),
			Remedy:  fmt.Sprintf("make %s at most %s", deadline.Name, limit),
		})
	}
}

func spareInstance(d deployment) {
	if instances := d.term(setting.KeyReplicas, setting.Count); instances.Known && instances.Value == 1 && len(clientsWith(d.Sheet, setting.KeyKind, SQLite)) == 0 {
		d.Report(budget.Finding{
			Rule: "spare-instance", Warning: true, Settings: budget.Refs(instances),
			Problem: fmt.Sprintf("with %s, App Service keeps sending traffic to an instance that fails its health check, for an hour", instances),
			Remedy:  fmt.Sprintf("make %s at least 2", instances.Name),
		})
	}
}

func noDaprSidecar(d deployment) {
	for _, client := range clientsWith(d.Sheet, setting.KeyRetriedBy, "dapr") {
		d.Report(budget.Finding{
			Rule: "platform-limit", Settings: refTo(client, setting.KeyRetriedBy),
			Problem: fmt.Sprintf("%s calls through Dapr's sidecar, which App Service doesn't run", client.Name),
			Remedy:  "make its retried-by process",
		})
	}
}
