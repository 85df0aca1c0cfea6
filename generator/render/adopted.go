package render

import (
	"errors"

	"github.com/dave/jennifer/jen"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
)

// isAdopted reports whether resgen was added to an existing Go module, which keeps its own main function.
func (r *renderer) isAdopted() bool { return r.spec.Project.Kind() == catalog.Adopted }

// Wiring returns the Go that the user must paste into an adopted module's main. It doesn't change when components are added.
func Wiring(s *spec.Spec) (string, error) {
	r := newRenderer(s)
	r.addText("wiring", User, "service/project/wiring.tmpl", r.textData())
	if err := errors.Join(r.errs...); err != nil {
		return "", err
	}
	return string(r.files[0].Data), nil
}

func (r *renderer) declareFromEnvironment(f goFile) {
	// Copy the optional file that declares RunWithin. Nothing calls it yet, but the lines from Wiring will.
	r.runtime.used[servicePackage+"/within.go"] = true
	f.Add(comment("FromEnvironment calls New with the process's environment and the real drivers. Call it from your main.")).
		Func().Id("FromEnvironment").Params().Params(pointer(r.projectSymbol("deps", "Deps")), jen.Error()).Block(
		jen.Return(jen.Id("New").Call(jen.Qual(envModule, "ToMap").Call(jen.Qual("os", "Environ").Call()), jen.Id("Production").Call())),
	)
}

// writeAdoptedGuide writes the text of SERVICE.md as a README in the generated folder, since the module's root belongs to the user.
func (r *renderer) writeAdoptedGuide(data textData) {
	wiring, err := Wiring(r.spec)
	data.Wiring, r.errs = wiring, append(r.errs, err)
	r.addText(r.internal+"/README.md", Resgen, "service/project/SERVICE.md.tmpl", data)
}
