package openapi

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// oapi-codegen rejects some valid documents unless they are edited. The document usually comes from the API's vendor, whose next
// version would undo an edit to the file, so the functions here make the edits in memory.

// goNameExtension is oapi-codegen's extension for setting a Go name, which is needed when two names would become the same in Go.
const goNameExtension = "x-go-name"

func withGoName(extensions map[string]any, name string) map[string]any {
	named := map[string]any{goNameExtension: name}
	maps.Copy(named, extensions)
	return named
}

// builderNames are the identifiers that oapi-codegen's request builders use, which a path parameter's variable would shadow.
var builderNames = strings.Fields(`body bodyreader bodystr buf bytes contenttype err fmt http io json nil operationpath params queryurl req runtime
	server serverurl string strings time url`)

// nameParameters gives distinct Go names to parameters such as StartTime, StartTime< and StartTime>, or an id
// in both a query and a header.
func nameParameters(parameters openapi3.Parameters) {
	comparisons := strings.NewReplacer("<", " less ", ">", " greater ", "=", " equal ")
	arguments, fields := map[string]bool{}, map[string]bool{}
	for i, p := range parameters {
		name, taken := exportedName(comparisons.Replace(p.Value.Name)), fields
		if p.Value.In == openapi3.ParameterInPath {
			if taken = arguments; slices.Contains(builderNames, fold(name)) {
				name += "Param"
			}
		}
		for n, base := 2, name; taken[name]; n++ {
			name = base + strconv.Itoa(n)
		}
		if taken[name] = true; name != exportedName(p.Value.Name) {
			renamed := *p.Value // other operations may refer to the same parameter
			renamed.Extensions = withGoName(renamed.Extensions, name)
			parameters[i] = &openapi3.ParameterRef{Value: &renamed}
		}
	}
}

var duplicateName = regexp.MustCompile(`duplicate typename '(\w+)'|^(\w+) redeclared`)

// schemaToRename finds the schema whose Go name an error reports as a duplicate, for example of another schema's inline enum.
func schemaToRename(root *openapi3.T, err error) (schema string, found bool) {
	match := duplicateName.FindStringSubmatch(err.Error())
	if match == nil || root.Components == nil {
		return "", false
	}
	for _, name := range slices.Sorted(maps.Keys(root.Components.Schemas)) {
		if fold(name) == fold(strings.Join(match[1:], "")) && root.Components.Schemas[name].Value.Extensions[goNameExtension] == nil {
			return name, true
		}
	}
	return "", false
}

// renameSchemas adds the suffix Schema to the Go names of these schemas.
func renameSchemas(root *openapi3.T, schemas []string) {
	for _, name := range schemas {
		schema := root.Components.Schemas[name].Value
		schema.Extensions = withGoName(schema.Extensions, exportedName(name)+"Schema")
	}
}

// dropInlineDiscriminators removes the discriminator from each schema with an inline variant, which has no
// name for oapi-codegen to map.
func dropInlineDiscriminators(root *openapi3.T) error {
	isInline := func(variant *openapi3.SchemaRef) bool {
		return variant.Ref == "" && !variant.Value.Type.Is(openapi3.TypeNull)
	}
	return root.WalkSchemas(func(_ string, ref *openapi3.SchemaRef) error {
		if schema := ref.Value; schema != nil && slices.ContainsFunc(slices.Concat(schema.OneOf, schema.AnyOf), isInline) {
			schema.Discriminator = nil
		}
		return nil
	})
}
