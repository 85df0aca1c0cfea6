package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/fit"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// These are the initial placeholder values. Together they pass the validation rules, and only generated tests read them.
var (
	placeholderByType = map[setting.Type]string{
		setting.Duration: "1s", setting.DurationOrZero: "0s", setting.Count: "5", setting.CountOrZero: "0",
		setting.Size: "1MiB", setting.Fraction: "0.25", setting.Port: "8080", setting.PerPeriod: "1000/s",
	}
	placeholderByKey = map[string]string{
		setting.KeyAttemptTimeout: "3s", setting.KeyTotalTimeout: "5s", setting.KeyTimeout: "5s", setting.KeyRequestTimeout: "10s", setting.KeyHandlerTimeout: "10s",
		setting.KeyStepTimeout: "10s", setting.KeyRunTimeout: "10s", setting.KeyShutdownGrace: "15s", setting.KeyKillDeadline: "1m", setting.KeyLease: "1m",
		setting.KeySessionTimeout: "45s", setting.KeyPollInterval: "100ms", setting.KeyInterval: "1h", setting.KeySweepInterval: "1m", setting.KeyRedriveWindow: "1h",
		setting.KeyRetention: "720h", setting.KeyDedupRetention: "720h", setting.KeyKeyLifetime: "720h", setting.KeyAdminPort: "9090",
		setting.KeyConcurrency: "1", setting.KeyReplicas: "1", setting.KeyMaxConcurrent: "32", setting.KeyDeliveryLimit: "20",
		setting.KeyBreakerFailureRate: "0.75", setting.KeyBreakerWindow: "10s", setting.KeyTolerance: "5m", setting.KeyGRPCPort: "50051",
	}
)

// writePlaceholders writes a value for each numeric or boolean setting that resgen.yaml leaves to deploy time,
// so that the project's tests can start the service.
func (r *renderer) writePlaceholders(file string) {
	s := r.spec.Clone()
	var deferred []spec.Question
	var components []*spec.Component // sorted, so that the file doesn't depend on the order of adding
	for _, section := range catalog.Sections {
		components = append(components, s.Sorted(section)...)
	}
	for _, c := range components {
		for _, key := range c.Deferred() {
			if q := (spec.Question{Component: c, Setting: c.Setting(key)}); q.Setting.Type.IsNumber() || q.Setting.Type == setting.Bool {
				deferred = append(deferred, q)
			}
		}
	}
	if len(deferred) == 0 {
		return
	}
	for _, q := range deferred {
		first := cmp.Or(placeholderByKey[q.Setting.Key], placeholderByType[q.Setting.Type], "1")
		if q.Setting.Type == setting.Bool {
			first = "true"
		}
		q.Component.Set(q.Setting.Key, spec.Value{Text: first})
	}
	fitPlaceholders(s, deferred)

	text := fmt.Appendf(nil, "# %s\n# Only tests read these. They take the place of the values that resgen.yaml leaves to deploy time.\n", Header)
	for _, q := range deferred {
		text = fmt.Appendf(text, "%s=%s\n", q.Component.Variable(q.Setting.Key), q.Component.Text(q.Setting.Key))
	}
	r.files = append(r.files, File{Path: file, Data: text})
}

// fitPlaceholders adjusts the placeholders until the validation rules accept them together with the values that the user gave.
// If it finds no such values, the project's tests fail with the broken rule, and tell the user to set values in test.env.
func fitPlaceholders(s *spec.Spec, deferred []spec.Question) {
	movable := map[budget.Ref]bool{}
	for _, q := range deferred {
		movable[fit.RefOf(q.Component, q.Setting.Key)] = true
	}
	changes, _ := fit.Solve(s, fit.Goal{Movable: func(ref budget.Ref) bool { return movable[ref] }, Required: stopsStartup, Quick: true})
	fit.Apply(s, changes)
}

// stopsStartup reports whether a broken validation rule stops the service from starting. Warnings and other findings that can be
// waived don't, and neither do rules about deployment settings, which the running service doesn't know.
func stopsStartup(f budget.Finding) bool {
	return !spec.Waivable(f) && !slices.ContainsFunc(f.Settings, func(ref budget.Ref) bool { return ref.Section == catalog.Deploy.Key })
}
