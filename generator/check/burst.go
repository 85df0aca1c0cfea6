package check

import (
	"fmt"
	"strings"

	"github.com/resgen/resgen/generator/fit"
	"github.com/resgen/resgen/templates/base/budget"
)

// withBurstRemedies gives each refused burst the command that lets calls queue, fitted to the other rules.
// Each command is fitted after those before it, so that they can all be run.
func (a *auditor) withBurstRemedies(findings []budget.Finding) []budget.Finding {
	const mostFitted = 10 // each is a search over the whole manifest
	if a.spec != a.manifest {
		return findings // `resgen set` changes the manifest, whose values these aren't
	}
	s, fitted := a.spec.Clone(), 0
	for i, f := range findings {
		if f.Rule != burstRefused || fitted == mostFitted || s.IsWaived(f) {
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
