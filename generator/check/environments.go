package check

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/spec"
)

// addEnvironments runs the rules on each environment's values, and on the override files that each deployment loads. A finding that
// also holds for the base values (those of no environment) is reported only once. Others are reported for each environment.
func (ch *checker) addEnvironments() {
	base := ch.manifest
	inBase := ch.valueFindings(base)
	onPlatforms, deferred := ch.deploymentFindings(base)
	ch.merge("", onPlatforms, ch.findings)
	if len(base.Environments()) == 0 {
		ch.findings = append(ch.findings, deferred...)
	}
	for _, name := range base.EnvironmentNames() {
		resolved := base.InEnvironment(name)
		own, deferred := ch.deploymentFindings(resolved)
		ch.merge(name, slices.Concat(ch.valueFindings(resolved), own, deferred), slices.Concat(inBase, onPlatforms))
	}
}

// valueFindings runs the rules that depend on values which an environment can override.
func (ch *checker) valueFindings(s *spec.Spec) []Finding {
	one := ch.withValues(s, s)
	one.addValidationFindings()
	one.addProfileDifferences()
	one.wellArchitected()
	return one.findings
}

// withValues returns a checker with the same options, for other values and with no findings.
func (ch *checker) withValues(deployed, manifest *spec.Spec) *checker {
	return &checker{Options: ch.Options, spec: deployed, manifest: manifest, folder: ch.folder}
}

// merge adds the findings in found that aren't in known. If environment isn't empty, it labels them with it.
func (ch *checker) merge(environment string, found, known []Finding) {
	for _, f := range found {
		if slices.ContainsFunc(known, func(other Finding) bool {
			return other.Rule == f.Rule && causeOf(other) == causeOf(f) && other.Place == f.Place
		}) {
			continue
		}
		if environment != "" {
			f.Environment, f.Message = environment, spec.InEnvironmentPrefix(environment)+f.Message
		}
		ch.findings = append(ch.findings, f)
	}
}

// causeOf returns a finding's message without the suggested fix, which can vary with values that are unrelated to the cause.
func causeOf(f Finding) string {
	cause, _, _ := strings.Cut(f.Message, "; ")
	return cause
}
