package deploy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Folder returns the folder of a platform's files for an environment, or for the manifest's base values if environment is empty. An
// environment's folder lies outside the base's, since kustomize refuses an overlay inside the folder that it builds on.
func Folder(environment, platform string) string {
	if environment == "" {
		return path.Join("deploy", platform)
	}
	return path.Join("deploy", spec.EnvironmentsKey, environment, platform)
}

// ResourceName is the service's name as a DNS label. It names the Kubernetes ConfigMap and other resources.
func ResourceName(s *spec.Spec) string { return dnsLabel(s.Name(), maxNameLength) }

// Environment is the environment's name, or "" for the manifest's base values.
func (s *service) Environment() string { return s.Spec.Environment() }

// EnvFile is the generated file with the values of the service's variables.
func (s *service) EnvFile() string { return spec.EnvFile(s.Environment()) }

// Folder holds the deployment's files.
func (d deployment) Folder() string { return Folder(d.Environment(), d.config.Name) }

// Root is the relative path from Folder to the project's root.
func (d deployment) Root() string {
	return path.Clean(strings.Repeat("../", strings.Count(d.Folder(), "/")+1))
}

// inEnvironments returns the same deployment with each environment's values.
func (d deployment) inEnvironments() (all []deployment) {
	for _, s := range d.environments {
		all = append(all, deployment{service: s, config: s.Spec.Find(d.config.Name)})
	}
	return all
}

func deploymentOn(s *spec.Spec, platform string) deployment {
	return deployment{service: newService(Project{Spec: s}), config: s.Find(platform)}
}

// FixedVariables lists the variables that a platform's generated files set directly, so setting one in the user's overrides.env or
// .env has no effect. On Azure there are none, since the user's settings are applied last.
func FixedVariables(s *spec.Spec, platform string) (variables []string) {
	d := deploymentOn(s, platform)
	var direct []variable
	switch platform {
	case deployrules.Kubernetes:
		env := d.listExtraEnv(d.platformEnv("localhost"))
		direct = slices.Concat(env.Platform, env.Secrets)
		if len(d.config.Fleet()) > 1 {
			direct = append(direct, variable{Name: "ROLE"})
		}
	case deployrules.Compose:
		direct = newCompose(d).Platform
	}
	for _, v := range direct {
		variables = append(variables, v.Name)
	}
	return variables
}

// Disagreement describes what goes wrong if an override changes a setting whose manifest value is also written into a platform's
// generated files, such as a port. manifest and deployed are the component without and with the override. consequence is empty if
// nothing goes wrong. fatal is set if the service can't be reached or become ready, or is killed before it has drained.
func Disagreement(s *spec.Spec, platform string, manifest, deployed *spec.Component, key string) (consequence string, fatal bool) {
	if manifest.Text(key) == deployed.Text(key) || !catalog.WrittenInto(platform, s.Find(platform), manifest.Section.Key, manifest, key) {
		return "", false
	}
	d := deploymentOn(s, platform)
	if platform == deployrules.AppService && (key == setting.KeyCheckTimeout || key == setting.KeyAdminPort && d.HasAPI) {
		return "", false // its health check has no timeout to set, and goes to the API's port
	}
	switch value := seconds(number(deployed, key)); key {
	case setting.KeyPort, setting.KeyGRPCPort:
		return fmt.Sprintf("traffic still goes to port %s", manifest.Text(key)), true
	case setting.KeyAdminPort:
		return fmt.Sprintf("the probes still go to port %s, so the service never becomes ready", d.AdminPort), true
	case setting.KeyKillDeadline:
		if value > float64(d.GraceSeconds()) {
			return fmt.Sprintf("the platform still kills the process after %ds", d.GraceSeconds()), true
		}
	case setting.KeyCheckTimeout:
		if value >= float64(d.ProbeTimeout()) {
			return fmt.Sprintf("the probes still time out after %ds", d.ProbeTimeout()), false
		}
	default:
		return "the queues and scale rules in the deployment files still use the manifest's value", false
	}
	return "", false
}
