package main

import (
	"os"
	"testing"

	"github.com/resgen/resgen/generator/manifest"
)

// FuzzAssignment checks that a --set is either refused, or still says the same once the manifest is read again.
func FuzzAssignment(f *testing.F) {
	original, err := os.ReadFile("../../docs/examples/orders.yaml")
	if err != nil {
		f.Fatal(err)
	}
	base, problems := manifest.Parse("orders.yaml", original)
	if len(problems) > 0 {
		f.Fatal(problems)
	}
	for _, seed := range []string{
		"clients.payments.max_retries=2", "process.max-request-size=1.5 MiB", "policy=WAF", "name=null", "module=a.b/c", "=", "..=",
		"consumers.order-placed.key=header:#*&", "consumers.order-placed.key=json:a.0", "consumers.order-placed.queue=a:b",
		"consumers.order-placed.store=other:sqlite", "clients.payments.rate-limit=5/s", "PAYMENTS_JITTER=0.1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, assignment string) {
		s := base.Clone()
		if len(assign(s, "--set ", assignment)) > 0 || len(s.Validate()) > 0 {
			return
		}
		_, _ = s.Budget() // the rules must not panic on it
		text, err := manifest.Update(original, s)
		if err != nil {
			t.Fatalf("%q: %v", assignment, err)
		}
		again, problems := manifest.Parse("orders.yaml", text)
		if problems = append(problems, again.Validate()...); len(problems) > 0 {
			t.Fatalf("%q gave a manifest that is refused: %v", assignment, problems)
		}
		for _, c := range s.All() {
			for _, key := range c.GivenKeys() {
				if got := again.Counterpart(c).Text(key); got != c.Text(key) {
					t.Errorf("%q: %s came back as %q, not %q", assignment, c.Path(key), got, c.Text(key))
				}
			}
		}
	})
}
