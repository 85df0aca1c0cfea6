package manifest

import (
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
)

// readEnvironments must run after the rest is read, since an override names a component.
func (p *parser) readEnvironments(parent Entry) {
	for _, env := range p.Names(parent, "NAME: with its overrides below") {
		if err := p.spec.AddEnvironment(env.Name, p.origin(env.key)); err != nil {
			p.report(env.key, parent.Path, "%v", err)
			continue
		}
		for _, e := range p.children(env, "SECTION: with its overrides below", settingKey) {
			p.readEnvironmentSection(env.Name, e)
		}
	}
}

func (p *parser) readEnvironmentSection(environment string, e Entry) {
	switch section := sectionOf(e.Name); {
	case section != nil && section.Single:
		p.readOverrides(environment, p.spec.In(section)[0], e)
	case section != nil:
		for _, named := range p.children(e, "NAME: with its overrides below", componentKey(p.spec)) {
			if isSingleValue(named.value) {
				p.reportBareComponent(section, named)
			} else if c, err := p.spec.Lookup(section, named.Name); err != nil {
				p.report(named.key, e.Path, "can only override what the rest of the manifest has, and %v", err)
			} else {
				p.readOverrides(environment, c, named)
			}
		}
	case strings.Contains(e.Name, "."):
		p.Report(e, "is a path on one line; write each of its parts as a key, indented under the one before")
	case e.Name == keepKey || e.Name == waiveKey || p.spec.Project.Setting(e.Name) != nil:
		p.Report(e, "is the same in every environment; move it to the top level")
	default:
		p.Report(e, "is not a section; %s", names.Hint(e.Name, spec.SectionKeys()))
	}
}

func (p *parser) readOverrides(environment string, c *spec.Component, parent Entry) {
	for _, e := range p.Settings(parent) {
		if value, ok := p.settingValue(c, e); ok {
			spec.Override{Environment: environment, Component: c, Key: e.Name, Value: value}.Save()
		}
	}
}

// componentKey returns a normalizer that maps any spelling of a component's name to the declared one.
func componentKey(s *spec.Spec) normalizer {
	return func(key string) string {
		if c := s.Find(key); c != nil {
			return c.Name
		}
		return strings.TrimSpace(key)
	}
}

// environmentsItem lists every environment, and under each only the sections and components that it overrides.
func environmentsItem(s *spec.Spec) *item {
	all := &item{key: spec.EnvironmentsKey, shape: mapOfItems, section: true, named: true, normalize: strings.TrimSpace}
	for _, e := range s.Environments() {
		env := &item{key: e.Name, shape: mapOfItems, normalize: settingKey}
		for _, key := range spec.SectionKeys() {
			if it := overriddenSectionItem(s, e.Name, catalog.SectionByKey(key)); len(it.children) > 0 {
				env.children = append(env.children, it)
			}
		}
		all.children = append(all.children, env)
	}
	return all
}

func overriddenSectionItem(s *spec.Spec, environment string, section *catalog.Section) *item {
	if section.Single {
		return overridesItem(section.Key, s.In(section)[0].Overrides(environment))
	}
	it := &item{key: section.Key, shape: mapOfItems, named: true, normalize: componentKey(s)}
	for _, c := range s.In(section) {
		if overrides := c.Overrides(environment); len(overrides) > 0 {
			it.children = append(it.children, overridesItem(c.Name, overrides))
		}
	}
	return it
}

func overridesItem(key string, overrides []spec.Override) *item {
	it := &item{key: key, shape: mapOfItems, normalize: settingKey}
	for _, o := range overrides {
		it.children = append(it.children, &item{
			key: o.Key, given: o.Value, canonical: o.Canonical(), component: o.Component, setting: o.Component.Setting(o.Key),
		})
	}
	return it
}

// environmentsSchema refers to the schema of each setting that can be overridden.
func environmentsSchema() object {
	closedMap := func(properties object) object {
		return object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	}
	overridable := func(section *catalog.Section, settings []*catalog.Setting, pointer string) object {
		properties := object{}
		for _, s := range settings {
			if section.Overridable(s) {
				properties[s.Key] = ref{"#/properties/" + section.Key + pointer + "/properties/" + s.Key}
			}
		}
		return closedMap(properties)
	}
	sections := object{}
	for _, key := range spec.SectionKeys() {
		switch section := catalog.SectionByKey(key); {
		case section.Single:
			sections[key] = overridable(section, section.AllSettings(), "")
		case section.NamedByKind():
			kinds := object{}
			for _, kind := range section.Kinds {
				kinds[kind.Name] = overridable(section, kind.Settings, "/properties/"+kind.Name)
			}
			sections[key] = closedMap(kinds)
		default:
			sections[key] = object{
				"type": []string{"object", "null"}, "additionalProperties": overridable(section, section.AllSettings(), "/additionalProperties"),
			}
		}
	}
	return object{
		"description": "the values that differ in each environment, by its name", "type": []string{"object", "null"},
		"propertyNames": object{"pattern": spec.EnvironmentNamePattern}, "additionalProperties": closedMap(sections),
	}
}
