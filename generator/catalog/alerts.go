package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// HasAlerts reports whether the project that a component belongs to gets alert rules, a dashboard and a runbook.
func HasAlerts(a Answers) bool {
	process := a.Others(budget.Process)[0]
	return HasTelemetry(process) && process.Text(setting.KeyAlerts) == "true"
}

func alertsOnAPI(a Answers) bool { return HasAlerts(a) && servesAPI(a) }

// BurnRate is one pair of windows over which the error budget's use is measured.
type BurnRate struct {
	// Rate is the error rate at which the alert fires, as a multiple of the rate that the error budget allows.
	Rate float64
	// Windows is availability-period divided by the length of the long window.
	Windows float64
	Pages   bool
}

// BurnRates come from the SRE Workbook's chapter "Alerting on SLOs", fastest first. Over a 30-day period they mean using
// 2% of the error budget in an hour, 5% in six hours and 10% in three days.
var BurnRates = []BurnRate{{14.4, 720, true}, {6, 120, true}, {1, 10, false}}

// ShortWindows is the length of a BurnRate's long window divided by that of its short window, as in the same chapter.
const ShortWindows = 12

// The thresholds have Place: Structure, because they are written into the alert rules and the process never reads them.
var alertSettings = []*Setting{
	{
		Key: setting.KeyAlerts, Type: setting.Bool, Place: Structure, Optional: true, AlwaysPrompt: true, Applies: HasTelemetry,
		Help:   "also generate Prometheus alert rules, a Grafana dashboard and a runbook",
		Advice: "turn it on if someone is on call for this service",
	},
	{
		Key: setting.KeyAlertSelector, Type: setting.Text, Place: Structure, Group: Alerts, Optional: true, Applies: HasAlerts, Check: checkSelector,
		Help: `the labels that select this service in Prometheus, if not job="NAME"`, Advice: `PromQL's matchers, as job="pods",namespace="shop"`,
	},
	{
		Key: setting.KeyAlertWindow, Type: setting.Duration, Place: Structure, Group: Alerts, Applies: HasAlerts,
		Help: "how long a problem lasts before its alert fires", Advice: "longer than a blip, and long enough for four scrapes",
		Offers: []Offer{{Value: "5m", Source: "the SRE Workbook's short window"}},
	},
	{
		Key: setting.KeyAlertShedRatio, Type: setting.Fraction, Place: Structure, Group: Alerts, Applies: HasAlerts,
		Help: "the share of requests or calls that may be shed without an alert", Advice: "the share that your callers can retry unnoticed",
		Offers: []Offer{{Value: "0.01", Source: "kubernetes-mixin's client errors"}},
	},
	{
		Key: setting.KeyAvailabilityTarget, Type: setting.Fraction, Place: Structure, Group: Alerts, Applies: alertsOnAPI,
		Help: "the share of requests that must not fail; the rest is the error budget", Advice: "your service level objective",
		Offers: []Offer{{Value: "0.999", Source: "the SRE Workbook's example"}},
	},
	{
		Key: setting.KeyAvailabilityPeriod, Type: setting.Duration, Place: Structure, Group: Alerts, Applies: alertsOnAPI,
		Help: "the time over which availability is measured", Advice: "the period that you report your objective for",
		Offers: []Offer{{Value: "720h", Source: "the SRE Workbook's 30 days"}},
	},
}

var (
	messageAge = &Setting{
		Key: setting.KeyAlertAge, Type: setting.Duration, Place: Structure, Group: Alerts, Applies: HasAlerts,
		Help: "how old the oldest waiting message may be without an alert", Advice: "how late a message may be before someone must act",
	}
	outboxAge = messageAge.when(hasOutbox)
	sagaAge   = messageAge.with(func(s *Setting) {
		s.Help, s.Advice = "how old the oldest unfinished saga may be without an alert", "longer than a saga takes with all its retries"
	})
	jobOverdue = &Setting{
		Key: setting.KeyAlertOverdue, Type: setting.Duration, Place: Structure, Group: Alerts, Applies: HasAlerts,
		Help: "how long after its due time a run must have succeeded, or an alert fires", Advice: "longer than a run takes with all its retries",
	}
)

var (
	labelMatcher = regexp.MustCompile(`^\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*")\s*(?:,|$)`)
	// grafanaVariable matches text that Grafana would replace with a variable's value before it sent the query.
	grafanaVariable = regexp.MustCompile(`\$[\w{]|\[\[\w`)
	// componentLabels are the metric labels that the alert rules use to tell components and outcomes apart.
	componentLabels = []string{"__name__", "consumer", "dependency", "job_name", "outcome", "publisher", "reason", "saga", "settlement", "state"}
)

func checkSelector(text string) error {
	const form = `write matchers with commas between and no braces, as job="pods",namespace=~"shop|cart"`
	if grafanaVariable.MatchString(text) {
		return fmt.Errorf("%q has what Grafana would take for a variable; write the value itself", text)
	}
	for rest := text; rest != ""; {
		matcher := labelMatcher.FindStringSubmatch(rest)
		if matcher == nil || strings.HasSuffix(text, ",") || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
			return fmt.Errorf("%q is not a list of label matchers; %s", text, form)
		}
		value, err := strconv.Unquote(matcher[3])
		if err == nil && strings.HasSuffix(matcher[2], "~") {
			_, err = regexp.Compile(value)
		}
		if err != nil {
			return fmt.Errorf("the value of %s can't be read (%w); %s", matcher[1], err, form)
		}
		if slices.Contains(componentLabels, matcher[1]) {
			return fmt.Errorf("%s is a label of only some of the service's metrics; select by a label of the scrape target, such as job or namespace", matcher[1])
		}
		rest = rest[len(matcher[0]):]
	}
	return nil
}
