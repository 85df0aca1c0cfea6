package catalog

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/resgen/resgen/templates/base/setting"
)

// Adopted is the kind of project that `resgen init` makes of an existing module.
var Adopted = &Kind{
	Name: "adopted", Summary: "is part of a program that has its own main and server",
	Settings: []*Setting{{
		Key: setting.KeyPackages, Type: setting.Text, Place: Structure, Default: "internal/resilience", Check: checkPackagesFolder,
		Help: "the folder of the generated packages, which must hold nothing else",
	}},
}

func isAdopted(a Answers) bool { return projectKind(a) == Adopted.Name }

// hasGeneratedMain reports whether resgen writes the project's main. It does unless `resgen init` adopted an existing module.
func hasGeneratedMain(a Answers) bool { return !isAdopted(a) }

// checkPackagesFolder refuses a folder that leaves the module, or that the go command would ignore.
func checkPackagesFolder(folder string) error {
	elements := strings.Split(folder, "/")
	skipped := func(element string) bool {
		return strings.HasPrefix(element, ".") || strings.HasPrefix(element, "_") || element == "vendor" || element == "testdata"
	}
	if module.CheckImportPath(folder) != nil || slices.ContainsFunc(elements, skipped) {
		return fmt.Errorf("%q can't hold Go packages; give a path from the module's root, with / between folders, such as internal/resilience", folder)
	}
	return nil
}
