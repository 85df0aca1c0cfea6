package manifest

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// object is a piece of JSON Schema.
type object = map[string]any

// settingSchema describes the values of one key.
type settingSchema struct {
	AnyOf       []valueForm `json:"anyOf"`
	Description string      `json:"description"`
}

// valueForm is one way to write a setting's value: as a type, as a choice, or as a list.
type valueForm struct {
	ref
	Const       string `json:"const,omitzero"`
	Description string `json:"description,omitzero"`
	Items       ref    `json:"items,omitzero"`
	MinItems    int    `json:"minItems,omitzero"`
	Type        string `json:"type,omitzero"`
}

type ref struct {
	To string `json:"$ref,omitzero"`
}

func reference[Name ~string](to Name) ref { return ref{"#/definitions/" + string(to)} }

// Schema describes the manifest in JSON Schema draft 7, the newest that editors all understand. The comment may be empty.
//
// The output is one line, since only editors read it. It has no default or example for a numeric setting, which an editor
// would fill in.
func Schema(comment string) ([]byte, error) {
	top := componentSchema(catalog.Project)
	top["$schema"], top["title"] = "http://json-schema.org/draft-07/schema#", "resgen.yaml"
	if comment != "" {
		top["$comment"] = comment
	}
	top["patternProperties"] = object{"^x-": object{"description": "holds YAML anchors; resgen ignores it"}}
	top["required"] = append([]string{versionKey}, top["required"].([]string)...)

	properties := top["properties"].(object)
	properties[versionKey] = object{"description": "the version of the manifest's format", "const": Version}
	properties[keepKey] = object{
		"description": "files or folders of resgen's that you have taken over", "type": []string{"array", "null"}, "items": reference(setting.Text),
	}
	properties[waiveKey] = object{
		"description": "the reason for each waived check, by its id", "type": []string{"object", "null"}, "additionalProperties": reference(setting.Text),
	}
	for _, key := range spec.SectionKeys() {
		properties[key] = sectionSchema(catalog.SectionByKey(key))
	}
	properties[spec.EnvironmentsKey] = environmentsSchema()
	top["allOf"] = projectKindRules()

	definitions := object{}
	for name, schema := range typeSchemas() {
		definitions[string(name)] = schema
	}
	shareRepeatedSettings(top, definitions)
	top["definitions"] = definitions
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(top)
	return text.Bytes(), err
}

// shareRepeatedSettings moves each setting that several sections have in common into the definitions, and refers to it.
func shareRepeatedSettings(top, definitions object) {
	type use struct {
		properties object
		name       string // of its definition
		schema     settingSchema
	}
	firstUses := map[string][]use{} // by key
	var visit func(parent object, section string)
	visit = func(parent object, section string) {
		for _, key := range slices.Sorted(maps.Keys(parent)) {
			switch child := parent[key].(type) {
			case object:
				if child["description"] == nil {
					visit(child, section)
				} else {
					visit(child, key)
				}
			case settingSchema:
				i := slices.IndexFunc(firstUses[key], func(first use) bool { return reflect.DeepEqual(first.schema, child) })
				if i < 0 {
					firstUses[key] = append(firstUses[key], use{parent, section + "." + key, child})
					continue
				}
				first := firstUses[key][i]
				definitions[first.name], first.properties[key], parent[key] = child, reference(first.name), reference(first.name)
			}
		}
	}
	visit(top, "")
}

const componentName = `^[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*$`

func sectionSchema(section *catalog.Section) object {
	if section.Single {
		return componentSchema(section)
	}
	schema := object{"description": "each is " + section.Summary, "type": []string{"object", "null"}}
	if !section.NamedByKind() {
		schema["propertyNames"], schema["additionalProperties"] = object{"pattern": componentName}, componentSchema(section)
		return schema
	}
	kinds := object{}
	for _, kind := range section.Kinds {
		settings := slices.Concat(section.Settings, kind.Settings, section.LinkedSettings())
		one := settingsSchema(settings)
		one["description"], one["required"] = kind.Summary, alwaysNeeded(slices.Concat(section.Settings, kind.Settings))
		kinds[kind.Name] = one
	}
	schema["properties"], schema["additionalProperties"] = kinds, false
	return schema
}

func settingsSchema(settings []*catalog.Setting) object {
	variants, properties := map[string][]*catalog.Setting{}, object{}
	for _, s := range inManifest(settings) {
		variants[s.Key] = append(variants[s.Key], s)
	}
	for key := range variants {
		properties[key] = keySchema(variants[key])
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}

func componentSchema(section *catalog.Section) object {
	schema := settingsSchema(section.AllSettings())
	required := alwaysNeeded(section.Settings)
	if section.KindKey == "" {
		schema["required"] = append(required, alwaysNeeded(section.Kinds[0].Settings)...)
		return schema
	}
	schema["required"] = append(required, section.KindKey)
	var rules []object
	for _, kind := range section.Kinds {
		// Some settings depend on another component, such as a consumer's broker. A schema can't look that up, so it allows them all.
		allowed := slices.Concat([]*catalog.Setting{section.KindSetting()}, section.Settings, kind.Settings, section.LinkedSettings())
		rules = append(rules, when(section.KindKey, kind.Name, limitedTo(allowed, alwaysNeeded(kind.Settings))))
	}
	schema["allOf"] = rules
	return schema
}

// projectKindRules say which top-level and process settings each kind of project has.
func projectKindRules() (rules []object) {
	for _, kind := range catalog.Project.Kinds {
		s := spec.New()
		s.Project.Set(catalog.Project.KindKey, spec.Value{Text: kind.Name})
		properties := object{}
		for _, one := range catalog.Project.AllSettings() {
			if s.Project.Setting(one.Key) == nil {
				properties[one.Key] = false
			}
		}
		needed := slices.DeleteFunc(s.Process.Settings(), func(one *catalog.Setting) bool {
			return !(spec.Question{Component: s.Process, Setting: one}).Needed()
		})
		s.Process.Set(catalog.TelemetryKey, spec.Value{Text: catalog.OTLP}) // the value with which the most settings apply
		s.Process.Set(setting.KeyAlerts, spec.Value{Text: "true"})
		s.Process.Set(setting.KeyAdaptiveLimit, spec.Value{Text: "true"})
		s.Process.Set(setting.KeyProtocol, spec.Value{Text: catalog.Both})
		process := limitedTo(s.Process.Settings(), slices.DeleteFunc(keysOf(needed), func(key string) bool { return key == setting.KeyPort }))
		if catalog.ServesHTTP(s.Process) {
			maps.Copy(process, when(setting.KeyProtocol, catalog.ProtocolGRPC, object{"required": []string{setting.KeyGRPCPort}}))
			process["else"] = object{"required": []string{setting.KeyPort}}
		}
		properties[catalog.Process.Key] = process
		rules = append(rules, when(catalog.Project.KindKey, kind.Name, object{"properties": properties, "required": []string{catalog.Process.Key}}))
	}
	return rules
}

func when(key, value string, then object) object {
	return object{"if": object{"properties": object{key: object{"const": value}}, "required": []string{key}}, "then": then}
}

func limitedTo(allowed []*catalog.Setting, required []string) object {
	return object{"propertyNames": object{"enum": keysOf(inManifest(allowed))}, "required": required}
}

func inManifest(settings []*catalog.Setting) []*catalog.Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s *catalog.Setting) bool { return s.Place == catalog.Environment })
}

// alwaysNeeded lists the keys that are required whatever the other settings are.
func alwaysNeeded(settings []*catalog.Setting) []string {
	return keysOf(slices.DeleteFunc(inManifest(settings), func(s *catalog.Setting) bool {
		return s.Optional || s.Default != "" || s.NeededWhen != "" || s.Applies != nil
	}))
}

func keysOf(settings []*catalog.Setting) []string {
	keys := []string{}
	for _, s := range settings {
		if !slices.Contains(keys, s.Key) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// keySchema returns a schema that accepts any value that is valid for one of a key's variants, since kinds can define the
// key differently.
func keySchema(variants []*catalog.Setting) settingSchema {
	schema := settingSchema{Description: variants[0].Help}
	if advice := variants[0].Advice; advice != "" {
		schema.Description += "\n\nAdvice: " + advice
	}
	admit := func(form valueForm) {
		if !slices.Contains(schema.AnyOf, form) {
			schema.AnyOf = append(schema.AnyOf, form)
		}
	}
	for _, s := range variants {
		for _, choice := range s.Choices {
			admit(valueForm{Const: choice.Value, Description: choice.Help})
		}
		if len(s.Choices) == 0 {
			admit(valueForm{ref: reference(s.Type)})
		}
		if s.List {
			admit(valueForm{Type: "array", MinItems: 1, Items: reference(s.Type)})
		}
		if s.Place == catalog.Variable {
			admit(valueForm{ref: reference(catalog.Deferred)})
		}
	}
	return schema
}

// typeSchemas returns a schema for each type of package setting. A number may be quoted, so most have a pattern as well as
// a range: each keyword applies only to values of its own JSON type.
func typeSchemas() map[setting.Type]object {
	const (
		decimal  = `([0-9]+\.?[0-9]*|\.[0-9]+)`
		duration = `(` + decimal + ` ?(ns|us|µs|ms|s|m|h) ?)+`
		nonZero  = `^[1-9][0-9]*$`
	)
	text := func(pattern string) object { return object{"type": "string", "pattern": pattern} }
	whole := func(least, most int, pattern string) object {
		return object{"type": []string{"integer", "string"}, "minimum": least, "maximum": most, "pattern": pattern}
	}
	aboveZero := func(pattern string) object {
		return object{"type": "string", "pattern": pattern, "allOf": []object{{"pattern": "[1-9]"}}}
	}
	schemas := map[setting.Type]object{
		setting.Duration:       aboveZero(`^` + duration + `$`),
		setting.DurationOrZero: text(`^` + duration + `$`),
		setting.Count:          whole(1, math.MaxInt32, nonZero),
		setting.CountOrZero:    whole(0, math.MaxInt32, `^(0|[1-9][0-9]*)$`),
		setting.Port:           whole(1, math.MaxUint16, nonZero),
		setting.Size:           aboveZero(`^[0-9]+(\.[0-9]+)? ?[A-Za-z]+$`),
		setting.Fraction:       {"type": []string{"number", "string"}, "exclusiveMinimum": 0, "exclusiveMaximum": 1, "pattern": `^0?\.[0-9]*[1-9][0-9]*$`},
		setting.Cores:          {"type": []string{"number", "string"}, "exclusiveMinimum": 0, "exclusiveMaximum": 100, "pattern": `^([0-9]+ ?m|` + decimal + `)$`},
		setting.Integer:        {"type": []string{"integer", "string"}, "pattern": `^-?(0|[1-9][0-9]*)$`},
		setting.Decimal:        {"type": []string{"number", "string"}, "pattern": `^-?` + decimal + `$`},
		setting.PerPeriod:      text(`^[1-9][0-9]* ?/ ?[0-9.a-zµ]+$`),
		setting.Bool:           {"enum": []any{true, false, "true", "false"}},
		setting.Name:           {"type": []string{"string", "number"}, "pattern": `^[A-Za-z0-9_][A-Za-z0-9_.:/@+=,-]*$`},
		setting.Text:           {"type": []string{"string", "number", "boolean"}, "pattern": `\S`},
	}
	for name, schema := range schemas {
		schema["title"] = name.Describe()
	}
	schemas[catalog.Deferred] = object{"const": catalog.Deferred, "description": "decide at deploy time"}
	return schemas
}
