package render

import (
	"bytes"
	"go/ast"
	"go/token"
	"path"
	"slices"
	"strings"
	"unicode"
)

// optionalMarker is the first line of an optional file in the runtime, the packages under templates/ that are copied into projects.
// Such a file is copied only if other code in the project refers to a name that it declares, or uses something listed after the marker:
//
//	Fallback       a struct field, used in another package
//	guard.Attempt  a name in a runtime package; if one is listed, method calls from other runtime packages don't count as uses
//	"json:         the start of a string literal, with its opening quote
const optionalMarker = "//resgen:optional"

// cutOptionalMarker removes the marker's line and the blank line after it, and returns the words that follow the marker.
func cutOptionalMarker(data []byte) (rest []byte, listed []string, isOptional bool) {
	afterMarker, isOptional := bytes.CutPrefix(data, []byte(optionalMarker))
	if !isOptional {
		return data, nil, false
	}
	line, rest, _ := bytes.Cut(afterMarker, []byte("\n"))
	return bytes.TrimLeft(rest, "\r\n"), strings.Fields(string(line)), true
}

// search looks through the project's Go files for a use of an optional file, or of a field named after a conditionMarker.
type search struct {
	// key is set in runtimeCopy.used once a file matches.
	key     string
	matches func(source) bool
	// next is the first of runtimeCopy.sources that hasn't been searched.
	next int
}

// addOptionalFile records an optional file, for copyOptionalCode to copy once the project's code refers to it.
func (r *renderer) addOptionalFile(f File, pkg string, listed []string) {
	key := path.Join(pkg, path.Base(f.Path))
	file := optionalFile{path: f.Path, pkg: r.locate(pkg), declared: inBackground(func() declarations { return findDeclarations(f) })}
	for _, word := range listed {
		if other, name, isQualified := strings.Cut(word, "."); isQualified {
			file.qualifiedNames = append(file.qualifiedNames, qualifiedName{path.Join(path.Dir(file.pkg.importPath), other), name})
		} else if strings.HasPrefix(word, `"`) {
			file.literals = append(file.literals, word)
		} else {
			file.fields = append(file.fields, word)
		}
	}
	r.runtime.searches = append(r.runtime.searches, search{key: key, matches: file.isUsedBy})
	r.runtime.waiting = append(r.runtime.waiting, waitingFile{File: f, pkg: pkg, unmet: []string{key}})
}

// copyOptionalCode copies each optional file and each piece of conditional code that the project uses.
// The copied code may itself use other optional code, so it repeats until nothing is added.
func (r *renderer) copyOptionalCode() {
	for copied := true; copied; copied = r.copyWaitingFiles() {
		unmatched := r.runtime.searches[:0]
		for _, s := range r.runtime.searches {
			if slices.ContainsFunc(r.runtime.sources[s.next:], s.matches) {
				r.runtime.used[s.key] = true
			} else {
				s.next = len(r.runtime.sources)
				unmatched = append(unmatched, s)
			}
		}
		r.runtime.searches = unmatched
	}
}

// optionalFile describes a file that starts with optionalMarker, and the names that count as a use of it.
type optionalFile struct {
	path     string
	pkg      packageLocation
	declared func() declarations
	// These are the three kinds of word that may follow optionalMarker: struct fields, string prefixes and qualified names.
	fields, literals []string
	qualifiedNames   []qualifiedName
}

// isUsedBy decides from syntax alone, so a method is matched by its name on any type. When in doubt it reports true.
func (f optionalFile) isUsedBy(s source) bool {
	if s.Path == f.path {
		return true // the user maintains this file, by listing it under keep: in resgen.yaml
	}
	return slices.ContainsFunc(f.qualifiedNames, s.usesQualified) ||
		slices.ContainsFunc(f.literals, func(start string) bool { return bytes.Contains(s.Data, []byte(start)) }) ||
		slices.ContainsFunc(f.fields, func(name string) bool { return s.usesField(f.pkg, name) }) ||
		f.hasNameUsedBy(s) || f.hasMethodCalledBy(s)
}

func (f optionalFile) hasNameUsedBy(s source) bool {
	if s.folder == f.pkg.folder {
		return slices.ContainsFunc(f.declared().names, func(name string) bool { return s.mentions(name) && s.references().bare[name] })
	}
	return s.imports(f.pkg.importPath) && slices.ContainsFunc(f.declared().names, func(name string) bool {
		return token.IsExported(name) && s.usesQualified(qualifiedName{f.pkg.importPath, name})
	})
}

// hasMethodCalledBy doesn't require an import, since code can call a method without importing its package, as in d.Payments.Guard().
func (f optionalFile) hasMethodCalledBy(s source) bool {
	samePackage := s.folder == f.pkg.folder
	if !samePackage && len(f.qualifiedNames) > 0 && strings.HasPrefix(s.folder, path.Dir(f.pkg.folder)+"/") {
		return false
	}
	return slices.ContainsFunc(f.declared().methods, func(name string) bool {
		return (samePackage || token.IsExported(name)) && s.mentions(name) && s.references().selected[name]
	})
}

// usesField reports whether a file outside the package may use one of its fields. The user's code can do so without importing
// the package, as in d.Config.Payments.Credentials. In that case a one-word name is too common to be evidence by itself,
// so it counts only if the file also selects Config, Settings or Spec.
func (s source) usesField(pkg packageLocation, name string) bool {
	imports := s.imports(pkg.importPath)
	if s.folder == pkg.folder || !imports && s.Owner == Resgen || !s.mentions(name) {
		return false
	}
	selected := s.references().selected
	if imports {
		return s.references().bare[name] || selected[name]
	}
	return selected[name] && (strings.ContainsFunc(name[1:], unicode.IsUpper) || selected["Config"] || selected["Settings"] || selected["Spec"])
}

// declarations are a file's package-level names, and its methods on types that another file declares.
type declarations struct{ names, methods []string }

func findDeclarations(f File) declarations {
	parsed := parseLeniently(File{Path: f.Path, Data: withoutBodies(f.Data)}, 0)
	found := declarations{names: Declarations(parsed)}
	for _, declaration := range parsed.Decls {
		if method, ok := declaration.(*ast.FuncDecl); ok && method.Recv != nil && !slices.Contains(found.names, receiverType(method)) {
			found.methods = append(found.methods, method.Name.Name)
		}
	}
	return found
}

// withoutBodies empties the functions of a file that gofmt has laid out, since parsing them takes most of the time.
func withoutBodies(data []byte) []byte {
	var kept []byte
	inBody := false
	for line := range bytes.Lines(data) {
		if inBody = inBody && line[0] != '}'; !inBody {
			kept = append(kept, line...)
			inBody = bytes.HasPrefix(line, []byte("func ")) && bytes.HasSuffix(line, []byte(" {\n"))
		}
	}
	return kept
}
