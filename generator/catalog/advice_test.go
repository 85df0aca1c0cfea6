package catalog_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// mentions reports whether advice names a setting, by its key or by the same words with spaces.
func mentions(advice, key string) bool {
	ordinaryWords := []string{setting.KeyReplicas, setting.KeyTimeout, setting.KeyDefault, setting.KeyPort, setting.KeyOutage, setting.KeyCallerWait}
	return !slices.Contains(ordinaryWords, key) &&
		regexp.MustCompile(`(^|[^\w-])`+strings.ReplaceAll(key, "-", "[- ]")+`s?($|[^\w-])`).MatchString(advice)
}

// The order between components depends on their links. So the only numbers that a question is sure to follow are those
// before it in its own component.
func TestAdviceNamesOnlySettingsThatWereAskedBefore(t *testing.T) {
	numbers := map[string]bool{}
	eachSetting(func(_ string, s *catalog.Setting) { numbers[s.Key] = numbers[s.Key] || s.Type.IsNumber() })
	check := func(where string, settings []*catalog.Setting) {
		asked := map[string]bool{}
		for _, s := range catalog.InOrder(settings) {
			for key, isNumber := range numbers {
				if isNumber && key != s.Key && !asked[key] && strings.Contains(s.Advice, strings.Split(key, "-")[0]) && mentions(s.Advice, key) {
					t.Errorf("the advice on %s of %s names %s, which may not have been asked: %s", s.Key, where, key, s.Advice)
				}
			}
			asked[s.Key] = asked[s.Key] || s.Applies == nil && !s.Optional
		}
	}
	for _, section := range catalog.Sections {
		for _, kind := range section.Kinds {
			check(section.Key+" "+kind.Name, slices.Concat(section.Settings, kind.Settings))
			for linked, settings := range kind.LinkedSettings {
				check(linked+" on "+kind.Name, slices.Concat(catalog.SectionByKey(linked).Settings, settings))
			}
		}
	}
}

// advisedRanges holds the least and the most that agree with each piece of advice beside which there is an offer.
var advisedRanges = map[string][2]string{
	"above any clock error and delay in transit, and no more":                             {"30s", "10m"},
	"whichever your platform routes to":                                                   {"1", "65535"},
	"longer than your load balancer's, so that the balancer closes first":                 {"61s", "15m"},
	"your largest legitimate payload, with room to grow":                                  {"64KiB", "16MiB"},
	"the largest valid response, with room to grow":                                       {"64KiB", "16MiB"},
	"copy it from the platform; the process exits before then":                            {"10s", "10m"},
	"as many as the caller can wait for; 0 turns retries off":                             {"0", "3"},
	"the extra load that a struggling dependency can take":                                {"0.05", "0.25"},
	"enough to keep replicas from retrying in step":                                       {"0.1", "0.5"},
	"more than one call's attempts, so that a single call can't open it":                  {"6", "20"},
	"a few seconds: even the briefest outage lasts this long for your callers":            {"1s", "10s"},
	"the dependency's recovery time; calls fail this long even if it is back sooner":      {"1s", "1m"},
	"1 recovers soonest; raise it if the breaker closes and opens again":                  {"1", "1"},
	"several times a brief stall; the breaker can take this long to open":                 {"3s", "1m"},
	"enough that a few unlucky attempts can't open the breaker":                           {"10", "100"},
	"below the breaker's rate; a lower one sends less, and fails more calls":              {"0.3", "0.7"},
	"well above a round trip; shutdown reserves this long":                                {"1s", "10s"},
	"the pause that you can accept after a brief drop":                                    {"10ms", "5s"},
	"the longest acceptable delay in noticing that the broker is back":                    {"1s", "2m"},
	"how soon a crashed replica's messages should come back":                              {"5s", "1m"},
	"the queue's lock duration, which is how soon a crashed replica's messages come back": {"5s", "1m"},
	"how soon a crashed replica's messages should move to another":                        {"6s", "1m"},
	"1 on a single server; 3 in a cluster survives the loss of one":                       {"1", "3"},
	"about as long as a keyed request takes; it is rounded up to seconds":                 {"1s", "5s"},
	"longer than any caller keeps retrying; tell them the figure":                         {"24h", "720h"},
	"1 if you can store every trace; raise it to store fewer":                             {"1", "1"},
	"how long you can wait to see a trace; a full batch goes sooner":                      {"1s", "30s"},
	"at most half the shortest window that you alert on":                                  {"5s", "1m"},
	"above the collector's slowest answer; no request waits for it":                       {"1s", "30s"},
	"a fraction of the time that a dead replica may go unnoticed":                         {"1s", "30s"},
	"more than one, so that one slow probe restarts nothing":                              {"2", "10"},
	"longer than a blip, and long enough for four scrapes":                                {"1m", "15m"},
	"the share that your callers can retry unnoticed":                                     {"0.001", "0.05"},
	"your service level objective":                                                        {"0.99", "0.9999"},
	"the period that you report your objective for":                                       {"168h", "2160h"},
	"your slowest start on a busy machine, with room":                                     {"30s", "10m"},
	"longer than a burst takes to work off: 1m, 5m, 15m, 30m, 1h, 6h, 12h or 24h":         {"1m", "1h"},
	"low enough to absorb more load while new replicas start":                             {"0.5", "0.8"},
}

func TestEveryOfferAgreesWithItsAdvice(t *testing.T) {
	eachSetting(func(path string, s *catalog.Setting) {
		for _, offer := range s.Offers {
			number := func(text string) float64 {
				value, err := s.Type.Parse(text)
				if err != nil {
					t.Fatalf("%s offers %s; advisedRanges needs the range that agrees with %q", path, offer.Value, s.Advice)
				}
				return value.Number
			}
			if advised := advisedRanges[s.Advice]; number(offer.Value) < number(advised[0]) || number(offer.Value) > number(advised[1]) {
				t.Errorf("%s offers %s, against its advice: %s", path, offer.Value, s.Advice)
			}
		}
	})
}

func project(t *testing.T, assignments ...string) *spec.Spec {
	t.Helper()
	s := spec.New()
	for _, assignment := range assignments {
		path, value, _ := strings.Cut(assignment, "=")
		if parts := strings.Split(path, "."); len(parts) == 3 {
			if _, err := s.Add(catalog.SectionByKey(parts[0]), parts[1], spec.Origin{}); err != nil {
				t.Fatal(err)
			}
		}
		c, key, err := s.Locate(path)
		if err != nil {
			t.Fatal(err)
		}
		c.Set(key, spec.Value{Text: value})
	}
	return s
}

func TestTheOffersOfEachKindFitTogether(t *testing.T) {
	for _, section := range []*catalog.Section{catalog.Clients, catalog.Brokers} {
		for _, kind := range section.Kinds {
			s := project(t, "kind=service", section.Key+".it.kind="+kind.Name)
			for _, q := range s.Missing() {
				if offers := q.Offers(); len(offers) > 0 {
					q.Accept(offers[len(offers)-1], spec.Origin{})
				}
			}
			for _, f := range s.Findings() {
				t.Errorf("%s: %s", kind.Name, f)
			}
		}
	}
}

func TestOffersSuitTheComponentAndThePolicy(t *testing.T) {
	const inbox = " clients.db.kind=postgres consumers.c.idempotency=inbox consumers.c.store=db consumers.c.concurrency=4"
	for _, c := range []struct{ given, path, want string }{
		{"clients.api.kind=http clients.api.breaker-open=1m clients.db.kind=postgres", "clients.db.breaker-open", "5s"},
		{"clients.api.kind=http clients.api.breaker-open=8s clients.db.kind=redis", "clients.db.breaker-open", "8s 5s"},
		{"clients.old.kind=sqlite clients.old.breaker-open=20s clients.db.kind=sqlite", "clients.db.breaker-open", "20s 5s"},
		{"publishers.p.queue=q", "publishers.p.breaker-open", "5s"},
		{"clients.api.kind=http", "clients.api.breaker-open", "5s 1m"},
		{"clients.api.kind=http", "clients.api.max-retries", "2"},
		{"clients.api.kind=http policy=waf", "clients.api.max-retries", "3 2"},
		{"clients.api.kind=http", "clients.api.backoff-base", ""},
		{"clients.api.kind=http policy=waf", "clients.api.backoff-base", "1s"},
		{"clients.api.kind=http policy=waf kind=worker", "clients.api.backoff-base", ""},
		{"clients.api.kind=http clients.api.max-retries=3 clients.api.backoff-base=100ms", "clients.api.backoff-max", "400ms"},
		{inbox, "clients.db.max-concurrent", ""},
		{"kind=worker" + inbox, "clients.db.max-concurrent", "5"},
	} {
		component, key, err := project(t, strings.Fields("kind=service "+c.given)...).Locate(c.path)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, offer := range (spec.Question{Component: component, Setting: component.Setting(key)}).Offers() {
			got = append(got, offer.Value)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("with %s, %s offers %v, want %s", c.given, c.path, got, c.want)
		}
	}
}
