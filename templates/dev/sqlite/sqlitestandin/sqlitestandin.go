// Package sqlitestandin gives a store a local SQLite file when its address is unset. It is for `make run` and tests.
package sqlitestandin

import (
	"os"
	"path/filepath"

	"github.com/resgen/resgen/templates/dev/dev"
)

// New returns the fake for a SQLite store: a local file that is kept between runs.
func New(component, variable string) dev.Fake {
	return dev.Fake{
		Component: component, Variable: variable, Label: "a local SQLite file",
		Start: func(dir string) (string, func(), error) { return file(dir, component) },
	}
}

func file(dir, component string) (path string, stop func(), err error) {
	return filepath.Join(dir, component+".sqlite"), func() {}, os.MkdirAll(dir, 0o700)
}
