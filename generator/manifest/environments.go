package manifest

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
)

// readEnvironments must run after the rest is read, since an override names a component.
func (r *reader) readEnvironments(parent entry) {
	for _, env := range r.children(parent, spec.EnvironmentsKey, "NAME: with its overrides below", strings.TrimSpace) {
		if err := r.spec.AddEnvironment(env.name, r.origin(env.key)); err != nil {
			r.report(env.key, spec.EnvironmentsKey, "%v", err)
			continue
		}
		for _, e := range r.children(env, spec.EnvironmentsKey+"."+env.name, "SECTION: with its overrides below", settingKey) {
			r.readEnvironmentSection(env.name, e)
		}
	}
}

func (r *reader) readEnvironmentSection(environment string, e entry) {
	path := spec.EnvironmentPath(environment, e.name)
	switch section := sectionOf(e.name); {
	case section != nil && section.Single:
		r.readOverrides(environment, r.spec.In(section)[0], e, path)
	case section != nil:
		for _, named := range r.children(e, path, "NAME: with its overrides below", componentKey(r.spec)) {
			if value := resolve(named.value); value.Kind == yaml.ScalarNode && !isNull(value) {
				r.reportBareComponent(section, named, path+"."+named.name)
			} else if c, err := r.spec.Lookup(section, named.name); err != nil {
				r.report(named.key, path, "can only override what the rest of the manifest has, and %v", err)
			} else {
				r.readOverrides(environment, c, named, path+"."+c.Name)
			}
		}
	case strings.Contains(e.name, "."):
		r.report(e.key, path, "is a path on one line; write each of its parts as a key, indented under the one before")
	case e.name == keepKey || e.name == waiveKey || r.spec.Project.Setting(e.name) != nil:
		r.report(e.key, path, "is the same in every environment; move it to the top level")
	default:
		r.report(e.key, path, "is not a section; %s", names.Hint(e.name, spec.SectionKeys()))
	}
}

func (r *reader) readOverrides(environment string, c *spec.Component, parent entry, path string) {
	for _, e := range r.children(parent, path, "SETTING: VALUE", settingKey) {
		o := spec.Override{Environment: environment, Component: c, Key: e.name}
		if value, ok := r.scalar(e.key, settingValue(c, e), o.Path(), "a value"); ok {
			o.Value = value
			o.Save()
		}
	}
}

// componentKey reads any spelling of a component's name as the one that it was declared with.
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
