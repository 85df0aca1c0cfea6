package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	configPackage = "envconfig"
	requiredFile  = "required.txt"
)

var typeConstants = map[setting.Type]string{
	setting.Duration: "Duration", setting.DurationOrZero: "DurationOrZero", setting.Count: "Count", setting.CountOrZero: "CountOrZero",
	setting.Size: "Size", setting.Fraction: "Fraction", setting.Port: "Port", setting.PerPeriod: "PerPeriod",
	setting.Bool: "Bool", setting.Name: "Name", setting.Text: "Text", setting.Secret: "Secret",
	setting.Integer: "Integer", setting.Decimal: "Decimal",
}

// envSettings lists those of a component's settings that the generated service reads from environment variables.
func envSettings(c *spec.Component) []*catalog.Setting {
	return slices.DeleteFunc(c.Settings(), func(s *catalog.Setting) bool { return !c.Reads(s) })
}

func (r *renderer) partsWithSettings() []part {
	return slices.DeleteFunc(slices.Clone(r.parts), func(p part) bool { return p.settingsType == nil })
}

func (r *renderer) writeConfig() {
	f := r.newGoFile(r.internal+"/config/config.go", "config",
		"Package config reads the service's settings from the environment. No value is compiled in: service.env has them.")
	f.Add(comment("Config holds every setting. Load validates each one, and checks that they are consistent with each other.")).
		Type().Id("Config").StructFunc(func(fields *jen.Group) {
		for _, p := range r.partsWithSettings() {
			fields.Id(fieldName(p.Component)).Add(p.settingsType)
		}
		fields.Line().Add(comment("Custom holds your own settings; see custom.go.")).Id("Custom").Id("Custom")
	})
	f.Add(comment("Load reads the settings. Its error names every variable that is wrong.")).
		Func().Id("Load").Params(environParam()).
		Params(jen.Id("cfg").Add(pointer(jen.Id("Config"))), jen.Id("warnings").Index().String(), jen.Err().Error()).Block(
		jen.Id("cfg").Op("=").New(jen.Id("Config")),
		jen.List(jen.Id("warnings"), jen.Err()).Op("=").Add(r.runtimeSymbol(configPackage, "Load")).Call(
			jen.Id("environ"), jen.Id("Table").Call(jen.Id("cfg")), jen.Op("&").Id("cfg").Dot("Custom")),
		jen.Return(jen.Id("cfg"), jen.Id("warnings"), jen.Err()),
	)
	r.saveGo(f)

	f = r.newGoFile(r.internal+"/config/table.go", "config", "")
	var components []jen.Code
	for _, p := range r.partsWithSettings() {
		components = append(components, r.tableEntry(p.Component))
	}
	f.Anon("embed")
	f.Comment("//go:embed " + requiredFile).Line().Var().Id("required").String().Line()
	f.Add(comment("Table lists every variable, its type, and the struct in cfg that receives it.")).
		Func().Id("Table").Params(jen.Id("cfg").Add(pointer(jen.Id("Config")))).Index().Add(r.runtimeSymbol(configPackage, "Component")).Block(
		jen.Return(r.runtimeSymbol(configPackage, "Require").Call(
			jen.Id("required"), jen.Index().Add(r.runtimeSymbol(configPackage, "Component")).Add(multiline(components...)))),
	)
	r.saveGo(f)

	r.writeRequired()
	r.addText(r.internal+"/config/custom.go", User, "service/project/config.go.tmpl", r.textData())
}

// writeRequired lists the optional settings whose value in resgen.yaml is "env", meaning that the deployment must supply them.
// The list is a text file, so that changing a value never changes generated Go. It is embedded, so that every deployment enforces it.
func (r *renderer) writeRequired() {
	text := "# " + Header + "\n# These variables are normally optional, but resgen.yaml sets them to \"env\", so the service doesn't start without them.\n"
	for _, p := range r.partsWithSettings() {
		for _, s := range envSettings(p.Component) {
			if s.Optional && !s.TurnsOn && p.Text(s.Key) == catalog.Deferred {
				text += p.Variable(s.Key) + "\n"
			}
		}
	}
	r.files = append(r.files, File{Path: r.internal + "/config/" + requiredFile, Data: []byte(text)})
}

func (r *renderer) tableEntry(c *spec.Component) jen.Code {
	entry := []jen.Code{keyed("Section", jen.Lit(c.Section.Key))}
	if !c.Section.Single {
		entry = append(entry, keyed("Name", jen.Lit(c.Name)), keyed("Kind", jen.Lit(c.Kind().Name)), keyed("Prefix", jen.Lit(c.Prefix())))
	}
	entry = append(entry, keyed("Into", jen.Op("&").Id("cfg").Dot(fieldName(c))))

	choices := c.Budget().Choices
	maps.DeleteFunc(choices, func(key, _ string) bool {
		return key == setting.KeyKind || key == setting.KeyAlertSelector || c.Setting(key).Place != catalog.Structure
	})
	if len(choices) > 0 {
		entry = append(entry, keyed("Choices", jen.Map(jen.String()).String().ValuesFunc(func(pairs *jen.Group) {
			for _, key := range slices.Sorted(maps.Keys(choices)) {
				pairs.Lit(key).Op(":").Lit(choices[key])
			}
		})))
	}
	var rules []jen.Code
	for _, set := range c.FeatureRules() {
		rules = append(rules, r.runtimeSymbol("budget", set))
	}
	if pkg := c.Kind().Code.Rules; pkg != "" {
		rules = append(rules, r.runtimeSymbol(pkg, "Rules"))
		if c.Kind().Code.ReaderRules && len(r.spec.In(catalog.Consumers)) > 1 {
			rules = append(rules, r.runtimeSymbol(pkg, "ReaderRules"))
		}
	}
	if len(rules) == 1 {
		entry = append(entry, keyed("Rules", rules[0]))
	} else if len(rules) > 1 {
		entry = append(entry, keyed("Rules", jen.Qual("slices", "Concat").Call(rules...)))
	}

	var rows []jen.Code
	for _, s := range envSettings(c) {
		rows = append(rows, jen.ValuesFunc(func(row *jen.Group) {
			row.Add(keyed("Name", jen.Lit(c.Variable(s.Key))))
			row.Add(keyed("Key", jen.Lit(s.Key)))
			row.Add(keyed("Type", r.runtimeSymbol("setting", typeConstants[s.Type])))
			if s.Optional && !s.TurnsOn && s.Default == "" {
				row.Add(keyed("Optional", jen.True()))
			}
			if s.NeededWhen != "" {
				row.Add(keyed("NeededWhen", jen.Lit(s.NeededWhen)))
			}
			row.Add(keyed("Help", jen.Lit(s.Help)))
		}))
	}
	return jen.Values(append(entry, keyed("Variables", jen.Index().Add(r.runtimeSymbol(configPackage, "Variable")).Add(multiline(rows...))))...)
}

// writeServiceEnv writes service.env, and a complete file of the same form for each environment.
func (r *renderer) writeServiceEnv() {
	r.writeEnvFile(r.spec)
	for _, name := range r.spec.EnvironmentNames() {
		r.writeEnvFile(r.spec.InEnvironment(name))
	}
}

// writeEnvFile writes a file that both a shell and Docker can read. A shell needs quotes around some values, and Docker keeps
// quotes as part of the value. So only those values are quoted, and envconfig strips the quotes.
func (r *renderer) writeEnvFile(values *spec.Spec) {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n", Header)
	text.WriteString("# Every variable that the service reads. To change one, edit resgen.yaml and run `resgen sync`.\n")
	if environment := values.Environment(); environment != "" {
		fmt.Fprintf(&text, "# These are the values of the environment %s. Use this file in place of service.env, and supply the blank ones.\n", environment)
	} else if r.isAdopted() {
		text.WriteString("# The service doesn't read this file. Set these variables in its environment, with the blank ones filled in.\n")
	} else {
		text.WriteString("# The deployment supplies the blank ones; for `make run`, put them in .env.\n")
	}
	for _, p := range r.partsWithSettings() {
		c := values.Counterpart(p.Component)
		fmt.Fprintf(&text, "\n## %s\n", strings.TrimSpace(p.Section.Noun+" "+p.Name))
		for _, s := range envSettings(p.Component) {
			name, value, remark := p.Variable(s.Key), c.Text(s.Key), ""
			switch {
			case value == catalog.Deferred:
				value, remark = "", " (left to deploy time)"
			case value == "" && s.NeededWhen != "":
				remark = fmt.Sprintf(" (needed once %s is on)", p.Variable(s.NeededWhen))
			case value == "" && s.Optional:
				remark = " (optional)"
				if s.Place == catalog.Environment {
					name = "# " + name // a blank would override a variable that the host sets, such as AWS_REGION for a broker named aws
				}
			case s.Type == setting.Text:
				if _, err := setting.Name.Parse(value); value != "" && err != nil {
					value = `"` + strings.Trim(value, `"'`) + `"`
				}
			}
			if c.IsOverridden(s.Key) {
				remark += " (set for " + values.Environment() + ")"
			}
			fmt.Fprintf(&text, "# %s%s\n%s=%s\n", s.Help, remark, name, value)
		}
	}
	r.files = append(r.files, File{Path: spec.EnvFile(values.Environment()), Data: []byte(text.String())})
}
