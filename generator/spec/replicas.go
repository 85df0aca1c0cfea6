package spec

import (
	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
)

// Replicas is the largest number of processes that any one deployment runs, outside a rollout.
type Replicas struct {
	// Deployment is nil, and the counts are zero, if the manifest has none.
	Deployment *Component
	// Max counts every process, since each has all clients and publishers. InBackground counts those that run
	// consumers, relays, jobs and sagas.
	Max, InBackground int
}

// MaxReplicas returns the largest replica counts of any deployment. Deployments are alternatives, so their counts aren't added up.
func (s *Spec) MaxReplicas() Replicas {
	var r Replicas
	for _, deployment := range s.In(catalog.Deploy) {
		fleet := deployment.Fleet()
		if fleet.Max() > r.Max {
			r.Deployment, r.Max = deployment, fleet.Max()
		}
		r.InBackground = max(r.InBackground, fleet.MaxInBackground())
	}
	return r
}

// Replicas is how many processes can run the component at once, or zero if the manifest has no deployment.
func (c *Component) Replicas() int {
	if c.Section == catalog.Consumers {
		return c.spec.MaxReplicas().InBackground
	}
	return c.spec.MaxReplicas().Max
}

// Fleet says how many processes a deployment runs.
func (c *Component) Fleet() deployrules.Fleet {
	var background bool
	for _, other := range c.spec.All() {
		background = background || deployrules.InBackground(other.Budget())
	}
	return deployrules.FleetOf(c.Budget(), background)
}

// SpareConnections is how many connections a client's pool holds beyond max-concurrent, for its readiness check.
func (c *Component) SpareConnections() int {
	if kind := c.Kind(); kind != nil {
		return kind.Deploy.SpareConnections
	}
	return 0
}
