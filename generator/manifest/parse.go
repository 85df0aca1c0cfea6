package manifest

import (
	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
)

// Parse reads a project's manifest, and reports everything wrong with its structure. Values are left for
// Spec.Validate to check. The spec is never nil: it holds what could be read.
func Parse(file string, data []byte) (*spec.Spec, spec.Problems) { return parse(file, data, true) }

// ParsePartial is Parse for a file given to --spec, in which everything is optional, even the version.
func ParsePartial(file string, data []byte) (*spec.Spec, spec.Problems) {
	return parse(file, data, false)
}

func parse(file string, data []byte, needsVersion bool) (*spec.Spec, spec.Problems) {
	in, top := Open("manifest", file, data, needsVersion)
	p := &parser{Reader: in, spec: spec.New()}
	p.spec.Project.At, p.spec.Process.At = spec.Origin{File: file}, spec.Origin{File: file}
	p.readTop(top)
	if p.components > MaxComponents {
		p.spec = spec.New() // validating part of it would add errors that hide this one
	}
	return p.spec, p.Problems()
}

type parser struct {
	*Reader
	spec       *spec.Spec
	components int
}

func (p *parser) readTop(top []Entry) {
	var environments *Entry
	for _, e := range top {
		switch section := sectionOf(e.Name); {
		case e.Name == spec.EnvironmentsKey:
			environments = &e
		case e.Name == keepKey:
			p.readKeep(e)
		case e.Name == waiveKey:
			p.readWaivers(e)
		case section != nil && section.Single:
			p.readSettings(p.spec.In(section)[0], e)
		case section != nil:
			p.readComponents(section, e)
		case p.spec.Project.Setting(e.Name) == nil && (resolve(e.value).Kind != yaml.ScalarNode || isNull(e.value)):
			p.Report(e, "is not a section; %s", names.Hint(e.Name, append(spec.SectionKeys(), spec.EnvironmentsKey, keepKey, waiveKey)))
		default:
			p.readSetting(p.spec.Project, e)
		}
	}
	if environments != nil && p.components <= MaxComponents {
		p.readEnvironments(*environments)
	}
}

func (p *parser) readComponents(section *catalog.Section, parent Entry) {
	for _, e := range p.Names(parent, "NAME: with its settings below") {
		if p.components++; p.components > MaxComponents {
			if p.components == MaxComponents+1 {
				p.report(e.key, "", "the manifest has more than %d components, which is the limit; split the service", MaxComponents)
			}
			return
		}
		if isSingleValue(e.value) {
			p.reportBareComponent(section, e)
		} else if c, err := p.spec.Add(section, e.Name, p.origin(e.key)); err != nil {
			p.report(e.key, parent.Path, "%v", err)
		} else {
			p.readSettings(c, e)
		}
	}
}

// reportBareComponent reports a scalar where a component's settings belong: either "payments: http", or a setting that
// isn't indented under its component.
func (p *parser) reportBareComponent(section *catalog.Section, e Entry) {
	if section.Setting(settingKey(e.Name)) != nil {
		p.Report(e, "is a setting, where a %s's name belongs; indent it under one", section.Noun)
		return
	}
	p.Report(e, "is a single value; write the %s's settings below it, indented, as SETTING: VALUE", section.Noun)
}

func (p *parser) readSettings(c *spec.Component, parent Entry) {
	c.At = p.origin(parent.key)
	for _, e := range p.Settings(parent) {
		p.readSetting(c, e)
	}
}

func (p *parser) readSetting(c *spec.Component, e Entry) {
	e.Path = c.Path(e.Name) // unlike the path as typed, this spells a deployment platform's name canonically
	if value, ok := p.settingValue(c, e); ok {
		c.Set(e.Name, value)
	}
}

// settingValue is like Reader.Value, but also accepts a YAML list for a setting that takes a list, and joins it with commas.
func (p *parser) settingValue(c *spec.Component, e Entry) (spec.Value, bool) {
	if resolve(e.value).Kind == yaml.SequenceNode {
		if s := c.Section.Setting(e.Name); s != nil && s.List {
			e.value = withCommas(e.value)
		}
	}
	return p.Value(e, "a value")
}

func (p *parser) readKeep(e Entry) {
	list := resolve(e.value)
	if list.Kind != yaml.SequenceNode && !isNull(list) {
		p.Report(e, "is %s, where a list belongs; write each path below it as \"- PATH\"", describe(list))
		return
	}
	for _, item := range list.Content {
		if value, ok := p.Value(Entry{Path: e.Path, key: item, value: item}, "a path"); ok {
			p.spec.Keep = append(p.spec.Keep, value)
		}
	}
}

func (p *parser) readWaivers(parent Entry) {
	for _, e := range p.Names(parent, "CHECK: REASON") {
		if value, ok := p.Value(e, "a reason"); ok {
			p.spec.Waivers[e.Name] = value
		}
	}
}
