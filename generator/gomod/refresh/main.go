// Refresh rewrites generator/gomod/table.json from resgen's go.mod and the imports under templates/.
// Run it from the root of the checkout, after adding a third-party import there or changing a version.
//
// It asks the go command only about packages that are new or whose modules have changed; -all asks about every one.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/resgen/resgen/generator/gomod"
)

const tablePath = "generator/gomod/table.json"

func main() {
	all := flag.Bool("all", false, "resolve every package again")
	flag.Parse()
	if err := refresh(*all); err != nil {
		fmt.Fprintln(os.Stderr, "refresh:", err)
		os.Exit(1)
	}
}

func refresh(all bool) error {
	repo, err := openCheckout(".")
	if err != nil {
		return err
	}
	old, err := gomod.Pinned()
	if err != nil || all {
		old = &gomod.Table{}
	}
	imports, err := repo.imports()
	if err != nil {
		return err
	}
	// Each part is a table of one package. A package that fails is left out, and the others are still saved.
	parts := make([]*gomod.Table, len(imports))
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i, path := range imports {
		if repo.isCurrent(old, path) {
			parts[i] = old
			continue
		}
		group.Go(func() (err error) {
			fmt.Println("resolving", path)
			parts[i], err = repo.resolve(path)
			return err
		})
	}
	failure := group.Wait()
	if err := save(merge(repo.mod.Go.Version, imports, parts)); err != nil {
		return err
	}
	return failure
}

func merge(goVersion string, imports []string, parts []*gomod.Table) *gomod.Table {
	table := &gomod.Table{Go: goVersion, Versions: map[string]string{}, Hashes: map[string]string{}, Packages: map[string]gomod.Needs{}}
	for i, part := range parts {
		if part == nil {
			continue
		}
		needs := part.Packages[imports[i]]
		table.Packages[imports[i]] = needs
		for _, path := range needs.Requires {
			table.Versions[path] = part.Versions[path]
		}
		for _, key := range needs.Sums {
			table.Hashes[key] = part.Hashes[key]
		}
	}
	return table
}

// save replaces the file atomically, since a build may be embedding it.
func save(table *gomod.Table) error {
	data, err := json.MarshalIndent(table, "", "\t")
	if err != nil {
		return err
	}
	staged := fmt.Sprintf("%s.%d", tablePath, os.Getpid())
	if err := os.WriteFile(staged, append(data, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(staged, tablePath)
}

// isCurrent reports whether the table has the package, at the versions of resgen's go.mod.
func (c *checkout) isCurrent(table *gomod.Table, path string) bool {
	needs, ok := table.Packages[path]
	return ok && table.Go == c.mod.Go.Version && !slices.ContainsFunc(needs.Requires, func(module string) bool {
		version, listed := c.versions[module]
		return listed && version != table.Versions[module]
	})
}

// moduleOf returns the module that provides a package: the one whose path is the longest prefix of the package's.
func moduleOf(path string, versions map[string]string) string {
	for _, module := range slices.Backward(slices.Sorted(maps.Keys(versions))) {
		if strings.HasPrefix(path+"/", module+"/") {
			return module
		}
	}
	return ""
}
