package render

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"text/template"

	"golang.org/x/mod/module"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates"
	"github.com/resgen/resgen/templates/base/setting"
)

// textData is what a text template can use. Names and module paths have been validated, so they need no escaping.
type textData struct {
	Header                           string
	Service                          string
	Module                           string
	Internal                         string // the folder of the generated packages
	Imports                          string // that folder's import path
	Migrations                       string
	HasAPI, IsAdopted, HasFaultTests bool
	ServesGRPC                       bool
	// Telemetry is set if the service has metrics or traces. ServesMetrics and PushesTraces say how they are exported.
	Telemetry, ServesMetrics, PushesTraces bool
	// Alerts is set if the project has alert rules, in its monitoring/ folder.
	Alerts bool
	// AdminAPI and Pprof say which optional routes the admin port has.
	AdminAPI, Pprof bool
	// Wiring is the Go that the user pastes into main. It is set only if resgen was added to an existing module (IsAdopted).
	Wiring string
	// Runtime is the shared module that provides the library packages, if the project has no copy of them in internal/platform.
	Runtime string
	// Kept holds a .gitattributes pattern for each generated file or folder that the user maintains, under keep: in resgen.yaml.
	Kept  []string
	Parts []partData
	// partData is set for a file that is about one component.
	partData
}

// HasKind reports whether any component is of the kind, such as "postgres".
func (d textData) HasKind(kind string) bool {
	return slices.ContainsFunc(d.Parts, func(p partData) bool { return p.Kind == kind })
}

// CleanPath turns a path as a user may write it into the form of File.Path.
func CleanPath(name string) string {
	return path.Clean(strings.ReplaceAll(strings.TrimSpace(name), `\`, "/"))
}

// partData is what a text template can use about one component.
type partData struct {
	Name, Noun, Kind, Field, Package, Prefix string
	// Address is the variable that holds the component's URL, and UserFile is the user's file for it. Either may be empty.
	Address, UserFile string
	InDeps, IsStore   bool
	component         *spec.Component
}

// Setting returns the value of one of the component's settings, so that a template can branch on it.
func (p partData) Setting(key string) string { return p.component.Text(key) }

func newPartData(c *spec.Component) partData {
	p := partData{
		Name: c.Name, Noun: c.Section.Noun, Kind: c.Kind().Name,
		Field: fieldName(c), Package: names.Package(c.Name), Prefix: c.Prefix(), IsStore: c.Kind().Store, component: c,
	}
	if c.Setting(setting.KeyURL) != nil {
		p.Address = c.Variable(setting.KeyURL)
	}
	return p
}

func (r *renderer) textData() textData {
	return textData{
		Header: Header, Service: r.spec.Name(), Module: r.module, Internal: r.internal, Imports: r.module + "/" + r.internal,
		Migrations: r.migrations(), HasAPI: r.hasAPI(), ServesGRPC: r.servesGRPC(), IsAdopted: r.isAdopted(), Runtime: r.sharedRuntime(),
		HasFaultTests: r.spec.Project.Text(setting.KeyFaultTests) == "true",
		Telemetry:     r.hasTelemetry(), ServesMetrics: catalog.ServesMetrics(r.spec.Process), PushesTraces: catalog.PushesTraces(r.spec.Process),
		AdminAPI: catalog.HasAdminAPI(r.spec.Process), Pprof: catalog.HasPprof(r.spec.Process), Alerts: catalog.HasAlerts(r.spec.Process),
	}
}

// hasAPI reports whether the project has the HTTP server.
func (r *renderer) hasAPI() bool { return catalog.ServesHTTP(r.spec.Process) }

// migrations is the folder of the user's SQL.
func (r *renderer) migrations() string {
	if r.isAdopted() {
		return r.internal + "/migrations" // the module may have a migrations folder of its own
	}
	return "migrations"
}

// addText executes a template and adds the result. Go output isn't run through gofmt, so the template must already be formatted.
// Only its imports are sorted.
func (r *renderer) addText(file string, owner Owner, name string, data textData) {
	if r.templates[name] == nil {
		parsed, err := template.ParseFS(templates.FS, name)
		if err != nil {
			r.errs = append(r.errs, err)
			return
		}
		r.templates[name] = parsed
	}
	var text bytes.Buffer
	if err := r.templates[name].Execute(&text, data); err != nil {
		r.errs = append(r.errs, fmt.Errorf("rendering %s: %w", file, err))
		return
	}
	if f := (File{Path: file, Data: text.Bytes(), Owner: owner}); path.Ext(file) == ".go" {
		r.addGo(f)
	} else {
		r.files = append(r.files, f)
	}
}

// addStub writes the starter file in which the user writes a component's code, and returns its path.
func (r *renderer) addStub(c *spec.Component, file, name string) string {
	data := r.textData()
	data.partData = newPartData(c)
	r.addText(file, User, name, data)
	return file
}

// writeProjectFiles adds the README, the Makefile and the other files that aren't the service's code.
func (r *renderer) writeProjectFiles() {
	data := r.textData()
	for _, p := range r.parts {
		if p.Section != catalog.Process {
			described := newPartData(p.Component)
			described.UserFile, described.InDeps = p.userFile, p.depsType != nil
			data.Parts = append(data.Parts, described)
		}
	}
	for _, kept := range r.spec.Keep {
		if name := CleanPath(kept.Text); module.CheckImportPath(name) == nil { // skip any path that no generated file could have
			if path.Ext(name) == "" {
				name += "/**"
			}
			data.Kept = append(data.Kept, name)
		}
	}
	r.writeRuntimeCheck()
	r.addText(".gitattributes", SharedLines, "service/project/gitattributes.tmpl", data)
	if r.isAdopted() {
		r.writeAdoptedGuide(data)
		return
	}
	r.addText("Makefile", Resgen, "service/project/Makefile.tmpl", data)
	r.addText("SERVICE.md", Resgen, "service/project/SERVICE.md.tmpl", data)
	r.addText("README.md", UserIfAbsent, "service/project/README.md.tmpl", data)
	r.addText(".env", UserIfAbsent, "service/project/env.tmpl", data)
	r.addText(".gitignore", SharedLines, "service/project/gitignore.tmpl", data)
}

// schemaText is the same for every project.
var schemaText = sync.OnceValues(func() ([]byte, error) { return manifest.Schema(Header) })

func (r *renderer) writeSchema() {
	schema, err := schemaText()
	r.files, r.errs = append(r.files, File{Path: manifest.SchemaFile, Data: schema, Copied: true}), append(r.errs, err)
}
