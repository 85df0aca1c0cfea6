package oncall

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// severity says whether an alert should wake someone. Only alerts about failing or late work do.
type severity string

const (
	page   severity = "page"
	ticket severity = "ticket"
)

// rule is one alerting rule. Its name is also a heading of the runbook.
type rule struct {
	name     string
	severity severity
	// subject is the component that the rule applies to, if the rule uses one component's threshold.
	subject       *spec.Component
	expr, summary string
	wait          time.Duration // Prometheus's "for"
}

const (
	uptime   = "resilience_uptime_seconds"
	requests = "resilience_requests_total"
)

// labelOf is the label that holds a component's name in its gauges.
var labelOf = map[*catalog.Section]string{
	catalog.Consumers: "consumer", catalog.Webhooks: "consumer", catalog.Publishers: "publisher", catalog.Jobs: "job_name", catalog.Sagas: "saga",
}

func (s service) rules() []rule {
	return slices.Concat(s.absenceRules(), s.apiRules(), s.dependencyRules(), s.policyRules(), s.consumerRules(), s.backgroundRules())
}

func duration(c *spec.Component, key string) time.Duration {
	return time.Duration(c.Budget().Numbers[key])
}

func fraction(c *spec.Component, key string) string { return decimal(c.Budget().Numbers[key]) }

// gauge selects one component's series of a gauge, for which every replica reports the same value.
func (s service) gauge(metric string, c *spec.Component) string {
	return s.series(metric, labelEquals(labelOf[c.Section], c.Name))
}

// absenceRules fire when a series is missing, since the other rules can't fire without their series.
func (s service) absenceRules() []rule {
	rules := []rule{{
		name: "ServiceDown", severity: page, expr: fmt.Sprintf("absent(%s)", s.series(uptime)), wait: s.window,
		summary: "No replica reports metrics",
	}}
	var missing []string
	for _, c := range slices.Concat(s.consumers, s.outboxes, s.jobs, s.sagas) {
		missing = append(missing, fmt.Sprintf("absent(%s)", s.gauge(lagGauge(c), c)))
	}
	if len(missing) == 0 {
		return rules
	}
	return append(rules, rule{
		name: "GaugeMissing", severity: page, wait: s.window,
		expr:    fmt.Sprintf("(\n  %s\n)\nand on () %s", strings.Join(missing, "\n  or "), s.series(uptime)),
		summary: "No replica can read the state of {{ or $labels.consumer $labels.publisher $labels.job_name $labels.saga }}",
	})
}

// lagGauge is the metric that shows whether a component's work is late.
func lagGauge(c *spec.Component) string {
	switch {
	case c.Section == catalog.Publishers:
		return "resilience_outbox_age_seconds"
	case c.Section == catalog.Jobs:
		return "resilience_job_overdue_seconds"
	case c.Section == catalog.Sagas:
		return "resilience_sagas_age_seconds"
	case ReportsAge(c):
		return "resilience_queue_age_seconds"
	}
	return "resilience_queue_depth"
}

func (s service) errorRatio(window string) string {
	return sumOfRates(s.series(requests, labelEquals("outcome", "failed")), window) + " / " + sumOfRates(s.series(requests), window)
}

func (s service) apiRules() []rule {
	if !s.hasAPI {
		return nil
	}
	target, period := fraction(s.Process, setting.KeyAvailabilityTarget), duration(s.Process, setting.KeyAvailabilityPeriod)
	burns := map[bool][]string{} // by whether they page
	for _, burn := range catalog.BurnRates {
		// The long window shows that much of the error budget has been spent, and the short one that it is still being spent.
		long := time.Duration(float64(period) / burn.Windows)
		limit := fmt.Sprintf("%s * (1 - %s)", decimal(burn.Rate), target)
		burns[burn.Pages] = append(burns[burn.Pages], fmt.Sprintf("(\n  %s > %[3]s\n  and\n  %[2]s > %[3]s\n)",
			s.errorRatio(promDuration(long)), s.errorRatio(promDuration(max(long/catalog.ShortWindows, s.window))), limit))
	}
	failing := "{{ $value | humanizePercentage }} of requests fail, against an availability-target of " + target
	return []rule{
		{name: "ErrorBudgetFastBurn", severity: page, expr: strings.Join(burns[true], " or "), summary: failing},
		{name: "ErrorBudgetSlowBurn", severity: ticket, expr: strings.Join(burns[false], " or "), summary: failing},
		{
			name: "RequestsShed", severity: ticket, wait: s.window, summary: "{{ $value | humanizePercentage }} of requests are shed",
			expr: fmt.Sprintf("%s\n/ %s > %s", sumOfRates(s.series("resilience_requests_shed_total"), promDuration(s.window)),
				sumOfRates(s.series(requests), promDuration(s.window)), fraction(s.Process, setting.KeyAlertShedRatio)),
		},
	}
}

// notShedding matches the rejection reasons that CallsShed ignores: those that have their own alert, that an operator asked
// for, or that only skip a retry.
const notShedding = "breaker_open|kill_switch|retry_budget|rate_limit_store"

func (s service) dependencyRules() (rules []rule) {
	window := promDuration(s.window)
	if len(s.breakers) > 0 {
		var longestOpen time.Duration
		for _, c := range s.breakers {
			longestOpen = max(longestOpen, duration(c, setting.KeyBreakerOpen))
		}
		// Averaging the state also catches a breaker that closes now and then. The "and" clause excludes a breaker that gets no calls:
		// it is reported as open until a call probes it, however long ago its dependency recovered.
		rules = append(rules, rule{
			name: "BreakerOpen", severity: ticket, wait: s.window,
			summary: "The breaker of {{ $labels.dependency }} is open most of the time (replicas: {{ $value }})",
			expr: fmt.Sprintf("count by (dependency) (avg_over_time(%s[%s]) < 0.5)\nand on (dependency) (\n  increase(%s[%s]) > 0\n  or increase(%s[%[2]s]) > 0\n)",
				s.series("resilience_breaker_state", labelEquals("state", "closed")), window,
				s.series("resilience_breaker_openings_total"), promDuration(s.window+longestOpen),
				s.series("resilience_rejections_total", labelEquals("reason", "breaker_open"))),
		})
	}
	if len(s.dependencies) > 0 {
		shed := sumOfRates(s.series("resilience_rejections_total", `reason!~"`+notShedding+`"`), window, "dependency")
		made := sumOfRates(s.series("resilience_attempts_total"), window, "dependency")
		rules = append(rules, rule{
			name: "CallsShed", severity: ticket, wait: s.window,
			summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.dependency }} are shed",
			// The attempts metric has no series until an attempt has ended. Until then, the "or" makes the ratio 100%.
			expr: fmt.Sprintf("%s\n/ (\n  %[1]s\n  + %[2]s\n  or %[1]s\n) > %[3]s", shed, made, fraction(s.Process, setting.KeyAlertShedRatio)),
		})
	}
	return rules
}

func (s service) policyRules() (rules []rule) {
	if s.uses(catalog.HasAdaptiveLimit) {
		rules = append(rules, rule{
			name: "OverloadCollapse", severity: page, wait: s.window,
			summary: "Most of the work that {{ $labels.limiter }} admits is wasted (replicas: {{ $value }})",
			expr:    fmt.Sprintf("count by (limiter) (avg_over_time(%s[%s]) > 0.5)", s.series("resilience_adaptive_collapsed"), promDuration(s.window)),
		})
	}
	if s.uses(catalog.SharesRateLimit) {
		rules = append(rules, rule{
			name: "RateLimitStoreDown", severity: ticket, wait: s.window, summary: "The shared rate limit can't reach {{ $labels.store }}",
			// The "for" duration equals the rate's range, so a single failure leaves the range before the alert can fire.
			expr: sumOfRates(s.series("resilience_rate_limit_permits_total", `outcome=~"store_down|fallback"`), promDuration(s.window), "store") + " > 0",
		})
	}
	return rules
}

func (s service) consumerRules() (rules []rule) {
	if len(s.consumers) == 0 {
		return nil
	}
	// A replica can dead-letter a message before its first scrape, which increase() would miss. So for a replica that started within
	// the window, use the counter's whole value.
	dead := s.series("resilience_dead_letters_total")
	rules = append(rules, rule{
		name: "DeadLetters", severity: ticket, summary: "{{ $labels.consumer }} has dead-lettered messages",
		expr: fmt.Sprintf("sum by (consumer) (\n  %s > 0 and ignoring (consumer) %s < %s\n  or increase(%[1]s[%[4]s]) > 0\n)",
			dead, s.series(uptime), decimal(s.window.Seconds()), promDuration(s.window)),
	})
	for _, c := range s.consumers {
		late := s.ageRule("OldestMessageTooOld", c, setting.KeyAlertAge, "The oldest message of %s has waited {{ $value | humanizeDuration }}")
		if !ReportsAge(c) {
			late.expr, late.summary = s.stillWaiting(c), fmt.Sprintf("Messages of %s have waited longer than %s", c.Name, c.Text(setting.KeyAlertAge))
		}
		rules = append(rules, late)
	}
	return rules
}

// stillWaiting returns the alert expression for a broker that can't report its oldest message's age. If more messages were waiting
// alert-age ago than have been removed since, at least one is still there. It excludes a queue that has been empty in that time, whose
// messages were purged or expired.
func (s service) stillWaiting(c *spec.Component) string {
	age, depth := promDuration(duration(c, setting.KeyAlertAge)), s.gauge("resilience_queue_depth", c)
	left := s.series("messaging_client_consumed_messages_total", labelEquals("consumer", c.Name), `settlement=~"acknowledged|dead_lettered"`)
	return fmt.Sprintf("max(%s offset %s)\n- (sum(increase(%s[%[2]s])) or vector(0)) > 0\nand min(min_over_time(%[1]s[%[2]s])) > 0", depth, age, left)
}

func (s service) ageRule(name string, c *spec.Component, key, summary string) rule {
	return rule{
		name: name, severity: page, subject: c, summary: fmt.Sprintf(summary, c.Name),
		expr: fmt.Sprintf("max(%s) > %s", s.gauge(lagGauge(c), c), decimal(duration(c, key).Seconds())),
	}
}

// backgroundRules are for the outboxes, jobs and sagas.
func (s service) backgroundRules() (rules []rule) {
	for _, c := range s.outboxes {
		rules = append(rules, s.ageRule("OutboxLag", c, setting.KeyAlertAge, "The oldest message in the outbox %s has waited {{ $value | humanizeDuration }}"))
	}
	for _, c := range s.jobs {
		rules = append(rules,
			s.ageRule("JobMissed", c, setting.KeyAlertOverdue, "%s was due {{ $value | humanizeDuration }} ago, and has not succeeded since"),
			rule{
				name: "JobNeverSucceeded", severity: page, subject: c, wait: duration(c, setting.KeyAlertOverdue),
				expr: fmt.Sprintf("max(%s) > 0", s.gauge("resilience_job_never_succeeded", c)), summary: c.Name + " has been due, and has never succeeded",
			})
	}
	for _, c := range s.sagas {
		rules = append(rules, s.ageRule("SagaStuck", c, setting.KeyAlertAge, "The oldest unfinished %s started {{ $value | humanizeDuration }} ago"))
	}
	if len(s.sagas) > 0 {
		rules = append(rules, rule{
			name: "SagaParked", severity: ticket, expr: fmt.Sprintf("max by (saga) (%s) > 0", s.series("resilience_sagas_parked")),
			summary: "{{ $labels.saga }} has sagas that wait for an operator (parked: {{ $value }})",
		})
	}
	return rules
}
