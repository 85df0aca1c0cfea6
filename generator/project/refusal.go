package project

import (
	"errors"
	"slices"
	"strings"
)

// Obstacle is a problem with one file that prevents a change to the project.
type Obstacle struct {
	Path          string
	Cause, Remedy string
}

func (o Obstacle) String() string { return o.Path + ": " + o.Cause + "; " + o.Remedy }

// Refusal is an error that lists every obstacle to a change. When it is returned, nothing has been written.
type Refusal []Obstacle

func (r Refusal) Error() string {
	lines := make([]string, len(r))
	for i, obstacle := range r {
		lines[i] = obstacle.String()
	}
	return strings.Join(lines, "\n")
}

// orNil returns nil for an empty refusal. It removes duplicates, since one bad folder is reported for every file in it.
func (r Refusal) orNil() error {
	if len(r) == 0 {
		return nil
	}
	slices.SortStableFunc(r, func(a, b Obstacle) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(r)
}

func (t target) forceOrKeep() string {
	return "pass --force to discard the edit, or " + t.howToKeep + " to make it yours"
}

func (t target) edited(path string) Obstacle {
	return Obstacle{path, "resgen owns this file, and it was edited", t.forceOrKeep()}
}

func (t target) editedOrphan(path string) Obstacle {
	return Obstacle{path, "resgen no longer needs this file, but it was edited", t.forceOrKeep()}
}

func (t target) unrecorded(path string) Obstacle {
	return Obstacle{path, t.lockFile + " has no record of this generated file, so it may hold an edit", t.forceOrKeep()}
}

func foreignFileObstacle(path string) Obstacle {
	return Obstacle{path, "resgen would write here, but didn't generate this file", "move or rename the file"}
}

func alreadyProject(path string) Obstacle {
	return Obstacle{path, "this folder is a resgen project already", "change it with `resgen add` or `resgen sync`, or choose another with --dir"}
}

// underlyingError strips the operation and the absolute path from a file system's error.
func underlyingError(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		return cause
	}
	return err
}
