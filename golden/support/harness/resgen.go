package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Resgen returns the path of the resgen binary, built from this checkout. Test packages share one build.
func Resgen(t testing.TB) string {
	t.Helper()
	return mustGet(t, resgenBinary)
}

// Root returns the top folder of this checkout.
func Root(t testing.TB) string {
	t.Helper()
	return mustGet(t, root)
}

var root = sync.OnceValues(func() (string, error) {
	dir, err := output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/resgen/resgen"))
	return strings.TrimSpace(dir), err
})

var resgenBinary = sync.OnceValues(func() (string, error) {
	source, err := root()
	if err != nil {
		return "", err
	}
	// Each checkout has its own binary, since tests may run in several at once.
	dir, err := cacheDir(fmt.Sprintf("resgen-%.6x", sha256.Sum256([]byte(source))))
	if err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	binary := filepath.Join(dir, "resgen")
	_, err = output(Command(source, "go", "build", StripSymbols, "-o", binary, "./cmd/resgen"))
	return binary, err
})

// StripSymbols is a flag of `go build` and `go test` that halves the time to link.
const StripSymbols = "-ldflags=-s -w"

// Command prepares a program to run in dir. Every go command gets the same build flags, so that the build cache
// serves a package that was compiled in any other folder. `go test` doesn't run vet, which would analyse every
// dependency a second time with other flags than those of `go vet`.
func Command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	// MAKEFLAGS would pass the options and variables of resgen's own `make test` on to a project's make.
	cmd.Env = append(cmd.Environ(), "GOFLAGS="+GoFlags(), "GOWORK=", "MAKEFLAGS=", "MAKELEVEL=", noMetadata)
	// Keep a project's tests and `make run` from starting or downloading PostgreSQL. A test that needs it sets LOCAL_POSTGRES itself.
	cmd.Env = append([]string{"LOCAL_POSTGRES=off"}, cmd.Env...)
	return cmd
}

// GoFlags returns the GOFLAGS of every Command. It adds to the inherited GOFLAGS, with which the Makefile built the test itself.
func GoFlags() string { return os.Getenv("GOFLAGS") + " -buildvcs=false -trimpath -vet=off" }

// Run runs a program in dir and returns its output. The test fails unless the program succeeds.
func Run(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	return mustGet(t, func() (string, error) { return output(Command(dir, program, args...)) })
}

func output(cmd *exec.Cmd) (string, error) {
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%q in %s: %w\n%s", cmd.Args, cmd.Dir, err, text)
	}
	return string(text), nil
}

// WriteFile creates or replaces the file at a slash-separated path below dir, and creates its folders.
func WriteFile(t testing.TB, dir, path, content string) {
	t.Helper()
	if err := writeFile(dir, path, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

func writeFile(dir, path string, data []byte) error {
	path = filepath.Join(dir, filepath.FromSlash(path))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// cacheDir creates a folder that outlives the test run, so that go can skip linking a binary that is up to date.
func cacheDir(name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "resgen-harness", name)
	return dir, os.MkdirAll(dir, 0o700)
}

func mustGet[T any](t testing.TB, get func() (T, error)) T {
	t.Helper()
	value, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return value
}
