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

func (r *renderer) client(c *spec.Component) part {
	code, wrapped := c.Kind().Code, r.wrapperOf(c)
	if catalog.UsesOpenAPI(c) {
		code.Stub = "client/stubs/openapi.go.tmpl"
		r.writeTypedClient(c)
	}
	p := part{
		settingsType: r.clientSettings(c),
		depsType:     pointer(r.inComponent(c, "Client")),
		fake:         r.clientFakes(c),
		yours:        r.addStub(c, r.componentFolder(c)+"/methods.go", code.Stub),
		connect:      r.connectClient(c),
		test:         r.clientTest(c, wrapped),
	}
	if code.Driver != "" {
		p.driverType, p.driver = r.platform(code.Package, "Driver"), r.platform(driverPackage(c), "Driver").Call()
	}
	if wrapped.hasFallback {
		r.addStub(c, r.componentFolder(c)+"/fallback.go", strings.Replace(c.Kind().Code.Stub, ".go", "-fallback.go", 1))
	}
	r.writeWrapper(c, wrapped)
	return p
}

// staleStore is the client that keeps c's stale answers, or nil.
func staleStore(c *spec.Component) *spec.Component {
	if c.Setting(setting.KeyStaleStore) == nil {
		return nil
	}
	return c.Linked(setting.KeyStaleStore)
}

// connectClient connects a stale store ahead of the first client that uses it, so that it also closes after them all.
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
		arguments = slices.Insert(arguments, 0, jen.Code(fromDeps(field(store)).Dot("StaleStore").Call()))
		if before = r.connectClient(store); before != nil {
			before = append(before, jen.Empty())
		}
	}
	if c.Kind().Code.Driver != "" {
		arguments = slices.Insert(arguments, 0, jen.Code(jen.Id("drivers").Dot(field(c))))
	}
	return slices.Concat(before, r.connectDependency(c, r.inComponent(c, "New").Call(arguments...)), r.connectTokens(c), r.limitClient(c))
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

// wrapper describes how a client's package builds the type that it wraps.
type wrapper struct {
	typeName, constructor string
	specFields            []jen.Code
	// leading is the parameter that New takes before the settings, if any, and leadingType its type.
	leading     string
	leadingType jen.Code
	// hasFallback and hasVendor say that the user's files declare a fallback function, and an SDK with its classifier.
	hasFallback, hasVendor bool
}

func (r *renderer) wrapperOf(c *spec.Component) wrapper {
	code := c.Kind().Code
	if code.Driver != "" {
		return r.storeWrapper(c)
	}
	w := wrapper{typeName: "Client", constructor: "New", hasFallback: c.Text(setting.KeyFallback) == "custom", hasVendor: catalog.WrapsSDK(c)}
	fields := code.SpecFields(c)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := jen.Lit(fields[name])
		if identifier, ok := fields[name].(catalog.Identifier); ok {
			value = r.platform(code.Package, string(identifier))
		}
		w.specFields = append(w.specFields, keyed(name, value))
	}
	if catalog.UsesOpenAPI(c) {
		w.specFields = append(w.specFields, keyed("Operations", jen.Id(operationTable)))
	}
	if staleStore(c) != nil {
		w.leading, w.leadingType = "store", r.platform("stale", "Store")
		w.specFields = append(w.specFields, keyed("StaleStore", jen.Id("store")), r.serviceName())
	}
	if w.hasVendor {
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
		typeName: "Store", constructor: "Open", leading: "driver", leadingType: r.platform(c.Kind().Code.Package, "Driver"),
		specFields: []jen.Code{r.serviceName(), keyed("Migrations", r.qual(r.migrations(), "FS"))},
	}
}

// parameters returns the parameters of the wrapper's New, and the arguments that forward them.
func (r *renderer) parameters(c *spec.Component, w wrapper) (declared, passed []jen.Code) {
	if w.leading != "" {
		declared, passed = []jen.Code{jen.Id(w.leading).Add(w.leadingType)}, []jen.Code{jen.Id(w.leading)}
	}
	return append(declared, jen.Id("settings").Add(r.clientSettings(c)), jen.Id("log").Add(logger())),
		append(passed, jen.Id("settings"), jen.Id("log"))
}

func (r *renderer) writeWrapper(c *spec.Component, w wrapper) {
	code := c.Kind().Code
	f := r.newComponentFile(c, "client_gen.go", "is the service's client of "+c.Name+". Its own methods go in methods.go.")

	declared, passed := r.parameters(c, w)
	if w.leading != "" && code.Driver == "" {
		passed = passed[1:] // it is in the spec
	}
	if catalog.UsesOAuth2(c) {
		w.constructor, passed = "NewOAuth2", append(passed, r.platform(oauth2Package, "New"))
	}
	guardedType := pointer(r.platform(code.Package, w.typeName))
	specFields := append([]jen.Code{keyed("Name", jen.Lit(c.Name))}, w.specFields...)
	declareSpec := jen.Id("spec").Op(":=").Add(r.platform(code.Package, "Spec"), multiline(specFields...))
	construct := r.platform(code.Package, w.constructor).Call(append([]jen.Code{jen.Id("spec")}, passed...)...)

	fields, body := []jen.Code{guardedType}, []jen.Code{declareSpec}
	if w.hasVendor {
		fields, body = append(fields, jen.Id("vendor").Id("vendor")), nil
	}
	embedded := jen.Id("guarded")
	if api := apiOf(c); api.Package != "" {
		fields, embedded = []jen.Code{pointer(r.platform(api.Package, "DB"))}, r.platform(api.Package, "New").Call(jen.Id("guarded"))
	}
	description := "Client has its own pool, deadlines, retries, bulkhead and breaker."
	if !catalog.RetriesInProcess(c) {
		description = fmt.Sprintf("Client has its own deadline and bulkhead, and leaves retries to another layer: %s.", c.Text(setting.KeyRetriedBy))
	}
	f.Add(comment(description)).Type().Id("Client").Struct(fields...)

	if w.hasVendor {
		f.Add(comment("Guarded is the client without the SDK, for tests that must reach no vendor.")).
			Func().Id("Guarded").Params(declared...).Params(guardedType, jen.Error()).Block(declareSpec, jen.Return(construct))
		construct = jen.Id("Guarded").Call(passed...)
	}
	body = append(body, defineOrReturn("guarded", construct, jen.Nil()))
	if w.hasFallback {
		body = append(body, jen.Id("guarded").Dot("SetFallback").Call(jen.Id("fallback")))
	}
	if w.hasVendor {
		body = append(body,
			defineOrReturn("sdk", jen.Id("newVendor").Call(jen.Id("guarded"), jen.Id("settings")), jen.Nil()),
			jen.Return(jen.Op("&").Id("Client").Values(jen.Id("guarded"), jen.Id("sdk")), jen.Nil()))
	} else {
		body = append(body, jen.Return(jen.Op("&").Id("Client").Values(embedded), jen.Nil()))
	}
	f.Add(comment("New checks the settings, and makes no call yet.")).
		Func().Id("New").Params(declared...).Params(pointer(jen.Id("Client")), jen.Error()).Block(body...)
	r.saveGo(f)
}

// clientTest passes the generated constructor to the kind's test kits.
func (r *renderer) clientTest(c *spec.Component, w wrapper) (test []jen.Code) {
	code, constructor := c.Kind().Code, jen.Id("open")
	if w.hasVendor {
		constructor = r.inComponent(c, "Guarded")
	} else {
		test = append(test, jen.Id("open").Op(":=").Add(r.testConstructor(c, w)))
	}
	runIf := func(applies bool, kit, function string) {
		if applies && kit != "" {
			test = append(test, r.runKit(kit, function, constructor))
		}
	}
	runIf(true, code.TestKit, "Run")
	runIf(c.Uses(setting.KeyBreakerFailureRate), code.TestKit, "RunFailureRate")
	runIf(c.Uses(setting.KeyThrottleFailureRate), code.TestKit, "RunThrottled")
	runIf(true, apiOf(c).TestKit, "Run")
	runIf(true, code.ServerTestKit, "Run")
	runIf(catalog.UsesOpenAPI(c), code.TestKit, "RunOperations")
	runIf(c.Uses(setting.KeyHedgeDelay), code.TestKit, "RunHedged")
	runIf(code.Driver != "" && !code.Fake.ReplacesDriver, code.TestKit, "Migrates") // the project's SQL can only be tried on its own kind of database
	return test
}

// testConstructor is a function that calls the client's New, and returns the runtime's type from inside the result.
func (r *renderer) testConstructor(c *spec.Component, w wrapper) jen.Code {
	code := c.Kind().Code
	declared, passed := r.parameters(c, w)
	if staleStore(c) != nil {
		declared, passed[0] = declared[1:], jen.Nil() // memory replaces the store, which has its own test
	}
	open := jen.Func().Params(declared...).Params(pointer(r.platform(code.Package, w.typeName)), jen.Error()).Block(
		defineOrReturn("client", r.inComponent(c, "New").Call(passed...), jen.Nil()),
		jen.Return(jen.Id("client").Dot(w.typeName), jen.Nil()),
	)
	if catalog.UsesOAuth2(c) {
		return r.runKit(code.TestKit, "RunOAuth2", open)
	}
	return open
}

// connectDependency sets a component's field of Deps, and has the service check and close it.
func (r *renderer) connectDependency(c *spec.Component, open jen.Code) []jen.Code {
	failure := jen.Qual("fmt", "Errorf").Call(jen.Lit(c.Section.Noun+" "+c.Name+": %w"), jen.Err())
	if c.Section == catalog.Clients && !catalog.WrapsSDK(c) {
		failure = jen.Err() // it names the client already
	}
	return []jen.Code{
		assignOrReturn(fromDeps(field(c)), open, failure),
		onService("AddDependency",
			jen.Lit(c.Name), r.platform(servicePackage, names.Field(c.Text(setting.KeyReadiness))), fromDeps(field(c))),
	}
}
