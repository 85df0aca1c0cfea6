package project

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// stagingDir exists only while a change is applied. It is inside the project, since a rename can't cross file systems.
const stagingDir = ".resgen-staging"

// staging is the absolute path of stagingDir. It holds each changed file's new and previous content, and the journal.
type staging string

func (s staging) next(i int) string     { return filepath.Join(string(s), strconv.Itoa(i)+".next") }
func (s staging) previous(i int) string { return filepath.Join(string(s), strconv.Itoa(i)+".previous") }
func (s staging) journal() string       { return filepath.Join(string(s), "journal.json") }

// journal records how to undo a partly applied change. No file of the project is touched until the journal is on disk.
type journal struct {
	Steps []step `json:"steps"`
	// Folders are those that the change creates, parents first.
	Folders []string `json:"folders"`
}

type step struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
	// Hash is the file's hash after the step.
	Hash string `json:"hash"`
}

// prepare writes the staged files and then the journal, and returns when all are on disk.
func (s staging) prepare(ctx context.Context, changes []Change, folders []string) error {
	if err := os.Mkdir(string(s), 0o777); err != nil {
		return err
	}
	// If resgen is killed, git should ignore the files that are left here.
	if err := os.WriteFile(filepath.Join(string(s), ".gitignore"), []byte("*\n"), 0o666); err != nil {
		return err
	}
	if err := s.writeFiles(ctx, changes, folders); err != nil {
		return err
	}
	// Flush the staged files before the journal appears. After a power cut, a rollback needs every file that the journal refers to.
	if err := flushFolders(string(s), filepath.Dir(string(s))); err != nil {
		return err
	}
	if err := os.Rename(s.journal()+".next", s.journal()); err != nil {
		return err
	}
	return flushFolders(string(s))
}

func (s staging) writeFiles(ctx context.Context, changes []Change, folders []string) (err error) {
	var files flusher
	defer func() { err = cmp.Or(err, files.flush()) }()
	record := journal{Folders: folders}
	for i, c := range changes {
		err := ctx.Err()
		if err == nil && c.Action != Create {
			err = files.create(s.previous(i), c.before.data, c.before)
		}
		if err == nil && c.Action != Delete {
			err = files.create(s.next(i), c.after, c.before)
		}
		if err != nil {
			return err
		}
		record.Steps = append(record.Steps, step{Path: c.Path, Action: c.Action, Hash: hashOf(c.after)})
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return files.create(s.journal()+".next", data, nil)
}

// finish flushes the folders that a change or its rollback has altered, and only then removes the journal.
func (s staging) finish(altered []string) error {
	if err := flushFolders(altered...); err != nil {
		return err
	}
	if err := os.Remove(s.journal()); err != nil {
		return err
	}
	// Otherwise a power cut could bring the journal back after the backups have been removed.
	if err := flushFolders(string(s)); err != nil {
		return fmt.Errorf("%w: %w", errNotFlushed, err)
	}
	return nil
}

// errNotFlushed is the one failure that comes after the journal is gone, when nothing can be rolled back.
var errNotFlushed = errors.New("the files were written, but may not have reached the disk")

// parents lists the folder that holds each path.
func parents(paths []string) (folders []string) {
	for _, name := range paths {
		folders = append(folders, filepath.Dir(name))
	}
	return folders
}

// rollBack undoes an unfinished change, if there is one. It can itself be interrupted and run again.
func rollBack(root string) error {
	stage := staging(filepath.Join(root, stagingDir))
	info, err := os.Lstat(string(stage))
	if err != nil {
		return nil // there is no staging folder, or the project is unreadable, which Session.Plan reports
	}
	if !info.IsDir() {
		return Refusal{foreignFileObstacle(stagingDir)}
	}
	if err = stage.undo(root); err == nil {
		err = os.RemoveAll(string(stage))
	}
	if err != nil {
		return fmt.Errorf("can't undo an unfinished change (%w); fix that and run the command again, "+
			"or delete %s and run `resgen sync --force`", err, stagingDir)
	}
	return nil
}

func (s staging) undo(root string) error {
	data, err := os.ReadFile(s.journal())
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the change never began, or is complete
	}
	if err != nil {
		return err
	}
	var record journal
	if err := json.Unmarshal(data, &record); err != nil {
		return err
	}
	disk := newDisk(root)
	var files, folders []string
	for i, step := range slices.Backward(record.Steps) {
		if !isProjectPath(step.Path) {
			return fmt.Errorf("its journal names %q, outside the project", step.Path)
		}
		file := disk.read(step.Path)
		if err := s.undoStep(i, step, file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if file.unwritable() == nil {
			files = append(files, file.realPath)
		}
	}
	for _, folder := range record.Folders {
		if isProjectPath(folder) && disk.folder(folder).outsideLink == nil {
			folders = append(folders, filepath.Join(root, folder))
		}
	}
	removeEmpty(folders)
	return s.finish(parents(slices.Concat(files, folders)))
}

// undoStep restores one file. It skips the file if the step was never applied, or if the user has edited the file since.
func (s staging) undoStep(i int, step step, file *diskFile) error {
	_, err := os.Lstat(s.next(i))
	switch neverMoved := err == nil; {
	case neverMoved || file.unwritable() != nil:
		return nil
	case step.Action == Delete && !file.exists:
		return os.Rename(s.previous(i), file.realPath)
	case step.Action == Delete || !file.exists || hashOf(file.data) != step.Hash:
		return nil
	case step.Action == Create:
		return os.Remove(file.realPath)
	default:
		return os.Rename(s.previous(i), file.realPath)
	}
}
