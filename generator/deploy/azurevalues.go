package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/names"
)

// azureOverrides writes the values in which an environment differs from the manifest's base values, and marks them in base.varying.
func (w *writer) azureOverrides(base, environment *azure) {
	overrides := maps.Clone(environment.values)
	maps.DeleteFunc(overrides, func(key string, value any) bool { return reflect.DeepEqual(value, base.values[key]) })
	for key := range overrides {
		base.varying[key] = true
	}
	variables := map[string]string{}
	for _, v := range environment.Overrides() {
		variables[v.Name] = v.Value
	}
	overrides["variables"] = variables
	// The base can require only the settings that no environment supplies.
	base.RequiredSettings = slices.DeleteFunc(base.RequiredSettings, func(v variable) bool {
		return !slices.ContainsFunc(environment.Settings, func(other variable) bool { return other.Name == v.Name })
	})

	text, err := json.MarshalIndent(overrides, "", "  ")
	w.errs = append(w.errs, err)
	// Terraform can't parse JSON with the header comment, so it gets the file as YAML, of which JSON is a subset.
	file, comment := base.byFormat("/overrides.jsonc", "/overrides.yaml"), base.byFormat("// ", "# ")
	w.files = append(w.files, File{Path: environment.Folder() + file, Data: []byte(comment + base.Header + "\n" + string(text) + "\n")})
}

// Key, MetadataKey and ListKey return keys of the map azure.values.
func (p probe) Key(field string) string          { return strings.ToLower(p.Type) + field }
func (r appRule) MetadataKey() string            { return "metadataOf" + names.Field(r.Name) }
func (m azureModule) ListKey(list string) string { return m.Symbol + names.Field(list) }

// HasEnvironments reports whether the files need the parameter "overrides".
func (a *azure) HasEnvironments() bool { return len(a.environments) > 0 }

// OverrideOr returns the code to put before a literal so that an environment can override it. It is empty if no environment does.
func (a *azure) OverrideOr(key string) (string, error) {
	if _, known := a.values[key]; !known {
		return "", fmt.Errorf("%s is not among the derived values", key)
	}
	if !a.varying[key] {
		return "", nil
	}
	return a.byFormat("overrides.?"+key+" ?? ", "try(var.overrides."+key+", "), nil
}

// EndOverride returns the code to put after the literal, which closes the call that OverrideOr opens in Terraform.
func (a *azure) EndOverride(key string) string {
	if a.varying[key] {
		return a.byFormat("", ")")
	}
	return ""
}

// BaseValue returns a value without any environment's override.
func (a *azure) BaseValue(key string) any { return a.values[key] }

// Value writes a value on one line, and lets an environment replace it.
func (a *azure) Value(key string) (string, error) {
	override, err := a.OverrideOr(key)
	return override + a.Literal(a.values[key]) + a.EndOverride(key), err
}
