package tune

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/resgen/resgen/generator/fit"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/spec"
)

func orders(t *testing.T, assignments string) *spec.Spec {
	t.Helper()
	text, err := os.ReadFile("../../docs/examples/orders.yaml")
	if err != nil {
		t.Fatal(err)
	}
	s, _ := manifest.Parse("resgen.yaml", text)
	for assignment := range strings.FieldsSeq(assignments) {
		path, value, _ := strings.Cut(assignment, "=")
		if c, key, err := s.Locate(path); err == nil {
			c.Set(key, spec.Value{Text: value})
		} else if err := s.Override(path, spec.Value{Text: value}); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// series writes one series of a histogram with the service's buckets. The counts are by duration in seconds.
func series(name, labels string, counts map[float64]int) (text string) {
	var sum float64
	var below int
	for _, bound := range []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, math.Inf(1)} {
		sum, below = 0, 0
		for seconds, count := range counts {
			if seconds <= bound {
				sum, below = sum+seconds*float64(count), below+count
			}
		}
		text += fmt.Sprintf("%s_bucket{%s,le=\"%v\"} %d\n", name, labels, bound, below)
	}
	return text + fmt.Sprintf("%[1]s_sum{%[2]s} %[3]v\n%[1]s_count{%[2]s} %[4]d\n", name, labels, sum, below)
}

func attempts(dependency, outcome string, seconds float64, count int) string {
	return series(attemptDuration, fmt.Sprintf(`dependency=%q,operation="%v",outcome=%q`, dependency, seconds, outcome), map[float64]int{seconds: count})
}

func payments(outcome string, seconds float64, count int) string {
	return attempts("payments", outcome, seconds, count)
}

func opened(count int) string {
	return fmt.Sprintf("%s{dependency=\"payments\"} %d\n", openings, count)
}

func full(dependency string, count int) string {
	return fmt.Sprintf("%s{dependency=%q,reason=\"max_concurrent\"} %d\n", rejections, dependency, count)
}

func parse(t *testing.T, page string) Metrics {
	t.Helper()
	m, err := Parse([]byte(page))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestCompare(t *testing.T) {
	const (
		timeout, pool, breaker = "clients.payments.attempt-timeout", "clients.payments.max-concurrent", "clients.payments.breaker-failures"
		handler                = "consumers.order-placed.handler-timeout"
	)
	quick, slow := payments("ok", 0.02, 10_000), payments("ok", 0.9, 200)
	deliveries := func(settlement string, seconds float64, count int) string {
		return series(handleDuration, `consumer="order-placed",settlement="`+settlement+`"`, map[float64]int{seconds: count})
	}
	requests := series(requestDuration, `http_response_status_code="200"`, map[float64]int{0.1: 1000})
	for _, c := range []struct {
		name, given, page, path string
		status                  Status
		message, change         string
	}{
		{"healthy", "", quick + slow, timeout, Holds, "between 750ms and 1s", ""},
		{"no attempts", "", attempts("db", "ok", 0.01, 5), timeout, Undecided, "no attempt", ""},
		{"few samples", "", payments("ok", 0.02, 2999), timeout, Undecided, "too few", ""},
		{"few timeouts", "", payments("ok", 0.9, 100) + payments("timeout", 1.001, 4), timeout, Undecided, "too few", ""},
		{"within the tail", "", quick + slow + payments("timeout", 1.001, 10), timeout, Holds, "10 of 10210", ""},
		{"cut off", "", quick + slow + payments("timeout", 1.001, 40), timeout, Contradicted, "unknown amount", timeout + "=2s"},
		{"cut off at a bucket's edge", "", quick + slow + payments("timeout", 1, 40), timeout, Contradicted, "40 of", timeout + "=2s"},
		{"scattered hangs", "", quick + payments("timeout", 1.001, 40), timeout, Contradicted, "they hang", timeout + "=2s"},
		{"an outage", "", quick + payments("timeout", 1.001, 40) + opened(2), timeout, Undecided, "fits an outage", ""},
		{"never answered", "", payments("timeout", 1.001, 40), timeout, Undecided, "none was answered", ""},
		{"the caller's deadline", "", quick + payments("timeout", 0.2, 100), timeout, Undecided, "sooner than this", ""},
		{"canceled", "", quick + payments("canceled", 0.9, 500), timeout, Holds, "0 of 10000", ""},
		{"another value runs", "", quick + payments("ok", 2, 100), timeout, Contradicted, "another value", timeout + "=2.5s"},
		{"long transactions", "", attempts("db", "ok", 8, 5000), "clients.db.attempt-timeout", Holds, "0 of 5000", ""},
		{"left to deploy time", timeout + "=env", quick + slow + payments("timeout", 1.001, 40), timeout, Contradicted, "raise PAYMENTS_ATTEMPT_TIMEOUT", ""},
		{
			"an environment inherits", "environments.prod.clients.db.total-timeout=3s",
			attempts("db", "ok", 1.5, 100) + attempts("db", "timeout", 2.001, 10), "clients.db.attempt-timeout", Contradicted, "try 4s",
			"clients.db.total-timeout=4.5s environments.prod.clients.db.total-timeout=4.5s",
		},

		{"rarely full", "", quick + full("payments", 50), pool, Holds, "0.5%", ""},
		{"brief bursts", "", quick + full("payments", 500), pool, Contradicted, "queue", "clients.payments.max-wait=500ms"},
		{"always full", "", quick + full("payments", 10_000), pool, Contradicted, "try 80", pool + "=80"},
		{"full of hangs", "", quick + payments("timeout", 1.001, 300) + opened(20) + full("payments", 900), pool, Undecided, "would only hold more", ""},
		{"at its quota", "clients.payments.quota-connections=32", quick + full("payments", 10_000), pool, Contradicted, "quota", "max-wait=500ms"},
		{"one writer", "clients.db.max-wait=500ms", attempts("db", "ok", 0.1, 100) + full("db", 100), "clients.db.max-concurrent", Contradicted, "one writer", "clients.db.max-wait=1s"},

		{"flaps", "", quick + payments("failed", 0.01, 200) + opened(20), breaker, Contradicted, "flaps", breaker + "=10"},
		{
			"flaps on failure rate", "clients.payments.breaker-failure-rate=0.8 clients.payments.breaker-window=2s clients.payments.breaker-min-calls=20",
			quick + payments("failed", 0.01, 600) + opened(20), "clients.payments.breaker-window", Contradicted, "short bursts", "clients.payments.breaker-window=4s",
		},
		{"failed probes", "", quick + payments("failed", 0.01, 110) + opened(100), breaker, Undecided, "failed probe", ""},
		{"rare outages", "", payments("ok", 0.02, 1_000_000) + payments("failed", 0.01, 50) + opened(5), breaker, Holds, "5 times", ""},
		{"flaps from timeouts", "", quick + slow + payments("timeout", 1.001, 200) + opened(20), breaker, Undecided, "attempt-timeout first", timeout + "=2s"},

		{"handlers cut off", "", deliveries("acknowledged", 1, 900) + deliveries("retried", 10.001, 30), handler, Contradicted, "30 of 930", handler + "=20s"},
		{"in the same bucket", "", deliveries("acknowledged", 9, 900), handler, Undecided, "same histogram bucket", ""},
		{"shed by the API's adaptive limit", "", requests + requestsShed + " 200\n" + adaptiveShed + `{limiter="api",priority="request"} 200` + "\n", "process.max-in-flight", Undecided, "adaptive limit", ""},
		{"shed by a client's adaptive limit", "", quick + rejections + `{dependency="payments",reason="adaptive_limit"} 900` + "\n", pool, Undecided, "adaptive limit", ""},
		{"shed", "", requests + requestsShed + " 200\n", "process.max-in-flight", Contradicted, "200 of 1000", "process.max-in-flight=400"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := orders(t, c.given)
			report := Compare(s, "", parse(t, c.page))
			i := slices.IndexFunc(report.Findings, func(f Finding) bool { return f.Path == c.path })
			if i < 0 || report.Findings[i].Status != c.status || !strings.Contains(report.Findings[i].Message, c.message) {
				t.Errorf("want %s %s with %q; got %+v", c.path, c.status, c.message, report.Findings)
			}
			if command := strings.Join(fit.Assignments(report.Changes, ""), " "); !strings.Contains(command, c.change) || (command == "") != (c.change == "") {
				t.Errorf("got the changes %q, want %q", command, c.change)
			}
			fit.Apply(s, report.Changes)
			if broken, warnings := s.Budget(); len(broken)+len(warnings)+len(s.Validate()) > 0 {
				t.Errorf("%v leave %v %v %v", report.Changes, broken, warnings, s.Validate())
			}
		})
	}
}

func TestReplicasAddUp(t *testing.T) {
	page := parse(t, payments("ok", 0.02, 2000))
	if f := Compare(orders(t, ""), "", Merge(page, page)).Findings[0]; f.Status != Holds || !strings.Contains(f.Message, "of 4000") {
		t.Errorf("got %+v", f)
	}
}

func TestAPageIsReadHoweverItWasSaved(t *testing.T) {
	plain := "# TYPE " + attemptDuration + " histogram\n" + payments("ok", 0.02, 7)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, page := range map[string]string{
		"plain": plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "BOM": "\ufeff" + plain, "UTF-16": wide,
		"no last line end": strings.TrimSpace(plain), "trailing blanks": strings.ReplaceAll(plain, "\n", " \n\n"),
		"federated": strings.ReplaceAll(payments("ok", 0.02, 7), "\n", " 1700000000000\n"),
	} {
		if h := parse(t, page).histogram(attemptDuration, nil); h.count != 7 || h.quantile(0.5).String() != "between 10ms and 25ms" {
			t.Errorf("%s: got %+v", name, h)
		}
	}
}

func TestTheWrongPageIsRefused(t *testing.T) {
	named := func(service string) string { return fmt.Sprintf("target_info{service_name=%q} 1\n", service) }
	for page, want := range map[string]string{
		"":                                       "process.telemetry=prometheus",
		"go_goroutines 9\n":                      "no metrics of a service",
		"a 1\rb 2\r":                             "line 1 isn't",
		"<html>\n":                               "line 1 isn't in Prometheus's text format",
		"# TYPE a gauge\n# TYPE a gauge\n":       "repeat --metrics",
		"TOKEN=secret\n":                         "line 1 isn't",
		named("billing") + opened(1):             `the service "billing", and this project is "orders"`,
		named("a") + named("orders") + opened(1): "several services",
		attempts("ledger", "ok", 1, 1):           "another service",
	} {
		m, err := Parse([]byte(page))
		if err == nil {
			err = m.RequireService(orders(t, ""), "orders")
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %s", page, err, want)
		}
	}
}
