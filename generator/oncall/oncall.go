// Package oncall writes what the person on call needs: Prometheus alert rules, a Grafana dashboard and a runbook.
// Each covers only the components that the service has.
package oncall

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Folder holds the files.
const Folder = "monitoring"

const runbookFile = Folder + "/RUNBOOK.md"

// Files returns each file's content by its path. header marks a file as generated.
//
// Every environment gets its own rules. It gets its own dashboard only if it has its own alert-selector, since the
// dashboard holds no threshold.
func Files(s *spec.Spec, header string) (map[string][]byte, error) {
	if !catalog.HasAlerts(s.Process) {
		return nil, nil
	}
	base := newService(s)
	runbook, err := base.runbook(header)
	files, errs := map[string][]byte{runbookFile: runbook}, []error{err}
	services := []service{base}
	for _, name := range s.EnvironmentNames() {
		services = append(services, newService(s.InEnvironment(name)))
	}
	for i, each := range services {
		files[each.file("alerts", "yaml")] = each.rulesFile(header)
		if i == 0 || each.selector != base.selector {
			files[each.file("dashboard", "json")], err = each.dashboard(header)
			errs = append(errs, err)
		}
	}
	return files, errors.Join(errs...)
}

// ReportsAge reports whether a consumer's broker can report the age of its oldest message. The other brokers report only queue depth.
func ReportsAge(consumer *spec.Component) bool {
	return slices.Contains([]string{"nats", "servicebus", catalog.Webhooks.Noun}, brokerKind(consumer))
}

func reportsDepth(consumer *spec.Component) bool { return brokerKind(consumer) != "servicebus" }

// brokerKind returns the kind of a consumer's broker. For a webhook, which queues its events in a database, it returns "webhook".
func brokerKind(c *spec.Component) string {
	if c.Section == catalog.Webhooks {
		return c.Section.Noun
	}
	return c.Linked(setting.KeyBroker).Kind().Name
}

// service is a spec, with the base values or one environment's, and its components grouped as the alerts and graphs need them.
type service struct {
	*spec.Spec
	selector string
	hasAPI   bool
	window   time.Duration // alert-window

	dependencies, breakers, consumers, outboxes, jobs, sagas []*spec.Component
}

func newService(s *spec.Spec) service {
	dependencies := slices.Concat(s.Sorted(catalog.Clients), s.Sorted(catalog.Publishers))
	return service{
		Spec:         s,
		selector:     cmp.Or(s.Process.Text(setting.KeyAlertSelector), labelEquals("job", s.Name())),
		hasAPI:       s.Process.Setting(setting.KeyAvailabilityTarget) != nil,
		window:       duration(s.Process, setting.KeyAlertWindow),
		dependencies: dependencies,
		breakers:     where(dependencies, func(c *spec.Component) bool { return c.Setting(setting.KeyBreakerOpen) != nil }),
		consumers:    slices.Concat(s.Sorted(catalog.Consumers), s.Sorted(catalog.Webhooks)),
		outboxes:     where(s.Sorted(catalog.Publishers), func(c *spec.Component) bool { return c.Linked(setting.KeyOutbox) != nil }),
		jobs:         s.Sorted(catalog.Jobs),
		sagas:        s.Sorted(catalog.Sagas),
	}
}

func where(components []*spec.Component, keep func(*spec.Component) bool) []*spec.Component {
	return slices.DeleteFunc(slices.Clone(components), func(c *spec.Component) bool { return !keep(c) })
}

func (s service) file(name, extension string) string {
	if s.Environment() != "" {
		name += "." + s.Environment()
	}
	return Folder + "/" + name + "." + extension
}

// uses reports whether any component has a policy turned on. A policy's metrics exist only if one does.
func (s service) uses(policy func(catalog.Answers) bool) bool {
	return slices.ContainsFunc(s.All(), func(c *spec.Component) bool { return policy(c) })
}
