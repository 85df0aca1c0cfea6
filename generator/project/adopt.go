package project

import (
	"os"

	"github.com/resgen/resgen/generator/gomod"
)

// Adoptable describes the existing Go module in the folder, for `resgen adopt`. It fails if the folder is already a resgen project.
func (s *Session) Adoptable() (gomod.Existing, error) {
	disk := newDisk(s.root)
	for _, name := range []string{ManifestFile, LockFile} {
		if disk.locate(name).exists {
			return gomod.Existing{}, Refusal{{name, "this module is a resgen project already", "change it with `resgen add` or `resgen sync`"}}
		}
	}
	file := disk.read(modFile)
	if file.obstacle != nil {
		return gomod.Existing{}, Refusal{*file.obstacle}
	}
	existing, err := gomod.Inspect(file.data)
	if err != nil {
		return existing, Refusal{moduleObstacle(err)}
	}
	return existing, nil
}

// CheckVacant returns an error if the folder chosen for the generated packages exists and isn't empty. Otherwise a generated file
// could end up in one of the user's packages, and conflict with it.
func (s *Session) CheckVacant(name string) error {
	folder := newDisk(s.root).folder(name)
	if obstacle := folder.unwritable(); obstacle != nil {
		return Refusal{*obstacle}
	}
	if entries, _ := os.ReadDir(folder.realPath); len(entries) > 0 { // planning reports a folder that can't be read
		return Refusal{{name, "the generated packages need a folder to themselves, and this one is in use", "choose another with --packages"}}
	}
	return nil
}
