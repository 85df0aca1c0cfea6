package openapi

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/oapi-codegen/oapi-codegen/v2/pkg/codegen"
)

// Client is the code and metadata that are generated from a document.
type Client struct {
	// Source is a formatted Go file, from its package clause on, with the types, request builders and response parsers.
	Source []byte
	// Imports maps each package name that Source uses to its import path.
	Imports map[string]string
	// Calls are the ways to call each operation, by its name: one for each kind of request body.
	Calls map[string][]Call
	// Samples are the operations' successful responses, by name.
	Samples map[string]Sample
}

// Call is one method of oapi-codegen's client.
type Call struct {
	Name string
	// Builder and Parser are functions in Source, and Response is a type there.
	Builder, Parser, Response string
	// Parameters are Builder's parameters after the first. Their types are qualified, for use from another package.
	Parameters []Parameter
}

// Parameter is a parameter of a Go function.
type Parameter struct{ Name, Type string }

// codegenMu serializes calls to oapi-codegen, which keeps its state in global variables.
var codegenMu sync.Mutex

// transportType is the name given to oapi-codegen's own HTTP client, which is then removed. Its default name, Client,
// often clashes with a schema.
const transportType = "unguardedClient"

// Generate returns the Go package for the operations that c selects. Its errors complete a sentence that starts with the file's name.
func (d *Document) Generate(packageName string, c Choices) (_ *Client, err error) {
	defer recoverAsError(&err)
	table := d.Table(c)
	for renamed := []string(nil); ; {
		root, err := d.load()
		if err != nil {
			return nil, err
		}
		renameSchemas(root, renamed)
		client, err := generate(root, packageName, table, c.Operations == "")
		if err == nil {
			return client, nil
		}
		schema, found := schemaToRename(root, err)
		if !found {
			return nil, fmt.Errorf("can't be turned into Go by oapi-codegen (%s); correct that part of it, "+
				"or list only the operations that you need in the setting operations", oneLine(err))
		}
		renamed = append(renamed, schema)
	}
}

func generate(root *openapi3.T, packageName string, table []Operation, allSchemas bool) (*Client, error) {
	samples := keepOnly(root, table)
	if err := dropInlineDiscriminators(root); err != nil {
		return nil, err
	}
	codegenMu.Lock()
	defer codegenMu.Unlock()
	source, err := codegen.Generate(root, codegen.Configuration{
		PackageName: packageName,
		Generate:    codegen.GenerateOptions{Models: true, Client: true},
		OutputOptions: codegen.OutputOptions{
			SkipFmt:   true,       // it would run the go command to look for imports
			SkipPrune: allSchemas, // a webhook's payload is a schema that no operation uses
			// ContentType and the getters would more than double the methods, and repeat what the fields say.
			SkipResponseBodyGetters: true, SkipClientResponseContentType: true,
			ClientTypeName: transportType, ResolveTypeNameCollisions: true,
		},
		NoVCSVersionOverride: new("v2"),
	})
	if err != nil {
		return nil, err
	}
	client, err := withoutTransport(source, packageName, table)
	if err != nil {
		return nil, err
	}
	client.Samples = samples
	return client, nil
}

// keepOnly removes all operations but those in table, renames them to their Go names, and returns a sample response for each.
func keepOnly(root *openapi3.T, table []Operation) map[string]Sample {
	samples, paths := map[string]Sample{}, openapi3.NewPaths()
	for _, row := range table {
		item := root.Paths.Value(row.Path)
		o := *item.GetOperation(row.Method) // a copy, since two paths may refer to one operation
		o.OperationID, o.Callbacks = row.Name, nil
		// The client sends the idempotency key itself. As a required parameter, its zero value would give every call the same key.
		o.Parameters = slices.DeleteFunc(parametersOf(item, &o), func(p *openapi3.ParameterRef) bool {
			return row.Safety == Key && p.Value.In == openapi3.ParameterInHeader && strings.EqualFold(p.Value.Name, row.KeyHeader)
		})
		nameParameters(o.Parameters)
		if paths.Value(row.Path) == nil {
			paths.Set(row.Path, new(openapi3.PathItem))
		}
		paths.Value(row.Path).SetOperation(row.Method, &o)
		samples[row.Name] = sampleResponse(&o)
	}
	root.Paths, root.Webhooks = paths, nil
	return samples
}
