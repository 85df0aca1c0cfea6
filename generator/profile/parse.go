package profile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/manifest"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Parse reads a profile. It reports every problem, including those under kinds that the current project doesn't use.
func Parse(file string, data []byte) (*Profile, spec.Problems) {
	in, top := manifest.Open("profile", file, data, true)
	if slices.ContainsFunc(top, func(e manifest.Entry) bool { return e.Name == setting.KeyModule }) {
		return nil, spec.Problems{{At: spec.Origin{File: file}, Message: "is a project's manifest, not a profile; " +
			"run \"resgen profile export FILE\" in that project, and pass that file"}}
	}
	r := parser{Reader: in, profile: &Profile{File: file}, comments: manifest.Comments(data)}
	for _, e := range top {
		r.readSection(e)
	}
	if problems := in.Problems(); len(problems) > 0 {
		return nil, problems
	}
	return r.profile, nil
}

type parser struct {
	*manifest.Reader
	profile  *Profile
	comments map[int]string
}

func (r parser) readSection(e manifest.Entry) {
	var keys []string
	for _, section := range sections() {
		keys = append(keys, section.Key)
	}
	switch section := catalog.SectionByKey(e.Name); {
	case !slices.Contains(keys, e.Name):
		r.Report(e, "is not a section of a profile; %s", names.Hint(e.Name, keys))
	case section.Single:
		r.readBlock(e, kind{section: section}, "")
	default:
		for _, child := range r.Names(e, "KIND: with its settings below") {
			r.readKind(section, child)
		}
	}
}

// readKind reads a block under the key KIND or KIND/NAME.
func (r parser) readKind(section *catalog.Section, e manifest.Entry) {
	word, component, named := strings.Cut(e.Name, "/")
	k, component := kind{section, strings.ToLower(strings.TrimSpace(word))}, strings.TrimSpace(component)
	known := kindNames(section)
	switch invalidName := names.CheckComponent(component, section.Noun); {
	case section.Setting(k.name) != nil && !slices.Contains(known, k.name):
		r.Report(e, "is a setting, where a kind belongs; indent it under one of: %s", strings.Join(known, ", "))
	case !slices.Contains(known, k.name):
		r.Report(e, "is not a kind of %s; %s", section.Noun, names.Hint(k.name, known))
	case named && invalidName != nil:
		r.Report(e, "%v", invalidName)
	case r.profile.find(k, component) != nil:
		r.Report(e, "is given above in another spelling; keep one of them")
	default:
		r.readBlock(e, k, component)
	}
}

func (r parser) readBlock(parent manifest.Entry, k kind, component string) {
	b := &block{kind: k, component: component, values: map[string]spec.Value{}}
	settings := k.settings()
	for _, e := range r.Settings(parent) {
		s, err := settingOf(k, settings, e.Name)
		if err != nil {
			r.Report(e, "%v", err)
			continue
		}
		value, ok := r.Value(e, "a value")
		if !ok {
			continue
		}
		if value.Text, err = canonical(s, value.Text); err != nil {
			r.Report(e, "%v", err)
		}
		value.At.InProfile, value.Note = true, r.comments[value.At.Line]
		b.values[e.Name] = value
	}
	if len(b.values) > 0 {
		r.profile.blocks = append(r.profile.blocks, b)
	}
}

// settingOf finds a key among a kind's settings, or says why a profile can't hold it there.
func settingOf(k kind, settings []*catalog.Setting, key string) (*catalog.Setting, error) {
	if s := catalog.Find(settings, key); s != nil {
		return s, checkShareable(k.section, s)
	}
	if key == k.section.KindKey {
		return nil, errors.New("is already given by the key that this line is nested under; remove it")
	}
	if k.section.Setting(key) != nil {
		return nil, fmt.Errorf("doesn't apply to a %s of kind %s; remove it", k.section.Noun, k.name)
	}
	var keys []string
	for _, s := range settings {
		if checkShareable(k.section, s) == nil && !slices.Contains(keys, s.Key) {
			keys = append(keys, s.Key)
		}
	}
	return nil, fmt.Errorf("is not a setting; %s", names.Hint(key, keys))
}

func canonical(s *catalog.Setting, text string) (string, error) {
	switch word := strings.ToLower(strings.TrimSpace(text)); {
	case word == unset && s.Optional:
		return unset, nil
	case word == unset:
		return "", fmt.Errorf("is needed, so it can't be %s; give %s, or remove the line", unset, s.Type.Describe())
	case word == catalog.Deferred && s.Place != catalog.Variable:
		return "", fmt.Errorf("is not a variable of the process, so it can't be left to deploy time; give %s", s.Type.Describe())
	}
	parsed, err := s.Parse(text)
	return parsed.Text, err
}
