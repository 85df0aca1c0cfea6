package oncall

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/deploy"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// runbookData is the runbook template's data. It has no thresholds or other numeric settings, so one runbook serves every environment.
// The names have been validated, so they need no quoting in a shell.
type runbookData struct {
	Header, Service                          string
	HasAPI, HasAdminAPI, HasPprof, IsAdopted bool
	OnKubernetes, OnCompose, PushesMetrics   bool
	HasAdaptiveAPI, ServesHTTP, ServesGRPC   bool
	HasStreams                               bool
	Alerts                                   []listedAlert

	Dependencies, Breakers, Consumers, Outboxes, Jobs, Sagas []component
}

type listedAlert struct {
	Name     string
	Severity severity
}

// Has reports whether the service has an alert.
func (d runbookData) Has(alert string) bool {
	return slices.ContainsFunc(d.Alerts, func(a listedAlert) bool { return a.Name == alert })
}

// HasCommands reports whether the binary has subcommands for an operator.
func (d runbookData) HasCommands() bool { return len(d.Consumers)+len(d.Jobs)+len(d.Sagas) > 0 }

type component struct {
	// Broker and Store name the broker and the database that the component uses. Either may be empty.
	Name, Kind, Broker, Store string
	// Address is the environment variable that holds the component's URL, or its broker's.
	Address string
	// Fallback is the kind of fallback that is used when a call fails, or empty.
	Fallback string
}

func components(all []*spec.Component) (described []component) {
	for _, c := range all {
		one := component{Name: c.Name, Kind: c.Kind().Name, Store: c.Text(setting.KeyStore) + c.Text(setting.KeyOutbox)}
		server := c
		if broker := c.Linked(setting.KeyBroker); broker != nil {
			server, one.Broker, one.Kind = broker, broker.Name, broker.Kind().Name
		} else if c.Section == catalog.Webhooks {
			server = c.Linked(setting.KeyStore)
			one.Broker, one.Kind = server.Name, server.Kind().Name
		}
		if server.Setting(setting.KeyURL) != nil {
			one.Address = server.Variable(setting.KeyURL)
		}
		if hasFallback(c) {
			one.Fallback = c.Text(setting.KeyFallback)
		}
		described = append(described, one)
	}
	return described
}

func (s service) runbook(header string) ([]byte, error) {
	data := runbookData{
		Header: header, Service: s.Name(), HasAPI: s.hasAPI, ServesHTTP: catalog.ServesHTTP(s.Process), ServesGRPC: catalog.ServesGRPC(s.Process),
		IsAdopted:   s.Project.Kind() == catalog.Adopted,
		HasAdminAPI: catalog.HasAdminAPI(s.Process), HasPprof: catalog.HasPprof(s.Process), PushesMetrics: catalog.PushesMetrics(s.Process),
		OnKubernetes: s.DeploysTo(deployrules.Kubernetes), OnCompose: s.DeploysTo(deployrules.Compose), HasAdaptiveAPI: catalog.HasAdaptiveLimit(s.Process),
		Dependencies: components(s.dependencies), Breakers: components(s.breakers), Consumers: components(s.consumers),
		Outboxes: components(s.outboxes), Jobs: components(s.jobs), Sagas: components(s.sagas),
	}
	data.HasStreams = data.ServesGRPC || slices.ContainsFunc(s.In(catalog.Routes), func(c *spec.Component) bool { return c.Kind() == catalog.StreamRoute })
	for _, r := range s.rules() {
		if !data.Has(r.name) {
			data.Alerts = append(data.Alerts, listedAlert{r.name, r.severity})
		}
	}
	return deploy.Execute("monitoring/RUNBOOK.md", data)
}
