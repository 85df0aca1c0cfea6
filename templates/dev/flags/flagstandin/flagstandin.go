// Package flagstandin replaces a feature flag source with a local file that you can edit, for `make run`.
package flagstandin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/dev/dev"
	"github.com/resgen/resgen/templates/service/flags"
	"github.com/resgen/resgen/templates/service/flags/flagfile"
)

// StandIn returns the fake for a flag source. Starting it replaces *driver with one that reads the file. A new file lists each key
// with no value. The file is kept between runs.
func StandIn[S any](component, variable string, driver *flags.Driver[S], keys ...string) dev.Fake {
	name := component + ".flags"
	return dev.Fake{
		Component: component, Variable: variable, Label: "the file .dev/" + name + ", to edit while this runs",
		Start: func(dir string) (string, func(), error) {
			path := filepath.Join(dir, name)
			*driver = func(service string, _ S) (flags.Backend, error) {
				return flagfile.Open(service, flagfile.Settings{File: path})
			}
			_, err := os.Stat(path)
			if errors.Is(err, fs.ErrNotExist) {
				err = os.WriteFile(path, []byte(initialText(keys)), 0o600)
			}
			// Return a placeholder and not the path: addresses are masked as secrets, which would hide the path in
			// log lines about the file.
			return "a-local-file", nil, err
		},
	}
}

func initialText(keys []string) string {
	var text strings.Builder
	text.WriteString("# KEY=VALUE on each line. A flag with no value has its default.\n")
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		text.WriteString(key + "=\n")
	}
	return text.String()
}
