package project

import (
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/render"
)

// State says how an owned file, one that resgen rewrites on every change, differs from what resgen.yaml would generate now.
type State string

// The states.
const (
	Edited   State = "edited"   // it has changed since resgen wrote it
	Missing  State = "missing"  // it isn't there
	Stale    State = "stale"    // it is unedited, but came from an earlier resgen.yaml or resgen version
	Orphaned State = "orphaned" // it is no longer generated
)

// Drift is one file that differs from what resgen would generate.
type Drift struct {
	Path   string
	State  State
	Remedy string
}

const (
	runSync      = "run `resgen sync`"
	runRewrite   = "run `resgen sync --rewrite-imports`"
	runForce     = "run `resgen sync --force`"
	runForceKeep = runForce + " to discard the edit, or list the file under keep: in " + ManifestFile
)

// Drift lists the owned files that differ from want, sorted by path. It skips those listed under keep: in resgen.yaml.
func (s *Session) Drift(want Want) ([]Drift, error) {
	v, err := s.compare(want)
	if err != nil {
		return nil, err
	}
	var drift []Drift
	switch {
	case v.lock.missing:
		drift = append(drift, Drift{LockFile, Missing, runForce})
	case v.lock.damage != "":
		drift = append(drift, Drift{LockFile, Edited, runForce})
	}
	for _, wanted := range v.want.Output.Files {
		if wanted.Owner != render.Resgen || v.isKept(wanted.Path) {
			continue
		}
		switch file := v.read(wanted.Path); {
		case file.obstacle != nil:
			drift = append(drift, Drift{wanted.Path, Missing, file.obstacle.String()})
		case !file.exists:
			drift = append(drift, Drift{wanted.Path, Missing, runSync})
		case sameText(file.data, wanted.Data):
		case v.isUnedited(file):
			drift = append(drift, Drift{wanted.Path, Stale, runSync})
		default:
			drift = append(drift, Drift{wanted.Path, Edited, runForceKeep})
		}
	}
	for _, file := range v.outdated {
		drift = append(drift, Drift{file.path, Stale, "its imports of the runtime are outdated, so " + runRewrite})
	}
	orphans := v.orphans()
	used := v.stillUsed(orphans)
	for _, file := range orphans {
		remedy := runForceKeep
		if users := used[file.path]; users != nil {
			remedy = orphanRemedy(users)
		} else if v.isUnedited(file) {
			remedy = runSync
		}
		drift = append(drift, Drift{file.path, Orphaned, remedy})
	}
	for _, file := range v.unrecordedFiles() {
		drift = append(drift, Drift{file.path, Orphaned, deleteOrRemoveHeader})
	}
	slices.SortFunc(drift, func(a, b Drift) int { return strings.Compare(a.Path, b.Path) })
	return drift, nil
}
