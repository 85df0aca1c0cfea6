// Package project compares rendered files with a project's folder, and updates the folder atomically.
package project

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/mod/modfile"
)

// These files at a project's root don't come from package render.
const (
	ManifestFile = "resgen.yaml"
	LockFile     = "resgen.lock"
	modFile      = "go.mod"
	sumFile      = "go.sum"
)

// Find and FindModule return these when neither the starting folder nor any above it has the file.
var (
	ErrNoProject = errors.New("there is no " + ManifestFile + " in this folder or above it")
	ErrNoModule  = errors.New("there is no " + modFile + " in this folder or above it")
)

// Find returns the absolute path of the project that dir is in. A module nested in a project is not part of it.
func Find(dir string) (root string, err error) {
	root, err = findRoot(dir, ManifestFile, ErrNoProject)
	nested, _ := FindModule(dir)
	if errors.Is(err, ErrNoProject) && nested != "" && findUp(nested, LockFile) == nested {
		return "", Refusal{{ManifestFile, "is missing, though " + LockFile + " says that this is a resgen project", "restore it from version control"}}
	}
	if err == nil && strings.HasPrefix(nested, root+string(filepath.Separator)) {
		return "", fmt.Errorf("%w within the module (the one in %s is another module's)", ErrNoProject, root)
	}
	return root, err
}

// FindModule returns the absolute path of the Go module that dir is in.
func FindModule(dir string) (root string, err error) { return findRoot(dir, modFile, ErrNoModule) }

func findRoot(dir, marker string, notFound error) (root string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	physical, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	// A symbolic link and its target have different parent folders, and either may be in the project.
	for _, start := range []string{physical, dir} {
		if root := findUp(start, marker); root != "" {
			return root, nil
		}
	}
	return "", notFound
}

// findUp returns the nearest folder, from dir upwards, that holds the file, or "".
func findUp(dir, name string) string {
	for ; ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// Session gives one resgen process exclusive use of a project's folder, which need not exist yet.
type Session struct {
	root       string // absolute, with no links in it
	folderLock *flock.Flock
	// manifest is the file as Manifest returned it, so that an edit made since is not overwritten.
	manifest *diskFile
}

// Open locks the folder. If another resgen process has it locked, Open calls waiting and then waits for the lock.
// It rolls back any change that a killed process left unfinished, and otherwise writes nothing in the folder.
func Open(ctx context.Context, root string, waiting func()) (*Session, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	s := &Session{}
	if s.root, err = followLinks(root); err != nil {
		return nil, fmt.Errorf("%s can't be the project's folder (%w); choose another", root, underlyingError(err))
	}
	switch info, err := os.Stat(s.root); {
	case errors.Is(err, fs.ErrNotExist):
		return s, nil // Apply locks the folder once it has created it
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, Refusal{{Path: root, Cause: "is a file, not a folder", Remedy: "choose another folder with --dir"}}
	}
	if err := s.lockFolder(ctx, waiting); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Root is the project's folder.
func (s *Session) Root() string { return s.root }

// Close unlocks the folder.
func (s *Session) Close() error {
	if s.folderLock == nil {
		return nil
	}
	return s.folderLock.Close()
}

// Manifest reads resgen.yaml. Apply refuses if the file has changed since.
func (s *Session) Manifest() ([]byte, error) {
	file := newDisk(s.root).read(ManifestFile)
	switch {
	case file.obstacle != nil:
		return nil, Refusal{*file.obstacle}
	case !file.exists:
		return nil, ErrNoProject
	}
	s.manifest = file
	return file.data, nil
}

// lockPoll is how often a waiting process tries the folder's lock again.
const lockPoll = 20 * time.Millisecond

// lockFolder locks the folder itself, so no lock file is left behind, and the lock is released when the process exits.
// Windows and some network file systems lock only files, so there it locks a file in the temporary folder.
func (s *Session) lockFolder(ctx context.Context, waiting func()) (err error) {
	var locked bool
	if runtime.GOOS != "windows" {
		s.folderLock = flock.New(s.root, flock.SetFlag(os.O_RDONLY))
		locked, err = s.folderLock.TryLock()
	}
	if s.folderLock == nil || err != nil {
		name := fmt.Sprintf("resgen-%x.lock", sha256.Sum256([]byte(strings.ToLower(s.root))))
		s.folderLock = flock.New(filepath.Join(os.TempDir(), name), flock.SetFlag(os.O_CREATE|os.O_RDWR))
		locked, err = s.folderLock.TryLock()
	}
	if err == nil && !locked {
		if waiting != nil {
			waiting()
		}
		_, err = s.folderLock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return fmt.Errorf("wait for other runs in %s: %w", s.root, err)
	}
	return rollBack(s.root)
}

// Module returns the path that the folder's go.mod declares, or "" if there is none that can be read.
func (s *Session) Module() string {
	return modfile.ModulePath(normalizeText(newDisk(s.root).read(modFile).data))
}

// CheckWritable refuses a folder that this user can't write to or create.
func (s *Session) CheckWritable() error {
	dir := s.root
	if missing := missingFolders(dir); len(missing) > 0 {
		dir = filepath.Dir(missing[0])
	}
	probe, err := os.MkdirTemp(dir, stagingDir)
	if err != nil {
		return Refusal{{dir, "can't be written to (" + underlyingError(err).Error() + ")", "check its permissions, or choose another folder"}}
	}
	return os.Remove(probe)
}
