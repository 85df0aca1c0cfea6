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

// variables lists a component's settings that the process reads.
func variables(c *spec.Component) []*catalog.Setting {
	return slices.DeleteFunc(c.Settings(), func(s *catalog.Setting) bool { return !c.Reads(s) })
}

func (r *renderer) configured() []part {
	return slices.DeleteFunc(slices.Clone(r.parts), func(p part) bool { return p.settingsType == nil })
}

func (r *renderer) writeConfig() {
	f := r.newGoFile(r.internal+"/config/config.go", "config",
		"Package config reads the service's settings from the environment. It holds no number: those are in service.env.")
	f.Add(comment("Config holds every setting, validated by itself and against the others.")).
		Type().Id("Config").StructFunc(func(fields *jen.Group) {
		for _, p := range r.configured() {
			fields.Id(field(p.Component)).Add(p.settingsType)
		}
		fields.Line().Add(comment("Custom holds your own settings; see custom.go.")).Id("Custom").Id("Custom")
	})
	f.Add(comment("Load reads the settings. Its error names every variable that is wrong.")).
		Func().Id("Load").Params(environParam()).
		Params(jen.Id("cfg").Add(pointer(jen.Id("Config"))), jen.Id("warnings").Index().String(), jen.Err().Error()).Block(
		jen.Id("cfg").Op("=").New(jen.Id("Config")),
		jen.List(jen.Id("warnings"), jen.Err()).Op("=").Add(r.platform(configPackage, "Load")).Call(
			jen.Id("environ"), jen.Id("Table").Call(jen.Id("cfg")), jen.Op("&").Id("cfg").Dot("Custom")),
		jen.Return(jen.Id("cfg"), jen.Id("warnings"), jen.Err()),
	)
	r.saveGo(f)

	f = r.newGoFile(r.internal+"/config/table.go", "config", "")
	var components []jen.Code
	for _, p := range r.configured() {
		components = append(components, r.tableEntry(p.Component))
	}
	f.Anon("embed")
	f.Comment("//go:embed " + requiredFile).Line().Var().Id("required").String().Line()
	f.Add(comment("Table lists every variable, its type, and the struct in cfg that receives it.")).
		Func().Id("Table").Params(jen.Id("cfg").Add(pointer(jen.Id("Config")))).Index().Add(r.platform(configPackage, "Component")).Block(
		jen.Return(r.platform(configPackage, "Require").Call(
			jen.Id("required"), jen.Index().Add(r.platform(configPackage, "Component")).Add(multiline(components...)))),
	)
	r.saveGo(f)

	r.writeRequired()
	r.addText(r.internal+"/config/custom.go", User, "service/project/config.go.tmpl", r.textData())
}

// writeRequired lists the optional settings given as "env", which the process must not start without. The list is
// data and not Go, so that the Go doesn't depend on any value. It is embedded, so that it applies in every deployment.
func (r *renderer) writeRequired() {
	text := "# " + Header + "\n# Optional variables that resgen.yaml gives as \"env\". The service doesn't start without them.\n"
	for _, p := range r.configured() {
		for _, s := range variables(p.Component) {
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
	entry = append(entry, keyed("Into", jen.Op("&").Id("cfg").Dot(field(c))))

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
		rules = append(rules, r.platform("budget", set))
	}
	if pkg := c.Kind().Code.Rules; pkg != "" {
		rules = append(rules, r.platform(pkg, "Rules"))
		if c.Kind().Code.ReaderRules && len(r.spec.In(catalog.Consumers)) > 1 {
			rules = append(rules, r.platform(pkg, "ReaderRules"))
		}
	}
	if len(rules) == 1 {
		entry = append(entry, keyed("Rules", rules[0]))
	} else if len(rules) > 1 {
		entry = append(entry, keyed("Rules", jen.Qual("slices", "Concat").Call(rules...)))
	}

	var rows []jen.Code
	for _, s := range variables(c) {
		rows = append(rows, jen.ValuesFunc(func(row *jen.Group) {
			row.Add(keyed("Name", jen.Lit(c.Variable(s.Key))))
			row.Add(keyed("Key", jen.Lit(s.Key)))
			row.Add(keyed("Type", r.platform("setting", typeConstants[s.Type])))
			if s.Optional && !s.TurnsOn && s.Default == "" {
				row.Add(keyed("Optional", jen.True()))
			}
			if s.NeededWhen != "" {
				row.Add(keyed("NeededWhen", jen.Lit(s.NeededWhen)))
			}
			row.Add(keyed("Help", jen.Lit(s.Help)))
		}))
	}
	return jen.Values(append(entry, keyed("Variables", jen.Index().Add(r.platform(configPackage, "Variable")).Add(multiline(rows...))))...)
}

// writeServiceEnv writes service.env, and a complete file of the same form for each environment.
func (r *renderer) writeServiceEnv() {
	r.writeEnvFile(r.spec)
	for _, name := range r.spec.EnvironmentNames() {
		r.writeEnvFile(r.spec.InEnvironment(name))
	}
}

// writeEnvFile writes a file for both a shell, which needs quotes around some text, and Docker, which keeps them.
// It quotes only such text, and envconfig drops the quotes.
func (r *renderer) writeEnvFile(values *spec.Spec) {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n", Header)
	text.WriteString("# Every variable that the service reads. To change one, edit resgen.yaml and run `resgen sync`.\n")
	if environment := values.Environment(); environment != "" {
		fmt.Fprintf(&text, "# These are the values of the environment %s. Use this file in place of service.env, and supply the blank ones.\n", environment)
	} else if r.isAdopted() {
		text.WriteString("# Nothing loads this file: give it to the process as its environment, with the blank ones filled in.\n")
	} else {
		text.WriteString("# The deployment supplies the blank ones; for `make run`, put them in .env.\n")
	}
	for _, p := range r.configured() {
		c := values.Counterpart(p.Component)
		fmt.Fprintf(&text, "\n## %s\n", strings.TrimSpace(p.Section.Noun+" "+p.Name))
		for _, s := range variables(p.Component) {
			name, value, remark := p.Variable(s.Key), c.Text(s.Key), ""
			switch {
			case value == catalog.Deferred:
				value, remark = "", " (left to deploy time)"
			case value == "" && s.NeededWhen != "":
				remark = fmt.Sprintf(" (needed once %s is on)", p.Variable(s.NeededWhen))
			case value == "" && s.Optional:
				remark = " (optional)"
				if s.Place == catalog.Environment {
					name = "# " + name // a blank would mask what the platform sets, such as the AWS_REGION of a broker named aws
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
