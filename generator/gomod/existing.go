package gomod

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// Existing describes the go.mod of an existing module that resgen is about to be added to.
type Existing struct {
	Path string
	// Resilience lists the retry and circuit breaker libraries among its direct requirements.
	Resilience []string
}

// resilienceLibraries are module paths without their major versions.
var resilienceLibraries = []string{
	"github.com/afex/hystrix-go", "github.com/avast/retry-go", "github.com/cenkalti/backoff", "github.com/cep21/circuit",
	"github.com/eapache/go-resiliency", "github.com/failsafe-go/failsafe-go", "github.com/gojek/heimdall",
	"github.com/hashicorp/go-retryablehttp", "github.com/jpillora/backoff", "github.com/mercari/go-circuitbreaker",
	"github.com/rubyist/circuitbreaker", "github.com/sethgrid/pester", "github.com/sethvargo/go-retry",
	"github.com/slok/goresilience", "github.com/sony/gobreaker",
}

// Inspect reads a go.mod that resgen hasn't edited yet.
func Inspect(data []byte) (Existing, error) {
	file, err := parse(data)
	if err != nil {
		return Existing{}, err
	}
	if file.Module == nil {
		return Existing{}, &FileError{"go.mod", "has no module line", "add one"}
	}
	existing := Existing{Path: file.Module.Mod.Path}
	for _, r := range file.Require {
		if prefix, _, _ := module.SplitPathVersion(r.Mod.Path); !r.Indirect && slices.Contains(resilienceLibraries, prefix) {
			existing.Resilience = append(existing.Resilience, r.Mod.Path)
		}
	}
	return existing, nil
}

func parse(data []byte) (*modfile.File, error) {
	file, err := modfile.Parse("go.mod", bytes.TrimPrefix(data, []byte("\ufeff")), nil)
	if err != nil {
		return nil, &FileError{"go.mod", "can't be parsed (" + strings.ReplaceAll(err.Error(), "\n", "; ") + ")", "correct it"}
	}
	return file, nil
}
