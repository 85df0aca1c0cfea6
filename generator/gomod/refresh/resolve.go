package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/gomod"
)

// resolve finds what one package needs. It runs `go mod tidy` in a temporary module that imports only that package and starts
// with resgen's go.mod, and returns the remaining requirements and checksums as a table.
func (c *checkout) resolve(path string) (*gomod.Table, error) {
	if moduleOf(path, c.versions) == "" {
		return nil, fmt.Errorf("templates/ imports %s, which no module in go.mod provides; add it with `go get`", path)
	}
	dir, err := os.MkdirTemp("", "resgen-refresh-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	files := map[string][]byte{"go.mod": c.modText, "go.sum": c.sums, "use.go": fmt.Appendf(nil, "package use\n\nimport _ %q\n", path)}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return nil, err
		}
	}
	tidied, err := tidy(dir)
	if err != nil {
		return nil, fmt.Errorf("resolve %s: %w", path, err)
	}
	graph, err := tidied.graphSums()
	if err != nil {
		return nil, fmt.Errorf("resolve %s: %w", path, err)
	}
	table := &gomod.Table{Versions: tidied.versions, Hashes: map[string]string{}}
	needs := gomod.Needs{Module: moduleOf(path, tidied.versions)}
	for _, r := range tidied.mod.Require {
		needs.Requires = append(needs.Requires, r.Mod.Path)
	}
	for line := range strings.Lines(string(tidied.sums)) {
		fields := strings.Fields(line)
		if key := fields[0] + " " + fields[1]; tidied.versions[fields[0]] == fields[1] || strings.Contains(graph, line) {
			needs.Sums, table.Hashes[key] = append(needs.Sums, key), fields[2]
		}
	}
	table.Packages = map[string]gomod.Needs{path: needs}
	return table, nil
}

// graphSums replaces go.sum with the lines that loading the module graph needs, and returns them. A build also needs the required
// modules' own hashes. The other lines that `go mod tidy` writes, about half, are needed only by the tests of dependencies.
func (c *checkout) graphSums() (string, error) {
	file := filepath.Join(c.root, "go.sum")
	if err := os.Remove(file); err != nil {
		return "", err
	}
	if _, err := runGo(c.root, "mod", "download"); err != nil {
		return "", err
	}
	sums, err := os.ReadFile(file)
	return string(sums), err
}

// tidy runs `go mod tidy`, and also drops the requirements that only the tests of dependencies need. They would make an
// HTTP-only project require gRPC, and the go command drops them anyway as soon as another module implies them.
func tidy(dir string) (*checkout, error) {
	if _, err := runGo(dir, "mod", "tidy"); err != nil {
		return nil, err
	}
	pinned, err := openCheckout(dir)
	if err != nil {
		return nil, err
	}
	reasons, err := runGo(dir, slices.AppendSeq([]string{"mod", "why", "-vendor", "-m"}, maps.Keys(pinned.versions))...)
	if err != nil {
		return nil, err
	}
	drop := []string{"mod", "edit", "-fmt"}
	for _, match := range unneeded.FindAllStringSubmatch(reasons, -1) {
		drop = append(drop, "-droprequire="+match[1])
	}
	for _, args := range [][]string{drop, {"mod", "tidy"}} {
		if _, err := runGo(dir, args...); err != nil {
			return nil, err
		}
	}
	return openCheckout(dir)
}

// unneeded matches an answer of `go mod why` that has a note in parentheses instead of a chain of imports.
var unneeded = regexp.MustCompile(`(?m)^# (\S+)\r?\n\(`)

func runGo(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off"), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(output), nil
}
