package render

import (
	"bytes"
	"fmt"
	"go/ast"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/resgen/resgen/templates"
)

// The user's code must compile after `resgen sync`, whichever exported field it uses.
func TestEveryConditionalFieldIsCopiedForCodeThatUsesIt(t *testing.T) {
	checked := 0
	for folder := range optionalFilesByFolder(t) {
		pkg := withoutLayer(folder)
		for _, name := range newRuntimeCopy().find(pkg) {
			whole, _ := templates.FS.ReadFile(name) // find has listed it
			always := exportedFields(selectConditionalCode(whole, func([]string, string) bool { return false }))
			for _, field := range exportedFields(whole) {
				if slices.Contains(always, field) || field == "Spec.Service" { // it has no meaning without Spec.StaleStore
					continue
				}
				checked++
				_, short, _ := strings.Cut(field, ".")
				uses := []string{
					fmt.Sprintf("package a; import _ %q; var _ = x.%s", platform+pkg, short),
					"package a; var _ = d.Config.Payments." + short,
					"package a; var _ = d.Payments.Spec()." + short,
				}
				if strings.ContainsFunc(short[1:], unicode.IsUpper) {
					uses = append(uses, "package a; var _ = cfg.Payments."+short)
				}
				for _, code := range uses {
					if !slices.Contains(exportedFields(copiedFor(t, name, code)), field) {
						t.Errorf("%s lacks %s in a project with: %s", name, field, code)
					}
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no field is conditional")
	}
}

// copiedFor returns a project's copy of a file under templates/, given the user's code.
func copiedFor(t *testing.T, name, code string) []byte {
	r := shopRenderer()
	r.usePackage(withoutLayer(path.Dir(name)))
	r.copyForUser(UserCode{Files: []File{{Path: "a/a.go", Data: []byte(code)}}})
	output, err := r.output()
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range output.Files {
		if file.Path == r.runtimeFolder(withoutLayer(name)) {
			return file.Data
		}
	}
	return nil
}

// exportedFields lists the exported fields of a file's exported types, as TYPE.FIELD.
func exportedFields(source []byte) (fields []string) {
	if !bytes.Contains(source, []byte(" struct {")) {
		return nil
	}
	for node := range ast.Preorder(parseLeniently(File{Data: withoutBodies(source)}, 0)) {
		declared, isType := node.(*ast.TypeSpec)
		if !isType || !declared.Name.IsExported() {
			continue
		}
		if structure, ok := declared.Type.(*ast.StructType); ok {
			for _, field := range structure.Fields.List {
				for _, name := range field.Names {
					if name.IsExported() {
						fields = append(fields, declared.Name.Name+"."+name.Name)
					}
				}
			}
		}
	}
	return fields
}
