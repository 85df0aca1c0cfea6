package render

import (
	"errors"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

func (r *renderer) isAdopted() bool { return r.spec.Project.Kind() == catalog.Adopted }

// Wiring returns the lines that an adopted module's own main needs. They stay the same as components are added.
func Wiring(s *spec.Spec) (string, error) {
	r := newRenderer(s)
	r.addText("wiring", User, "service/project/wiring.tmpl", r.textData())
	if err := errors.Join(r.errs...); err != nil {
		return "", err
	}
	return string(r.files[0].Data), nil
}

func (r *renderer) declareFromEnvironment(f goFile) {
	// The user's main doesn't call RunWithin yet, and must compile once they have added the wiring.
	r.runtime.used[servicePackage+"/within.go"] = true
	f.Add(comment("FromEnvironment is where your main starts: New, with the process's environment and the real drivers.")).
		Func().Id("FromEnvironment").Params().Params(pointer(r.own("deps", "Deps")), jen.Error()).Block(
		jen.Return(jen.Id("New").Call(jen.Qual(envModule, "ToMap").Call(jen.Qual("os", "Environ").Call()), jen.Id("Production").Call())),
	)
}

// writeAdoptedGuide stays inside the generated folder, since the module's root has its own README and Makefile.
func (r *renderer) writeAdoptedGuide(data textData) {
	wiring, err := Wiring(r.spec)
	data.Wiring, r.errs = wiring, append(r.errs, err)
	r.addText(r.internal+"/README.md", Resgen, "service/project/SERVICE.md.tmpl", data)
}
