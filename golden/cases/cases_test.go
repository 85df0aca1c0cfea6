package cases

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/resgen/resgen/generator/gomod"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/project"
	"github.com/resgen/resgen/generator/render"
	"github.com/resgen/resgen/generator/spec"
)

var update = flag.Bool("update", false, "rewrite testdata/rendered")

const (
	renderedDir = "testdata/rendered"
	// typedDir holds the case with an OpenAPI document. It is apart, since other packages read every manifest with no document.
	typedDir = "testdata/typed"
)

type goldenCase struct {
	name string
	spec *spec.Spec
}

func cases(t *testing.T) []goldenCase {
	t.Helper()
	var all []goldenCase
	for _, file := range slices.Concat(glob(t, "../../docs/examples/*.yaml"), glob(t, "testdata/manifests/*.yaml"), glob(t, typedDir+"/typed.yaml")) {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, goldenCase{name: strings.TrimSuffix(filepath.Base(file), ".yaml"), spec: parse(t, file, text)})
	}
	return all
}

// named returns the spec of one case.
func named(t *testing.T, name string) *spec.Spec {
	t.Helper()
	all := cases(t)
	return all[slices.IndexFunc(all, func(c goldenCase) bool { return c.name == name })].spec
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return files
}

// parse reads a manifest that must be valid and complete.
func parse(t *testing.T, file string, text []byte) *spec.Spec {
	t.Helper()
	s, problems := manifest.Parse(file, text)
	s.Documents = project.DocumentsIn(typedDir)
	s.LinkToOnlyTargets()
	broken, _ := s.Budget()
	if problems = slices.Concat(problems, s.Validate(), broken); len(problems) > 0 {
		t.Fatalf("%v\n%s", problems, text)
	}
	for _, q := range s.Missing() {
		t.Fatalf("%s lacks %s", file, q.Path())
	}
	return s
}

func rendered(t *testing.T, s *spec.Spec) render.Output {
	t.Helper()
	output, err := render.Project(s)
	if err != nil {
		t.Fatalf("%v\n%s", err, manifest.Write(s))
	}
	return output
}

var ownerLabels = map[render.Owner]string{
	render.Resgen: "", render.User: " (the user's)", render.UserIfAbsent: " (the user's)", render.SharedLines: " (shared)",
}

// archive records the content of the files that depend on the manifest, and only the names of the copied ones.
func archive(t *testing.T, s *spec.Spec) []byte {
	t.Helper()
	output := rendered(t, s)
	module, err := gomod.Edit(s.Module(), output.Imports, gomod.Runtime{}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	var copied []string
	files := []txtar.File{{Name: "go.mod", Data: module.Mod}}
	for _, file := range output.Files {
		switch {
		case file.Copied:
			copied = append(copied, filepath.ToSlash(filepath.Dir(file.Path)))
		case strings.HasSuffix(file.Path, ".schema.json"):
			copied = append(copied, file.Path)
		default:
			files = append(files, txtar.File{Name: file.Path + ownerLabels[file.Owner], Data: file.Data})
		}
	}
	slices.Sort(copied)
	comment := fmt.Appendf(nil, "Copied:\n%s\n\n", strings.Join(slices.Compact(copied), "\n"))
	return txtar.Format(&txtar.Archive{Comment: comment, Files: files})
}

func TestCasesRenderAsRecorded(t *testing.T) {
	if *update {
		if err := os.RemoveAll(renderedDir); err != nil {
			t.Fatal(err)
		}
		if err := os.Mkdir(renderedDir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	all := cases(t)
	for _, c := range all {
		t.Run(c.name, func(t *testing.T) {
			compare(t, filepath.Join(renderedDir, c.name+".txtar"), archive(t, c.spec))
		})
	}
	if recorded := glob(t, renderedDir+"/*"); len(recorded) != len(all) {
		t.Errorf("%d cases, but these are recorded: %v", len(all), recorded)
	}
}

// compare checks a file against what it should hold, or with -update rewrites it.
func compare(t *testing.T, file string, got []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(file, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatalf("%v; run make golden", err)
	}
	if diff := udiff.Unified(file, "now", string(want), string(got)); diff != "" {
		t.Errorf("if this change is meant, run make golden:\n%s", diff)
	}
}
