// Package deploy writes the files that ship a service: its Dockerfile, each platform's manifests, Dapr's policy and
// the CI workflow. They are rendered from the same spec as the code, so the two can't disagree.
//
// What a store or broker adds to a platform is declared in the catalogue, as its Kind's Deploy. The templates are in
// templates/deploy.
package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"go/version"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/gomod"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates"
	"github.com/resgen/resgen/templates/base/setting"
)

// Project is a valid spec, together with the values that the Go renderer supplies.
type Project struct {
	Spec *spec.Spec
	// Header marks the files that resgen owns.
	Header string
	// Background lists the roles other than the API.
	Background []string
	// VersionVariable is the Go variable that the linker sets to the version, if the service reports one.
	VersionVariable string
}

// File is one file, by its path from the project's root.
type File struct {
	Path  string
	Data  []byte
	Owner Owner
}

// Owner says who may change a file once it exists.
type Owner int

// The owners.
const (
	Resgen Owner = iota // rewritten on every change
	User                // written once
	Shared              // a list to which resgen appends the lines that are missing
)

var platforms = map[string]func(*writer, deployment){
	deployrules.Kubernetes:    (*writer).kubernetes,
	deployrules.ContainerApps: (*writer).containerApps,
	deployrules.AppService:    (*writer).appService,
	deployrules.Compose:       (*writer).compose,
}

// Files renders everything that the project's deployments, Dapr clients and choice of CI need.
func Files(p Project) ([]File, error) {
	w, s := &writer{}, newService(p)
	deployments := p.Spec.Sorted(catalog.Deploy)
	for _, c := range deployments {
		platforms[c.Name](w, deployment{service: s, config: c})
	}
	if len(deployments) > 0 {
		w.add("Dockerfile", Resgen, "Dockerfile", s)
		w.add(".dockerignore", Shared, "dockerignore", s.secretPaths())
	}
	for _, each := range append([]*service{s}, s.environments...) {
		if len(each.DaprTargets()) > 0 {
			w.add(Folder(each.Environment(), "dapr")+"/resiliency.yaml", Resgen, "resiliency.yaml", each)
		}
	}
	if p.Spec.Project.Text(setting.KeyCI) == "github" {
		w.add(".github/workflows/resgen.yml", Resgen, "workflow.yml", s)
	}
	return w.files, errors.Join(w.errs...)
}

// GoVersion is the tag of the image that builds the service. It has no patch number, so that it follows the patch releases.
func (s *service) GoVersion() (string, error) {
	table, err := gomod.Pinned()
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(version.Lang("go"+table.Go), "go"), nil
}

// HasCompose reports whether the image needs a client for Compose's health check, which runs inside the container.
func (s *service) HasCompose() bool { return s.Spec.DeploysTo(deployrules.Compose) }

// secretPaths lists what must stay out of the image's build context, besides the .env files.
func (s *service) secretPaths() (paths []string) {
	if s.HasCompose() && s.Spec.Find(deployrules.Compose).Text(catalog.MountedFiles) != "" {
		for _, environment := range append([]string{""}, s.Spec.EnvironmentNames()...) {
			paths = append(paths, Folder(environment, deployrules.Compose)+composeFilesFolder)
		}
	}
	if slices.ContainsFunc(s.Spec.In(catalog.Deploy), isTerraform) {
		paths = append(paths, "**/.terraform", "**/*.tfstate*")
	}
	return paths
}

// writer collects files. A failing template is a bug in resgen, so its error is recorded and rendering continues.
type writer struct {
	files []File
	errs  []error
}

func (w *writer) add(file string, owner Owner, name string, data any) {
	text, err := Execute(name, data)
	if err != nil {
		w.errs = append(w.errs, fmt.Errorf("rendering %s: %w", file, err))
		return
	}
	if path.Ext(file) == ".tf" {
		text = []byte(alignArguments(string(text)))
	}
	w.files = append(w.files, File{Path: file, Data: text, Owner: owner})
}

// partials holds the definitions that the templates of a name share.
var partials = map[string]string{"main.bicep": "deploy/azure/shared.bicep.tmpl", "main.tf": "deploy/azure/shared.tf.tmpl"}

// Execute renders a template of templates/deploy, whose name is given without .tmpl.
func Execute(name string, data any) ([]byte, error) {
	sources := []string{"deploy/" + name + ".tmpl"}
	if shared := partials[path.Base(name)]; shared != "" {
		sources = append(sources, shared)
	}
	parsed, err := template.New(path.Base(sources[0])).Funcs(templateFuncs).ParseFS(templates.FS, sources...)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, data)
	return text.Bytes(), err
}
