package deploy

import (
	"math"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	// nonRoot is the user and group of the distroless image's nonroot variant.
	nonRoot = 65532
	// dataFolder is the mount path of the volume for file-based stores, such as SQLite.
	dataFolder = "/data"
	// filesFolder is the mount path of the files that the setting mounted-files lists.
	filesFolder = "/files"
	// maxNameLength leaves room in a DNS label for the background workload's suffix, and for the prefix of KEDA's autoscaler.
	maxNameLength = 63 - len("-"+deployrules.Background) - len("keda-hpa-")
)

// service is the template data that all platforms share.
type service struct {
	Project
	Name, Binary    string
	HasAPI          bool
	Port, AdminPort string
	GRPCPort        string // empty without a gRPC server, as Port is without an HTTP one
	User            int
	DataFolder      string
	FilesFolder     string

	components []*spec.Component // by section, then by name
	// environments holds the same service with each environment's values.
	environments []*service
}

func newService(p Project) *service {
	s := &service{
		Project: p, Name: ResourceName(p.Spec), Binary: p.Spec.Name(), HasAPI: p.Spec.Process.Setting(setting.KeyMaxInFlight) != nil,
		GRPCPort: p.Spec.Process.Text(setting.KeyGRPCPort),
		Port:     p.Spec.Process.Text(setting.KeyPort), AdminPort: p.Spec.Process.Text(setting.KeyAdminPort), User: nonRoot, DataFolder: dataFolder, FilesFolder: filesFolder,
	}
	for _, section := range catalog.Sections {
		s.components = append(s.components, p.Spec.Sorted(section)...)
	}
	for _, name := range p.Spec.EnvironmentNames() {
		resolved := p
		resolved.Spec = p.Spec.InEnvironment(name)
		s.environments = append(s.environments, newService(resolved))
	}
	return s
}

// deployInfo returns what a component's kind adds to a deployment.
func deployInfo(c *spec.Component) catalog.Deployment {
	if c.Kind() == nil {
		return catalog.Deployment{}
	}
	return c.Kind().Deploy
}

// SharedRuntime reports whether the project imports resgen's runtime packages as a module, instead of holding a copy.
func (s *service) SharedRuntime() bool { return s.Spec.Project.Text(setting.KeyRuntime) != "" }

// ServesMetrics reports whether the admin port has /metrics.
func (s *service) ServesMetrics() bool { return catalog.ServesMetrics(s.Spec.Process) }

// NeedsVolume reports whether a store keeps its data in a file.
func (s *service) NeedsVolume() bool {
	return slices.ContainsFunc(s.components, func(c *spec.Component) bool { return deployInfo(c).File })
}

// usersOf lists a section's components that use a broker.
func (s *service) usersOf(broker *spec.Component, section *catalog.Section) []*spec.Component {
	return slices.DeleteFunc(s.Spec.Sorted(section), func(c *spec.Component) bool { return c.Linked(setting.KeyBroker) != broker })
}

func number(c *spec.Component, key string) float64 { return c.Budget().Numbers[key] }

// deployment is the service on one platform.
type deployment struct {
	*service
	config *spec.Component
}

// Setting returns one of the deployment's own settings.
func (d deployment) Setting(key string) string { return d.config.Text(key) }

func (d deployment) number(key string) float64 { return number(d.config, key) }

// GraceSeconds is kill-deadline, rounded up.
func (d deployment) GraceSeconds() int {
	return roundUp(seconds(number(d.Spec.Process, setting.KeyKillDeadline)))
}

// ProbeTimeout is the first whole second above check-timeout, which is the longest that /readyz takes to answer.
func (d deployment) ProbeTimeout() int {
	return int(seconds(number(d.Spec.Process, setting.KeyCheckTimeout))) + 1
}

// probe is a startup, liveness or readiness probe.
type probe struct {
	Type, Path       string
	Period, Failures int
}

// probes points the startup and liveness probes at /livez, so that a dependency's outage restarts nothing. It
// lengthens the startup probe's period if maxFailures probes wouldn't cover startup-timeout.
func (d deployment) probes(maxFailures int) (startup, liveness, readiness probe) {
	period, failures := roundUp(seconds(d.number(setting.KeyProbePeriod))), int(d.number(setting.KeyProbeFailures))
	allowed := seconds(d.number(setting.KeyStartupTimeout))
	startupPeriod := max(period, roundUp(allowed/float64(maxFailures)), 1)
	return probe{"Startup", "/livez", startupPeriod, roundUp(allowed / float64(startupPeriod))},
		probe{"Liveness", "/livez", period, failures}, probe{"Readiness", "/readyz", period, failures}
}

// TargetPercent is target-cpu as a percentage.
func (d deployment) TargetPercent() int {
	return int(math.Round(d.number(setting.KeyTargetCPU) * 100))
}

// workload is a group of replicas, and the parts of the service that they run: the API, the background components, or both.
type workload struct {
	deployrules.Group
	// Name and Component stay the same for the API when background work moves to its own workload, since
	// platforms can't rename in place.
	Name, Component string
	Role            string // the value of the variable ROLE; empty to run every part
	ServesAPI       bool
}

func (d deployment) workloads() (all []workload) {
	for _, group := range d.config.Fleet() {
		w := workload{Group: group, Name: d.Name, Component: "worker", ServesAPI: d.HasAPI}
		if d.HasAPI {
			w.Component = deployrules.API
		}
		switch group.Part {
		case deployrules.API:
			w.Role = deployrules.API
		case deployrules.Background:
			w.Name, w.Component, w.ServesAPI = d.Name+"-"+group.Part, group.Part, false
			w.Role = strings.Join(d.Background, ",")
		}
		all = append(all, w)
	}
	return all
}

// Tag is the image without its digest, as `docker build -t` takes it.
func (d deployment) Tag() string {
	tag, _, _ := strings.Cut(d.Setting(setting.KeyImage), "@")
	return tag
}
