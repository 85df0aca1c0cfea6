package catalog

import (
	"fmt"

	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/setting"
)

// Project is the manifest's top level.
var Project = &Section{
	Key: "project", Noun: "project", Single: true,
	KindKey: setting.KeyKind, KindHelp: "what the process does",
	Kinds: []*Kind{service, worker, Adopted}, Settings: projectSettings,
}

var (
	service = &Kind{Name: "service", Summary: "serves an HTTP API, and may also consume messages"}
	worker  = &Kind{Name: "worker", Summary: "does background work only, with no API"}
)

var projectSettings = []*Setting{
	{
		Key: setting.KeyName, Type: setting.Text, Place: Structure, Check: names.CheckProject,
		Help: "the name of the binary, also used in logs and idempotency keys",
	},
	{
		Key: setting.KeyModule, Type: setting.Text, Place: Structure, Check: names.CheckModule,
		Help: "the Go module path", Advice: "usually the repository's address, without https://",
	},
	{
		Key: setting.KeyRuntime, Type: setting.Text, Place: Structure, Optional: true, Check: checkRuntime,
		Help: "the module to import the runtime from, instead of copying it", Advice: "the --module that you gave to resgen runtime export",
	},
	{
		Key: setting.KeyPolicy, Type: setting.Text, Place: Structure, Optional: true,
		Help: "a standard that the numbers must meet",
		Choices: []Choice{
			{"none", "only resgen's own validation rules are errors"},
			{"waf", "Azure's Well-Architected fault-tolerance checks are errors too"},
		},
	},
	{
		Key: setting.KeyBursty, Type: setting.Bool, Place: Structure, Optional: true,
		Help: "load comes in bursts, so resgen check expects a queue for load leveling",
	},
	{
		Key: setting.KeyFaultTests, Type: setting.Bool, Place: Structure, Optional: true,
		Help: "also generate the suites that inject faults into each component's runtime",
	},
	{
		Key: setting.KeyCI, Type: setting.Text, Place: Structure, Optional: true,
		Help: "a workflow that runs the tests and resgen check",
		Choices: []Choice{
			{"none", "no workflow"},
			{"github", "GitHub Actions"},
		},
	},
}

func checkRuntime(path string) error {
	if names.CheckModule(path) != nil {
		return fmt.Errorf("%q is not a module path; give one such as example.com/team/runtime, and put its version or folder in go.mod", path)
	}
	return nil
}

func projectKind(a Answers) string { return a.Others("project")[0].Text(setting.KeyKind) }

func servesAPI(a Answers) bool { return projectKind(a) == service.Name }

// FollowsWAF reports whether the project that a component belongs to has policy: waf.
func FollowsWAF(a Answers) bool { return a.Others("project")[0].Text(setting.KeyPolicy) == "waf" }
