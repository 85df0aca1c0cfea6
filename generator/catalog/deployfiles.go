package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog/deployrules"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/setting"
)

// MountedFiles is the key of the setting that lists the *_FILE variables for which a deployment mounts a file.
const MountedFiles = setting.KeyMountedFiles

var mountedFiles = &Setting{
	Key: MountedFiles, Type: setting.Text, Optional: true, List: true, Check: checkFileVariables,
	Help: "the *_FILE variables to mount a file for, with commas between", Advice: "such as PAYMENTS_TLS_CA_FILE, or a variable of your own",
}

// MountedFileVariables splits a value of mounted-files into sorted, distinct names.
func MountedFileVariables(list string) []string {
	variables := strings.Fields(strings.ReplaceAll(list, ",", " "))
	slices.Sort(variables)
	return slices.Compact(variables)
}

var checkFileVariable = matching(`^[A-Z][A-Z0-9]*(_[A-Z0-9]+)*_FILE$`,
	"is not the name of a variable that ends in _FILE; write one such as PAYMENTS_TLS_CA_FILE")

func checkFileVariables(list string) error {
	return checkEach(MountedFileVariables(list), checkFileVariable)
}

// withMountRule adds a rule that warns of a likely typo in mounted-files. An unknown variable isn't an error, since the
// user's code may read it.
func withMountRule(platform string, rules []budget.Rule) []budget.Rule {
	return append(rules, func(sheet *budget.Sheet) {
		for _, deployment := range sheet.Section(deployrules.Section) {
			if deployment.Kind != platform {
				continue
			}
			for _, name := range MountedFileVariables(deployment.Choices[MountedFiles]) {
				if meant, near := names.Nearest(name, fileVariables(sheet)); near && meant != name {
					sheet.Report(budget.Finding{
						Rule: "mounted-file-misspelt", Warning: true,
						Settings: []budget.Ref{{Section: deployment.Section, Name: deployment.Name, Key: MountedFiles}},
						Problem:  fmt.Sprintf("%s mounts a file for %s, which the generated code doesn't read", platform, name),
						Remedy:   fmt.Sprintf("write %s if you meant that, or waive this if your own code reads it", meant),
					})
				}
			}
		}
	})
}

// fileVariables lists the *_FILE variables of the process and its dependencies.
func fileVariables(sheet *budget.Sheet) (all []string) {
	all = []string{names.Variable(AdminTokenFileKey)}
	for _, section := range []*Section{Clients, Brokers, FlagSources} {
		for _, c := range sheet.Section(section.Key) {
			kind := section.Kind(c.Kind)
			if kind == nil {
				continue
			}
			for _, s := range kind.Settings {
				if name := names.Variable(c.Name) + "_" + names.Variable(s.Key); checkFileVariable(name) == nil {
					all = append(all, name)
				}
			}
		}
	}
	return all
}
