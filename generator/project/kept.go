package project

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/render"
)

// checkKeptFeatures checks a kept file: a generated file that the user now maintains, listed under keep: in resgen.yaml.
// It refuses a change that turns on a feature whose code the file lacks. Without that code the project would often still compile,
// and would ignore the feature's settings.
func (p *planner) checkKeptFeatures(file *diskFile, wanted render.File) {
	if p.isUpgrade() {
		return // a file from an older resgen may implement the same feature with different code
	}
	var missing []string
	for _, code := range wanted.Features {
		if p.isNewlyNeeded(code) && !strings.Contains(collapseSpaces(string(file.data)), collapseSpaces(code.FirstLine)) {
			missing = append(missing, code.FirstLine)
		}
	}
	if len(missing) == 0 {
		return
	}
	cause := "this change needs code that your kept copy lacks, starting at `" + collapseSpaces(missing[0]) + "`"
	if p.want.Force {
		p.note("%s: %s; until you add it, the feature's settings may have no effect", file.path, cause)
		return
	}
	p.refuse(Obstacle{file.path, cause, fmt.Sprintf("to see all of it, take the file out of keep: in %s and repeat the command "+
		"with --force --dry-run; then add it to your copy, or pass --force to go on without it", ManifestFile)})
}

// isNewInOlderKeptPackage reports whether upgrading resgen would add a file to a copied library package that the user now maintains.
// Declarations move between a package's files from one version to the next, so the new file could duplicate some in the kept files.
func (p *planner) isNewInOlderKeptPackage(wanted render.File) bool {
	folder := path.Dir(wanted.Path)
	return p.isUpgrade() && !p.want.IsRuntime && wanted.Copied && p.isKept(folder) &&
		slices.ContainsFunc(p.userFiles, func(file render.File) bool { return path.Dir(file.Path) == folder })
}

func (p *planner) isUpgrade() bool {
	return p.lock.generator != "" && p.lock.generator != p.want.Generator
}

// isNewlyNeeded reports whether the project has one of the files in code.NeededBy after this change, and had none before.
func (p *planner) isNewlyNeeded(code render.FeatureCode) bool {
	needsCode := func(name string) bool {
		return slices.ContainsFunc(code.NeededBy, func(parent string) bool { return pathContains(parent, name) })
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(p.wanted)), needsCode) &&
		!slices.ContainsFunc(slices.Collect(maps.Keys(p.lock.owned)), needsCode)
}

// collapseSpaces replaces each run of white space with one space, so that comparisons ignore gofmt's alignment.
func collapseSpaces(text string) string { return strings.Join(strings.Fields(text), " ") }
