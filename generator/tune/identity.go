package tune

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

// The metrics of a generated service, as Prometheus spells them.
const (
	targetInfo       = "target_info"
	attemptDuration  = "resilience_attempt_duration_seconds"
	retries          = "resilience_retries_total"
	rejections       = "resilience_rejections_total"
	openings         = "resilience_breaker_openings_total"
	requestsShed     = "resilience_requests_shed_total"
	adaptiveShed     = "resilience_adaptive_shed_total"
	requestDuration  = "http_server_request_duration_seconds"
	grpcCallDuration = "rpc_server_call_duration_seconds"
	handleDuration   = "messaging_process_duration_seconds"
	jobDuration      = "resilience_job_duration_seconds"
	stepDuration     = "resilience_saga_step_duration_seconds"
)

// RequireService returns an error unless the metrics come from the project's service. name is the service_name that it should report.
func (m Metrics) RequireService(s *spec.Spec, name string) error {
	services, generated := m.values("service_name", targetInfo), false
	for metric := range m {
		generated = generated || strings.HasPrefix(metric, "resilience_")
	}
	switch dependencies := m.dependencies(); {
	case !generated:
		remedy := "give the page at /metrics on the service's admin port"
		if !slices.Contains([]string{"prometheus", "both"}, s.Process.Text(catalog.TelemetryKey)) {
			remedy = "this project serves none until you run `resgen set process.telemetry=prometheus` and deploy it"
		}
		return errors.New("holds no metrics of a service that resgen generated; " + remedy)
	case len(services) > 1:
		return fmt.Errorf("holds the metrics of several services, %q; give those of %s alone", services, name)
	case len(services) == 1 && services[0] != name:
		return fmt.Errorf("holds the metrics of the service %q, and this project is %q; run this in that service's project, "+
			"or pass --service-name if OTEL_SERVICE_NAME renames this one", services[0], name)
	case len(services) == 0 && len(dependencies) > 0 && !slices.ContainsFunc(dependencies, func(name string) bool { return s.Find(name) != nil }):
		return fmt.Errorf("holds the metrics of another service: %s has none of its dependencies, %q; run this in that service's project", name, dependencies)
	}
	return nil
}

// dependencies lists the clients and publishers in the metrics. A fallback endpoint has no settings of its own, so it is left out.
func (m Metrics) dependencies() []string {
	return slices.DeleteFunc(m.values("dependency", retries, rejections, attemptDuration+"_count"),
		func(name string) bool { return strings.HasSuffix(name, " fallback") })
}
