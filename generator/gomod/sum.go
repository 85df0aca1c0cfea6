package gomod

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"
)

var conflictMarker = regexp.MustCompile(`(?m)^(<{7}|={7}|>{7}|\|{7})`)

// sumFile is a go.sum.
type sumFile struct {
	original []byte
	hashes   map[string][]string // by the keys of Table.Hashes
	// changed is set if the file must be rewritten, which includes a merge conflict. The lines of both sides are valid, so all are kept.
	changed bool
}

func parseSum(data []byte) (*sumFile, error) {
	sums := &sumFile{original: data, hashes: map[string][]string{}}
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
		case conflictMarker.MatchString(line):
			sums.changed = true
		case len(fields) != 3:
			return nil, &FileError{"go.sum", fmt.Sprintf("line %d is not MODULE VERSION HASH", i+1), "remove that line"}
		default:
			key := fields[0] + " " + fields[1]
			sums.hashes[key] = append(sums.hashes[key], fields[2])
		}
	}
	return sums, nil
}

// isOnlyFrom reports whether the file holds exactly the checksums that some set of the table's packages needs.
// That is true of a go.sum that resgen wrote, until `go mod tidy` changes it.
func (s *sumFile) isOnlyFrom(table *Table) bool {
	explained := map[string]bool{}
	for _, needs := range table.Packages {
		if !slices.ContainsFunc(needs.Sums, func(key string) bool { return len(s.hashes[key]) == 0 }) {
			for _, key := range needs.Sums {
				explained[key] = true
			}
		}
	}
	return len(explained) == len(s.hashes)
}

// with returns the file with the table's hashes for these keys added, in the go command's order.
func (s *sumFile) with(table *Table, keys map[string]bool) []byte {
	for key := range keys {
		// An existing, different hash is left alone, so that the go command reports the mismatch.
		if len(s.hashes[key]) == 0 {
			s.hashes[key], s.changed = []string{table.Hashes[key]}, true
		}
	}
	if !s.changed {
		return s.original
	}
	var versions []module.Version
	for key := range s.hashes {
		path, version, _ := strings.Cut(key, " ")
		versions = append(versions, module.Version{Path: path, Version: version})
	}
	module.Sort(versions)
	var text []byte
	for _, v := range versions {
		for _, hash := range slices.Compact(slices.Sorted(slices.Values(s.hashes[v.Path+" "+v.Version]))) {
			text = fmt.Appendf(text, "%s %s %s\n", v.Path, v.Version, hash)
		}
	}
	return text
}
