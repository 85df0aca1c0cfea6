package render

import (
	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/oncall"
	"github.com/resgen/resgen/generator/spec"
)

const alertMetrics = telemetryPackage + "/alertmetrics"

func (r *renderer) hasAlerts() bool { return catalog.HasAlerts(r.spec.Process) }

// writeMonitoring adds the alert rules, the dashboard and the runbook, if the project has alerts.
func (r *renderer) writeMonitoring() {
	files, err := oncall.Files(r.spec, Header)
	r.errs = append(r.errs, err)
	for path, data := range files {
		r.files = append(r.files, File{Path: path, Data: data})
	}
}

// alertGauges returns the statement that registers the metrics which a component's alerts query, or nil if there are none.
func (r *renderer) alertGauges(p part) jen.Code {
	switch {
	case !r.hasAlerts():
	case p.Section == catalog.Process:
		return r.runtimeSymbol(alertMetrics, "Process").Call(telemetry())
	case p.Section == catalog.Jobs:
		return r.runtimeSymbol(alertMetrics, "Job").Call(telemetry(), jen.Lit(p.Name), fromDeps(fieldName(p.Component)).Dot("Lateness"))
	case p.Section == catalog.Sagas:
		return r.runtimeSymbol(alertMetrics, "Saga").Call(telemetry(), jen.Lit(p.Name), fromDeps(fieldName(p.Component)).Dot("OldestUnfinished"))
	}
	return nil
}

// withQueueAge wraps the expression that builds a consumer, so that it reports the age of its oldest message for alerts.
func (r *renderer) withQueueAge(c *spec.Component, build jen.Code) jen.Code {
	if !r.hasAlerts() || !oncall.ReportsAge(c) {
		return build
	}
	return r.runtimeSymbol(alertMetrics, "QueueAge").Call(telemetry(), jen.Lit(c.Name), build)
}

// withRequestCount wraps the expression that builds the API's telemetry observer, so that it counts requests for alerts.
func (r *renderer) withRequestCount(observer jen.Code) jen.Code {
	if !r.hasAlerts() {
		return observer
	}
	return r.runtimeSymbol(alertMetrics, "CountRequests").Call(telemetry(), observer)
}
