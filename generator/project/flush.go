package project

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// flushBatch is how many files are written and then flushed together. A file system serves simultaneous fsync calls
// with one write to its journal, so flushing files one by one would take several times as long.
const flushBatch = 200

// fsync is a variable so that tests can see what would survive a power cut.
var fsync = syncFile

// flusher makes files and folders durable in batches. The zero value is ready to use.
type flusher struct {
	open []*os.File
	err  error
}

func (f *flusher) add(file *os.File) {
	if f.open = append(f.open, file); len(f.open) == flushBatch {
		f.err = f.flush()
	}
}

// flush returns when everything that was added is on disk and closed.
func (f *flusher) flush() error {
	var group errgroup.Group
	for _, file := range f.open {
		group.Go(func() error { return errors.Join(ignoreUnsupported(fsync(file)), file.Close()) })
	}
	f.open = nil
	return cmp.Or(f.err, group.Wait())
}

// create writes a new file. It gets the permissions of the file that it will replace, if any, and otherwise the umask's default.
func (f *flusher) create(name string, data []byte, replaces *diskFile) error {
	exists, mode := replaces != nil && replaces.exists, fs.FileMode(0o666)
	if exists {
		mode = 0o600 // private until Chmod, in case the old file is private
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && exists {
		err = file.Chmod(replaces.mode.Perm())
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.add(file)
	return nil
}

// ignoreUnsupported drops the error from network and shared file systems that don't support fsync.
func ignoreUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

// flushFolders makes durable the creation, renaming and removal of the entries in these folders.
func flushFolders(folders ...string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows can't flush a folder that os.Open has opened
	}
	f, flushed := new(flusher), ""
	for _, name := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		switch folder, err := os.Open(name); {
		case err == nil:
			f.add(folder)
			flushed = name
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission): // a parent may be writable but not readable
			return errors.Join(err, f.flush())
		}
	}
	if err := f.flush(); err != nil || flushed == "" {
		return err
	}
	return emptyDriveCache(flushed)
}
