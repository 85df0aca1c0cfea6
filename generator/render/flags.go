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

func (r *renderer) flagSource(c *spec.Component) part {
	code := c.Kind().Code
	address := setting.KeyURL
	if c.Setting(address) == nil {
		address = setting.KeyFile
	}
	fake := []jen.Code{jen.Lit(c.Name), jen.Lit(c.Variable(address)), jen.Op("&").Id("drivers").Dot(field(c))}
	for _, flag := range r.flagsLinkedTo(c, setting.KeySource) {
		fake = append(fake, jen.Lit(flagKey(flag)))
	}
	names := r.platform(flagsPackage, "Spec").Values(r.serviceName(), keyed("Name", jen.Lit(c.Name)))
	return part{
		settingsType: r.platform(code.Package, "Settings"),
		depsType:     pointer(r.platform(flagsPackage, "Source")),
		driverType:   r.platform(flagsPackage, "Driver").Types(r.platform(code.Package, "Settings")),
		driver:       r.platform(code.Package, "Open"),
		connect: r.connectDependency(c, r.platform(flagsPackage, "Open").Call(
			names, jen.Id("drivers").Dot(field(c)), settingsOf(c), settingsOf(c).Dot("Limits"), fromDeps("Log"))),
		fake: r.platform(code.Fake.Package, code.Fake.Func).Call(fake...),
		test: []jen.Code{r.runKit(code.TestKit, "Run")},
	}
}

var flagGoTypes = map[string]string{"bool": "bool", "string": "string", "int": "int64", "float": "float64"}

func (r *renderer) flag(c *spec.Component) part {
	holds := jen.Id(flagGoTypes[c.Kind().Name])
	declare := fromDeps(field(c)).Op("=").Add(r.platform(flagsPackage, "New")).Call(
		fromDeps(field(c.Linked(setting.KeySource))), jen.Lit(flagKey(c)), settingsOf(c))
	return part{
		settingsType: r.platform(flagsPackage, "Settings").Types(holds),
		depsType:     pointer(r.platform(flagsPackage, "Flag").Types(holds)),
		connect:      append([]jen.Code{declare}, r.killSwitch(c)...),
	}
}

// killSwitch gives a client all of its switches at once, when the last of them is built.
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
		switches = append(switches, fromDeps(field(flag)))
	}
	effect := "go straight to its fallback"
	if client.Text(setting.KeyFallback) == "none" {
		effect = "fail at once with guard.ErrSwitchedOff, since it has no fallback"
	}
	return []jen.Code{
		jen.Comment(fmt.Sprintf("While %s is switched off, calls %s.", client.Name, effect)),
		guardOf(client).Dot("SetKillSwitch").Call(r.platform(flagsPackage, "KillSwitch").Call(switches...)),
	}
}

func (r *renderer) flagsLinkedTo(target *spec.Component, link string) []*spec.Component {
	return slices.DeleteFunc(r.spec.Sorted(catalog.Flags), func(flag *spec.Component) bool { return flag.Linked(link) != target })
}

func flagKey(flag *spec.Component) string { return cmp.Or(flag.Text(setting.KeyKey), flag.Name) }
