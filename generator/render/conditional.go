package render

import (
	"bytes"
	"go/token"
	"path"
	"slices"
	"strings"
	"unicode"
)

// conditionMarker starts a comment line inside a declaration in the runtime, the packages under templates/ that are copied into
// projects. The code after the line is copied only if the project meets one of the conditions listed after the marker:
//
//	hedge.go        the project has that optional file (see optionalMarker) of the same package
//	guard/yield.go  the project has that optional file of another package
//	grpcserver      the project has that runtime package
//	Remedy          code in another package uses a field of that name; see source.usesField
//
// If a blank line precedes the marker, it applies to all the code up to the next blank line at its indentation.
// Otherwise it applies to one statement or case, with its comment.
const conditionMarker = "//resgen:with "

// FeatureCode is a piece of a runtime file that was copied only because the project uses a feature.
type FeatureCode struct {
	// FirstLine is its first line of code, without indentation or comment.
	FirstLine string
	// NeededBy lists optional files and package folders. The code is needed if the project has any one of them.
	NeededBy []string
}

// waitingFile is an optional file that hasn't been copied, or a file that was copied without some of its conditional code.
type waitingFile struct {
	File  // with its markers
	pkg   string
	unmet []string // keys of runtimeCopy.used
}

// addRuntimeFile adds a runtime package's file, with the conditional code that the project needs so far.
func (r *renderer) addRuntimeFile(f File, pkg string) {
	r.runtime.used[path.Join(pkg, path.Base(f.Path))] = true
	if bytes.Contains(f.Data, []byte(conditionMarker)) {
		file := waitingFile{File: f, pkg: pkg}
		f.Data = selectConditionalCode(f.Data, func(conditions []string, firstLine string) bool {
			code := FeatureCode{FirstLine: firstLine}
			for i, condition := range conditions {
				if conditions[i] = r.qualifyCondition(condition, pkg); !token.IsExported(condition) {
					code.NeededBy = append(code.NeededBy, r.runtimeFolder(conditions[i]))
				}
			}
			if r.runtime.exporting {
				return true
			}
			if slices.ContainsFunc(conditions, r.runtime.isUsed) {
				f.Features = append(f.Features, code)
				return true
			}
			file.unmet = append(file.unmet, conditions...)
			return false
		})
		r.runtime.waiting = append(r.runtime.waiting, file)
	}
	r.addGo(f)
}

// qualifyCondition returns a condition's key in runtimeCopy.used. If the condition names a field, it also adds a search for its uses.
func (r *renderer) qualifyCondition(condition, pkg string) string {
	switch key := path.Join(pkg, condition); {
	case token.IsExported(condition):
		if _, watched := r.runtime.used[key]; !watched {
			r.runtime.used[key] = false
			location := r.locate(pkg)
			r.runtime.searches = append(r.runtime.searches, search{key: key, matches: func(s source) bool { return s.usesField(location, condition) }})
		}
		return key
	case path.Ext(condition) == ".go" && path.Dir(condition) == ".":
		return key
	}
	return condition
}

// copyWaitingFiles copies each file that has a condition which is now met, and reports whether there was one.
func (r *renderer) copyWaitingFiles() (copied bool) {
	waiting := r.runtime.waiting
	r.runtime.waiting = nil
	for _, file := range waiting {
		if !slices.ContainsFunc(file.unmet, r.runtime.isUsed) {
			r.runtime.waiting = append(r.runtime.waiting, file)
			continue
		}
		r.files = slices.DeleteFunc(r.files, func(f File) bool { return f.Path == file.Path })
		r.addRuntimeFile(file.File, file.pkg)
		copied = true
	}
	return copied
}

// selectConditionalCode removes the markers, the code whose conditions aren't met, and the imports that only it used.
// It relies on gofmt's layout and keeps it, since formatting whole files would be most of resgen's run time.
func selectConditionalCode(source []byte, met func(conditions []string, firstLine string) bool) []byte {
	var kept []string
	var removed strings.Builder
	for lines := slices.Collect(strings.Lines(string(source))); len(lines) > 0; {
		line := lines[0]
		lines = lines[1:]
		conditions, isMarker := strings.CutPrefix(strings.TrimLeft(line, "\t"), conditionMarker)
		if !isMarker {
			kept = append(kept, line)
		} else if !met(strings.Fields(conditions), firstCodeLine(lines)) {
			isParagraph := kept[len(kept)-1] == "\n"
			if isParagraph {
				kept = kept[:len(kept)-1]
			}
			covered := coveredLines(lines, indentOf(line), isParagraph)
			removed.WriteString(strings.Join(lines[:covered], ""))
			lines = lines[covered:]
		}
	}
	return []byte(withoutImportsOnlyIn(removed.String(), strings.Join(kept, "")))
}

func firstCodeLine(lines []string) string {
	for _, line := range lines {
		if code, _, _ := strings.Cut(line, "//"); strings.TrimSpace(code) != "" {
			return strings.TrimSpace(code)
		}
	}
	return ""
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, "\t")) }

// coveredLines counts how many of the lines after a marker it applies to: a paragraph of code, or one statement.
func coveredLines(lines []string, indent int, isParagraph bool) int {
	var first string // the first line of code
	for i, line := range lines {
		switch text := strings.TrimSpace(line); {
		case text == "" && indentOf(lines[i+1]) > indent, indentOf(line) > indent:
		case indentOf(line) < indent:
			return i
		case strings.ContainsAny(text[:1], ")}") && !strings.HasPrefix(first, "case "):
		case first != "" && !isParagraph:
			return i
		case !strings.HasPrefix(text, "//"):
			first = text
		}
	}
	return len(lines)
}

func withoutImportsOnlyIn(removed, kept string) string {
	start := strings.Index(kept, "\nimport (\n")
	if start < 0 {
		return kept
	}
	end := start + strings.Index(kept[start:], "\n)\n")
	imports := slices.DeleteFunc(strings.Split(kept[start:end], "\n"), func(line string) bool {
		name := path.Base(strings.Trim(line, "\t\""))
		if !strings.HasPrefix(line, "\t\"") || !strings.Contains(removed, name+".") {
			return false
		}
		return !usesPackage(kept[end:], name)
	})
	return kept[:start] + strings.Join(imports, "\n") + kept[end:]
}

// usesPackage reports whether code has NAME.Exported outside comments, other than as a field's selector.
func usesPackage(code, name string) bool {
	isSeparator := func(r rune) bool { return r != '.' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for line := range strings.Lines(code) {
		if line, _, _ = strings.Cut(line, "// "); !strings.Contains(line, name+".") {
			continue
		}
		for selector := range strings.FieldsFuncSeq(line, isSeparator) {
			if rest, ok := strings.CutPrefix(selector, name+"."); ok && token.IsExported(rest) {
				return true
			}
		}
	}
	return false
}
