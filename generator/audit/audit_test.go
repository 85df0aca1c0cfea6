package audit

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/gosource"
	"github.com/resgen/resgen/generator/spec"
)

func treeOf(archive string) fstest.MapFS {
	tree := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		tree[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	return tree
}

func TestNumbersAreListedWithTheirLines(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/numbers.txtar")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, file := range archive.Files {
		for i, line := range strings.Split(string(file.Data), "\n") {
			if mark := regexp.MustCompile(`(//|#) want (.*)`).FindStringSubmatch(line); mark != nil {
				want = append(want, fmt.Sprintf("%s:%d %s", file.Name, i+1, mark[2]))
			}
		}
	}
	for _, newline := range []string{"\n", "\r\n"} {
		tree := treeOf(string(txtar.Format(archive)))
		for _, file := range tree {
			file.Data = []byte(strings.ReplaceAll(string(file.Data), "\n", newline))
		}
		missed := slices.Clone(want)
		numbers, skipped := Numbers(gosource.Load(tree))
		if !slices.Equal(skipped, []string{"deploy/app.yaml"}) {
			t.Errorf("skipped %q; want only the file that starts with a template", skipped)
		}
		for _, n := range numbers {
			got := fmt.Sprint(n.where(), " ", n.Kind, " ", n.Value, " ", n.Source)
			if i := slices.Index(missed, got); i >= 0 {
				missed = slices.Delete(missed, i, i+1)
			} else {
				t.Errorf("unwanted: %s (%s)", got, n.Name)
			}
		}
		if len(missed) > 0 {
			t.Errorf("missed with %q:\n%s", newline, strings.Join(missed, "\n"))
		}
	}
}

const shop = `
-- go.mod --
module example.com/shop
-- a.go --
package shop
import ("net/http"; "time")
const upstreamTimeout = 9 * time.Second
const defaultTimeout = 8 * time.Second
var client = &http.Client{Timeout: 7 * time.Second}
const paymentsTimeout = 2 * time.Second
const dbTimeout = 500 * time.Millisecond
const maxAttempts = 4
const consumerMaxRetries = 5
const pollTimeout = 30
-- examples/a.go --
package examples
import "time"
const paymentsTimeout = time.Hour
`

func question(t *testing.T, section *catalog.Section, nameAndKind, key string) spec.Question {
	t.Helper()
	name, kind, _ := strings.Cut(nameAndKind, ":")
	c, err := spec.New().Add(section, name, spec.Origin{})
	if err != nil {
		t.Fatal(err)
	}
	c.Set(section.KindKey, spec.Value{Text: kind})
	return spec.Question{Component: c, Setting: c.Setting(key)}
}

func TestOffersSuitTheComponent(t *testing.T) {
	offers := Offers(treeOf(shop))
	for _, c := range []struct {
		section              *catalog.Section
		component, key, want string
	}{
		{catalog.Clients, "payments:http", "attempt-timeout", "2s from paymentsTimeout at a.go:6; 7s from http.Client.Timeout at a.go:5; 8s from defaultTimeout at a.go:4"},
		{catalog.Clients, "ledger:postgres", "attempt-timeout", "500ms from dbTimeout at a.go:7; 8s from defaultTimeout at a.go:4"},
		{catalog.Clients, "payments:http", "max-retries", "3 from maxAttempts at a.go:8, less the first attempt"},
		{catalog.Consumers, "placed:natural", "max-deliveries", "6 from consumerMaxRetries at a.go:9, plus the first attempt"},
		{catalog.Consumers, "placed:natural", "handler-timeout", ""},
	} {
		var got []string
		for _, offer := range offers(question(t, c.section, c.component, c.key)) {
			got = append(got, offer.Value+" "+offer.Source)
			if offer.Library {
				t.Errorf("--library-defaults would apply %v", offer)
			}
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s %s: got %q", c.component, c.key, got)
		}
	}
}

func TestTheModuleIsReadOnlyForAQuestionThatItCanAnswer(t *testing.T) {
	var unreadable fs.FS // any use panics
	if offers := Offers(unreadable)(question(t, catalog.Clients, "payments:http", "jitter")); offers != nil {
		t.Errorf("got %v", offers)
	}
}

func TestEveryAnswerIsForASetting(t *testing.T) {
	for _, answer := range kindsBySetting {
		if !slices.ContainsFunc(answer.section.AllSettings(), func(s *catalog.Setting) bool { return s.Key == answer.key && s.Type.IsNumber() }) {
			t.Errorf("%s has no number %s", answer.section.Key, answer.key)
		}
	}
}

func TestAFileNameCannotActOnTheTerminal(t *testing.T) {
	source := "package p\nimport \"net/http\"\nconst maxRetries = 2\nvar _, _ = http.Get(\"\")\n"
	report := Run(fstest.MapFS{"a\x1b[2J.go": {Data: []byte(source)}}, ".")
	if text := report.Text(); len(report.Findings) != 1 || len(report.Numbers) != 1 || strings.Contains(text, "\x1b") {
		t.Errorf("got %q", text)
	}
}
