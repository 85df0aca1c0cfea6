// Package draw generates ("draws") random, valid specs (parsed resgen.yaml files) for property tests. It reads package catalog, so
// a new component kind or option is drawn with no change here.
package draw

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Drawer generates a repeatable series of specs from one seed.
type Drawer struct {
	random *rand.Rand
	// seen holds the example specs' values by section and key, because the catalog has no sample queue names or container images.
	seen map[[2]string][]string
	// documents reads the OpenAPI documents that the examples name.
	documents spec.Documents
}

// New returns a drawer that takes free text and numbers from the examples.
func New(seed uint64, examples []*spec.Spec) *Drawer {
	d := &Drawer{random: rand.New(rand.NewPCG(seed, 0)), seen: map[[2]string][]string{}}
	for _, s := range examples {
		d.documents = s.Documents
		for _, c := range s.All() {
			for _, key := range c.GivenKeys() {
				id := [2]string{c.Section.Key, key}
				d.seen[id] = append(d.seen[id], c.Text(key))
			}
		}
	}
	return d
}

// Spec draws a project with up to size components in each section. Components that resgen refuses are left out.
func (d *Drawer) Spec(size int) *spec.Spec {
	s := d.bareProject()
	for _, section := range catalog.Named() {
		for i := range d.random.IntN(size + 1) {
			trial := s.Clone()
			c, err := trial.Add(section, d.name(section, i), spec.Origin{})
			if err != nil || len(c.GivenKeys()) > 0 {
				continue
			}
			if d.fillSettings(c); repair(trial) {
				s = trial
			}
		}
	}
	return s
}

func (d *Drawer) bareProject() *spec.Spec {
	for {
		s := spec.New()
		s.Documents = d.documents
		d.fillSettings(s.Project)
		d.fillSettings(s.Process)
		if repair(s) {
			return s
		}
	}
}

func (d *Drawer) name(section *catalog.Section, i int) string {
	if section.NamedByKind() {
		return pick(d, section.Kinds).Name
	}
	return fmt.Sprintf(pick(d, []string{"%s-%c", "%s_%c", "my-%s-%c"}), section.Noun, 'a'+i)
}

// fillSettings gives a component random settings. It sets one at a time, since each value can change which others apply.
func (d *Drawer) fillSettings(c *spec.Component) {
	visited := map[string]bool{}
	for {
		settings := c.Settings()
		i := slices.IndexFunc(settings, func(s *catalog.Setting) bool { return !visited[s.Key] })
		if i < 0 {
			return
		}
		visited[settings[i].Key] = true
		if _, given := c.Given(settings[i].Key); !given {
			d.fillSetting(spec.Question{Component: c, Setting: settings[i]})
		}
	}
}

func (d *Drawer) fillSetting(q spec.Question) {
	if q.Setting.Place == catalog.Environment || !q.Needed() && q.Setting.Default == "" && d.random.IntN(2) == 0 {
		return
	}
	if values := d.values(q); len(values) > 0 {
		q.Component.Set(q.Setting.Key, spec.Value{Text: pick(d, values)})
	}
}

func (d *Drawer) values(q spec.Question) (values []string) {
	switch s := q.Setting; {
	case len(s.Choices) > 0:
		values = s.ChoiceValues()
	case s.Type == setting.Bool:
		values = []string{"true", "false"}
	case s.Link != nil:
		for _, target := range q.Targets() {
			values = append(values, target.Name)
		}
	default:
		values = slices.Clone(d.seen[[2]string{q.Component.Section.Key, s.Key}])
		values = slices.DeleteFunc(values, func(value string) bool { return value == catalog.Deferred })
		// Leave a value to deploy time only rarely, since deployment files can't be generated from such values.
		if s.Place == catalog.Variable && (len(values) == 0 || d.random.IntN(8) == 0) {
			values = append(values, catalog.Deferred)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return q.Component.Check(q.Setting.Key, value) != nil })
}

// OtherNumbers returns a copy with new random values for the numeric settings that become environment variables, such as timeouts
// and limits. The new values may break the validation rules between settings.
func (d *Drawer) OtherNumbers(s *spec.Spec) *spec.Spec {
	other := s.Clone()
	for _, c := range other.All() {
		for _, s := range c.Settings() {
			if !s.Type.IsNumber() || s.Place != catalog.Variable {
				continue
			}
			if q := (spec.Question{Component: c, Setting: s}); !s.TurnsOn {
				c.Unset(s.Key)
				d.fillSetting(q)
			} else if c.Named(s.Key) { // its presence turns a feature on, so don't add or remove it
				c.Set(s.Key, spec.Value{Text: pick(d, d.values(q))})
			}
		}
	}
	return other
}

// repair sets each number that breaks a validation rule to "env", which leaves it to deploy time. It reports whether
// the spec is then complete and valid.
func repair(s *spec.Spec) bool {
	for len(s.Missing())+len(s.Validate()) == 0 {
		broken, _ := s.Budget()
		if len(broken) == 0 {
			return true
		}
		c, key, err := s.Locate(broken[0].Path)
		if err != nil || c.Text(key) == catalog.Deferred {
			return false
		}
		c.Set(key, spec.Value{Text: catalog.Deferred})
	}
	return false
}

func pick[T any](d *Drawer, from []T) T { return from[d.random.IntN(len(from))] }
