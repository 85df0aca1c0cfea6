package project

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/resgen/resgen/generator/textfile"
)

// disk reads a project's files by their slash-separated paths, and follows symbolic links.
type disk struct {
	root    string
	folders map[string]*diskFile
}

// diskFile describes a path, which need not exist.
type diskFile struct {
	path     string
	realPath string // absolute, with links followed
	exists   bool
	data     []byte
	mode     fs.FileMode
	// obstacle says why the path can't be read as a file. outsideLink is set if a link in the path leads outside the project.
	obstacle, outsideLink *Obstacle
}

func newDisk(root string) *disk {
	return &disk{root: root, folders: map[string]*diskFile{".": {realPath: root, exists: true}}}
}

func (f *diskFile) unwritable() *Obstacle {
	if f.obstacle != nil {
		return f.obstacle
	}
	return f.outsideLink
}

func (d *disk) read(name string) *diskFile {
	file := d.locate(name)
	if !file.exists || file.obstacle != nil {
		return file
	}
	if !file.mode.IsRegular() {
		file.obstacle = &Obstacle{name, "resgen needs a file here, but this is a folder or a device", "move or rename it"}
		return file
	}
	var err error
	if file.data, err = os.ReadFile(file.realPath); err != nil {
		file.obstacle = unreadable(name, err)
	}
	return file
}

func (d *disk) folder(name string) *diskFile {
	folder, known := d.folders[name]
	if !known {
		if folder = d.locate(name); folder.exists && folder.obstacle == nil && !folder.mode.IsDir() {
			folder.obstacle = &Obstacle{name, "resgen needs a folder here, but this is a file", "move or rename it"}
		}
		d.folders[name] = folder
	}
	return folder
}

func (d *disk) locate(name string) *diskFile {
	parent := d.folder(path.Dir(name))
	file := &diskFile{path: name, realPath: filepath.Join(parent.realPath, path.Base(name)), obstacle: parent.obstacle, outsideLink: parent.outsideLink}
	if !parent.exists || parent.obstacle != nil {
		return file
	}
	info, err := os.Lstat(file.realPath)
	if errors.Is(err, fs.ErrNotExist) {
		return file
	}
	file.exists = true
	if err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // Go reports a Windows junction as ModeIrregular
		if file.realPath, err = filepath.EvalSymlinks(file.realPath); err != nil {
			file.obstacle = &Obstacle{name, "is a link that leads nowhere", "remove it"}
			return file
		}
		if inside, err := filepath.Rel(d.root, file.realPath); file.outsideLink == nil && (err != nil || inside != "." && !isProjectPath(filepath.ToSlash(inside))) {
			file.outsideLink = &Obstacle{name, "is a link that leads outside the project, where resgen doesn't write", "replace it with a copy of what it links to"}
		}
		info, err = os.Stat(file.realPath)
	}
	if err != nil {
		file.obstacle = unreadable(name, err)
		return file
	}
	file.mode = info.Mode()
	return file
}

func unreadable(name string, err error) *Obstacle {
	return &Obstacle{name, "can't be read (" + underlyingError(err).Error() + ")", "check its permissions"}
}

// isProjectPath reports whether a path, on any platform, stays in the project and out of git's own folder.
func isProjectPath(name string) bool {
	return fs.ValidPath(name) && name != "." && !strings.ContainsAny(name, "\\:\x00") &&
		!strings.Contains("/"+strings.ToLower(name)+"/", "/.git/")
}

// followLinks is filepath.EvalSymlinks for a path whose last elements may not exist yet.
func followLinks(name string) (string, error) {
	resolved, err := filepath.EvalSymlinks(name)
	if !errors.Is(err, fs.ErrNotExist) || name == filepath.Dir(name) {
		return resolved, err
	}
	parent, err := followLinks(filepath.Dir(name))
	return filepath.Join(parent, filepath.Base(name)), err
}

// normalizeText removes the byte order mark and CRLF line ends that git and editors add on Windows.
func normalizeText(data []byte) []byte {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !bytes.Contains(data, []byte("\r\n")) {
		return data
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

func sameText(a, b []byte) bool { return bytes.Equal(normalizeText(a), normalizeText(b)) }

func hashOf(data []byte) string {
	sum := sha256.Sum256(normalizeText(data))
	return hex.EncodeToString(sum[:])
}

// withLineEndsOf gives data the CRLF line ends of the old file if it had them, so that a change doesn't touch every line.
func withLineEndsOf(old, data []byte) []byte {
	if first, _, found := bytes.Cut(old, []byte("\n")); found && bytes.HasSuffix(first, []byte("\r")) {
		return bytes.ReplaceAll(normalizeText(data), []byte("\n"), []byte("\r\n"))
	}
	return data
}

// decodeText decodes a UTF-8 or UTF-16 file.
func decodeText(data []byte) string { return string(textfile.Decode(data)) }
