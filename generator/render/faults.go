package render

import (
	"github.com/dave/jennifer/jen"
)

// writeFaultTests puts every component's test in one package, so that `go test` links the fakes once.
func (r *renderer) writeFaultTests() {
	f := r.newGoFile(r.internal+"/app/faults_test.go", "app_test", "")
	f.Add(comment("These tests inject faults into each component's runtime. They use their own numbers and handlers,\n" +
		"so they pass whatever yours are. The setting fault-tests in resgen.yaml asks for them."))
	declare := func(name string, body ...jen.Code) { f.Line().Func().Id(name).Params(testParam()).Block(body...) }
	declare("TestBadVariablesAreRefused", r.runKit(serviceTests, "Config", r.emptyTable()))
	for _, p := range r.parts {
		if len(p.test) > 0 {
			declare("Test"+field(p.Component)+"UnderFaults", p.test...)
		}
	}
	r.saveSharedGo(f)
}

// writeFeatureTest gives a test a file of its own, so that its name can't be that of a component's test.
func (r *renderer) writeFeatureTest(file, name, doc string, body ...jen.Code) {
	if len(body) == 0 {
		return
	}
	f := r.newGoFile(r.internal+"/app/"+file+"_test.go", "app_test", "")
	f.Add(comment(name + " " + doc)).Func().Id(name).Params(testParam()).Block(body...)
	r.saveGo(f)
}

func testParam() *jen.Statement { return jen.Id("t").Add(pointer(jen.Qual("testing", "T"))) }

// runKit calls a test kit's function with t and the arguments.
func (r *renderer) runKit(kit, function string, arguments ...jen.Code) *jen.Statement {
	return r.platform(kit, function).Call(append([]jen.Code{jen.Id("t")}, arguments...)...)
}
