package render

import (
	"github.com/dave/jennifer/jen"
)

// writeFaultTests writes the generated fault-injection tests. They are all in one package, so that `go test` links the fakes once.
func (r *renderer) writeFaultTests() {
	f := r.newGoFile(r.internal+"/app/faults_test.go", "app_test", "")
	f.Add(comment("These tests inject faults into each component. They use their own timeouts, limits and handlers, so your\n" +
		"values and code don't affect them. They are generated because fault-tests is set in resgen.yaml."))
	declare := func(name string, body ...jen.Code) { f.Line().Func().Id(name).Params(testParam()).Block(body...) }
	declare("TestBadVariablesAreRefused", r.callTestSuite(serviceTests, "Config", r.emptyConfigTable()))
	for _, p := range r.parts {
		if len(p.faultTest) > 0 {
			declare("Test"+fieldName(p.Component)+"UnderFaults", p.faultTest...)
		}
	}
	r.saveSharedGo(f)
}

// writeFeatureTest writes a test of a service-wide feature, such as telemetry, in its own file. An empty body writes nothing.
func (r *renderer) writeFeatureTest(file, name, doc string, body ...jen.Code) {
	if len(body) == 0 {
		return
	}
	f := r.newGoFile(r.internal+"/app/"+file+"_test.go", "app_test", "")
	f.Add(comment(name + " " + doc)).Func().Id(name).Params(testParam()).Block(body...)
	r.saveGo(f)
}

func testParam() *jen.Statement { return jen.Id("t").Add(pointer(jen.Qual("testing", "T"))) }

// callTestSuite returns a call to a function of one of the runtime's test packages, with t followed by the arguments.
func (r *renderer) callTestSuite(testSuite, function string, arguments ...jen.Code) *jen.Statement {
	return r.runtimeSymbol(testSuite, function).Call(append([]jen.Code{jen.Id("t")}, arguments...)...)
}
