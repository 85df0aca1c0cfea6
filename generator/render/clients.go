package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// client writes a client's package, and returns the code that the client adds to the files that all components share.
func (r *renderer) client(c *spec.Component) part {
	code, wrapped := c.Kind().Code, r.wrapperOf(c)
	if catalog.UsesOpenAPI(c) {
		code.Stub = "client/stubs/openapi.go.tmpl"
		r.writeTypedClient(c)
	}
	p := part{
		settingsType: r.clientSettings(c),
		depsType:     pointer(r.componentSymbol(c, "Client")),
		fake:         r.clientFakes(c),
		userFile:     r.addStub(c, r.componentFolder(c)+"/methods.go", code.Stub),
		connect:      r.connectClient(c),
		faultTest:    r.clientTest(c, wrapped),
	}
	if code.Driver != "" {
		p.driverType, p.driver = r.runtimeSymbol(code.Package, "Driver"), r.runtimeSymbol(driverPackage(c), "Driver").Call()
	}
	if wrapped.hasFallback {
		r.addStub(c, r.componentFolder(c)+"/fallback.go", strings.Replace(c.Kind().Code.Stub, ".go", "-fallback.go", 1))
	}
	r.writeWrapper(c, wrapped)
	return p
}

// staleStore returns the client that stores c's earlier responses, which c's fallback serves when a call fails. It may be nil.
func staleStore(c *spec.Component) *spec.Component {
	if c.Setting(setting.KeyStaleStore) == nil {
		return nil
	}
	return c.Linked(setting.KeyStaleStore)
}

// connectClient returns the statements that build a client, or nil if they were already written. A stale store is built before
// the first client that uses it, so that it is closed after all of them.
func (r *renderer) connectClient(c *spec.Component) []jen.Code {
	connected := func(client *spec.Component) bool {
		return slices.ContainsFunc(r.parts, func(p part) bool { return p.Component == client || staleStore(p.Component) == client })
	}
	if connected(c) {
		return nil
	}
	var before []jen.Code
	arguments := []jen.Code{settingsOf(c), fromDeps("Log")}
	if store := staleStore(c); store != nil {
		arguments = slices.Insert(arguments, 0, jen.Code(fromDeps(fieldName(store)).Dot("StaleStore").Call()))
		if before = r.connectClient(store); before != nil {
			before = append(before, jen.Empty())
		}
	}
	if c.Kind().Code.Driver != "" {
		arguments = slices.Insert(arguments, 0, jen.Code(jen.Id("drivers").Dot(fieldName(c))))
	}
	return slices.Concat(before, r.connectDependency(c, r.componentSymbol(c, "New").Call(arguments...)), r.connectTokens(c), r.limitClientAdaptively(c))
}

// clientFakes returns the fakes for a client and its fallback endpoint, with the credentials that each address needs.
func (r *renderer) clientFakes(c *spec.Component) jen.Code {
	withCredential := func(fake jen.Code, prefix string) *jen.Statement {
		for _, key := range []string{prefix + "token", prefix + "username"} {
			if c.Setting(key) != nil {
				return jen.Add(fake).Dot("WithCredential").Call(jen.Lit(c.Variable(key)))
			}
		}
		return jen.Add(fake)
	}
	fakes := withCredential(r.clientFake(c, c.Name, setting.KeyURL), "")
	if c.Setting(setting.KeyFallbackURL) != nil {
		second := r.clientFake(c, c.Name+" fallback", setting.KeyFallbackURL)
		fakes.Op(",").Line().Add(withCredential(second, "fallback-"))
	}
	for _, fake := range r.tokenFakes(c) {
		fakes.Op(",").Line().Add(fake)
	}
	return fakes
}

// wrapper describes a client's generated Client type, which embeds a client type from the runtime (the library code under templates/).
type wrapper struct {
	typeName, constructor string
	specFields            []jen.Code
	// firstParam is the parameter that New takes before the settings, if any, and firstParamType is its type.
	firstParam     string
	firstParamType jen.Code
	// hasFallback is set if the user's files declare a fallback function. wrapsSDK is set if they declare newVendor and classify.
	hasFallback, wrapsSDK bool
}

func (r *renderer) wrapperOf(c *spec.Component) wrapper {
	code := c.Kind().Code
	if code.Driver != "" {
		return r.storeWrapper(c)
	}
	w := wrapper{typeName: "Client", constructor: "New", hasFallback: c.Text(setting.KeyFallback) == "custom", wrapsSDK: catalog.WrapsSDK(c)}
	fields := code.SpecFields(c)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := jen.Lit(fields[name])
		if identifier, ok := fields[name].(catalog.Identifier); ok {
			value = r.runtimeSymbol(code.Package, string(identifier))
		}
		w.specFields = append(w.specFields, keyed(name, value))
	}
	if catalog.UsesOpenAPI(c) {
		w.specFields = append(w.specFields, keyed("Operations", jen.Id(operationTable)))
	}
	if staleStore(c) != nil {
		w.firstParam, w.firstParamType = "store", r.runtimeSymbol("stale", "Store")
		w.specFields = append(w.specFields, keyed("StaleStore", jen.Id("store")), r.serviceName())
	}
	if w.wrapsSDK {
		w.specFields = append(w.specFields, keyed("Classify", jen.Id("classify")))
	}
	return w
}

func (r *renderer) storeWrapper(c *spec.Component) wrapper {
	if !slices.ContainsFunc(r.parts, func(p part) bool { return p.Kind().Store }) {
		r.addText(r.migrations()+"/embed.go", Resgen, "client/stubs/migrations.go.tmpl", r.textData())
	}
	r.addStub(c, path.Join(r.migrations(), c.Name, "README.md"), "client/stubs/migrations.md.tmpl")
	return wrapper{
		typeName: "Store", constructor: "Open", firstParam: "driver", firstParamType: r.runtimeSymbol(c.Kind().Code.Package, "Driver"),
		specFields: []jen.Code{r.serviceName(), keyed("Migrations", r.qual(r.migrations(), "FS"))},
	}
}

// parameters returns the parameters of the wrapper's New, and the arguments that forward them.
func (r *renderer) parameters(c *spec.Component, w wrapper) (declared, passed []jen.Code) {
	if w.firstParam != "" {
		declared, passed = []jen.Code{jen.Id(w.firstParam).Add(w.firstParamType)}, []jen.Code{jen.Id(w.firstParam)}
	}
	return append(declared, jen.Id("settings").Add(r.clientSettings(c)), jen.Id("log").Add(logger())),
		append(passed, jen.Id("settings"), jen.Id("log"))
}

func (r *renderer) writeWrapper(c *spec.Component, w wrapper) {
	code := c.Kind().Code
	f := r.newComponentFile(c, "client_gen.go", "is the service's client for "+c.Name+". Add your own methods in methods.go.")

	declared, passed := r.parameters(c, w)
	if w.firstParam != "" && code.Driver == "" {
		passed = passed[1:] // the stale store is passed as a field of Spec instead
	}
	if catalog.UsesOAuth2(c) {
		w.constructor, passed = "NewOAuth2", append(passed, r.runtimeSymbol(oauth2Package, "New"))
	}
	guardedType := pointer(r.runtimeSymbol(code.Package, w.typeName))
	specFields := append([]jen.Code{keyed("Name", jen.Lit(c.Name))}, w.specFields...)
	declareSpec := jen.Id("spec").Op(":=").Add(r.runtimeSymbol(code.Package, "Spec"), multiline(specFields...))
	construct := r.runtimeSymbol(code.Package, w.constructor).Call(append([]jen.Code{jen.Id("spec")}, passed...)...)

	fields, body := []jen.Code{guardedType}, []jen.Code{declareSpec}
	if w.wrapsSDK {
		fields, body = append(fields, jen.Id("vendor").Id("vendor")), nil
	}
	embedded := jen.Id("guarded")
	if api := driverAPIOf(c); api.Package != "" {
		fields, embedded = []jen.Code{pointer(r.runtimeSymbol(api.Package, "DB"))}, r.runtimeSymbol(api.Package, "New").Call(jen.Id("guarded"))
	}
	description := "Client has its own pool, deadlines, retries, bulkhead and breaker."
	if !catalog.RetriesInProcess(c) {
		description = fmt.Sprintf("Client has its own deadline and bulkhead, and leaves retries to another layer: %s.", c.Text(setting.KeyRetriedBy))
	}
	f.Add(comment(description)).Type().Id("Client").Struct(fields...)

	if w.wrapsSDK {
		f.Add(comment("Guarded builds the client without setting up the SDK, for tests that must not contact the vendor.")).
			Func().Id("Guarded").Params(declared...).Params(guardedType, jen.Error()).Block(declareSpec, jen.Return(construct))
		construct = jen.Id("Guarded").Call(passed...)
	}
	body = append(body, defineOrReturn("guarded", construct, jen.Nil()))
	if w.hasFallback {
		body = append(body, jen.Id("guarded").Dot("SetFallback").Call(jen.Id("fallback")))
	}
	if w.wrapsSDK {
		body = append(body,
			defineOrReturn("sdk", jen.Id("newVendor").Call(jen.Id("guarded"), jen.Id("settings")), jen.Nil()),
			jen.Return(jen.Op("&").Id("Client").Values(jen.Id("guarded"), jen.Id("sdk")), jen.Nil()))
	} else {
		body = append(body, jen.Return(jen.Op("&").Id("Client").Values(embedded), jen.Nil()))
	}
	f.Add(comment("New validates the settings and builds the client. It doesn't contact the dependency.")).
		Func().Id("New").Params(declared...).Params(pointer(jen.Id("Client")), jen.Error()).Block(body...)
	r.saveGo(f)
}

// clientTest returns the body of a client's fault test, which passes the generated constructor to each test suite that applies.
func (r *renderer) clientTest(c *spec.Component, w wrapper) (test []jen.Code) {
	code, constructor := c.Kind().Code, jen.Id("open")
	if w.wrapsSDK {
		constructor = r.componentSymbol(c, "Guarded")
	} else {
		test = append(test, jen.Id("open").Op(":=").Add(r.testConstructor(c, w)))
	}
	runIf := func(applies bool, testSuite, function string) {
		if applies && testSuite != "" {
			test = append(test, r.callTestSuite(testSuite, function, constructor))
		}
	}
	runIf(true, code.TestKit, "Run")
	runIf(c.Uses(setting.KeyBreakerFailureRate), code.TestKit, "RunFailureRate")
	runIf(c.Uses(setting.KeyThrottleFailureRate), code.TestKit, "RunThrottled")
	runIf(true, driverAPIOf(c).TestKit, "Run")
	runIf(true, code.ServerTestKit, "Run")
	runIf(catalog.UsesOpenAPI(c), code.TestKit, "RunOperations")
	runIf(c.Uses(setting.KeyHedgeDelay), code.TestKit, "RunHedged")
	// The project's migrations can be tested only if the fake is the same kind of database.
	runIf(code.Driver != "" && !code.Fake.ReplacesDriver, code.TestKit, "Migrates")
	return test
}

// testConstructor returns a function literal that calls the client's New, and returns the runtime client embedded in the result.
func (r *renderer) testConstructor(c *spec.Component, w wrapper) jen.Code {
	code := c.Kind().Code
	declared, passed := r.parameters(c, w)
	if staleStore(c) != nil {
		declared, passed[0] = declared[1:], jen.Nil() // nil keeps stale responses in memory; the store has its own test
	}
	open := jen.Func().Params(declared...).Params(pointer(r.runtimeSymbol(code.Package, w.typeName)), jen.Error()).Block(
		defineOrReturn("client", r.componentSymbol(c, "New").Call(passed...), jen.Nil()),
		jen.Return(jen.Id("client").Dot(w.typeName), jen.Nil()),
	)
	if catalog.UsesOAuth2(c) {
		return r.callTestSuite(code.TestKit, "RunOAuth2", open)
	}
	return open
}

// connectDependency returns the statements that set a component's field of Deps, and register it for readiness checks and closing.
func (r *renderer) connectDependency(c *spec.Component, open jen.Code) []jen.Code {
	failure := jen.Qual("fmt", "Errorf").Call(jen.Lit(c.Section.Noun+" "+c.Name+": %w"), jen.Err())
	if c.Section == catalog.Clients && !catalog.WrapsSDK(c) {
		failure = jen.Err() // the error already names the client
	}
	return []jen.Code{
		assignOrReturn(fromDeps(fieldName(c)), open, failure),
		onService("AddDependency",
			jen.Lit(c.Name), r.runtimeSymbol(servicePackage, names.Field(c.Text(setting.KeyReadiness))), fromDeps(fieldName(c))),
	}
}
