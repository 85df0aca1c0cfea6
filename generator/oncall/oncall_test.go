package oncall

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/spec"
)

const alerting = "process.telemetry=prometheus process.alerts=true process.alert-window=5m process.alert-shed-ratio=0.01 "

// rendered takes a golden manifest, and PATH=VALUE pairs to change it with.
func rendered(t *testing.T, name, changes string) map[string]string {
	t.Helper()
	text, err := os.ReadFile("../../golden/cases/testdata/manifests/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	s, problems := manifest.Parse(name, text)
	for change := range strings.FieldsSeq(changes) {
		path, value, _ := strings.Cut(change, "=")
		if spec.IsEnvironmentPath(path) {
			err = s.Override(path, spec.Value{Text: value})
		} else if c, key, notFound := s.Locate(path); notFound == nil {
			c.Set(key, spec.Value{Text: value})
		} else {
			err = notFound
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if problems = append(problems, s.Validate()...); len(problems) > 0 {
		t.Fatal(problems)
	}
	files, err := Files(s, "generated")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for path, data := range files {
		texts[strings.TrimPrefix(path, Folder+"/")] = string(data)
	}
	return texts
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		if !slices.Contains(found, match[1]) {
			found = append(found, match[1])
		}
	}
	return found
}

func TestTelemetryAloneWritesNothing(t *testing.T) {
	if files := rendered(t, "bare", "process.telemetry=prometheus"); len(files) > 0 {
		t.Errorf("got %v", slices.Collect(maps.Keys(files)))
	}
}

func TestAServiceWithNoComponentHasNoRuleOrGraphForOne(t *testing.T) {
	for name, text := range rendered(t, "bare", alerting+"process.availability-target=0.99 process.availability-period=720h") {
		if found := matches(`(?i)(breaker|consumer|outbox|saga|job_|dependenc|adaptive|hedge)`, text); len(found) > 0 {
			t.Errorf("%s mentions %v", name, found)
		}
	}
}

func TestTheRunbookCoversEveryAlertAndNamesRealGraphs(t *testing.T) {
	for _, name := range []string{"durable", "messaging", "grpc-only"} {
		files := rendered(t, name, "")
		runbook, titles := files["RUNBOOK.md"], matches(`"title":"([^",]+)`, files["dashboard.json"])
		if alerts, headings := matches(`alert: (\w+)`, files["alerts.yaml"]), matches(`(?m)^## (\w+)$`, runbook); !slices.Equal(alerts, headings) {
			t.Errorf("%s has the alerts %v and the headings %v", name, alerts, headings)
		}
		for _, graph := range matches(`"([A-Z][a-z ]+)"`, runbook) {
			if !slices.Contains(titles, graph) {
				t.Errorf("the runbook of %s names the graph %q, and the dashboard has %q", name, graph, titles)
			}
		}
	}
}

func TestWithoutTheAdminAPINothingUsesIt(t *testing.T) {
	for name, text := range rendered(t, "messaging", "process.admin-api=false process.pprof=false") {
		if found := matches(`(curl|status page|consumer_paused)`, text); len(found) > 0 {
			t.Errorf("%s mentions %v", name, found)
		}
	}
}

func TestAnEnvironmentHasItsOwnThresholdsAndSelector(t *testing.T) {
	files := rendered(t, "durable", `environments.prod.sagas.checkout.alert-age=90m environments.test.process.alert-selector=namespace="test"`)
	want := []string{"RUNBOOK.md", "alerts.prod.yaml", "alerts.test.yaml", "alerts.yaml", "dashboard.json", "dashboard.test.json"}
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
	for _, c := range [][2]string{
		{"alerts.yaml", `saga="checkout"}) > 600`}, {"alerts.prod.yaml", `saga="checkout"}) > 5400`}, {"alerts.prod.yaml", `environment: "prod"`},
		{"alerts.test.yaml", `{namespace="test"}`}, {"dashboard.test.json", `{namespace=\"test\"}`}, {"dashboard.test.json", `"uid": "shop_test"`},
	} {
		if !strings.Contains(files[c[0]], c[1]) {
			t.Errorf("%s lacks %s", c[0], c[1])
		}
	}
}

func TestASelectorStaysText(t *testing.T) {
	const selector = `team="a\"#:{{.}}%s<é>",pod=~"x\\.y$"`
	files := rendered(t, "durable", "process.alert-selector="+selector)
	var rules struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := yaml.Unmarshal([]byte(files["alerts.yaml"]), &rules); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(files["dashboard.json"]), &dashboard); err != nil {
		t.Fatal(err)
	}
	queries := rules.Groups[0].Rules
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets...)
	}
	for _, query := range queries {
		if !strings.Contains(query.Expr, "{"+selector) && !strings.Contains(query.Expr, "ALERTS") || strings.Contains(query.Expr, "%!") {
			t.Errorf("the selector isn't whole in %s", query.Expr)
		}
	}
}

func TestDurationsAreWrittenAsPrometheusReadsThem(t *testing.T) {
	for d, want := range map[time.Duration]string{1500 * time.Millisecond: "1s500ms", 90 * time.Minute: "1h30m", 720 * time.Hour: "720h", 1: "1ms"} {
		if got := promDuration(d); got != want {
			t.Errorf("%v is %s, want %s", d, got, want)
		}
	}
}
