package check

import (
	"regexp"
	"strings"
	"testing"

	"github.com/resgen/resgen/generator/spec"
)

func TestABurstsRemedyPassesEveryRule(t *testing.T) {
	command := regexp.MustCompile("`resgen set ([^`]+)`")
	for _, changes := range []string{
		"process.max-in-flight=256",
		"process.max-in-flight=256 clients.db.slow-latency=20ms clients.payments.slow-latency=800ms",
		"process.max-in-flight=256 clients.db.slow-latency=200ms clients.db.max-wait=10ms",
		"process.max-in-flight=256 clients.payments.total-timeout=12750ms process.request-timeout=13751ms", // no room for a wait
		"process.max-in-flight=256 clients.payments.rate-limit=1/s policy=waf",
	} {
		remedies := ""
		for _, f := range checked(changed(t, changes), Options{}).Findings {
			if match := command.FindStringSubmatch(f.Message); match != nil && f.Rule == burstRefused {
				remedies += " " + match[1]
			}
		}
		if r := checked(changed(t, changes+remedies), Options{}).WithoutOptionalChecks(); remedies == "" || r.Count(Error)+r.Count(Warning) > 0 {
			t.Errorf("%s, and then%s:\n%s", changes, remedies, r.Text())
		}
	}
}

func TestABurstIsReportedOnceAndItsRemedyFitsEveryEnvironment(t *testing.T) {
	s := changed(t, "process.max-in-flight=17")
	if err := s.Override("environments.prod.clients.db.attempt-timeout", spec.Value{Text: "1500ms"}); err != nil {
		t.Fatal(err)
	}
	const want = "`resgen set clients.db.max-wait=1s environments.prod.clients.db.total-timeout=2.5s`"
	if r := checked(s, Options{}).WithoutOptionalChecks(); len(r.Findings) != 1 || !strings.Contains(r.Text(), want) {
		t.Errorf("want only %s; got\n%s", want, r.Text())
	}
}
