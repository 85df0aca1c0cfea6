package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/setting"
)

// variable is an environment variable of the process.
type variable struct {
	Name, Value, Help string
	Secret            bool
	// missing is set if the generated service.env has no value for it, and the process can't start without one.
	missing bool
	// overridden is set if the environment, such as staging, overrides the manifest's base value.
	overridden bool
}

func (s *service) variables() (all []variable) {
	for _, c := range s.components {
		for _, each := range c.Settings() {
			if !c.Reads(each) {
				continue
			}
			v := variable{Name: c.Variable(each.Key), Value: c.Text(each.Key), Help: each.Help, Secret: each.Type == setting.Secret}
			v.overridden = c.IsOverridden(each.Key)
			// A setting with NeededWhen isn't required while the setting named there is unset, zero or left to deploy time.
			required := each.NeededWhen == "" || !slices.Contains([]string{"", "0", catalog.Deferred}, c.Text(each.NeededWhen))
			v.missing = required && (v.Value == catalog.Deferred || each.Place == catalog.Environment && !each.Optional)
			if v.Value == catalog.Deferred {
				v.Value = ""
			}
			all = append(all, v)
		}
	}
	return all
}

// Values lists the variables that have a value in service.env.
func (s *service) Values() []variable {
	return slices.DeleteFunc(s.variables(), func(v variable) bool { return v.Value == "" })
}

// Overrides lists the variables that the environment overrides. One that it leaves to deploy time is blank.
func (s *service) Overrides() []variable {
	return slices.DeleteFunc(s.variables(), func(v variable) bool { return !v.overridden })
}

// extraEnv lists what a platform must add to the values in service.env.
type extraEnv struct {
	// Platform holds the variables that follow from the platform's own files, such as the path of a volume.
	Platform []variable
	// Settings and Secrets are the required variables that only the user can supply.
	Settings, Secrets []variable
}

// listExtraEnv lists the variables that a platform must add. known holds the values of those that the platform sets itself.
func (s *service) listExtraEnv(known map[string]string) (env extraEnv) {
	for _, name := range slices.Sorted(maps.Keys(known)) {
		env.Platform = append(env.Platform, variable{Name: name, Value: known[name]})
	}
	for _, v := range s.variables() {
		switch _, isKnown := known[v.Name]; {
		case isKnown || !v.missing:
		case v.Secret:
			env.Secrets = append(env.Secrets, v)
		default:
			env.Settings = append(env.Settings, v)
		}
	}
	return env
}

// platformEnv returns the variables that every platform sets itself, given the host of Dapr's sidecar.
func (d deployment) platformEnv(sidecar string) map[string]string {
	// Go's guide to the garbage collector advises leaving 5 to 10% for memory that the runtime doesn't see.
	nineTenths := math.Floor(d.number(setting.KeyMemoryLimit)*9/10/(1<<20)) * (1 << 20)
	known := map[string]string{"GOMEMLIMIT": quantity(cmp.Or(d.number(setting.KeyGoMemoryLimit), nineTenths), "B", "KiB", "MiB", "GiB")}
	for _, c := range d.components {
		if deployInfo(c).File {
			known[c.Variable(setting.KeyURL)] = dataFolder + "/" + strings.ToLower(c.Name) + ".db"
		}
		if behindDapr(c) {
			known[c.Variable(setting.KeyURL)] = fmt.Sprintf("http://%s:%d", sidecar, deployInfo(c).Dapr.Port)
		}
	}
	for _, file := range d.MountedFiles() {
		known[file.Name] = file.Value
	}
	return known
}

// MountedFiles lists the variables in mounted-files, each with the path of its file as its value.
func (d deployment) MountedFiles() (files []variable) {
	for _, name := range catalog.MountedFileVariables(d.Setting(catalog.MountedFiles)) {
		file := variable{Name: name, Value: filesFolder + "/" + secretName(name), Help: "a file that your own code reads"}
		for _, v := range d.variables() {
			if v.Name == name {
				file.Help = v.Help
			}
		}
		files = append(files, file)
	}
	return files
}

// OptionalSecrets lists the secrets that turn a feature on. The process can start without them.
func (d deployment) OptionalSecrets() []variable {
	process := d.Spec.Process
	if !catalog.HasAdminAPI(process) ||
		slices.Contains(catalog.MountedFileVariables(d.Setting(catalog.MountedFiles)), process.Variable(catalog.AdminTokenFileKey)) {
		return nil
	}
	return []variable{{Name: process.Variable(catalog.AdminTokenKey), Help: process.Setting(catalog.AdminTokenKey).Help, Secret: true}}
}
