package deployrules

import (
	"fmt"
	"slices"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// ResiliencyPolicy checks the clients with retried-by: containerapps, whose calls the platform retries. It runs even if
// the project has no deployment.
func ResiliencyPolicy(s *budget.Sheet) {
	for _, client := range clientsWith(s, setting.KeyRetriedBy, ContainerApps) {
		policyDeployed(s, client)
		if retries := s.Count(client, setting.KeyMaxRetries); retries.Value > 0 && client.Choices[setting.KeyIdempotency] == "none" {
			s.Report(budget.Finding{
				Rule: "policy-repeats-writes", Warning: true, Settings: budget.Refs(retries),
				Problem: fmt.Sprintf("with %s Container Apps repeats every method, so a POST without a key can take effect twice", retries),
				Remedy:  fmt.Sprintf("send no POST or PATCH, use idempotency: key, or make %s 0", retries.Name),
			})
		}
	}
}

func policyDeployed(s *budget.Sheet, client *budget.Component) {
	finding := budget.Finding{
		Rule: "policy-deployed", Warning: true, Settings: refTo(client, setting.KeyRetriedBy),
	}
	deployments := s.Section(Section)
	if !slices.ContainsFunc(deployments, func(d *budget.Component) bool { return d.Kind == ContainerApps }) {
		finding.Problem = client.Name + " leaves its retries and breaker to Container Apps, and no deployment writes that policy"
		finding.Remedy = "run `resgen add deploy containerapps`, or make its retried-by process"
		s.Report(finding)
		return
	}
	for _, d := range deployments {
		if d.Kind != ContainerApps {
			finding.Problem = fmt.Sprintf("%s leaves its retries and breaker to Container Apps, so it has neither on %s", client.Name, d.Name)
			finding.Remedy = "make its retried-by process, if it is to have them there"
			s.Report(finding)
		}
	}
}

// policyUnits checks that durations fit the units of a Container Apps resiliency policy. It skips attempt-timeout, which
// is rounded up when the policy's response timeout is computed.
func policyUnits(d deployment) {
	for _, client := range clientsWith(d.Sheet, setting.KeyRetriedBy, ContainerApps) {
		d.requireWholeSeconds(d.Duration(client, setting.KeyBreakerOpen))
		for _, key := range []string{setting.KeyBackoffBase, setting.KeyBackoffMax} {
			d.requireMultipleOf(d.Duration(client, key), float64(time.Millisecond), "whole milliseconds")
		}
	}
}
