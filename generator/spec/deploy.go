package spec

import (
	"fmt"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/templates/base/setting"
)

// DeploysTo reports whether the project has a deployment for a platform.
func (s *Spec) DeploysTo(platform string) bool {
	c := s.Find(platform)
	return c != nil && c.Section == catalog.Deploy
}

// checkDeferrable rejects the value "env", which leaves a setting to deploy time, if the setting is written into the deployment files.
func (c *Component) checkDeferrable(s *catalog.Setting) error {
	for _, deployment := range c.spec.Sorted(catalog.Deploy) {
		if catalog.WrittenInto(deployment.Name, deployment, c.Section.Key, c, s.Key) {
			return fmt.Errorf("can't be left to deploy time, since the files for %s are made from it; give %s, as with --set %s=VALUE",
				deployment.Name, s.Type.Describe(), c.Path(s.Key))
		}
	}
	return nil
}

// checkDaprTarget rejects a second client of the same Dapr app, since Dapr has one policy per app.
func (c *Component) checkDaprTarget(app string) error {
	for _, other := range c.spec.In(c.Section) {
		if other == c {
			break
		}
		if other.Setting(setting.KeyDaprAppID) != nil && other.Text(setting.KeyDaprAppID) == app {
			return fmt.Errorf("%s calls the app %q too, and Dapr has one policy for each app; use one client for both", other, app)
		}
	}
	return nil
}
