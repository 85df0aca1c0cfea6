package envfile

import (
	"path"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/spec"
)

// Kustomize reads the env files and literals that a folder's kustomization merges into the named ConfigMap.
func (l *Loader) Kustomize(folder, configMap string) (files []File) {
	var kustomization struct {
		Generators []struct {
			Name           string
			Envs, Literals []yaml.Node
		} `yaml:"configMapGenerator"`
	}
	name := path.Join(folder, "kustomization.yaml")
	if !l.readYAML(name, &kustomization) { // `resgen sync` would recreate the file, listing overrides.env
		file, _ := l.kustomizeEnv(path.Join(folder, "overrides.env"), configMapKeys{})
		return []File{file}
	}
	for _, generator := range kustomization.Generators {
		if generator.Name != configMap {
			continue
		}
		keys := configMapKeys{}
		for _, listed := range generator.Envs {
			file, exists := l.kustomizeEnv(path.Join(folder, listed.Value), keys)
			if !exists {
				l.addSyntaxProblem(spec.Origin{File: name, Line: listed.Line}, "lists an env file that doesn't exist, so kustomize fails; create it, or remove it from the list")
			}
			files = append(files, file)
		}
		literals := newFile(name)
		for _, literal := range generator.Literals {
			variable, value, _ := strings.Cut(literal.Value, "=")
			l.addConfigMapKey(literals, keys, variable, Unquote(value), literal.Line)
		}
		files = append(files, literals)
	}
	return files
}

// kustomizeEnv takes everything after the first = as the value: kustomize removes no quotes and no trailing comment.
func (l *Loader) kustomizeEnv(name string, keys configMapKeys) (file File, exists bool) {
	file = newFile(name)
	text, exists := l.readLines(name)
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimLeftFunc(line, unicode.IsSpace); line != "" && line[0] != '#' {
			variable, value, _ := strings.Cut(line, "=")
			l.addConfigMapKey(file, keys, variable, value, i+1)
		}
	}
	return file, exists
}

// configMapKeys records where each key of one configMapGenerator is set, so that duplicates can be reported.
type configMapKeys map[string]spec.Origin

var configMapKey = lazyregexp.New(`^[-._a-zA-Z0-9]{1,253}$`)

func (l *Loader) addConfigMapKey(file File, keys configMapKeys, variable, value string, line int) {
	at := spec.Origin{File: file.Name, Line: line}
	if first, repeated := keys[variable]; repeated {
		l.addSyntaxProblem(at, "sets the same variable as %s, so kustomize fails; keep one of them", first)
	} else if !configMapKey.MatchString(variable) {
		l.addSyntaxProblem(at, "doesn't start with a name that Kubernetes accepts; write NAME=VALUE on one line, with no export and no space around the =")
	} else {
		keys[variable] = at
		file.set(variable, value, line)
	}
}
