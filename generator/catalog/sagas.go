package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// Sagas are steps with compensations.
var Sagas = &Section{
	Key: budget.Sagas, Noun: "saga", Summary: "a series of steps that is completed or compensated, even after a crash", Role: true,
	Kinds: []*Kind{{Code: Code{Package: "saga", TestKit: "saga/sagatest", Stub: "worker/stubs/saga.go.tmpl"}}},
	Settings: slices.Concat(sagaSettings,
		leaseSettings("saga", "the most attempts at a step before compensating, or at a compensation before the saga waits for an operator")),
}

var sagaSettings = []*Setting{
	slowLatency, peakRate, sagaAge,
	{
		Key: setting.KeySteps, Type: setting.Text, Place: Structure, List: true, Check: checkSteps,
		Help: "the steps' names in order, with commas between", Advice: "put last the one that is hardest to undo",
	},
	{
		Key: setting.KeyRetiredSteps, Type: setting.Text, Place: Structure, Optional: true, List: true, Check: checkSteps,
		Help: "former steps, which sagas that are under way may still need",
	},
	linkTo(storeLink, setting.KeyStore, "the database that records each saga's progress"),
	{
		Key: setting.KeyConcurrency, Type: setting.Count, Group: Handling,
		Help: "how many sagas one process works on at once", Advice: "what the steps' dependencies can take, divided by your replicas",
	},
	{
		Key: setting.KeyStepTimeout, Type: setting.Duration, Group: Handling,
		Help: "the deadline of one attempt at a step or compensation", Advice: "above the slowest healthy step, with every call that it makes",
	},
	{
		Key: setting.KeyPollInterval, Type: setting.Duration, Group: Handling,
		Help: "how often an idle process looks for sagas that are due", Advice: "the delay that you can accept; each poll is one statement",
	},
	{
		Key: setting.KeyRetention, Type: setting.Duration, Group: Duplicates,
		Help: "how long a saga that has ended is remembered", Advice: "longer than a duplicate start can be delayed, or the saga would run again",
	},
	sweepInterval("records"),
	sweepBatch("records"),
}

// StepNames splits a valid list of steps, and returns the names in kebab case, which is how they are stored.
func StepNames(list string) []string {
	var steps []string
	for step := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(step) != "" {
			steps = append(steps, names.Kebab(step))
		}
	}
	return steps
}

func checkSteps(list string) error {
	seen := map[string]string{}
	for step := range strings.SplitSeq(list, ",") {
		step = strings.TrimSpace(step)
		if step == "" {
			continue
		}
		if strings.ContainsAny(step, " \t") {
			return fmt.Errorf("%q has a space; put commas between steps, and hyphens between the words of one", step)
		}
		// A step isn't a Go package, so it may have a name such as "main" or "go". The suffix keeps CheckComponent from
		// rejecting those.
		if names.CheckComponent(step+"-step", "step") != nil {
			return fmt.Errorf("%q can't name a step; use a short name that starts with a letter, with ASCII letters, digits and single hyphens", step)
		}
		if other, taken := seen[names.Package(step)]; taken {
			return fmt.Errorf("%q and %q are the same step; give each a name of its own", other, step)
		}
		seen[names.Package(step)] = step
	}
	if len(seen) == 0 {
		return errors.New("names no step; write them in order, as reserve,charge,ship")
	}
	return nil
}
