package deploy

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	composeFilesFolder = "/files"
	daprService        = "daprd"
)

// compose is the data of the Compose templates.
type compose struct {
	deployment
	extraEnv
	Containers []container
	// Required are the variables that the user must put in .env.
	Required []variable
}

type container struct {
	catalog.Container
	Name string
}

func newCompose(d deployment) *compose {
	data, env := &compose{deployment: d}, d.platformEnv(daprService)
	for _, c := range d.components {
		if deployInfo(c).Container != nil {
			data.addContainer(c, env)
		}
	}
	data.extraEnv = d.listExtraEnv(env)
	data.Required = slices.Concat(data.Required, data.Secrets, data.Settings)
	return data
}

// compose writes a complete Compose project for each environment. An override file wouldn't work: Compose interpolates each file
// before merging, so an override couldn't supply a value that the base file requires from .env.
func (w *writer) compose(base deployment) {
	for _, d := range append([]deployment{base}, base.inEnvironments()...) {
		data := newCompose(d)
		w.add(d.Folder()+"/compose.yaml", Resgen, "compose/compose.yaml", data)
		w.add(d.Folder()+"/README.md", Resgen, "compose/README.md", data)
		w.add(d.Folder()+"/compose.override.yaml", User, "compose/compose.override.yaml", data)
		w.add(d.Folder()+"/.env", User, "compose/env", data)
		if len(d.MountedFiles()) > 0 {
			// resgen never removes a user's file, so this one keeps their secrets out of git even after the mount is turned off.
			w.add(d.Folder()+composeFilesFolder+"/.gitignore", User, "compose/files.gitignore", data)
		}
	}
}

// addContainer adds a container for a dependency's server, and sets the variables in env that point the service at it.
func (c *compose) addContainer(dependency *spec.Component, env map[string]string) {
	// The kind in the name keeps it from colliding with "app" and "daprd".
	name := dnsLabel(dependency.Name, maxNameLength) + "-" + dependency.Kind().Name
	password := variable{
		Name: dependency.Prefix() + "CONTAINER_PASSWORD", Secret: true,
		Help: "a new password for " + name + ", of letters and digits only, since it goes in a URL",
	}
	server := deployInfo(dependency).Container(name, c.Reference(password))
	c.Containers = append(c.Containers, container{server, name})
	if strings.Contains(server.URL, c.Reference(password)) {
		c.Required = append(c.Required, password)
	}

	override := func(of *spec.Component, key, value string) {
		if of.Setting(key) != nil && of.Text(key) != value {
			env[of.Variable(key)] = value
		}
	}
	env[dependency.Variable(setting.KeyURL)] = server.URL
	for key, value := range server.Overrides {
		override(dependency, key, value)
	}
	// A new broker has no queues, so the process must create them.
	for _, user := range append(c.usersOf(dependency, catalog.Consumers), c.usersOf(dependency, catalog.Publishers)...) {
		override(user, setting.KeyDeclare, "true")
	}
}

// Duration, Cores and Bytes format a setting for Compose.
func (c *compose) Duration(key string) string { return setting.FormatDuration(c.number(key)) }
func (c *compose) Cores(key string) string    { return decimal(c.number(key)) }
func (c *compose) Bytes(key string) string    { return quantity(c.number(key), "b", "k", "m", "g") }

// Reference returns the expression that makes Compose read a variable from .env or the shell, and fail if it is blank.
func (c *compose) Reference(v variable) string {
	return "${" + v.Name + ":?set it in " + c.Folder() + "/.env}"
}
