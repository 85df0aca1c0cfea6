// Package flagstandin puts a file that you can edit in the place of a flag source, for `make run`.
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

// StandIn returns the fake of a flag source. Starting it replaces the source's driver.
// The file starts with each key and no value, and is kept between runs.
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
			// Not the path: an address is a secret, and would be masked in what the log says about the file.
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
