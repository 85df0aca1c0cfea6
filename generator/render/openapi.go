package render

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/gomod"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/openapi"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	operationFakePackage = "httpclient/operationstandin"
	operationTable       = "OperationTable" // the variable in a client's package
)

// ClientFolder is where a project keeps a client's files.
func ClientFolder(s *spec.Spec, c *spec.Component) string { return newRenderer(s).componentFolder(c) }

// OperationsFile is the generated file that lists which of a client's operations are safe to retry.
func OperationsFile(s *spec.Spec, c *spec.Component) string {
	return ClientFolder(s, c) + "/operations_gen.go"
}

// subpackage returns the folder below a client's package that is named after it plus the suffix, such as payments/paymentsapi.
func (r *renderer) subpackage(c *spec.Component, suffix string) string {
	return r.componentFolder(c) + "/" + names.Package(c.Name) + suffix
}

// writeTypedClient generates a client from its OpenAPI document: oapi-codegen's types, the table of operations that are safe
// to retry, a method for each operation, and the responses of the client's fake.
func (r *renderer) writeTypedClient(c *spec.Component) {
	given, _ := c.Given(setting.KeyOpenAPI)
	refuse := func(err error) {
		r.errs = append(r.errs, spec.Problems{{At: given.At, Path: c.Path(setting.KeyOpenAPI), Message: err.Error()}})
	}
	document, err := c.Document()
	if err != nil {
		refuse(err)
		return
	}
	folder, choices := r.subpackage(c, "api"), c.OpenAPIChoices()
	client, err := document.Generate(path.Base(folder), choices)
	if err == nil {
		err = r.checkImports(client.Imports)
	}
	if err != nil {
		refuse(fmt.Errorf("the document %w", err))
		return
	}
	heading := fmt.Sprintf("// %s\n\n// Package %s has the types, request builders and response parsers that oapi-codegen wrote\n"+
		"// from the OpenAPI document of %s. Package %s has the methods that call them.\n", Header, path.Base(folder), c.Name, names.Package(c.Name))
	r.addGo(File{Path: folder + "/types_gen.go", Data: append([]byte(heading), client.Source...)})

	table := document.Table(choices)
	r.writeOperationTable(c, table)
	r.writeTypedMethods(c, table, client)
	r.writeFakeAnswers(c, table, client.Samples)
}

// checkImports returns an error if the document's x-go-type-import extension names a package that go.mod wouldn't provide.
func (r *renderer) checkImports(imports map[string]string) error {
	pinned, err := gomod.Pinned()
	if err != nil {
		return err
	}
	for _, importPath := range slices.Sorted(maps.Values(imports)) {
		_, isPinned := pinned.Packages[importPath]
		if IsThirdParty(importPath) && !isPinned && !strings.HasPrefix(importPath, r.module+"/"+r.internal+"/") {
			return fmt.Errorf("asks in x-go-type-import for %s, which resgen has no version of; remove that x-go-type, or name an alias of the type in a package under %s/",
				importPath, r.internal)
		}
	}
	return nil
}

var safetyConstants = map[openapi.Safety]string{openapi.Idempotent: "RetryIdempotent", openapi.Key: "RetryWithKey", openapi.Never: "RetryNever"}

func (r *renderer) writeOperationTable(c *spec.Component, table []openapi.Operation) {
	pkg := c.Kind().Code.Package
	var rows []jen.Code
	for _, o := range table {
		fields := []jen.Code{
			keyed("Name", jen.Lit(o.Name)), keyed("Method", jen.Lit(o.Method)), keyed("Path", jen.Lit(o.Path)), keyed("Retry", r.runtimeSymbol(pkg, safetyConstants[o.Safety])),
		}
		if o.KeyHeader != "" {
			fields = append(fields, keyed("KeyHeader", jen.Lit(o.KeyHeader)))
		}
		rows = append(rows, jen.Values(fields...))
	}
	f := r.newGoFile(OperationsFile(r.spec, c), names.Package(c.Name), "")
	f.Add(comment(operationTable + " says which operations are retried. It also applies to requests that you build yourself.\nTo change a row, set retry-safety in resgen.yaml.")).
		Var().Id(operationTable).Op("=").Add(r.runtimeSymbol(pkg, "NewOperationTable")).Call(jen.Index().Add(r.runtimeSymbol(pkg, "OperationRule"), multiline(rows...)).Op("..."))
	r.saveGo(f)
}

var qualifier = regexp.MustCompile(`(\w+)\.\w`)

// writeTypedMethods builds its file as a string, not with jennifer, since oapi-codegen gives the parameters' types as strings.
func (r *renderer) writeTypedMethods(c *spec.Component, table []openapi.Operation, client *openapi.Client) {
	types := names.Package(c.Name) + "api"
	imports := map[string]string{
		"context": "context", "httpclient": r.module + "/" + r.runtimeFolder(c.Kind().Code.Package), types: r.module + "/" + r.subpackage(c, "api"),
	}
	taken := []string{"c", "ctx", "editors", "req", "err", "nil", "httpclient", types}
	var body strings.Builder
	for _, o := range table {
		for _, call := range client.Calls[o.Name] {
			var declared, passed string
			for _, p := range call.Parameters {
				if slices.Contains(taken, p.Name) {
					p.Name += "Param"
				}
				declared, passed = declared+p.Name+" "+p.Type+", ", passed+", "+p.Name
				for _, found := range qualifier.FindAllStringSubmatch(p.Type, -1) {
					if importPath, isImported := client.Imports[found[1]]; isImported {
						imports[found[1]] = importPath
					}
				}
			}
			fmt.Fprintf(&body, "\n%sfunc (c *Client) %s(ctx context.Context, %seditors ...httpclient.RequestEditor) (*%s.%s, error) {\n",
				methodComment(call.Name, o), call.Name, declared, types, call.Response)
			fmt.Fprintf(&body, "req, err := %s.%s(\"/\"%s)\nif err != nil {\nreturn nil, err\n}\n", types, call.Builder, passed)
			fmt.Fprintf(&body, "return httpclient.CallOperation(ctx, c.Client, %q, req, editors, %s.%s)\n}\n", o.Path, types, call.Parser)
		}
	}
	text := fmt.Sprintf("// %s\n\npackage %s\n\nimport (\n", Header, names.Package(c.Name))
	for _, name := range slices.Sorted(maps.Keys(imports)) {
		if name != path.Base(imports[name]) {
			text += name + " "
		}
		text += fmt.Sprintf("%q\n", imports[name])
	}
	r.formatAndAdd(r.componentFolder(c)+"/methods_gen.go", []byte(text+")\n"+body.String()))
}

func methodComment(name string, o openapi.Operation) string {
	retried := map[openapi.Safety]string{
		openapi.Idempotent: "It is safe to retry.", openapi.Never: "It is never retried.",
		openapi.Key: "All attempts share one idempotency key; in a handler, name the call with guard.WithOperation.",
	}[o.Safety]
	text := fmt.Sprintf("// %s sends %s %q. %s\n", name, o.Method, o.Path, retried)
	if o.Summary != "" {
		text += "//\n// " + strings.TrimSuffix(o.Summary, ".") + ".\n"
	}
	if o.Deprecated {
		text += "//\n// Deprecated: the document marks this operation as deprecated.\n"
	}
	return text
}

func (r *renderer) writeFakeAnswers(c *spec.Component, table []openapi.Operation, samples map[string]openapi.Sample) {
	var answers []jen.Code
	for _, o := range table {
		sample := samples[o.Name]
		fields := []jen.Code{keyed("Status", jen.Lit(sample.Status))}
		if body := jen.Lit(sample.Body); sample.Body != "" {
			if !strings.ContainsAny(sample.Body, "`\uFEFF") {
				body = jen.Id("`" + sample.Body + "`")
			}
			fields = append(fields, keyed("ContentType", jen.Lit(sample.ContentType)), keyed("Body", body))
		}
		answers = append(answers, jen.Lit(o.Name).Op(":").Values(fields...))
	}
	folder := r.subpackage(c, "fake")
	f := r.newGoFile(folder+"/fake_gen.go", path.Base(folder), fmt.Sprintf("Package %s is the fake of %s under `make run` and in tests.", path.Base(folder), c.Name))
	f.ImportName(r.module+"/"+r.componentFolder(c), names.Package(c.Name))
	f.Add(comment("API is an http.Handler. It answers each operation with its first documented success response, with placeholder values.")).
		Var().Id("API").Op("=").Add(r.runtimeSymbol(operationFakePackage, "API")).Add(multiline(
		keyed("Operations", r.componentSymbol(c, operationTable)),
		keyed("Answers", jen.Map(jen.String()).Add(r.runtimeSymbol(operationFakePackage, "Answer"), multiline(answers...))),
	))
	r.saveGo(f)
}

func (r *renderer) fakeAPI(c *spec.Component) *jen.Statement {
	return r.qual(r.subpackage(c, "fake"), "API")
}

// clientFake returns the code that creates the fake of one of a client's addresses.
func (r *renderer) clientFake(c *spec.Component, name, addressKey string) jen.Code {
	if catalog.UsesOpenAPI(c) {
		return r.runtimeSymbol(operationFakePackage, "New").Call(jen.Lit(name), jen.Lit(c.Variable(addressKey)), r.fakeAPI(c))
	}
	if addressKey == setting.KeyURL {
		return r.fake(c)
	}
	return r.runtimeSymbol(c.Kind().Code.Fake.Package, c.Kind().Code.Fake.Func).Call(jen.Lit(name), jen.Lit(c.Variable(addressKey)))
}

// keyHeaderOf is the header in which a test's fake looks for idempotency keys.
func keyHeaderOf(c *spec.Component) string {
	if catalog.UsesOpenAPI(c) {
		if document, err := c.Document(); err == nil { // writeTypedClient reports the error
			for _, o := range document.Table(c.OpenAPIChoices()) {
				if o.KeyHeader != "" {
					return o.KeyHeader
				}
			}
		}
	}
	return cmp.Or(c.Text(setting.KeyIdempotencyHeader), "Idempotency-Key")
}
