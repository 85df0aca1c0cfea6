// Package harness does for tests what a user does: it generates a project, fills in the user's files, builds it
// and runs the binary.
//
//	var orders = harness.Shared(harness.Recipe{ManifestFile: "testdata/orders.yaml", Edits: "testdata/orders"})
//
//	func TestDrain(t *testing.T) {
//		p := orders(t).Start(t, harness.Env{"DRAIN_DELAY": "100ms"})
//		p.Signal(syscall.SIGTERM)
//		if code := p.Wait(); code != 0 { ... }
//	}
//
// Timeouts, retry counts and limits are read from environment variables, so one binary serves many tests.
package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/joho/godotenv"

	"github.com/resgen/resgen/generator"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/project"
)

// SharedModule is the module path of every project, whatever its manifest says. With one path, Go compiles, vets and lints each
// package that resgen copies once for all projects. The capital letter and the /v2 test that resgen handles both.
const SharedModule = "example.com/Acme/golden/v2"

// Recipe says how to make a project.
type Recipe struct {
	// Manifest is the text of a whole resgen.yaml. If it is empty, ManifestFile is read.
	Manifest, ManifestFile string
	// Edits is a folder, laid out like the project, whose files are copied over it. It is optional.
	Edits string
	// Documents is the folder that the manifest's paths to OpenAPI documents are relative to. The default is Edits.
	Documents string
}

// Project is a generated project on disk.
type Project struct {
	Name string
	Dir  string

	workDir string // holds Dir and the binaries
	lock    *flock.Flock
}

// Generate makes a project that no other test uses until this one ends.
func Generate(t testing.TB, recipe Recipe) *Project {
	t.Helper()
	p := mustGet(t, func() (*Project, error) { return generate(recipe) })
	t.Cleanup(func() { _ = p.lock.Close() })
	return p
}

// Shared returns a function that generates and builds the project when first called, for all of a package's tests.
func Shared(recipe Recipe) func(testing.TB) *Binary {
	once := sync.OnceValues(func() (*Binary, error) {
		p, err := generate(recipe)
		if err != nil {
			return nil, err
		}
		return p.build()
	})
	return func(t testing.TB) *Binary {
		t.Helper()
		return mustGet(t, once)
	}
}

func generate(recipe Recipe) (*Project, error) {
	text, module, err := recipe.manifest()
	if err != nil {
		return nil, err
	}
	want, name, err := render(text, cmp.Or(recipe.Documents, recipe.Edits))
	if err != nil {
		return nil, err
	}
	p, err := lockWorkDir(name)
	if err != nil {
		return nil, err
	}
	if err := p.write(want, recipe.Edits, module); err != nil {
		return nil, errors.Join(err, p.lock.Close())
	}
	return p, nil
}

var moduleLine = regexp.MustCompile(`(?m)^module: (\S+)`)

// manifest returns the recipe's manifest with SharedModule as its module, and the module that it had.
func (r Recipe) manifest() (text []byte, module string, err error) {
	if text = []byte(r.Manifest); r.Manifest == "" {
		if text, err = os.ReadFile(r.ManifestFile); err != nil {
			return nil, "", err
		}
	}
	found := moduleLine.FindSubmatch(text)
	if found == nil {
		return nil, "", errors.New("the manifest has no module line")
	}
	return moduleLine.ReplaceAll(text, []byte("module: "+SharedModule)), string(found[1]), nil
}

// render validates a manifest, and returns its files and the project's name.
func render(text []byte, documents string) (want project.Want, name string, err error) {
	s, problems := manifest.Parse(project.ManifestFile, text)
	s.Documents = project.DocumentsIn(documents)
	s.LinkToOnlyTargets()
	broken, _ := s.Budget()
	if problems = slices.Concat(problems, s.Validate(), broken); len(problems) > 0 {
		return want, "", problems
	}
	for _, question := range s.Missing() {
		err = errors.Join(err, fmt.Errorf("the manifest lacks %s", question.Path()))
	}
	if err != nil {
		return want, "", err
	}
	want, err = generator.Want(s, text)
	want.Fresh = true
	return want, s.Name(), err
}

// lockWorkDir locks the first folder for this project name that no other test is using.
func lockWorkDir(name string) (*Project, error) {
	for n := 1; ; n++ {
		dir, err := cacheDir(fmt.Sprintf("%s-%d", name, n))
		if err != nil {
			return nil, err
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		if locked, err := lock.TryLock(); err != nil {
			return nil, err
		} else if locked {
			return &Project{Name: name, Dir: filepath.Join(dir, "project"), workDir: dir, lock: lock}, nil
		}
	}
}

func (p *Project) write(want project.Want, edits, moduleOfEdits string) error {
	if err := os.RemoveAll(p.Dir); err != nil {
		return err
	}
	if err := p.apply(want); err != nil || edits == "" {
		return err
	}
	files := os.DirFS(edits)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		if err != nil {
			return err
		}
		return writeFile(p.Dir, path, bytes.ReplaceAll(data, []byte(`"`+moduleOfEdits+"/"), []byte(`"`+SharedModule+"/")))
	})
	if err != nil {
		return err
	}
	// As `resgen sync` would, this copies in the resgen packages and files that only the edited files use.
	want.Fresh = false
	return p.apply(want)
}

func (p *Project) apply(want project.Want) error {
	session, err := project.Open(context.Background(), p.Dir, nil)
	if err != nil {
		return err
	}
	plan, err := session.Plan(want)
	if err == nil {
		err = plan.Apply(context.Background())
	}
	return errors.Join(err, session.Close())
}

// Read returns one of the project's files.
func (p *Project) Read(t testing.TB, path string) string {
	t.Helper()
	return string(mustGet(t, func() ([]byte, error) { return os.ReadFile(filepath.Join(p.Dir, path)) }))
}

// Write creates or replaces one of the project's files.
func (p *Project) Write(t testing.TB, path, content string) {
	t.Helper()
	WriteFile(t, p.Dir, path, content)
}

// Command prepares a tool, such as go or make, to run in the project.
func (p *Project) Command(program string, args ...string) *exec.Cmd {
	cmd := Command(p.Dir, program, args...)
	cmd.Env = append(cmd.Env, "GOWORK=off")
	return cmd
}

// Go runs the go tool in the project, as in Go(t, "vet", "./..."), and returns its output. It must succeed.
func (p *Project) Go(t testing.TB, args ...string) string {
	t.Helper()
	return mustGet(t, func() (string, error) { return output(p.Command("go", args...)) })
}

// Build builds the production binary. A later Build of the same project replaces it.
func (p *Project) Build(t testing.TB) *Binary {
	t.Helper()
	return mustGet(t, p.build)
}

func (p *Project) build() (*Binary, error) {
	// The binary is kept outside the project's folder, which is recreated, so that go can skip linking next time.
	path := filepath.Join(p.workDir, "bin", p.Name)
	if _, err := output(p.Command("go", "build", StripSymbols, "-o", path, "./cmd/"+p.Name)); err != nil {
		return nil, err
	}
	settings, err := godotenv.Read(filepath.Join(p.Dir, "service.env"))
	return &Binary{Project: p, Path: path, settings: settings}, err
}
