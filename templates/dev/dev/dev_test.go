package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/envconfig"
	"github.com/resgen/resgen/templates/base/setting"
	"github.com/resgen/resgen/templates/service/httpserver"
	"github.com/resgen/resgen/templates/service/service"
	"github.com/resgen/resgen/templates/testkit/servicetest"
)

type vars = map[string]string

func folder(t *testing.T, files vars) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func wantSaid(t *testing.T, got string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, got)
		}
	}
}

func TestLayers(t *testing.T) {
	got, err := readLayers(folder(t, vars{
		sharedFile: "\ufeffA=shared\r\n# note\r\nB=shared\r\nC=shared\r\nBLANK=\r\nD=shared",
		localFile:  "\ufeffexport B = local # why\r\nC=local\nA=\n",
	}), vars{"C": "real", "B": "", "D": " "})
	if want := (vars{"A": "shared", "B": "local", "C": "real", "D": "shared", "DRAIN_DELAY": "0s", "LOG_LEVEL": "debug"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyTheDeveloperBringsBackTheDrainDelay(t *testing.T) {
	for local, want := range (vars{"": "0s", "DRAIN_DELAY=2s": "2s"}) {
		if got, err := readLayers(folder(t, vars{sharedFile: "DRAIN_DELAY=5s", localFile: local}), nil); err != nil || got["DRAIN_DELAY"] != want {
			t.Errorf("with %q in .env, got %q, %v", local, got, err)
		}
	}
}

func TestTheLogIsReadable(t *testing.T) {
	const start = `{"time":"2030-01-02T03:04:05.678+01:00","level":"INFO","msg":"it \"works\"","service":"shop"`
	for line, want := range (vars{
		start + `,"z":"a","n":12345678901234567890,"why":"two words","none":"","group":{"a":[1]}}`: `03:04:05 INFO  it "works"  z=a n=12345678901234567890 why="two words" none="" group={"a":[1]}` + "\n",
		start + `,"key":"a\nb\u001b[2J"}`: `03:04:05 INFO  it "works"  key="a\nb\u001b[2J"` + "\n",
		start + `,"stack":"one\n\ttwo"}`:  "03:04:05 INFO  it \"works\" \none\n\ttwo\n",
		start + `,"cut`:                   start + `,"cut`,
	}) {
		if got := string(formatForTerminal([]byte(line))); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestUnreadableFilesGiveALineAndNoSecret(t *testing.T) {
	for text, want := range (vars{
		"A=1\nnot a pair!\nB=hunter2\n": ".env:2:",
		"A='x\ny'\nB=\"hunter2\n":       ".env:3:",
		"A=1\nhunter2":                  ".env:2:",
		"\xff\xfeA\x00=\x001\x00":       "UTF-8",
	}) {
		_, err := readLayers(folder(t, vars{sharedFile: "", localFile: text}), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
	_, err := readLayers(t.TempDir(), nil)
	wantSaid(t, fmt.Sprint(err), "top folder")
}

func TestADollarSignIsKeptOrRefused(t *testing.T) {
	for text, want := range (vars{
		`V='xy$7Qz19'`: "xy$7Qz19", `V=xy\$7Qz19`: "xy$7Qz19", `V=xy$z`: "xy$z", `V=xy$`: "xy$",
		`V=${HOST}:1`: "db:1", `V="$HOST/x"`: "db/x",
		`V=xy$7Qz19`: "", `V="xy$7Qz19"`: "", `V=xy${SECRET}`: "", `V=xy$(Q)`: "", "V=xy$LATER\nLATER=1": "", `V=$HOST$7Q`: "",
	}) {
		got, err := readLayers(folder(t, vars{sharedFile: "", localFile: "\ufeffHOST=db\r\n" + text + "\r\nLAST=1"}), nil)
		switch {
		case want != "" && (err != nil || got["V"] != want):
			t.Errorf("%s: got %q, %v", text, got["V"], err)
		case want == "":
			wantSaid(t, fmt.Sprint(err), ".env:2:", "single quotes")
			if strings.Contains(fmt.Sprint(err), "xy") {
				t.Errorf("the error quotes the value: %v", err)
			}
		}
	}
}

func TestKeptValuesReadBack(t *testing.T) {
	for _, value := range []string{"2s", "007", "pa$SWORD", "a #b", `it's $HOME`, `"quoted"`, `back\slash\n`} {
		path := filepath.Join(folder(t, vars{localFile: "# mine\r\nV=\r\nOTHER=1"}), localFile)
		if err := saveValue(path, "V", value); err != nil {
			t.Fatalf("%q: %v", value, err)
		}
		if got, err := ReadEnvFile(path); err != nil || !maps.Equal(got, vars{"V": value, "OTHER": "1"}) {
			t.Errorf("%q: got %q, %v", value, got, err)
		}
	}
}

func client(name string, variables ...envconfig.Variable) envconfig.Component {
	prefix := strings.ToUpper(name) + "_"
	return envconfig.Component{
		Section: budget.Clients, Name: name, Prefix: prefix, Into: new(struct{}),
		Variables: append(variables, envconfig.Variable{Name: prefix + "URL", Key: "url", Type: setting.Secret}),
	}
}

func TestAsking(t *testing.T) {
	for name, c := range map[string]struct {
		terminal io.Reader
		code     int
		kept     string
		said     []string
	}{
		"no terminal": {nil, 2, "", []string{"PAY_ATTEMPT_TIMEOUT: a duration", "One try.", "PAY_MAX_RETRIES: a whole"}},
		"cancelled":   {strings.NewReader("1s\n"), 130, "PAY_ATTEMPT_TIMEOUT=1s\n", []string{"cancelled"}},
		"answered": {
			strings.NewReader("\n5\n9s\n1 s\r\n1\n10ms\n"), 0, "PAY_ATTEMPT_TIMEOUT=1s\nPAY_MAX_RETRIES=1\nPAY_BACKOFF_BASE=10ms\n",
			[]string{"is empty", "has no unit", "PAY_TOTAL_TIMEOUT (5s)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			s := session{
				dir: folder(t, vars{sharedFile: "PAY_TOTAL_TIMEOUT=5s\nPAY_ATTEMPT_TIMEOUT=\n"}), terminal: c.terminal, out: &out,
				process: func([]string, vars, service.Build) int { return 0 },
				Project: Project{Fakes: []Fake{{Variable: "PAY_URL"}}, Settings: []envconfig.Component{client("pay",
					envconfig.Variable{Name: "PAY_ATTEMPT_TIMEOUT", Key: "attempt-timeout", Type: setting.Duration, Help: "One try."},
					envconfig.Variable{Name: "PAY_TOTAL_TIMEOUT", Key: "total-timeout", Type: setting.Duration},
					envconfig.Variable{Name: "PAY_BACKOFF_BASE", Key: "backoff-base", Type: setting.Duration, NeededWhen: "max-retries"},
					envconfig.Variable{Name: "PAY_MAX_RETRIES", Key: "max-retries", Type: setting.CountOrZero},
				)}},
			}
			code := s.run(nil)
			if kept, _ := os.ReadFile(filepath.Join(s.dir, localFile)); code != c.code || string(kept) != c.kept || strings.Contains(out.String(), "PAY_URL") {
				t.Errorf("exit %d, kept %q, said:\n%s", code, kept, &out)
			}
			wantSaid(t, out.String(), c.said...)
		})
	}
}

// shop is a project with one fake, one real dependency, an API, a consumer and a command.
type shop struct {
	session
	said    servicetest.Output
	signals chan os.Signal
	events  []string
	sent    chan string
}

func newShop(t *testing.T) *shop {
	s := &shop{signals: make(chan os.Signal, 1), sent: make(chan string, 1)}
	note := func(event string) { s.events = append(s.events, event) }
	start := func(dir string) (string, func(), error) {
		_, err := os.Stat(dir)
		return "fake", func() { note("fake stopped") }, err
	}
	s.dir, s.out = folder(t, vars{sharedFile: "DB_URL=\n", localFile: "PAY_URL=https://u:hunter2@pay.test\n"}), &s.said
	s.environ = vars{"HOST": "0.0.0.0"}
	s.process = service.Process{Stdout: io.Discard, Stderr: &s.said, Signals: s.signals, Listen: net.Listen}.Main
	s.Settings = []envconfig.Component{client("db"), client("pay")}
	s.Fakes = []Fake{
		{Component: "db", Variable: "DB_URL", Label: "a file", Start: start},
		{Component: "pay", Variable: "PAY_URL", Label: "an echo", Start: start},
	}
	s.Build = func(environ vars) (*service.Service, []Input, error) {
		note(environ["HOST"] + " " + environ["DB_URL"])
		svc := service.New("shop", servicetest.Settings())
		httpserver.Attach(svc, http.NotFoundHandler())
		svc.AddComponent("last", service.Component{Stop: func(context.Context) error { note("drained"); return nil }})
		svc.AddCommand("say", "", func(_ context.Context, args []string, _ io.Writer) error { note(args[0]); return nil })
		return svc, []Input{{
			Name: "placed", Hint: `{"it's":"$(x)"}`, Headers: vars{"order-id": "1"},
			Send: func(_ context.Context, id string, headers vars, body []byte) error {
				s.sent <- fmt.Sprintf("%s %v %s", id, headers, body)
				return nil
			},
		}}, nil
	}
	return s
}

func TestOnlyACollectorsAddressMakesTelemetryReal(t *testing.T) {
	for key, listed := range map[string]bool{"admin-token": false, "otlp-url": true} {
		s := newShop(t)
		s.Fakes, s.Settings = nil, []envconfig.Component{{Variables: []envconfig.Variable{{Name: "GIVEN", Key: key, Type: setting.Secret}}}}
		if err := s.startFakes(vars{"GIVEN": "value"}, nil); err != nil {
			t.Fatal(err)
		}
		if said := s.said.String(); strings.Contains(said, "telemetry  REAL") != listed {
			t.Errorf("with %s set, it said %q", key, said)
		}
	}
}

func TestARun(t *testing.T) {
	s, exit := newShop(t), make(chan int, 1)
	go func() { exit <- s.run(nil) }()
	servicetest.Eventually(t, "the first steps", func() bool { return strings.Contains(s.said.String(), "Ctrl-C") })
	said := s.said.String()
	wantSaid(t, said, "db   FAKE  a file (set DB_URL for the real one)", "pay  REAL  at PAY_URL", "curl -i http://127.0.0.1:",
		`/placed -H 'Message-Id: first' -H 'Message-Header: order-id=1' --data-raw '{"it'"'"'s":"$(x)"}'`)
	if strings.Contains(said, "hunter2") {
		t.Errorf("leaked: %s", said)
	}

	inbox := regexp.MustCompile(`(http://\S+)/placed`).FindStringSubmatch(said)[1]
	post := func(path, site string) int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, inbox+path, strings.NewReader("body"))
		request.Header = http.Header{idHeader: {"m1"}, pairHeader: {"order-id=a=b"}, "Sec-Fetch-Site": {site}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		return response.StatusCode
	}
	if got := []int{post("/other", ""), post("/placed", "cross-site"), post("/placed", "")}; !slices.Equal(got, []int{404, 403, 202}) {
		t.Errorf("got %v", got)
	}
	if got := servicetest.Receive(t, "the message", s.sent); got != "m1 map[order-id:a=b] body" {
		t.Errorf("sent %q", got)
	}

	s.signals <- syscall.SIGINT
	if code := servicetest.Receive(t, "the exit", exit); code != 0 || !slices.Equal(s.events, []string{"127.0.0.1 fake", "drained", "fake stopped"}) {
		t.Errorf("exit %d after %q", code, s.events)
	}
}

func TestCommandsPassThrough(t *testing.T) {
	s := newShop(t)
	if code := s.run([]string{"say", "hello"}); code != 0 || !slices.Equal(s.events[1:], []string{"hello", "drained", "fake stopped"}) {
		t.Errorf("exit %d after %q", code, s.events)
	}
}

func TestAFakeThatFailsStopsTheOthers(t *testing.T) {
	s := newShop(t)
	s.Fakes = append(s.Fakes, Fake{
		Component: "mq", Variable: "MQ_URL", Start: func(string) (string, func(), error) { return "", nil, errors.New("locked") },
	})
	if code := s.run(nil); code != service.ExitRefused || !slices.Equal(s.events, []string{"fake stopped"}) {
		t.Errorf("exit %d after %q", code, s.events)
	}
	wantSaid(t, s.said.String(), "fake for mq: locked", "MQ_URL")
}

func TestOnlyARealDependencyNeedsItsCredential(t *testing.T) {
	s := newShop(t)
	for i, name := range []string{"DB_TOKEN", "PAY_TOKEN"} {
		s.Fakes[i] = s.Fakes[i].WithCredential(name)
		token := s.Settings[i].Variables[slices.IndexFunc(s.Settings[i].Variables, func(v envconfig.Variable) bool { return v.Type == setting.Secret })]
		token.Name, token.Key = name, "token"
		s.Settings[i].Variables = append(s.Settings[i].Variables, token)
	}
	environ := vars{"PAY_URL": "https://pay.test"}
	var missing []string
	for _, v := range s.missing(environ) {
		missing = append(missing, v.Name)
	}
	if slices.Contains(missing, "DB_TOKEN") || !slices.Contains(missing, "PAY_TOKEN") {
		t.Errorf("it would ask for %q", missing)
	}
	if err := s.startFakes(environ, make(chan func(), len(s.Fakes))); err != nil || environ["DB_TOKEN"] == "" || environ["PAY_TOKEN"] != "" {
		t.Errorf("got %q, %v", environ, err)
	}
}
