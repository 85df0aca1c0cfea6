// Package generator turns the user's settings into a project's files. Every command uses the same pipeline:
//
//	flags, prompts, resgen.yaml -> spec -> validate -> render -> plan against disk -> apply
//
// Each step has a package beneath this one. None of them uses the network or the clock, or runs go or git.
package generator

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/render"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Version is recorded in each project's resgen.lock, so that an older resgen refuses what a newer one wrote.
var Version = "0.2.0"

// Want returns the desired state of a project: the files generated from a valid and complete spec.
func Want(s *spec.Spec, manifestText []byte) (project.Want, error) {
	if problems := sharedRuntimeProblems(s); len(problems) > 0 {
		return project.Want{}, problems
	}
	output, err := render.Project(s)
	want := project.Want{Output: output, Manifest: manifestText, Module: s.Module(), Generator: Version}
	for _, kept := range s.Keep {
		want.Keep = append(want.Keep, kept.Text)
	}
	return want, err
}

// WantRuntime returns the desired state of a shared runtime: a separate module with all the library packages under templates/,
// which projects can import instead of each having a copy.
func WantRuntime(module string) (project.Want, error) {
	output, err := render.RuntimeModule(module)
	return project.Want{Output: output, Module: module, Generator: Version, IsRuntime: true}, err
}

// sharedRuntimeProblems checks a resgen.yaml that sets runtime: to a shared module. It is an error if that is the project's own
// module, or if keep: lists a file in the platform folder, which such a project doesn't use.
func sharedRuntimeProblems(s *spec.Spec) (problems spec.Problems) {
	runtime, isShared := s.Project.Given(setting.KeyRuntime)
	if !isShared {
		return nil
	}
	if s.Project.Text(setting.KeyRuntime) == s.Module() {
		problems = append(problems, spec.Problem{
			At: runtime.At, Path: "runtime", Message: "is the project's own module; give the module that \"resgen runtime export\" wrote",
		})
	}
	copyFolder := path.Join(cmp.Or(s.Project.Text(setting.KeyPackages), "internal"), "platform") + "/"
	for _, kept := range s.Keep {
		if strings.HasPrefix(render.CleanPath(kept.Text)+"/", copyFolder) {
			problems = append(problems, spec.Problem{At: kept.At, Path: "keep", Message: fmt.Sprintf(
				"lists %s, which a project with a shared runtime doesn't use; make that change in %s, and take it off the list", kept.Text, runtime.Text)})
		}
	}
	return problems
}

// Peek reads as much of a project's resgen.yaml as is valid, without locking the project. It is for shell completion.
func Peek(dir string) *spec.Spec {
	if root, err := project.Find(dir); err == nil {
		if data, err := manifest.ReadFile(filepath.Join(root, project.ManifestFile)); err == nil {
			if s, _ := manifest.Parse(project.ManifestFile, data); s != nil {
				return s
			}
		}
	}
	return spec.New()
}
