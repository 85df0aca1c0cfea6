package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Apply carries out the plan atomically. It writes every file to a staging folder, and then moves each into place.
// If that fails or ctx ends, it restores the old files. If the process is killed or the power fails, the next Open
// restores them. When Apply returns nil, the change is on disk.
func (p *Plan) Apply(ctx context.Context) (err error) {
	if !p.Changed() {
		return nil
	}
	s := p.session
	if s.folderLock == nil {
		made, mkdirErr := makeFolders(s.root)
		defer func() {
			if err != nil {
				removeEmpty(made)
			}
		}()
		if mkdirErr != nil {
			return fmt.Errorf("can't create %s (%w); choose another folder with --dir", s.root, underlyingError(mkdirErr))
		}
		if err := s.lockFolder(ctx, nil); err != nil {
			return err
		}
	}
	changes := slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.Action == Keep })
	folders, err := checkUnchanged(s.root, changes)
	if err != nil {
		return err
	}
	if err := commit(ctx, s.root, changes, folders); errors.Is(err, errNotFlushed) {
		return err
	} else if err != nil {
		if undoErr := rollBack(s.root); undoErr != nil {
			return errors.Join(err, undoErr)
		}
		return fmt.Errorf("%w; nothing was changed", err)
	}
	for _, c := range changes {
		for dir := path.Dir(c.Path); c.Action == Delete && dir != "."; dir = path.Dir(dir) {
			removeEmpty([]string{filepath.Join(s.root, dir)})
		}
	}
	// The change is complete. If the backups can't be removed now, the next run removes them.
	_ = os.RemoveAll(filepath.Join(s.root, stagingDir))
	return nil
}

// checkUnchanged fails if a file has changed since the plan read it. It returns the folders to create, parents first.
func checkUnchanged(root string, changes []Change) (folders []string, err error) {
	now := newDisk(root)
	var refusal Refusal
	for _, c := range changes {
		file := now.read(c.Path)
		if file.exists != c.before.exists || file.realPath != c.before.realPath || !bytes.Equal(file.data, c.before.data) {
			if c.Path == LockFile && c.Action == Create {
				return nil, Refusal{alreadyProject(LockFile)} // another resgen process created the project first
			}
			refusal = append(refusal, Obstacle{c.Path, "changed while resgen was running", "run the command again"})
		}
	}
	for name, folder := range now.folders {
		if !folder.exists {
			folders = append(folders, name)
		}
	}
	slices.Sort(folders)
	return folders, refusal.orNil()
}

// commit stages the changes, and moves them into place. They become final when it removes the journal, which records how to undo them.
func commit(ctx context.Context, root string, changes []Change, folders []string) error {
	stage := staging(filepath.Join(root, stagingDir))
	if err := stage.prepare(ctx, changes, folders); err != nil {
		return fmt.Errorf("can't stage the change in %s: %w", root, underlyingError(err))
	}
	var altered []string
	for _, folder := range folders {
		if err := os.MkdirAll(filepath.Join(root, folder), 0o777); err != nil {
			return fmt.Errorf("can't create %s: %w", folder, underlyingError(err))
		}
		altered = append(altered, filepath.Join(root, folder))
	}
	for i, c := range changes {
		if err := ctx.Err(); err != nil {
			return err
		}
		var err error
		if c.Action == Delete {
			err = os.Remove(c.before.realPath)
		} else {
			err = os.Rename(stage.next(i), c.before.realPath)
		}
		if err != nil {
			return fmt.Errorf("can't %s %s: %w", c.Action, c.Path, underlyingError(err))
		}
		altered = append(altered, c.before.realPath)
	}
	return stage.finish(parents(altered))
}

// makeFolders is os.MkdirAll followed by fsync. It returns the folders that were missing, parents first.
func makeFolders(dir string) (made []string, err error) {
	made = missingFolders(dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return made, err
	}
	return made, flushFolders(parents(made)...)
}

// missingFolders lists dir and its ancestors as far as they don't exist, parents first.
func missingFolders(dir string) (missing []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = slices.Insert(missing, 0, dir)
	}
	return missing
}

// removeEmpty removes the folders that are empty. Parents must come first in the list.
func removeEmpty(folders []string) {
	for _, folder := range slices.Backward(folders) {
		if info, err := os.Lstat(folder); err == nil && info.IsDir() {
			_ = os.Remove(folder) // it fails for one that isn't empty
		}
	}
}
