package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/deploy"
	"github.com/resgen/resgen/generator/envfile"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// deploymentFindings checks the user's override files on each platform. s holds the base values or one environment's. Unless
// --env-file was given, deferred has a note for each component with a deploy-time value that some platform doesn't supply.
func (ch *checker) deploymentFindings(s *spec.Spec) (findings, deferred []Finding) {
	var deployed []*spec.Spec
	for _, platform := range s.Sorted(catalog.Deploy) {
		one := ch.onPlatform(s, platform.Name)
		findings, deployed = append(findings, one.findings...), append(deployed, one.spec)
	}
	if len(ch.EnvFiles) > 0 {
		return findings, nil
	}
	remaining := s.Clone()
	for _, c := range remaining.All() {
		for _, key := range c.Deferred() {
			if len(deployed) > 0 && !slices.ContainsFunc(deployed, func(d *spec.Spec) bool { return d.Counterpart(c).Text(key) == catalog.Deferred }) {
				c.Set(key, spec.Value{Text: deployed[0].Counterpart(c).Text(key)})
			}
		}
	}
	notes := ch.withValues(remaining, remaining)
	notes.addDeferred()
	return findings, notes.findings
}

// onPlatform returns a checker that holds the values as the process sees them on one platform, and the findings on those values.
func (ch *checker) onPlatform(s *spec.Spec, platform string) *checker {
	s = s.Clone()
	for _, other := range s.In(catalog.Deploy) {
		if other.Name != platform { // its replicas and limits don't apply to these values
			s.Remove(other)
		}
	}
	files, problems := ch.overrideFiles(s, platform)
	if files = slices.DeleteFunc(files, envfile.File.IsEmpty); len(files) == 0 {
		none := ch.withValues(s, s)
		none.findings = fromProblems(problems)
		return none
	}
	deployed, invalid := envfile.OverlayDeployed(s, files)
	one := ch.withValues(deployed, s)
	one.addValidationFindings()
	one.addProfileDifferences()
	one.findings = slices.DeleteFunc(one.findings, func(f Finding) bool { // findings in the manifest itself are reported elsewhere
		return !slices.ContainsFunc(files, func(file envfile.File) bool { return file.Name == f.File })
	})
	one.findings = append(fromProblems(append(problems, invalid...)), one.findings...)
	one.addDisagreements(platform)
	one.addUnknownRoles(files)
	return one
}

// overrideFiles reads the user's files in the order that the platform applies them, without the values that it ignores.
func (ch *checker) overrideFiles(s *spec.Spec, platform string) (files []envfile.File, problems spec.Problems) {
	loader, folder := &envfile.Loader{Project: ch.folder}, deploy.Folder(s.Environment(), platform)
	var last []envfile.File // applied last, so these override the generated files too
	switch platform {
	case deployrules.Kubernetes:
		if s.Environment() != "" { // the overlay builds on the base's kustomization, and then applies its own values
			for _, shared := range loader.Kustomize(deploy.Folder("", platform), deploy.ResourceName(s)) {
				files = append(files, shared.Without(overriddenVariables(s)...))
			}
		}
		files = append(files, loader.Kustomize(folder, deploy.ResourceName(s))...)
	case deployrules.Compose:
		files, last = []envfile.File{loader.ComposeEnv(folder)}, []envfile.File{loader.ComposeOverride(folder, "app")}
	case deployrules.ContainerApps, deployrules.AppService:
		read := loader.Bicep
		if s.Find(platform).Text(setting.KeyFormat) == deployrules.Terraform {
			read = loader.Terraform
		}
		last = []envfile.File{read(folder, s.Environment() != "")}
	}
	files = slices.DeleteFunc(files, envfile.File.IsEmpty)
	for i, file := range files {
		fixed := deploy.FixedVariables(s, platform)
		for _, variable := range fixed {
			if value, _ := file.Sets(variable); value.Text != "" {
				problems = append(problems, spec.Problem{At: value.At, Rule: envfile.Ignored, Warning: true, Message: fmt.Sprintf(
					"%s has no effect here, since the generated files for %s set it themselves; remove it, and see the README.md beside them", variable, platform)})
			}
		}
		files[i] = file.Without(fixed...)
	}
	return append(files, last...), append(loader.Problems, problems...)
}

func overriddenVariables(s *spec.Spec) (variables []string) {
	for _, c := range s.All() {
		for _, o := range c.Overrides(s.Environment()) {
			variables = append(variables, c.Variable(o.Key))
		}
	}
	return variables
}

// addDisagreements reports an override of a value that is also written into the generated deployment files, such as a port. These
// findings can be waived, since the user may have patched those files to match.
func (ch *checker) addDisagreements(platform string) {
	for _, c := range ch.spec.All() {
		original := ch.manifest.Counterpart(c)
		for _, key := range c.GivenKeys() {
			if c.Text(key) == catalog.Deferred {
				continue
			}
			if consequence, fatal := deploy.Disagreement(ch.manifest, platform, original, c, key); consequence != "" {
				path := original.Path(key)
				if environment := ch.manifest.Environment(); environment != "" && !original.IsOverridden(key) &&
					strings.HasPrefix(placeOfSetting(c, key).File, deploy.Folder(environment, platform)) {
					path = spec.EnvironmentPath(environment, path)
				}
				ch.add(envDisagrees, levelOf(!fatal), c, key, "%s differs from the manifest, but %s; remove it here, and run \"resgen set %s=VALUE\"",
					c.Variable(key), consequence, path)
			}
		}
	}
}

// addUnknownRoles checks the variable ROLE, which selects the parts of the service that a process runs: the API or named background
// components. The finding can be waived, since the user's own code may add a role.
func (ch *checker) addUnknownRoles(files []envfile.File) {
	var roles []string
	if ch.spec.Process.Setting(setting.KeyMaxInFlight) != nil {
		roles = append(roles, deployrules.API)
	}
	for _, c := range ch.spec.All() {
		if deployrules.InBackground(c.Budget()) {
			roles = append(roles, c.Name)
		}
	}
	variable := ch.spec.Process.Variable(setting.KeyRole)
	var given spec.Value
	for _, file := range files {
		if value, ok := file.Sets(variable); ok {
			given = value
		}
	}
	isUnknown := func(wanted string) bool {
		wanted = strings.ToUpper(strings.ReplaceAll(wanted, "-", "_"))
		return !slices.ContainsFunc(roles, func(role string) bool { return names.Variable(role) == wanted })
	}
	if slices.ContainsFunc(strings.Fields(strings.ReplaceAll(envfile.Unquote(given.Text), ",", " ")), isUnknown) {
		ch.findings = append(ch.findings, Finding{Rule: envRole, Level: Error, Place: placeOf(given.At, ""), Message: fmt.Sprintf(
			"%s names a role that the service doesn't have, so it wouldn't start; choose from %s, or waive this if your own code adds the role",
			variable, strings.Join(roles, ", "))})
	}
}
