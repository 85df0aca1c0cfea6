package render

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

const (
	testenvPackage    = "testenv"
	testbrokerPackage = testenvPackage + "/testbroker"
)

// testPart is the code that one component adds to the generated apptest.Start. Every field is optional.
type testPart struct {
	// fieldType is the type of the component's field in apptest.Service.
	fieldType jen.Code
	// beforeBuild holds the statements that start the component's fakes, before app.New is called.
	// beforeRun holds the statements that set its field in apptest.Service, after app.New and before the service runs.
	beforeBuild, beforeRun []jen.Code
	// stubTest names the template of the example test that is written next to the user's file, such as "consumer".
	stubTest string
}

// writeAppTest writes the package that starts the service in a test, and a test beside each of the user's handlers.
func (r *renderer) writeAppTest() {
	folder := r.internal + "/apptest"
	fields := []jen.Code{
		comment("Deps is the same value that the handlers receive.").Id("Deps").Add(pointer(r.projectSymbol("deps", "Deps"))),
		comment("Logs returns what the service has logged so far.").Id("Logs").Func().Params().String(),
	}
	var beforeBuild, beforeRun, afterRun []jen.Code
	run := []jen.Code{fromDeps("Service")}
	if r.hasAPI() {
		fields = append(fields, jen.Id("API").Add(pointer(r.runtimeSymbol(testenvPackage, "API"))))
		afterRun = append(afterRun, jen.Id("svc").Dot("API").Op("=").Add(testEnv("API")).Call(fromDeps("Service")))
		r.addText(r.internal+"/api/api_test.go", UserIfAbsent, "service/project/api_test.go.tmpl", r.textData())
	}
	if r.servesGRPC() {
		grpcField, connect := r.addGRPCTest()
		fields, afterRun = append(fields, grpcField), append(afterRun, connect)
	}
	for _, p := range r.parts {
		added := r.testPart(p)
		if added.fieldType != nil {
			fields = append(fields, jen.Id(r.testFieldName(p.Component)).Add(added.fieldType))
		}
		beforeBuild, beforeRun = append(beforeBuild, added.beforeBuild...), append(beforeRun, added.beforeRun...)
		if p.Kind().Store {
			run = append(run, fromDeps(fieldName(p.Component)).Dot("Check"))
		}
		if added.stubTest != "" {
			r.addStubTest(p, added.stubTest)
		}
	}

	f := r.newGoFile(folder+"/apptest_gen.go", "apptest",
		"Package apptest starts the real service inside a test, with the settings in service.env and fakes for external dependencies.")
	f.Add(comment("Service is a running service. Its fields hold the fakes of its dependencies, and helpers that send it work.")).
		Type().Id("Service").Struct(fields...)
	f.Add(comment("Start returns once the service is ready, and stops it when the test ends. Each setting is written NAME=value.\n"+
		"These settings override service.env and test.env, an optional file of values for all of the project's tests.")).
		Func().Id("Start").Params(jen.Id("t").Qual("testing", "TB"), jen.Id("settings").Op("...").String()).Op("*").Id("Service").Block(slices.Concat(
		[]jen.Code{
			jen.Id("t").Dot("Helper").Call(),
			jen.Id("environ").Op(":=").Add(r.runtimeSymbol(testenvPackage, "New")).Call(jen.Id("t"), jen.Lit(folder), jen.Id("settings")),
			jen.List(jen.Id("svc"), jen.Id("drivers"), jen.Id("cfg")).Op(":=").List(
				jen.Op("&").Id("Service").Values(keyed("Logs", testEnv("Logs"))), r.projectSymbol("app", "Production").Call(), jen.New(r.projectSymbol("config", "Config"))),
		},
		beforeBuild,
		[]jen.Code{
			jen.Line().List(jen.Id("d"), jen.Err()).Op(":=").Add(r.projectSymbol("app", "New")).Call(
				testEnv("Complete").Call(r.projectSymbol("config", "Table").Call(jen.Id("cfg")), jen.Op("&").Id("cfg").Dot("Custom")), jen.Id("drivers")),
			testEnv("Must").Call(jen.Err()),
			jen.Id("svc").Dot("Deps").Op("=").Id("d"),
		},
		beforeRun,
		[]jen.Code{testEnv("Run").Call(run...)},
		afterRun,
		[]jen.Code{jen.Return(jen.Id("svc"))},
	)...)
	r.saveSharedGo(f)

	r.addText(folder+"/apptest_gen_test.go", Resgen, "service/project/apptest_test.go.tmpl", r.textData())
	r.writePlaceholders(folder + "/placeholders.env")
}

func testEnv(name string) *jen.Statement { return jen.Id("environ").Dot(name) }

// testFieldName is the name of a component's field in apptest.Service. It is the same as in Deps, unless Service already uses it.
func (r *renderer) testFieldName(c *spec.Component) string {
	name := fieldName(c)
	if slices.Contains([]string{"Deps", "Logs", "API"}, name) || name == "GRPC" && r.servesGRPC() {
		return name + "_" + names.Field(c.Section.Noun) // no component's field has an underscore
	}
	return name
}

func (r *renderer) testPart(p part) testPart {
	c := p.Component
	svcField := func() *jen.Statement { return jen.Id("svc").Dot(r.testFieldName(c)) }
	brokerOf := func() *jen.Statement { return jen.Id("svc").Dot(r.testFieldName(c.Linked(setting.KeyBroker))) }
	jobOrSaga := func(pkg, typeName, stubTest string) testPart {
		return testPart{fieldType: pointer(r.runtimeSymbol(pkg, typeName)), stubTest: stubTest, beforeRun: []jen.Code{
			svcField().Op("=").Add(r.runtimeSymbol(pkg, "New")).Call(jen.Id("environ"), fromDeps("Service"), storeOf(c), withoutPgxWrapper(c)),
		}}
	}
	driver := replaceableDriver(c)
	useFakes := []jen.Code{testEnv("Use").Call(p.fake)}

	switch fake := c.Kind().Code.Fake; {
	case c.Section == catalog.Brokers:
		return testPart{fieldType: pointer(r.runtimeSymbol(testbrokerPackage, "Broker")), beforeBuild: []jen.Code{
			svcField().Op("=").Add(r.runtimeSymbol(testbrokerPackage, "Replace")).Call(jen.Id("environ"), jen.Lit(c.Variable(setting.KeyURL)), driver),
		}}
	case c.Section == catalog.Consumers:
		return testPart{fieldType: pointer(r.runtimeSymbol(testbrokerPackage, "Consumer")), stubTest: "consumer", beforeRun: []jen.Code{
			svcField().Op("=").Add(brokerOf()).Dot("ConsumerOf").Call(fromDeps("Service"), r.componentSymbol(c, "Spec")),
		}}
	case c.Section == catalog.Publishers:
		publisher := r.runtimeSymbol(testenvPackage+"/testpublisher", "Publisher")
		fields := []jen.Code{keyed("Broker", brokerOf()), keyed("Queue", settingsOf(c).Dot("Queue"))}
		if c.Linked(setting.KeyOutbox) != nil {
			fields = append(fields, keyed("Flush", r.runtimeSymbol(testenvPackage+"/testoutbox", "Flush").Call(jen.Id("environ"), withoutPgxWrapper(c))))
		}
		return testPart{fieldType: pointer(publisher.Clone()), beforeRun: []jen.Code{svcField().Op("=").Op("&").Add(publisher).Values(fields...)}}
	case c.Section == catalog.Webhooks:
		return r.webhookTestPart(p)
	case c.Section == catalog.Jobs:
		return jobOrSaga(testenvPackage+"/testjob", "Job", "job")
	case c.Section == catalog.Sagas:
		return jobOrSaga(testenvPackage+"/testsaga", "Saga", "saga")
	case c.Section == catalog.Idempotency:
		return testPart{stubTest: "caller"}
	case c.Kind().Store && fake.ReplacesDriver:
		return testPart{beforeBuild: []jen.Code{
			r.runtimeSymbol(testenvPackage+"/testpostgres", "Use").Call(jen.Id("environ"), jen.Lit(c.Name), jen.Lit(c.Variable(setting.KeyURL)), driver),
		}}
	case strings.HasPrefix(fake.Package, "httpclient/"):
		header := jen.Lit(keyHeaderOf(c))
		start := []jen.Code{svcField().Op("=").Add(testEnv("Server")).Call(jen.Lit(c.Variable(setting.KeyURL)), header)}
		if catalog.UsesOpenAPI(c) {
			start = append(start, svcField().Dot("Handle").Call(r.fakeAPI(c).Dot("ServeHTTP")))
		}
		if c.Setting(setting.KeyFallbackURL) != nil || catalog.UsesOAuth2(c) {
			start = append(start, useFakes...)
		}
		return testPart{fieldType: pointer(r.runtimeSymbol(testenvPackage, "Server")), beforeBuild: start}
	case p.fake != nil:
		return testPart{beforeBuild: useFakes}
	}
	return testPart{}
}

func (r *renderer) addStubTest(p part, name string) {
	data := r.textData()
	data.partData = newPartData(p.Component)
	if p.Section != catalog.Idempotency { // the example test of idempotency keys uses the field of Deps instead
		data.Field = r.testFieldName(p.Component)
	}
	r.addText(strings.TrimSuffix(p.userFile, ".go")+"_test.go", UserIfAbsent, "worker/stubs/"+name+"_test.go.tmpl", data)
}

// SampleBody returns a Go literal of the smallest JSON message body that contains the consumer's deduplication key.
func (p partData) SampleBody() string {
	var body any = struct{}{}
	if path, inBody := strings.CutPrefix(p.Setting(setting.KeyKey), "json:"); inBody {
		body = "id-1"
		for _, name := range slices.Backward(strings.Split(path, ".")) {
			body = map[string]any{name: body}
		}
	}
	text, _ := json.Marshal(body) // maps of strings always encode
	if strconv.CanBackquote(string(text)) {
		return "`" + string(text) + "`"
	}
	return strconv.Quote(string(text))
}
