package openapi

import (
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// Sample is a response that a fake of the API can return.
type Sample struct {
	Status            int
	ContentType, Body string
}

// sampleResponse builds a sample from the first 2xx response. It ignores the document's examples, which
// often contradict their schemas.
func sampleResponse(o *openapi3.Operation) Sample {
	responses := o.Responses.Map()
	for _, code := range slices.Sorted(maps.Keys(responses)) {
		if !strings.HasPrefix(code, "2") || responses[code].Value == nil {
			continue
		}
		sample := Sample{Status: http.StatusOK}
		if status, err := strconv.Atoi(code); err == nil { // otherwise it is 2XX
			sample.Status = status
		}
		content := responses[code].Value.Content
		for _, contentType := range slices.Sorted(maps.Keys(content)) {
			if strings.Contains(contentType, "json") && content[contentType] != nil && sample.Status != http.StatusNoContent {
				body, _ := json.Marshal(placeholder(content[contentType].Schema, nil)) // its values came from JSON
				sample.ContentType, sample.Body = contentType, string(body)
				break
			}
		}
		return sample
	}
	return Sample{Status: http.StatusOK}
}

// placeholdersByFormat has the strings that Go's types for these formats can decode. Any other string is "fake".
var placeholdersByFormat = map[string]string{
	"date-time": "2000-01-01T00:00:00Z", "date": "2000-01-01", "uuid": "00000000-0000-4000-8000-000000000000",
	"email": "fake@example.com", "byte": "ZmFrZQ==", "uri": "https://example.com/fake",
}

// placeholder returns a small value that fits a schema. An object gets its required properties. A top-level object also gets its
// scalar properties, since some documents require nothing. outer lists the schemas that enclose this one.
func placeholder(ref *openapi3.SchemaRef, outer []*openapi3.Schema) any {
	const deepest = 6
	if ref == nil || ref.Value == nil {
		return map[string]any{}
	}
	schema := ref.Value
	if slices.Contains(outer, schema) || len(outer) > deepest || schema.Extensions["x-go-type"] != nil {
		return nil
	}
	switch is := schema.Type.Includes; {
	case is(openapi3.TypeArray):
		return []any{}
	case is(openapi3.TypeString) && placeholdersByFormat[schema.Format] != "":
		return placeholdersByFormat[schema.Format]
	case is(openapi3.TypeString):
		for _, choice := range append(slices.Clip(schema.Enum), schema.Const) {
			if text, isText := choice.(string); isText {
				return text
			}
		}
		return "fake"
	case is(openapi3.TypeInteger), is(openapi3.TypeNumber):
		if schema.Min != nil && *schema.Min > 0 {
			return math.Ceil(*schema.Min)
		}
		return 0
	case is(openapi3.TypeBoolean):
		return false
	}
	return placeholderObject(schema, outer)
}

func placeholderObject(schema *openapi3.Schema, outer []*openapi3.Schema) any {
	object, inside := map[string]any{}, append(slices.Clip(outer), schema)
	alternatives := slices.Concat(schema.OneOf, schema.AnyOf)
	for _, part := range slices.Concat(schema.AllOf, alternatives[:min(1, len(alternatives))]) {
		value := placeholder(part, inside)
		properties, isObject := value.(map[string]any)
		if !isObject && len(schema.Properties) == 0 {
			return value
		}
		maps.Copy(object, properties)
	}
	// An outer schema with no properties only combines other schemas, so those still count as top-level.
	atTop := !slices.ContainsFunc(outer, func(s *openapi3.Schema) bool { return len(s.Properties) > 0 })
	for name, property := range schema.Properties {
		if property.Value != nil && (slices.Contains(schema.Required, name) || atTop && isScalar(property.Value)) {
			object[name] = placeholder(property, inside)
		}
	}
	return object
}

func isScalar(schema *openapi3.Schema) bool {
	return slices.ContainsFunc([]string{openapi3.TypeString, openapi3.TypeInteger, openapi3.TypeNumber, openapi3.TypeBoolean}, schema.Type.Includes)
}
