package main

import (
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// generatedImports are imported by Go that resgen writes itself, and so by no file under templates/.
var generatedImports = []string{
	"github.com/caarlos0/env/v11",
	// oapi-codegen's output may import these.
	"github.com/google/uuid", "github.com/oapi-codegen/runtime", "github.com/oapi-codegen/runtime/types", "go.yaml.in/yaml/v4",
}

// templateImport finds the import lines of a Go template, which no parser can read.
var templateImport = regexp.MustCompile(`(?m)^\s*(?:import\s+)?(?:[\w.]+\s+)?"([\w./~-]+)"\s*$`)

// checkout is a module on disk: resgen's own, or a temporary one that resolve creates.
type checkout struct {
	root          string
	modText, sums []byte
	mod           *modfile.File
	versions      map[string]string
}

func openCheckout(root string) (*checkout, error) {
	c := &checkout{root: root, versions: map[string]string{}}
	var err error
	if c.modText, err = os.ReadFile(filepath.Join(root, "go.mod")); err != nil {
		return nil, fmt.Errorf("%w; run this from the root of resgen's checkout", err)
	}
	if c.sums, err = os.ReadFile(filepath.Join(root, "go.sum")); err != nil {
		return nil, err
	}
	if c.mod, err = modfile.Parse("go.mod", c.modText, nil); err != nil {
		return nil, err
	}
	for _, r := range c.mod.Require {
		c.versions[r.Mod.Path] = r.Mod.Version
	}
	return c, nil
}

// imports lists the third-party packages that a generated project can import.
func (c *checkout) imports() ([]string, error) {
	found := slices.Clone(generatedImports)
	err := filepath.WalkDir(filepath.Join(c.root, "templates"), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == "testdata" {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		paths, err := c.importsOf(file)
		for _, path := range paths {
			first, _, _ := strings.Cut(path, "/")
			if strings.Contains(first, ".") && !strings.HasPrefix(path, c.mod.Module.Mod.Path+"/") {
				found = append(found, path)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // an editor is saving it
		}
		return err
	})
	slices.Sort(found)
	return slices.Compact(found), err
}

func (c *checkout) importsOf(file string) ([]string, error) {
	isTemplate := strings.HasSuffix(file, ".go.tmpl")
	if !isTemplate && (!strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go")) {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var paths []string
	if isTemplate {
		for _, match := range templateImport.FindAllStringSubmatch(string(text), -1) {
			if moduleOf(match[1], c.versions) != "" {
				paths = append(paths, match[1])
			}
		}
		return paths, nil
	}
	// A file that doesn't parse still yields the imports above the syntax error, and the compiler reports the rest.
	parsed, _ := parser.ParseFile(token.NewFileSet(), file, text, parser.ImportsOnly)
	for _, spec := range parsed.Imports {
		paths = append(paths, strings.Trim(spec.Path.Value, "\"`"))
	}
	return paths, nil
}
