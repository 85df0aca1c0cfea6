package budget_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/resgen/resgen/templates/base/budget"
)

const (
	second = float64(time.Second)
	hour   = float64(time.Hour)
)

// valid returns a service that breaks no rule.
func valid() []budget.Component {
	return []budget.Component{
		{Section: budget.Process, Numbers: map[string]float64{
			"port": 8080, "admin-port": 9090, "request-timeout": 15 * second, "drain-delay": 5 * second,
			"shutdown-grace": 20 * second, "kill-deadline": 30 * second,
		}},
		{Section: budget.Clients, Name: "payments", Kind: "http", Choices: map[string]string{}, Numbers: map[string]float64{
			"attempt-timeout": second, "total-timeout": 13 * second, "max-retries": 3,
			"backoff-base": second, "backoff-max": 4 * second, "jitter": 0.25, "breaker-failures": 5,
		}},
		{Section: budget.Clients, Name: "db", Kind: "sqlite", Numbers: map[string]float64{
			"attempt-timeout": 2 * second, "total-timeout": 3 * second, "max-retries": 0, "max-concurrent": 8,
		}},
		{Section: budget.Brokers, Name: "events", Kind: "nats", Numbers: map[string]float64{"timeout": 2 * second}},
		{
			Section: budget.Consumers, Name: "placed", Choices: map[string]string{"idempotency": "inbox", "store": "db"},
			Numbers: map[string]float64{
				"concurrency": 1, "handler-timeout": 10 * second, "max-deliveries": 5, "backoff-base": second,
				"backoff-max": 30 * second, "jitter": 0.25, "redrive-window": 72 * hour, "dedup-retention": 168 * hour,
			},
		},
	}
}

func named(components []budget.Component, name string) budget.Component {
	return components[slices.IndexFunc(components, func(c budget.Component) bool { return c.Name == name })]
}

func check(components []budget.Component) []budget.Finding {
	return budget.Check(components, func(ref budget.Ref) string { return strings.TrimPrefix(ref.Name+"."+ref.Key, ".") },
		slices.Concat(budget.FallbackRules, budget.DaprRules, budget.IdempotencyRules, budget.LeaseRules)...)
}

func TestEachRuleAtItsEdge(t *testing.T) {
	const redeliveries = 50*second + 18.75*second // 5 x 10s, and 1+2+4+8s with a quarter more
	for _, c := range []struct {
		rule, component, key string
		fits, breaks         float64
		warning              bool
		says                 string
	}{
		{"distinct-ports", "", "admin-port", 8081, 8080, false, "another port"},
		{"request-within-grace", "", "request-timeout", 20 * second, 20*second + 1, false, "at most 20s"},
		{"shutdown-within-kill-deadline", "", "kill-deadline", 27*second + 1, 27 * second, false, "drain-delay (5s) + shutdown-grace (20s) + events.timeout (2s) = 27s"},
		{"backoff-order", "placed", "backoff-max", second, second - 1, false, "at least 1s"},
		{"attempt-within-total", "db", "attempt-timeout", 3*second - 1, 3 * second, false, "below 3s"},
		{"retries-within-total", "payments", "total-timeout", 12.75 * second, 12.75*second - 1, false, "4 x 1s + 8.75s of backoff = 12.75s"},
		{"retries-within-total", "payments", "max-retries", 3, 4, false, "at least 18.75s, or payments.max-retries at most 3"},
		{"retries-within-total", "payments", "max-wait", second / 16, second / 15, false, "4 x 1.066666667s"},
		{"total-within-request", "payments", "total-timeout", 15*second - 1, 15 * second, false, "background"},
		{"pool-above-handlers", "db", "max-concurrent", 2, 1, false, "at least 2"},
		{"retention-covers-redrive", "placed", "dedup-retention", 72*hour + redeliveries + 1, 72*hour + redeliveries, false, "above 72h1m8.75s"},
		{"delivery-limit-is-backstop", "placed", "delivery-limit", 6, 5, false, "above 5"},
		{"handler-within-grace", "placed", "handler-timeout", 20 * second, 21 * second, true, "cancels handlers"},
		{"breaker-outlasts-one-call", "payments", "breaker-failures", 4, 3, true, "above 3"},
		{"attempt-within-handler", "placed", "handler-timeout", 2*second + 1, 2 * second, true, "db.attempt-timeout (2s)"},
		{"key-covers-redrive", "payments", "key-lifetime", 73 * hour, 24 * hour, true, "forgotten"},
		{"sqlite-one-writer", "placed", "concurrency", 1, 2, true, "to 1"},
	} {
		t.Run(c.rule+"/"+c.key, func(t *testing.T) {
			components := valid()
			named(components, c.component).Numbers[c.key] = c.fits
			if found := check(components); len(found) > 0 {
				t.Errorf("a value that fits gave %v", found)
			}
			named(components, c.component).Numbers[c.key] = c.breaks
			found := check(components)
			if len(found) != 1 || found[0].Rule != c.rule || found[0].Warning != c.warning || !strings.Contains(found[0].String(), c.says) {
				t.Fatalf("got %v; want one %s that says %q", found, c.rule, c.says)
			}
			if !slices.ContainsFunc(found[0].Settings, func(ref budget.Ref) bool { return ref.Name == c.component && ref.Key == c.key }) {
				t.Errorf("the finding's settings %v lack the one that broke it", found[0].Settings)
			}
		})
	}
}

func TestUnknownNumbersBreakNoRule(t *testing.T) {
	for i, c := range valid() {
		for key := range c.Numbers {
			components := valid()
			delete(components[i].Numbers, key)
			if found := check(components); len(found) > 0 {
				t.Errorf("without %s.%s: %v", c.Name, key, found)
			}
		}
	}
}

func TestBackgroundClientMayOutlastRequests(t *testing.T) {
	components := valid()
	payments := named(components, "payments")
	payments.Numbers["total-timeout"], payments.Choices["background"] = hour, "true"
	if found := check(components); len(found) > 0 {
		t.Error(found)
	}
}

func TestShortWaitBehindRateLimitWarns(t *testing.T) {
	components := valid()
	db := named(components, "db")
	db.Numbers["rate-limit"], db.Numbers["max-wait"] = 10, second/20
	if found := check(components); len(found) != 1 || !found[0].Warning || !strings.Contains(found[0].Remedy, "at least 100ms") {
		t.Errorf("got %v; want a warning that asks for 100ms", found)
	}
}

func TestWorstCaseCapsBackoffAndTakesAnyCount(t *testing.T) {
	c := budget.Component{Numbers: map[string]float64{
		"attempt-timeout": 2 * second, "max-retries": 5, "backoff-base": second, "backoff-max": 4 * second, "jitter": 0.25,
	}}
	if worst, known := c.Call(); !known || worst.Total() != 30.75*second {
		t.Errorf("worst case = %v; want 30.75s", worst)
	}
	c.Numbers["max-retries"] = 1 << 31
	if worst, _ := c.Call(); !strings.HasSuffix(worst.String(), "centuries") {
		t.Errorf("worst case = %v; want it not to overflow", worst)
	}
}
