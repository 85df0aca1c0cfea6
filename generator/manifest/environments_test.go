package manifest_test

import (
	"os"
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/spec"
)

// stagedWith returns the golden case's base, followed by other environments.
func stagedWith(t *testing.T, environments string) string {
	t.Helper()
	text, err := os.ReadFile("../../golden/cases/testdata/manifests/staged.yaml")
	if err != nil {
		t.Fatal(err)
	}
	base, _, _ := strings.Cut(string(text), "environments:\n")
	return base + "environments:\n" + environments
}

func TestOverridesGetNarrowEdits(t *testing.T) {
	for _, c := range []struct{ name, before, change, after string }{
		{
			"a value keeps its comment and the spelling of its keys",
			"  # live\n  prod:\n    Clients:\n      Payments:\n        attempt_timeout: 2s # measured\n", "prod.clients.payments.attempt-timeout=3 s",
			"  # live\n  prod:\n    Clients:\n      Payments:\n        attempt_timeout: 3s # measured\n",
		},
		{"an empty environment is filled", "  prod: # live\n", "prod.process.port=80", "  prod: # live\n    process:\n      port: 80\n"},
		{"a new environment goes last", "  prod:\n", "dev.process.port=80", "  prod:\n  dev:\n    process:\n      port: 80\n"},
		{"the last override leaves the environment", "  prod: # live\n    process:\n      port: 80\n", "prod.process.port=", "  prod: # live\n"},
		{"braces stay", "  prod:\n    process: {port: 80} # web\n", "prod.process.port=81", "  prod:\n    process: {port: 81} # web\n"},
		{
			"an alias keeps its value when the anchor changes",
			"  eu:\n    process: &both\n      port: 80\n  us:\n    process: *both\n", "eu.process.port=81",
			"  eu:\n    process: &both\n      port: 81\n  us:\n    process:\n      <<: *both\n      port: 80\n",
		},
	} {
		original := []byte(stagedWith(t, c.before))
		s, problems := manifest.Parse("resgen.yaml", original)
		path, value, _ := strings.Cut(spec.EnvironmentsKey+"."+c.change, "=")
		if err := s.Override(path, spec.Value{Text: value}); err != nil || len(problems) > 0 {
			t.Fatal(err, problems)
		}
		if o, _ := s.LocateOverride(path); value == "" {
			o.Drop()
		}
		if got, err := manifest.Update(original, s); err != nil || string(got) != stagedWith(t, c.after) {
			_, environments, _ := strings.Cut(string(got), "environments:\n")
			t.Errorf("%s: got %v\n%s", c.name, err, environments)
		}
	}
}

func TestInvalidOverridesNameTheLineAndTheRemedy(t *testing.T) {
	schema := compiledSchema(t)
	for _, c := range []struct {
		text, want    string
		schemaRejects bool
	}{
		{"prod: {process: {max-in-flight: 8}, deploy: {kubernetes: {replicas: 3, image: a/b:1}}}", "", false},
		{"prod: {clients: {payments: {quota-connections: 900, max-concurrent: env}}}", "", false},
		{"Prod:", "lower-case letters", true},
		{"clients: {payments: {max-retries: 1}}", "write environments.NAME.clients", true},
		{"prod: 3", "where a map belongs", true},
		{"prod: {process.port: 80}", "is a path on one line", true},
		{"prod: {client: {}}", `did you mean "clients"?`, true},
		{"prod: {policy: waf}", "move it to the top level", true},
		{"prod: {clients: {paymnts: {max-retries: 1}}}", `did you mean "payments"?`, false},
		{"prod: {clients: {max-retries: 1}}", "indent it under one", true},
		{"prod: {clients: {payments: {max-retris: 1}}}", `did you mean "max-retries"?`, true},
		{"prod: {clients: {payments: {attempt-timeout: 2}}}", "has no unit", true},
		{"prod: {clients: {payments: {readiness: require}}}", "changes the generated code", true},
		{"prod: {clients: {payments: {url: \"https://u:hunter2@pay\"}}}", "set PAYMENTS_URL", true},
		{"prod: {clients: {payments: {rate-limit: env}}}", "a blank would turn it off", false},
		{"prod: {clients: {payments: {max-retries: 1}}}", "environments.prod.clients.payments.jitter: is missing", false},
		{"prod: {process: {port: env}}", "--set environments.prod.process.port=VALUE", false},
		{"prod: {deploy: {kubernetes: {autoscale: none}}}", "decides which resources are deployed", true},
		{"prod: {deploy: {kubernetes: {background-replicas: 2}}}", "applies only with split", false},
		{"prod: {deploy: {compose: {replicas: 2}}}", "doesn't apply", true},
	} {
		text := stagedWith(t, "  "+c.text+"\n")
		s, problems := manifest.Parse("resgen.yaml", []byte(text))
		problems = append(problems, s.Validate()...)
		if (c.want == "") != (len(problems) == 0) || !strings.Contains(problems.Error(), c.want) || strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("%s: got %q, want %q", c.text, problems.Error(), c.want)
		}
		for _, p := range problems {
			if p.At.Line != strings.Count(text, "\n") {
				t.Errorf("%s: reported at %s", c.text, p.At)
			}
		}
		if _, err := validate(t, schema, text); (err != nil) != c.schemaRejects {
			t.Errorf("%s: the schema says %v", c.text, err)
		}
	}
}
