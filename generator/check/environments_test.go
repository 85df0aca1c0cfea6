package check

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/resgen/resgen/generator/spec"
)

func staged(t *testing.T, assignments ...string) *spec.Spec {
	t.Helper()
	s, problems := Complete("resgen.yaml", must[[]byte](t)(os.ReadFile("../../golden/cases/testdata/manifests/staged.yaml")))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	for _, assignment := range assignments {
		path, text, _ := strings.Cut(assignment, "=")
		value := spec.Value{Text: text, At: spec.Origin{File: "resgen.yaml", Line: 1}}
		if c, key, err := s.Locate(path); err == nil {
			c.Set(key, value)
		} else if err := s.Override(path, value); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// added lists the errors and warnings that the staged manifest doesn't have by itself.
func added(known []Finding, r Report) (lines []string) {
	for _, f := range r.Findings {
		if f.Level != Note && !slices.ContainsFunc(known, func(k Finding) bool { return k.Rule == f.Rule && k.Place == f.Place }) {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", f.where(), f.Level, f.Rule, f.Environment)))
		}
	}
	return lines
}

func TestEveryRuleRunsInEachEnvironment(t *testing.T) {
	known := checked(staged(t), Options{}).Findings
	for _, c := range []struct{ change, only, want string }{
		{"environments.prod.clients.payments.total-timeout=2s", "", "resgen.yaml:1 error retries-within-total prod"},
		{"environments.prod.clients.payments.total-timeout=2s", "prod", "resgen.yaml:1 error retries-within-total"},
		{"environments.prod.clients.payments.total-timeout=2s", "staging", ""},
		{"environments.preview.deploy.kubernetes.replicas=5", "", "resgen.yaml:1 error replicas-order preview"},
		{"environments.preview.deploy.containerapps.replicas=1", "", "resgen.yaml:1 warning WAF-REL-FT-003 preview"},
		{"environments.preview.clients.payments.quota-connections=100", "", "resgen.yaml:1 error quota-exceeded preview"},
		{"process.request-timeout=12s", "", "resgen.yaml:23 error total-within-request"}, // once, and not for each environment
	} {
		got := added(known, checked(staged(t, c.change), Options{Environment: c.only}))
		if c.only != "" {
			got = slices.DeleteFunc(got, func(line string) bool { return !strings.Contains(line, " error ") })
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s with --env %q: got %q, want %q", c.change, c.only, got, c.want)
		}
	}
}

func TestAQuotaCountsTheEnvironmentsReplicas(t *testing.T) {
	f, found := find(checked(staged(t, "clients.payments.quota-connections=200"), Options{}), quotaExceeded)
	if !found || f.Environment != "prod" || !strings.HasPrefix(f.Message, "in the environment prod, ") || !strings.Contains(f.Message, "x 20") {
		t.Errorf("got %+v", f)
	}
}

func TestOnlyValuesThatNothingSuppliesAreNotedAsDeferred(t *testing.T) {
	notes := func(folder fstest.MapFS) (all []string) {
		for _, f := range checkSpec(staged(t), Options{}, folder, nil, nil).Findings {
			if f.Rule == deferredValue {
				all = append(all, f.Environment+" "+f.Path)
			}
		}
		return all
	}
	const staging = "staging environments.staging.clients.payments.max-concurrent"
	if got := notes(nil); !slices.Equal(got, []string{"preview process.max-in-flight", staging}) {
		t.Errorf("got %q", got)
	}
	if got := notes(fstest.MapFS{
		"deploy/kubernetes/overrides.env":                           {Data: []byte("MAX_IN_FLIGHT=8")},
		"deploy/environments/preview/compose/.env":                  {Data: []byte("MAX_IN_FLIGHT=8")},
		"deploy/environments/preview/containerapps/main.bicepparam": {Data: []byte("param overrides = x\nparam settings = { MAX_IN_FLIGHT: '8' }")},
	}); !slices.Equal(got, []string{staging}) {
		t.Errorf("got %q", got)
	}
}

func TestDeploymentOverridesAreReadAsTheirPlatformReadsThem(t *testing.T) {
	const (
		kustomize     = "deploy/kubernetes/overrides.env"
		kustomization = "deploy/kubernetes/kustomization.yaml"
		prodKustomize = "deploy/environments/prod/kubernetes/overrides.env"
		dotenv        = "deploy/compose/.env"
		override      = "deploy/compose/compose.override.yaml"
		bicep         = "deploy/containerapps/main.bicepparam"
		prodBicep     = "deploy/environments/prod/containerapps/main.bicepparam"
	)
	s := staged(t)
	known := checked(s, Options{}).Findings
	settings := func(body string) string { return "using 'main.bicep'\nparam settings = {\n" + body + "\n}\n" }
	for _, c := range []struct{ file, text, want string }{
		{kustomize, "\ufeff# note\r\n  IDLE_TIMEOUT=1m \r\n\r\nMINE=\"hunter2 # x\r\nLOG_LEVEL=\"Warning\"\r\nROLE=api,ORDER_PLACED", ""},
		{kustomize, "\nIDLE_TIMEOUT=90", ":2 error env-value"},
		{kustomize, `IDLE_TIMEOUT="1m"`, ":1 error env-value"},
		{kustomize, "IDLE_TIMEOUT=1m # hunter2", ":1 error env-value"},
		{kustomize, "IDLE_TIMEOUT=env", ":1 error env-value"},
		{kustomize, "IDLE_TIMEOUT=", ":1 error env-unset"},
		{kustomize, "IDLE_TIMEOUT", ":1 error env-unset"},
		{kustomize, "PAYMENTS_RATE_LIMIT=\nPAYMENTS_URL=", ""},
		{kustomize, "export IDLE_TIMEOUT=1m", ":1 error env-syntax"},
		{kustomize, "IDLE_TIMEOUT = 1m", ":1 error env-syntax"},
		{kustomize, "https://u:hunter2@pay", ":1 error env-syntax"},
		{kustomize, "hunter2=a\nhunter2=b", ":2 error env-syntax"},
		{kustomize, "# note\rIDLE_TIMEOUT=1m\r", ":1 error env-syntax"},
		{kustomize, "\xff\xfeA\x00", " error env-syntax"},
		{kustomize, "LOG_LEVEL=hunter2", ":1 error env-value"},
		{kustomize, "ROLE=hunter2", ":1 error env-role"},
		{kustomize, "IDLE_TIMEOT=hunter2", ":1 warning env-ignored"},
		{kustomize, "PAYMENTS_URL=https://u:hunter2@pay", ":1 warning env-ignored"},
		{kustomize, "REQUEST_TIMEOUT=21s", ":1 error request-within-grace"},
		{kustomize, "PAYMENTS_TOTAL_TIMEOUT=2s", ":1 error retries-within-total prod"}, // only prod retries
		{kustomize, "PAYMENTS_MAX_RETRIES=3\nPAYMENTS_BACKOFF_BASE=1s\nPAYMENTS_BACKOFF_MAX=2s", ":1 error env-unset"},
		{kustomize, "KILL_DEADLINE=29s\nPORT=8080", ""},
		{kustomize, "KILL_DEADLINE=31s", ":1 error env-disagrees"},
		{kustomize, "ADMIN_PORT=9091", ":1 error env-disagrees"},
		{kustomize, "CHECK_TIMEOUT=2s", ":1 warning env-disagrees"},
		{prodKustomize, "KILL_DEADLINE=55s", ""},
		{prodKustomize, "KILL_DEADLINE=40s", ":1 error shutdown-within-kill-deadline prod"},
		{prodKustomize, "ORDER_PLACED_GROUP=", ":1 warning env-ignored prod"},
		{kustomization, "configMapGenerator:\n- name: staged\n  literals:\n  - IDLE_TIMEOUT='1m'\n  - MAX_REQUEST_SIZE=hunter2", ":5 error env-value"},
		{kustomization, "configMapGenerator:\n- name: other\n  literals: [IDLE_TIMEOUT=hunter2]", ""},
		{kustomization, "configMapGenerator:\n- name: staged\n  envs: [absent.env]", ":3 error env-syntax"},
		{kustomization, "configMapGenerator: hunter2", " error env-syntax"},

		{dotenv, "IDLE_TIMEOUT=9\nexport IDLE_TIMEOUT = \"1m\" # note\nMY-KEY='a\nPORT=hunter2'\nMINE\nPAYMENTS_URL=\nDRAIN_DELAY: 1s # x", ""},
		{dotenv, "PAYMENTS_URL=https://hunter2\nIDLE_TIMEOUT=${PAYMENTS_URL}\nDRAIN_DELAY=${PAYMENTS_URL:-9}", ""},
		{dotenv, "A='x\ny'\nIDLE_TIMEOUT=${IDLE:-90}", ":3 error env-value"},
		{dotenv, "MAX_IN_FLIGHT=", ":1 error env-unset"},
		{dotenv, "A=b\nPAYMENTS_URL=\"hunter2", ":2 error env-syntax"},
		{dotenv, "# note\rIDLE_TIMEOUT=9\r", ":1 error env-syntax"},
		{dotenv, "PORT=1", ":1 error env-disagrees"},
		{dotenv, "GOMEMLIMIT=1GiB", ":1 warning env-ignored"},
		{override, "services:\n  app:\n    environment:\n      MINE:\n      IDLE_TIMEOUT: 90", ":5 error env-value"},
		{override, "services:\n  app:\n    environment:\n      - DRAIN_DELAY\n      - REQUEST_TIMEOUT=21s", ":5 error request-within-grace"},

		{bicep, settings("// PORT: 'x'\n/* PORT: 'x'\n*/ 'IDLE_TIMEOUT': '1m' // note\nMINE: 'https://hunter2/}'\nDRAIN_DELAY: '${a}s'\n...more"), ""},
		{bicep, settings("MAX_IN_FLIGHT: readEnvironmentVariable(\n'A'\n)\nIDLE_TIMEOUT: 'hunter2'"), ":6 error env-value"},
		{bicep, settings("MAX_IN_FLIGHT: readEnvironmentVariable('A', '0')"), ":3 error env-value"},
		{bicep, "param settings = { A: 'b', REQUEST_TIMEOUT: '21s' }", ":1 error request-within-grace"},
		{bicep, "// note\rparam settings = {\rIDLE_TIMEOUT: '9'\r}\r", ":3 error env-value"},
		{bicep, settings("MAX_IN_FLIGHT: 8"), ":3 error env-syntax"},
		{bicep, settings("A: \"hunter2\""), ":3 error env-syntax"},
		{bicep, settings("A=hunter2"), ":3 error env-syntax"},
		{bicep, settings("A: 'b'\nA: 'c'"), ":4 error env-syntax"},
		{bicep, settings("IDLE_TIMEOUT: ''"), ":3 error env-unset"},
		{bicep, "param settings = {\nA: 'hunter2'", ":1 error env-syntax"},
		{prodBicep, settings(""), " error env-syntax prod"},
	} {
		r := checkSpec(s, Options{}, fstest.MapFS{c.file: {Data: []byte(c.text)}}, nil, nil)
		if got := strings.TrimPrefix(strings.Join(added(known, r), "; "), c.file); got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.file, c.text, got, c.want)
		}
		if strings.Contains(fmt.Sprintf("%+v", r), "hunter2") {
			t.Errorf("%s with %q quotes a secret:\n%s", c.file, c.text, r.Text())
		}
	}
}
