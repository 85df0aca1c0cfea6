package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/proposal"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// describeChanges returns notes on the effects of the new values outside the generated files.
func describeChanges(before, after *spec.Spec) (notes []string) {
	for _, now := range after.All() {
		was := before.Counterpart(now)
		if was == nil {
			continue
		}
		var dropped []string
		for _, key := range was.GivenKeys() {
			if was.Setting(key) != nil && now.Setting(key) == nil {
				dropped = append(dropped, key+": "+was.Text(key))
			} else if was.Text(key) != "" && !unchanged(was, now, key) && now == after.Project && projectConsequences[key] != "" {
				notes = append(notes, projectConsequences[key])
			}
		}
		if now == after.Process && catalog.HasTelemetry(now) && !catalog.HasTelemetry(was) && !now.Named(setting.KeyAlerts) {
			notes = append(notes, `for alert rules, a dashboard and a runbook, run "resgen set process.alerts=true"`)
		}
		notes = append(notes, describeFeatureChanges(was, now)...)
		if len(dropped) > 0 {
			notes = append(notes, fmt.Sprintf("these no longer apply to %s, and were removed from resgen.yaml: %s", now, strings.Join(dropped, ", ")))
		}
		if now.Section == catalog.Clients && was.Kind() != nil && was.Kind() != now.Kind() {
			notes = append(notes, fmt.Sprintf("your code for %s was written for the kind %s; change it to suit %s", now, was.Kind().Name, now.Kind().Name))
		}
		if now.Section == catalog.Webhooks && (!unchanged(was, now, setting.KeyKey) || !unchanged(was, now, setting.KeyStore)) {
			notes = append(notes, fmt.Sprintf("%s won't recognise a duplicate of an event from before this change; "+
				"let it handle its stored events and its dead letters before you deploy", now))
		}
		if now.Section == catalog.Consumers && was.Linked(setting.KeyStore) != nil &&
			(!unchanged(was, now, setting.KeyKey) || !unchanged(was, now, setting.KeyStore) || was.Kind() != now.Kind()) {
			notes = append(notes, fmt.Sprintf("%s won't recognise a duplicate of a message that it handled before this change; "+
				"empty its queue and its dead letters before you deploy", now))
		}
	}
	return append(notes, describeOverrideChanges(before, after)...)
}

var projectConsequences = map[string]string{
	setting.KeyName: "the name is part of every deduplication key and outgoing idempotency key, so work done under the old name won't be recognised; " +
		"empty the queues and their dead letters before you deploy",
	setting.KeyModule:   "your own files still import the old module path; change their imports",
	setting.KeyPackages: "your own files are still in the old folder; move them over the fresh ones, and change their imports",
}

// describeFeatureChanges returns notes on what turning a feature on or off does beyond the settings that were named.
func describeFeatureChanges(was, now *spec.Component) (notes []string) {
	if catalog.HasAlerts(now) && !catalog.HasAlerts(was) && now.Setting(setting.KeyAlerts) != nil {
		notes = append(notes, "load monitoring/alerts.yaml into Prometheus, and monitoring/dashboard.json into Grafana; "+
			"monitoring/RUNBOOK.md says what to do about each alert")
	}

	notes = append(notes, describeAzureChanges(was, now)...)
	notes = append(notes, describeOrderChanges(was, now)...)

	if shared := now.Uses(setting.KeyRateLimitStore); shared != was.Uses(setting.KeyRateLimitStore) &&
		now.Uses(setting.KeyRateLimit) && unchanged(was, now, setting.KeyRateLimit) {
		whose := "each replica"
		if shared {
			whose = "all replicas together"
		}
		notes = append(notes, fmt.Sprintf("%s (%s) is now the limit of %s; review it",
			now.Path(setting.KeyRateLimit), now.Text(setting.KeyRateLimit), whose))
	}

	if hedges := now.Uses(setting.KeyHedgeDelay); now.Uses(setting.KeyRetryBudget) && now.Text(setting.KeyMaxRetries) != "0" {
		switch {
		case hedges && !was.Uses(setting.KeyRetryBudget):
			notes = append(notes, fmt.Sprintf("the new retry-budget of %s also limits its retries, so fewer calls succeed while many attempts fail; "+
				"\"resgen explain %s\" shows how many", now, now.Name))
		case !hedges && was.Uses(setting.KeyHedgeDelay):
			notes = append(notes, fmt.Sprintf("the retry-budget of %s still limits its retries; if it was only for hedging, run \"resgen set --unset %s\"",
				now, now.Path(setting.KeyRetryBudget)))
		}
	}
	return notes
}

func describeAzureChanges(was, now *spec.Component) (notes []string) {
	if now.Section != catalog.Deploy {
		return nil
	}
	if !unchanged(was, now, setting.KeyFormat) {
		return []string{fmt.Sprintf("the %s files don't adopt what the %s files created; if you have deployed %s, they would create new, empty queues",
			now.Text(setting.KeyFormat), was.Text(setting.KeyFormat), now.Name)}
	}
	for _, key := range []string{setting.KeyAPIManagement, setting.KeyQueueAlerts, setting.KeyScrapeMetrics} {
		if now.Text(key) == "true" && was.Text(key) != "true" {
			return []string{fmt.Sprintf("deploy/%s/README.md lists the parameters that the deployment now needs; add any new one to your own file beside it", now.Name)}
		}
	}
	return nil
}

// describeOrderChanges says what a queue that is in use needs before a consumer with other ordering can read it.
func describeOrderChanges(was, now *spec.Component) []string {
	if now.Section != catalog.Consumers || !unchanged(was, now, setting.KeyBroker) || !unchanged(was, now, setting.KeyQueue) {
		return nil
	}
	toggled, kind := catalog.IsOrdered(was) != catalog.IsOrdered(now), now.Linked(setting.KeyBroker).Kind().Name
	var needs string
	switch {
	case toggled && kind == "servicebus" && unchanged(was, now, setting.KeyGroup):
		needs = "give it a new queue or subscription, and let the old one empty first: Azure can't turn sessions on or off, " +
			"and Terraform would delete the old one with its messages"
	case toggled && kind == "rabbitmq":
		needs = "stop its publishers, let its queue and any partitions empty, and delete them: a queue's single active consumer can't be turned on or off"
	case catalog.IsOrdered(was) && !unchanged(was, now, setting.KeyPartitions):
		needs = "stop its publishers, let its queue and partitions empty, stop every replica, and delete the partitions: keys would otherwise move between them"
	default:
		return nil
	}
	return []string{fmt.Sprintf("if %s is deployed, %s", now, needs)}
}

// overlookedModuleNotes returns a note for each accepted proposed value that differs from the values found in the user's Go code.
func overlookedModuleNotes(accepted proposal.Proposal) (notes []string) {
	for _, table := range accepted.Tables {
		for _, row := range table.Rows {
			q := spec.Question{Component: table.Component, Setting: table.Component.Setting(row.Key)}
			if q.Setting == nil || row.Was != "" {
				continue
			}
			offers := q.OffersInModule()
			if len(offers) > 0 && !slices.ContainsFunc(offers, func(o catalog.Offer) bool { return o.Value == row.Value }) {
				notes = append(notes, fmt.Sprintf("%s is the proposal's %s, though the module has %s, %s; to keep that, run \"resgen set %[1]s=%[3]s\"",
					q.Path(), row.Value, offers[0].Value, offers[0].Source))
			}
		}
	}
	return notes
}

// unsuitedCopyNotes returns a note for each value that --like copied from another kind of component, and that is too large
// for this kind.
func unsuitedCopyNotes(s *spec.Spec, like string) (notes []string) {
	model := s.Find(like)
	if model == nil {
		return nil
	}
	for _, c := range s.In(model.Section) {
		for _, one := range c.Settings() {
			q := spec.Question{Component: c, Setting: one}
			if value, _ := c.Given(one.Key); value.At.Flag == "--like "+model.Name && c.Kind() != model.Kind() && q.AboveCeiling(value.Text) {
				notes = append(notes, fmt.Sprintf("--like %s made %s %s, which is too long for %s (advice: %s); run \"resgen set %[2]s=%[6]s\", or give a value of your own",
					model.Name, q.Path(), value.Text, c.Kind().Name, one.Advice, one.Offers[0].Value))
			}
		}
	}
	return notes
}
