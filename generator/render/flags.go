package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const flagsPackage = "flags"

// flagSource returns the code that a source of feature flags adds to the files that all components share.
func (r *renderer) flagSource(c *spec.Component) part {
	code := c.Kind().Code
	address := setting.KeyURL
	if c.Setting(address) == nil {
		address = setting.KeyFile
	}
	fake := []jen.Code{jen.Lit(c.Name), jen.Lit(c.Variable(address)), jen.Op("&").Id("drivers").Dot(fieldName(c))}
	for _, flag := range r.flagsLinkedTo(c, setting.KeySource) {
		fake = append(fake, jen.Lit(flagKey(flag)))
	}
	sourceSpec := r.runtimeSymbol(flagsPackage, "Spec").Values(r.serviceName(), keyed("Name", jen.Lit(c.Name)))
	return part{
		settingsType: r.runtimeSymbol(code.Package, "Settings"),
		depsType:     pointer(r.runtimeSymbol(flagsPackage, "Source")),
		driverType:   r.runtimeSymbol(flagsPackage, "Driver").Types(r.runtimeSymbol(code.Package, "Settings")),
		driver:       r.runtimeSymbol(code.Package, "Open"),
		connect: r.connectDependency(c, r.runtimeSymbol(flagsPackage, "Open").Call(
			sourceSpec, jen.Id("drivers").Dot(fieldName(c)), settingsOf(c), settingsOf(c).Dot("Limits"), fromDeps("Log"))),
		fake:      r.runtimeSymbol(code.Fake.Package, code.Fake.Func).Call(fake...),
		faultTest: []jen.Code{r.callTestSuite(code.TestKit, "Run")},
	}
}

var flagGoTypes = map[string]string{"bool": "bool", "string": "string", "int": "int64", "float": "float64"}

// flag returns the code that a feature flag adds to the files that all components share.
func (r *renderer) flag(c *spec.Component) part {
	valueType := jen.Id(flagGoTypes[c.Kind().Name])
	declare := fromDeps(fieldName(c)).Op("=").Add(r.runtimeSymbol(flagsPackage, "New")).Call(
		fromDeps(fieldName(c.Linked(setting.KeySource))), jen.Lit(flagKey(c)), settingsOf(c))
	return part{
		settingsType: r.runtimeSymbol(flagsPackage, "Settings").Types(valueType),
		depsType:     pointer(r.runtimeSymbol(flagsPackage, "Flag").Types(valueType)),
		connect:      append([]jen.Code{declare}, r.killSwitch(c)...),
	}
}

// killSwitch handles a flag that is a client's kill switch. A client may have several, and one call sets them all,
// so it returns that call only for the client's last such flag.
func (r *renderer) killSwitch(c *spec.Component) []jen.Code {
	const link = setting.KeyKillSwitchOf
	client := c.Linked(link)
	if client == nil {
		return nil
	}
	all := r.flagsLinkedTo(client, link)
	if c != all[len(all)-1] {
		return nil
	}
	var switches []jen.Code
	for _, flag := range all {
		switches = append(switches, fromDeps(fieldName(flag)))
	}
	effect := "go straight to its fallback"
	if client.Text(setting.KeyFallback) == "none" {
		effect = "fail at once with guard.ErrSwitchedOff, since it has no fallback"
	}
	return []jen.Code{
		jen.Comment(fmt.Sprintf("While %s is switched off, calls %s.", client.Name, effect)),
		guardOf(client).Dot("SetKillSwitch").Call(r.runtimeSymbol(flagsPackage, "KillSwitch").Call(switches...)),
	}
}

func (r *renderer) flagsLinkedTo(target *spec.Component, link string) []*spec.Component {
	return slices.DeleteFunc(r.spec.Sorted(catalog.Flags), func(flag *spec.Component) bool { return flag.Linked(link) != target })
}

func flagKey(flag *spec.Component) string { return cmp.Or(flag.Text(setting.KeyKey), flag.Name) }
