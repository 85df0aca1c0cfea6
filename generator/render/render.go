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
	// These two take some milliseconds and don't depend on the spec. Their callers report any error.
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
	r.writeOnCall()

	return r.output()
}

// sectionWriters write a component's own files, and say what it adds to the shared ones.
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

// part is what one component adds to the files that all components share. Any of it may be left out.
type part struct {
	*spec.Component

	// settingsType is the type of the component's field in Config, and depsType that of its field in Deps.
	settingsType, depsType jen.Code
	// driverType is the type of its field in Drivers, and driver the field's value in production.
	driverType, driver jen.Code

	// connect builds its field of Deps, given d, drivers and err.
	connect []jen.Code
	// role names what it runs, and start is the body of the function that starts it, given d.
	role  string
	start []jen.Code
	// deadLetters is its entry for the dead-letters command.
	deadLetters jen.Code

	// fake is its dev.Fake, given drivers, and input its dev.Input, given d.
	fake, input jen.Code
	// test is the body of its test of faults, given t.
	test []jen.Code

	// yours is the file in which the user works on it.
	yours string
}

// renderer collects files. A step that fails records why and goes on, so that callers need no check
// for what can only be a bug in resgen.
type renderer struct {
	spec     *spec.Spec
	module   string
	internal string // the folder that holds the generated packages
	parts    []part
	// sharedPackages holds package names by import path, or jennifer would give each import an alias.
	sharedPackages map[string]string

	templates  map[string]*template.Template
	files      []File
	formatting []func() // each waits for a file, and adds it
	thirdParty map[string]bool
	runtime    runtimeCopy
	errs       []error
}

func newRenderer(s *spec.Spec) *renderer {
	return &renderer{
		spec: s, module: s.Module(), internal: cmp.Or(s.Project.Text(setting.KeyPackages), "internal"),
		sharedPackages: map[string]string{}, templates: map[string]*template.Template{},
		thirdParty: map[string]bool{}, runtime: newRuntimeCopy(),
	}
}

// inBackground starts work on another core, and returns a function that waits for the result.
func inBackground[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go result()
	return result
}

// each collects one thing from every part that has it.
func (r *renderer) each(pick func(part) jen.Code) []jen.Code {
	var picked []jen.Code
	for _, p := range r.parts {
		if code := pick(p); code != nil {
			picked = append(picked, code)
		}
	}
	return picked
}
