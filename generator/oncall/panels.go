package oncall

import (
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// row is a titled group of graphs.
type row struct {
	title  string
	graphs []graph
}

// graph is one panel with one query. by lists the labels that tell its lines apart.
type graph struct {
	title string
	unit  unit
	by    []string
	expr  string
}

// unit is Grafana's id of a unit.
type unit string

const (
	count     unit = "short"
	perSecond unit = "ops"
	seconds   unit = "s"
	share     unit = "percentunit"
)

// rateInterval is Grafana's range for a rate: at least four scrapes, and more when the graph is zoomed out.
const rateInterval = "$__rate_interval"

func (s service) rate(title, metric string, by ...string) graph {
	return graph{title, perSecond, by, sumOfRates(s.series(metric), rateInterval, by...)}
}

func (s service) p99(title, histogram string, by ...string) graph {
	buckets := sumOfRates(s.series(histogram+"_bucket"), rateInterval, append([]string{"le"}, by...)...)
	return graph{title + ", 99th percentile", seconds, by, "histogram_quantile(0.99, " + buckets + ")"}
}

// highest graphs the maximum of a gauge. Use it when every replica reads the same value from a broker or store.
func (s service) highest(title string, in unit, metric string, by ...string) graph {
	return graph{title, in, by, aggregate("max", s.series(metric), by...)}
}

// total graphs the sum of a series. Use it when each replica has its own value.
func (s service) total(title, series string, by ...string) graph {
	return graph{title, count, by, aggregate("sum", series, by...)}
}

func when(condition bool, graphs ...graph) []graph {
	if !condition {
		return nil
	}
	return graphs
}

func hasFallback(c *spec.Component) bool {
	return !slices.Contains([]string{"", "none"}, c.Text(setting.KeyFallback))
}

func (s service) rows() []row {
	firing := "ALERTS{" + labelEquals("alertstate", "firing") + "," + labelEquals("service", s.Name())
	if s.Environment() != "" {
		firing += "," + labelEquals("environment", s.Environment())
	}
	rows := []row{
		{"Service", []graph{
			{"Alerts that are firing", count, []string{"alertname"}, "count by (alertname) (" + firing + "})"},
			{"Replicas", count, nil, "count(" + s.series(uptime) + ")"},
			s.highest("Uptime", seconds, uptime, "instance"),
		}},
		{"API", s.apiGraphs()},
		{"Dependencies", s.dependencyGraphs()},
		{"Limits and hedging", s.policyGraphs()},
		{"Consumers", s.consumerGraphs()},
		{"Outboxes", when(len(s.outboxes) > 0,
			s.highest("Age of the oldest unsent message", seconds, "resilience_outbox_age_seconds", "publisher"),
			s.highest("Unsent messages", count, "resilience_outbox_waiting", "publisher"),
			s.highest("Messages that the broker rejects", count, "resilience_outbox_rejected", "publisher"),
		)},
		{"Jobs", when(len(s.jobs) > 0,
			s.highest("Time overdue", seconds, "resilience_job_overdue_seconds", "job_name"),
			s.highest("Due and never succeeded", count, "resilience_job_never_succeeded", "job_name"),
			// Runs are rare, and rate() would miss each replica's first run, so this graphs the count.
			s.total("Attempts since each replica started", s.series("resilience_job_duration_seconds_count"), "job_name", "outcome"),
		)},
		{"Sagas", when(len(s.sagas) > 0,
			s.highest("Age of the oldest unfinished saga", seconds, "resilience_sagas_age_seconds", "saga"),
			s.highest("Parked sagas", count, "resilience_sagas_parked", "saga"),
			s.rate("Attempts at steps", "resilience_saga_step_duration_seconds_count", "saga", "step", "outcome"),
		)},
	}
	return slices.DeleteFunc(rows, func(r row) bool { return len(r.graphs) == 0 })
}

func (s service) apiGraphs() []graph {
	servesHTTP := s.hasAPI && catalog.ServesHTTP(s.Process)
	return slices.Concat(
		when(servesHTTP, s.rate("Requests", "http_server_request_duration_seconds_count", "http_response_status_code")),
		when(s.hasAPI, graph{"Requests that fail", share, nil, s.errorRatio(rateInterval)}),
		when(servesHTTP,
			s.p99("Latency", "http_server_request_duration_seconds", "http_route"),
			s.total("Requests in flight", s.series("http_server_active_requests"))),
		when(s.hasAPI, s.rate("Requests shed", "resilience_requests_shed_total")),
		when(catalog.ServesGRPC(s.Process),
			s.rate("gRPC calls", "rpc_server_call_duration_seconds_count", "rpc_status_code"),
			s.p99("gRPC latency", "rpc_server_call_duration_seconds", "rpc_method"),
			s.total("gRPC calls and streams open", s.series("resilience_grpc_active_calls"), "rpc_method")),
	)
}

func (s service) dependencyGraphs() []graph {
	return slices.Concat(
		when(len(s.dependencies) > 0,
			s.rate("Attempts", "resilience_attempts_total", "dependency", "outcome"),
			s.p99("Attempt duration", "resilience_attempt_duration_seconds", "dependency"),
			s.rate("Retries", "resilience_retries_total", "dependency"),
			s.rate("Calls refused", "resilience_rejections_total", "dependency", "reason")),
		when(len(s.breakers) > 0, s.total("Breakers that are not closed", s.series("resilience_breaker_state", `state!="closed"`), "dependency")),
		when(slices.ContainsFunc(s.dependencies, hasFallback), s.rate("Fallbacks", "resilience_fallbacks_total", "dependency", "fallback")),
	)
}

func (s service) consumerGraphs() []graph {
	if len(s.consumers) == 0 {
		return nil
	}
	return slices.Concat(
		when(slices.ContainsFunc(s.consumers, ReportsAge), s.highest("Age of the oldest message", seconds, "resilience_queue_age_seconds", "consumer")),
		when(slices.ContainsFunc(s.consumers, reportsDepth), s.highest("Queue depth", count, "resilience_queue_depth", "consumer")),
		[]graph{
			s.rate("Deliveries", "messaging_client_consumed_messages_total", "consumer", "settlement"),
			s.p99("Handling time", "messaging_process_duration_seconds", "consumer"),
			s.rate("Dead letters", "resilience_dead_letters_total", "consumer"),
			s.rate("Duplicates", "resilience_duplicates_total", "consumer"),
		},
		when(catalog.HasAdminAPI(s.Process), s.total("Replicas paused by an operator", s.series("resilience_consumer_paused"), "consumer")),
	)
}

func usesHedging(a catalog.Answers) bool { return a.Named(setting.KeyHedgeDelay) }

func (s service) policyGraphs() []graph {
	return slices.Concat(
		when(s.uses(catalog.HasAdaptiveLimit),
			s.total("Adaptive limit", s.series("resilience_adaptive_limit"), "limiter"),
			s.rate("Shed by the adaptive limit", "resilience_adaptive_shed_total", "limiter", "priority"),
			s.rate("Abandoned by callers", "resilience_adaptive_abandoned_total", "limiter")),
		when(s.uses(catalog.SharesRateLimit), s.rate("Permits of shared rate limits", "resilience_rate_limit_permits_total", "component", "outcome")),
		when(s.uses(usesHedging), s.rate("Hedges", "resilience_hedges_total", "dependency", "outcome")),
	)
}
