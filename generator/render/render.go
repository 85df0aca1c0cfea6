package render

import (
	"cmp"
	"sync"
	"text/template"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/gomod"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Project renders a spec that is valid and complete.
func Project(s *spec.Spec) (Output, error) {
	// Load these two in the background: they take some milliseconds and don't depend on the spec. Later calls report any error.
	go func() { _, _ = schemaText(); _, _ = gomod.Pinned() }()
	r := newRenderer(s)
	for _, section := range catalog.Sections {
		for _, c := range s.Sorted(section) {
			if write, ok := sectionWriters[section]; ok {
				p := write(r, c)
				p.Component = c
				r.parts = append(r.parts, p)
			}
		}
	}
	r.writeConfig()
	r.writeDeps()
	r.writeApp()
	r.writeAppTest()
	if s.Project.Text(setting.KeyFaultTests) == "true" {
		r.writeFaultTests()
		r.writeTelemetryTest()
		r.writeRateLimitTest()
		r.writeOverloadTests()
		r.writeAdminTest()
	}
	if !r.isAdopted() {
		r.writeMain()
		r.writeDev()
	}
	r.writeServiceEnv()
	r.writeProjectFiles()
	r.writeSchema()
	r.writeDeployment()
	r.writeMonitoring()

	return r.output()
}

// sectionWriters has a function for each section of resgen.yaml. It writes one component's own files, and returns its part.
var sectionWriters = map[*catalog.Section]func(*renderer, *spec.Component) part{
	catalog.Process:     (*renderer).process,
	catalog.Clients:     (*renderer).client,
	catalog.Brokers:     (*renderer).broker,
	catalog.Consumers:   (*renderer).consumer,
	catalog.Publishers:  (*renderer).publisher,
	catalog.Webhooks:    (*renderer).webhook,
	catalog.Routes:      (*renderer).route,
	catalog.FlagSources: (*renderer).flagSource,
	catalog.Flags:       (*renderer).flag,
	catalog.Idempotency: (*renderer).idempotency,
	catalog.Jobs:        (*renderer).job,
	catalog.Sagas:       (*renderer).saga,
}

// part is the code that one component adds to the generated files that all components share, such as app.go, deps.go and
// cmd/dev/main.go. Every field is optional.
//
// The code may use these variables of the generated function around it: d (*deps.Deps), drivers (app.Drivers) and t (*testing.T).
type part struct {
	*spec.Component

	// settingsType is the type of the component's field in Config, and depsType that of its field in Deps.
	settingsType, depsType jen.Code
	// driverType is the type of its field in Drivers, and driver the field's value in production.
	driverType, driver jen.Code

	// connect holds the statements that build its field of Deps. They may use d, drivers and err.
	connect []jen.Code
	// roleName is the value of the ROLE variable that selects the component, so that it can be deployed alone.
	// start is the body of the function that starts it, and may use d.
	roleName string
	start    []jen.Code
	// deadLetters is its entry for the dead-letters command.
	deadLetters jen.Code

	// fake is the dev.Fake that replaces the dependency under `make run` and in tests, and may use drivers.
	// devInput is the dev.Input through which a developer sends it work under `make run`, and may use d.
	fake, devInput jen.Code
	// faultTest is the body of its generated fault-injection test, and may use t.
	faultTest []jen.Code

	// userFile is the path of the file in which the user writes the component's code.
	userFile string
}

// renderer collects a project's files. A method that fails appends to errs and continues, so that callers don't have to check
// for errors that can only be bugs in resgen.
type renderer struct {
	spec     *spec.Spec
	module   string
	internal string // the folder that holds the generated packages
	parts    []part
	// packageNames holds package names by import path. Without them jennifer would give each import an alias.
	packageNames map[string]string

	templates  map[string]*template.Template
	files      []File
	formatting []func() // each waits until one file is formatted, and adds it to files
	thirdParty map[string]bool
	runtime    runtimeCopy
	errs       []error
}

func newRenderer(s *spec.Spec) *renderer {
	return &renderer{
		spec: s, module: s.Module(), internal: cmp.Or(s.Project.Text(setting.KeyPackages), "internal"),
		packageNames: map[string]string{}, templates: map[string]*template.Template{},
		thirdParty: map[string]bool{}, runtime: newRuntimeCopy(),
	}
}

// inBackground starts work in a goroutine, and returns a function that waits for the result.
func inBackground[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go result()
	return result
}

// collect calls pick for every part, and returns the results that aren't nil.
func (r *renderer) collect(pick func(part) jen.Code) []jen.Code {
	var picked []jen.Code
	for _, p := range r.parts {
		if code := pick(p); code != nil {
			picked = append(picked, code)
		}
	}
	return picked
}
