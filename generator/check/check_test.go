package check

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/bypass"
	"github.com/resgen/resgen/generator/envfile"
	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/spec"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// checked checks a spec whose project has no files.
func checked(s *spec.Spec, options Options) Report {
	return checkSpec(s, options, fstest.MapFS{}, nil, nil)
}

func statuses(r Report) string {
	var all []string
	for _, v := range r.WellArchitected {
		if !strings.HasPrefix(v.ID, azureChecks) {
			all = append(all, string(v.Status))
		}
	}
	return strings.Join(all, " ")
}

func envOf(t *testing.T, text string) []envfile.File {
	return []envfile.File{must[envfile.File](t)(envfile.Parse("prod.env", []byte(text)))}
}

func TestFreshProjectsHaveNoError(t *testing.T) {
	examples, _ := filepath.Glob("../../docs/examples/*.yaml")
	cases, _ := filepath.Glob("../../golden/cases/testdata/manifests/*.yaml")
	if len(examples) == 0 || len(cases) == 0 {
		t.Fatal("no manifests")
	}
	for _, file := range slices.Concat(examples, cases) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text := must[[]byte](t)(os.ReadFile(file))
			s, problems := Complete(file, text)
			if len(problems) > 0 {
				t.Fatal(problems)
			}
			want := must[project.Want](t)(generator.Want(s, text))
			want.Fresh = true
			session := must[*project.Session](t)(project.Open(t.Context(), t.TempDir(), nil))
			t.Cleanup(func() { _ = session.Close() })
			if err := must[*project.Plan](t)(session.Plan(want)).Apply(t.Context()); err != nil {
				t.Fatal(err)
			}
			for _, f := range must[Report](t)(Project(session, Options{})).Findings {
				if f.Level == Error || f.File != project.ManifestFile {
					t.Errorf("%s: %s", f.where(), f.Message)
				}
			}
		})
	}
}

func TestCheckResultsAndPolicy(t *testing.T) {
	const allFail = "clients.payments.max-retries=2 clients.payments.fallback=none -deploy -consumers"
	unguarded := []bypass.Finding{{Rule: bypass.DefaultClient, Position: gosource.Position{File: "a.go", Line: 1}}}
	for _, c := range []struct {
		changes          string
		scan             []bypass.Finding
		want             string
		errors, warnings int
	}{
		{"policy=waf", nil, "passed passed passed passed passed", 0, 0},
		{allFail, unguarded, "failed failed failed failed failed", 0, 5},
		{allFail + " policy=waf", unguarded, "failed failed failed failed failed", 4, 1},
		{"policy=waf", []bypass.Finding{{Rule: bypass.SleepRetryLoop}}, "passed failed passed passed passed", 1, 0},
		{"policy=waf", []bypass.Finding{{Rule: bypass.DefaultClient, Waiver: "local"}}, "waived passed passed passed passed", 0, 0},
		{"policy=waf clients.payments.max-retries=env", nil, "passed undecided passed passed passed", 0, 0},
		{"-clients -consumers -sagas -idempotency bursty=", nil, "not-applicable not-applicable passed not-applicable not-applicable", 0, 0},
	} {
		r := checkSpec(changed(t, c.changes), Options{}, fstest.MapFS{}, nil, c.scan)
		if statuses(r) != c.want || r.Count(Error) != c.errors || r.Count(Warning) != c.warnings {
			t.Errorf("%s: got\n%s", c.changes, r.Text())
		}
	}
}

func TestWaivers(t *testing.T) {
	const twoRetries, because = "policy=waf clients.payments.max-retries=2", "the provider asks for it"
	for _, c := range []struct{ changes, key, reason, want string }{
		{twoRetries, retryCheck, because, "bounded retries   waived  " + because},
		{twoRetries, "waf-rel-ft-002 / Payments", because, "Found no errors and no warnings; 1 waived."},
		{twoRetries, retryCheck + "/db", because, "Found 1 error and no warnings."},
		{twoRetries, retryCheck, "true", "gives no reason"},
		{twoRetries, retryCheck + "/pay", because, `there is no component "pay"`},
		{"", "readiness-requires", because, `did you mean "readiness-require"?`},
		{"", retryCheck, because, "note: WAF-REL-FT-002 has nothing to waive"},
		{"clients.payments.max-retries=env", retryCheck, because, "waived  " + because},
		{"clients.payments.breaker-failures=3", "breaker-outlasts-one-call/payments", because, "no warnings; 1 waived."},
		{"clients.db.quota-connections=1", quotaExceeded, because, "Found no errors and no warnings; 1 waived."},
		{"process.port=9090", "distinct-ports", because, "distinct-ports can't be waived"},
	} {
		s := changed(t, c.changes)
		s.Waivers[c.key] = spec.Value{Text: c.reason, At: spec.Origin{File: "resgen.yaml", Line: 200}}
		r := checked(s, Options{})
		if !strings.Contains(r.Text(), c.want) {
			t.Errorf("%s: want %q in\n%s", c.key, c.want, r.Text())
		}
		// Generation must agree with the check on which findings are waived.
		if broken, warnings := s.Budget(); len(broken) != r.Count(Error) || len(r.Waived) > 0 && len(warnings) > 0 {
			t.Errorf("%s: generation finds %v and %v, and the check\n%s", c.key, broken, warnings, r.Text())
		}
	}
}

func TestTheRulesRunOnAnEnvFile(t *testing.T) {
	s := changed(t, "policy=waf clients.payments.max-retries=env")
	if r := checked(s, Options{EnvFiles: envOf(t, "PAYMENTS_MAX_RETRIES=3\n")}); r.Count(Error)+r.Count(Warning) > 0 || strings.Contains(statuses(r), "undecided") {
		t.Errorf("got\n%s", r.Text())
	}
	r := checked(s, Options{EnvFiles: envOf(t, "PAYMENTS_TOTAL_TIMEOUT=13s\nPAYMENTS_MAX_RETRIES=6\nPAYMENTS_RATE_LIMIT=20/s\n")})
	for rule, want := range map[string]string{
		"retries-within-total": "prod.env:2 make clients.payments.total-timeout at least 30.75s, or PAYMENTS_MAX_RETRIES at most 3",
		retryCheck:             "prod.env:2 PAYMENTS_MAX_RETRIES (6) is outside",
		quotaExceeded:          "prod.env:3 x 6, the most replicas on kubernetes, comes to 120/s",
	} {
		place, text, _ := strings.Cut(want, " ")
		if f, _ := find(r, rule); f.Level != Error || f.where() != place || !strings.Contains(f.Message, text) {
			t.Errorf("%s: got %+v", rule, f)
		}
	}
}

func TestAnEnvFileHidesNoErrorOfTheManifest(t *testing.T) {
	for _, text := range []string{"PORT=8080\n", "MAX_IN_FLIGHT=9\n"} {
		if r := checked(changed(t, "process.port=9090"), Options{EnvFiles: envOf(t, text)}); r.Count(Error) != 1 {
			t.Errorf("%s: got\n%s", text, r.Text())
		}
	}
}

func TestAQuotasRemedyFits(t *testing.T) {
	for changes, want := range map[string]string{
		"clients.payments.quota-rate=50/s": "clients.payments.rate-limit=8/s",
		"clients.payments.quota-rate=50/m": "clients.payments.rate-limit=1/8s",
		"clients.db.quota-connections=100": "clients.db.max-concurrent=15",
	} {
		f, _ := find(checked(changed(t, changes), Options{}), quotaExceeded)
		_, still := find(checked(changed(t, changes+" "+want), Options{}), quotaExceeded)
		if !strings.Contains(f.Message, strings.Replace(want, "=", " at most ", 1)) || still {
			t.Errorf("%s: got %q", changes, f.Message)
		}
	}
}

func TestSARIFNamesFilesFromTheRepositoryRoot(t *testing.T) {
	top := t.TempDir()
	root := filepath.Join(top, "my services", "shop")
	if err := os.Mkdir(filepath.Join(top, ".git"), 0o700); err != nil {
		t.Fatal(err)
	}
	scan := []bypass.Finding{{Rule: bypass.DefaultClient, Position: gosource.Position{File: "a.go", Line: 7, Column: 2}, Waiver: "local"}}
	r := checkSpec(changed(t, "process.port=9090"), Options{}, fstest.MapFS{}, []project.Drift{{Path: "Makefile", State: project.Missing}}, scan)
	encoded := string(must[[]byte](t)(json.Marshal(r.SARIF("1.0.0", root, func(file string) string { return filepath.Join(root, file) }))))
	for _, want := range []string{
		`"version":"2.1.0"`,
		`{"uri":"my%20services/shop/Makefile"},"region":{"startLine":1}`,
		`"ruleId":"distinct-ports","ruleIndex":1,"level":"error"`,
		`{"uri":"my%20services/shop/resgen.yaml"},"region":{"startLine":30,"startColumn":3}`,
		`"region":{"startLine":29,"startColumn":3}},"message":{"text":"process.port"}`,
		`"suppressions":[{"kind":"inSource","justification":"local"`,
	} {
		if !strings.Contains(encoded, want) {
			t.Errorf("want %s in %s", want, encoded)
		}
	}
}
