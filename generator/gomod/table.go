// Package gomod writes a project's go.mod and go.sum from the versions that resgen is tested with.
// It needs neither the network nor the go command.
package gomod

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"sync"
)

// RefreshCommand rewrites table.json. Run it from the root of resgen's repository.
const RefreshCommand = "go run ./generator/gomod/refresh"

//go:embed table.json
var tableJSON []byte

// Table is the content of table.json: the pinned versions and checksums of the modules that a generated project may need.
type Table struct {
	Go string `json:"go"`
	// Versions holds the pinned version of each module.
	Versions map[string]string `json:"versions"`
	// Hashes holds the lines of go.sum: the hash by "MODULE VERSION" or "MODULE VERSION/go.mod".
	Hashes   map[string]string `json:"hashes"`
	Packages map[string]Needs  `json:"packages"`
}

// Needs is what go.mod and go.sum must contain for a project to import one third-party package.
type Needs struct {
	// Module provides the package.
	Module string `json:"module"`
	// Requires lists the modules of the package and of all that it imports, on any platform.
	Requires []string `json:"requires"`
	// Sums are keys of Table.Hashes.
	Sums []string `json:"sums"`
}

// Pinned returns the table that this resgen was built with. Callers must not change it.
var Pinned = sync.OnceValues(func() (*Table, error) {
	var table Table
	if err := json.Unmarshal(tableJSON, &table); err != nil {
		return nil, fmt.Errorf("resgen's table of modules is damaged (%w); run `%s` in its checkout", err, RefreshCommand)
	}
	return &table, nil
})
