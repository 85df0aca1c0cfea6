package check

import (
	"fmt"
	"strings"

	"github.com/resgen/resgen/generator/fit"
	"github.com/resgen/resgen/templates/base/budget"
)

// withBurstRemedies adds a suggested `resgen set` command to each burst-within-bulkhead finding, which says that a client's bulkhead would
// reject a burst that the server admits. The command lets calls queue, with values that pass the other validation rules. Each command
// assumes that the earlier ones have been run, so the user can run them all.
func (ch *checker) withBurstRemedies(findings []budget.Finding) []budget.Finding {
	const maxFitted = 10 // each is a search over the whole manifest
	if ch.spec != ch.manifest {
		return findings // these values come from env files, and `resgen set` changes only the manifest
	}
	s, fitted := ch.spec.Clone(), 0
	for i, f := range findings {
		if f.Rule != burstRefused || fitted == maxFitted || s.IsWaived(f) {
			continue
		}
		fitted++
		trial := s.Clone()
		changes := fit.WithWait(s, s.Component(f.Settings[0]))
		fit.Apply(trial, changes)
		if overrides, conflict := fit.Everywhere(s, trial); changes != nil && conflict == nil {
			fit.Apply(trial, overrides) // an environment that inherits the wait may need a longer deadline of its own
			s, changes = trial, append(changes, overrides...)
			findings[i].Remedy = fmt.Sprintf("let calls queue with `resgen set %s`, or mark it background if no request calls it",
				strings.Join(fit.Assignments(changes, ""), " "))
		}
	}
	return findings
}
