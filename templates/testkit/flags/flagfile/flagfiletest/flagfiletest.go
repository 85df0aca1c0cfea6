// Package flagfiletest tests the feature flag source that reads a file, while that file is changed, removed and damaged.
package flagfiletest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/resgen/resgen/templates/service/flags"
	"github.com/resgen/resgen/templates/service/flags/flagfile"
	"github.com/resgen/resgen/templates/testkit/flags/flagstest"
)

const removed, emptied, damaged = "a removed file", "an emptied file", "a damaged file"

// Run runs flagstest's conformance suite on the file source.
func Run(t *testing.T) {
	flagstest.Run(t, flagstest.Fixture{
		Faults: []string{removed, emptied, damaged},
		Start: func(t *testing.T, limits flags.Limits) (flagstest.Store, *flags.Source) {
			f := &file{t: t, path: filepath.Join(t.TempDir(), "flags"), values: map[string]any{}}
			f.Break("")
			return f, flagstest.Open(t, flagfile.Open, flagfile.Settings{File: f.path}, limits)
		},
	})
}

type file struct {
	t      *testing.T
	path   string
	values map[string]any
}

func (f *file) Set(key string, value any) {
	if f.values[key] = value; value == nil {
		delete(f.values, key)
	}
	f.Break("")
}

func (f *file) Break(fault string) {
	text := "# flags\n"
	for key, value := range f.values {
		text += fmt.Sprintf("%s=%v\n", key, value)
	}
	switch fault {
	case removed:
		f.check(os.Remove(f.path))
		return
	case emptied:
		text = ""
	case damaged:
		text = "not a flag\n"
	}
	f.check(os.WriteFile(f.path+".new", []byte(text), 0o600))
	f.check(os.Rename(f.path+".new", f.path))
}

func (f *file) check(err error) {
	if err != nil {
		f.t.Fatal(err)
	}
}
