package profile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

func project(t *testing.T, text string) *spec.Spec {
	t.Helper()
	s, problems := manifest.ParsePartial("resgen.yaml", []byte(text))
	if problems = append(problems, s.Validate()...); len(problems) > 0 {
		t.Fatal(problems)
	}
	return s
}

func parsed(t *testing.T, text string) *Profile {
	t.Helper()
	p, problems := Parse("team.yaml", []byte(text))
	if len(problems) > 0 {
		t.Fatalf("%v\nin:\n%s", problems, text)
	}
	return p
}

func exported(t *testing.T, e Export) (text, notes string) {
	t.Helper()
	data, list, err := e.Write()
	if err != nil {
		t.Fatal(err)
	}
	return string(data), strings.Join(list, "\n")
}

func fill(t *testing.T, s *spec.Spec, p *Profile) {
	t.Helper()
	if err := s.Fill(spec.Sources{Profile: p}); err != nil {
		t.Fatal(err)
	}
}

// The golden manifests hold every kind of component between them, some with several components of one kind.
func TestAProjectIsRebuiltFromItsOwnProfile(t *testing.T) {
	golden, _ := filepath.Glob("../../golden/cases/testdata/manifests/*.yaml")
	examples, _ := filepath.Glob("../../docs/examples/*.yaml")
	if len(golden) == 0 || len(examples) == 0 {
		t.Fatal("found no manifests")
	}
	for _, file := range append(golden, examples...) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			original := project(t, string(data))
			text, _ := exported(t, Export{Project: original, Manifest: data})
			p, rebuilt := parsed(t, text), original.Clone()
			for _, c := range rebuilt.All() {
				if departures, lack := p.Departures(c), p.Lacks(c); len(departures) > 0 || lack != "" {
					t.Errorf("%s departs from its own profile: %v %s", c, departures, lack)
				}
				if _, covered := kindOf(c); covered {
					for _, s := range shareableSettings(c) {
						c.Unset(s.Key)
					}
				}
			}
			fill(t, rebuilt, p)
			for i, c := range original.All() {
				for _, s := range shareableSettings(c) {
					if got := rebuilt.All()[i].Text(s.Key); !sameValue(s, got, c.Text(s.Key)) {
						t.Errorf("%s is %q, want %q", c.Path(s.Key), got, c.Text(s.Key))
					}
				}
			}
		})
	}
}

const disagreeing = `name: shop
clients:
  payments:
    kind: http
    attempt-timeout: 1s # p99 of 1,000 samples
    breaker-open: 1m
    max-wait: 50ms
    max-concurrent: env
    quota-rate: 100/s
    slow-latency: 300ms
  tax: {kind: http, attempt-timeout: 1000ms, breaker-open: 60s, max-wait: 50ms, max-concurrent: env}
  search:
    kind: http
    fallback: custom
    attempt-timeout: 200ms   #   their SLA
    breaker-open: 60s
    max-concurrent: env
    fallback-timeout: 1s
environments:
  prod: {clients: {payments: {attempt-timeout: 2s}}}
`

func TestDisagreementIsWrittenOutAndReported(t *testing.T) {
	s := project(t, disagreeing)
	text, notes := exported(t, Export{Project: s, Manifest: []byte(strings.ReplaceAll(disagreeing, "\n", "\r\n"))})
	want := `
clients:
  http: # from payments, tax; made for slow-latency 300ms
    attempt-timeout: 1s # p99 of 1,000 samples
    breaker-open: 1m
    max-concurrent: env
    max-wait: 50ms
    fallback-timeout: 1s # from search
  http/search: # where search differs
    attempt-timeout: 200ms # their SLA
    max-wait: none
`
	if !strings.HasSuffix(text, "version: 1\n"+want) {
		t.Errorf("got:\n%s\nwant it to end in:%s", text, want)
	}
	for _, part := range []string{"attempt-timeout (200ms, not 1s), max-wait (none, not 50ms)", "--from search", "dependency: slow-latency, quota-rate", "overrides of prod"} {
		if !strings.Contains(notes, part) {
			t.Errorf("no %q in the notes:\n%s", part, notes)
		}
	}

	text, _ = exported(t, Export{Project: s, Models: []*spec.Component{s.Find("search")}})
	if !strings.Contains(text, "  http: # from search\n    attempt-timeout: 200ms\n") || !strings.Contains(text, "  http/payments:") {
		t.Errorf("with search as the model:\n%s", text)
	}
	if _, _, err := (Export{Project: s, Models: []*spec.Component{s.Find("search"), s.Find("payments")}}).Write(); err == nil {
		t.Error("two models of one kind were accepted")
	}
}

func TestExportingOverAProfileKeepsItsSources(t *testing.T) {
	old := parsed(t, "version: 1\nprocess:\n  check-timeout: 1s # the probe's timeout\n")
	s := project(t, "name: billing\nkind: worker\n")
	fill(t, s, old)
	data := manifest.Write(s)
	text, _ := exported(t, Export{Project: project(t, string(data)), Manifest: data, Replaces: old})
	if !strings.Contains(text, "check-timeout: 1s # the probe's timeout\n") {
		t.Errorf("the source is lost:\n%s", text)
	}
}

func TestAComponentWhoseKindChangesLosesTheOldKindsNumbers(t *testing.T) {
	p := parsed(t, `version: 1
clients:
  http: {breaker-open: 1m, attempt-timeout: 1s, max-wait: 1s}
  postgres: {breaker-open: 2s}
publishers:
  direct: {total-timeout: 9s}
  outbox: {total-timeout: 2s}
`)
	s := project(t, "clients:\n  db: {kind: http}\npublishers:\n  sent:\n")
	fill(t, s, p)
	db, sent := s.Find("db"), s.Find("sent")
	if db.Text(setting.KeyBreakerOpen) != "1m" || sent.Text(setting.KeyTotalTimeout) != "9s" {
		t.Fatalf("before the change:\n%s", manifest.Write(s))
	}
	db.Set(setting.KeyKind, spec.Value{Text: "postgres"})
	sent.Set(setting.KeyOutbox, spec.Value{Text: "db"})
	fill(t, s, p)
	if !slices.Equal(db.GivenKeys(), []string{setting.KeyKind, setting.KeyBreakerOpen}) || db.Text(setting.KeyBreakerOpen) != "2s" ||
		sent.Text(setting.KeyTotalTimeout) != "2s" {
		t.Errorf("after the change:\n%s", manifest.Write(s))
	}
}

func TestOtherSpellingsOfAProfileMeanTheSame(t *testing.T) {
	const plain = "version: 1\nclients:\n  http:\n    max-retries: 3\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"byte order mark": "\ufeff" + plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          utf16,
		"no last newline": strings.TrimSpace(plain),
		"capitals":        "Version: 1\nClients:\n  HTTP:\n    Max_Retries: '3'\n",
		"JSON":            "{\"version\": 1,\n\"clients\": {\n\"http\": {\n\"maxRetries\": 3}}}",
		"merge key":       "---\nversion: 1\nx-usual: &usual\n  max-retries: 3\nclients:\n  http:\n    <<: *usual\n",
		"name":            "version: 1\nclients:\n  http / Tax_Office:\n    max-retries: 3\n",
	} {
		s := project(t, "clients:\n  tax-office: {kind: http}\n")
		fill(t, s, parsed(t, text))
		if got, _ := s.Find("tax-office").Given(setting.KeyMaxRetries); got.Text != "3" || got.Note != "profile team.yaml:4" {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestMistakesAreReportedAtTheirLine(t *testing.T) {
	const http = "version: 1\nclients:\n  http:\n    "
	for text, want := range map[string]string{
		"":                                    "team.yaml: version: is missing",
		"version: 2\nnew-section: {}\n":       "team.yaml:1: version: 2 is from a newer resgen",
		"version: one\n":                      `team.yaml:1: version: "one" is not a version of the profile's format`,
		"```yaml\nversion: 1\n```":            "team.yaml:1: this line is a Markdown code fence",
		"version:\u00a01\n":                   "team.yaml:1: this line has a no-break space",
		"- 1\n":                               "team.yaml:1: holds a list, not a profile",
		"version: 1\nmodule: orders\n":        "team.yaml: is a project's manifest",
		"version: 1\nclient:\n":               `team.yaml:2: client: is not a section of a profile; did you mean "clients"?`,
		"version: 1\nclients:\n  htp:\n":      `team.yaml:3: clients.htp: is not a kind of client; did you mean "http"?`,
		"version: 1\nclients:\n  http/:\n":    "team.yaml:3: clients.http/: ",
		"version: 1\nsagas:\n  lease: 1s\n":   "team.yaml:3: sagas.lease: is a setting, where a kind belongs; indent it under one of: default",
		http + "jitter: 0.1\n  HTTP:\n":       "team.yaml:5: clients.HTTP: is given above in another spelling",
		http + "jitter: 0.1\n    jitter: 0.2": "team.yaml:5: clients.http.jitter: is given on line 4 too",
		http + "max-retrys: 1":                `team.yaml:4: clients.http.max-retrys: is not a setting; did you mean "max-retries"?`,
		http + "attempt-timeout: 5":           "team.yaml:4: clients.http.attempt-timeout: ",
		http + "attempt-timeout:":             "team.yaml:4: clients.http.attempt-timeout: is empty",
		http + "attempt-timeout: none":        "team.yaml:4: clients.http.attempt-timeout: is needed",
		http + "slow-latency: 1s":             "team.yaml:4: clients.http.slow-latency: is a fact about one client",
		http + "kind: http":                   "team.yaml:4: clients.http.kind: is already given by the key",
		http + "auth: bearer":                 "team.yaml:4: clients.http.auth: is not a number",
		http + "token: abc":                   "team.yaml:4: clients.http.token: belongs to the deployment",
		http + "quota-rate: 1/s":              "team.yaml:4: clients.http.quota-rate: is a fact about one client",
		"version: 1\nclients:\n\thttp:\n":     "team.yaml:3: this line is indented with a tab",
		"version: 1\nclients:\n  postgres: {max-response-size: 1MiB}": "team.yaml:3: clients.postgres.max-response-size: doesn't apply to a client of kind postgres",
		"version: 1\ndeploy:\n  kubernetes: {replicas: env}":          "team.yaml:3: deploy.kubernetes.replicas: is not a variable",
	} {
		if p, problems := Parse("team.yaml", []byte(text)); p != nil || len(problems) != 1 || !strings.HasPrefix(problems.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, problems, want)
		}
	}
}

// A number that a kind gains must either be accepted in a profile or be declared a fact.
func TestAProfileCanHoldEveryNumberThatIsAskedFor(t *testing.T) {
	for _, section := range sections() {
		for _, s := range section.AllSettings() {
			if !s.Type.IsNumber() || s.Optional || s.Place == catalog.Environment {
				continue
			}
			if !slices.ContainsFunc(kindNames(section), func(name string) bool {
				k := kind{section, name}
				_, err := settingOf(k, k.settings(), s.Key)
				return err == nil
			}) {
				t.Errorf("no kind under %s can hold %s", section.Key, s.Key)
			}
		}
	}
}
