package spec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
)

// Locate finds the component and key of a path such as "clients.payments.max-retries", "process.port" or "policy".
func (s *Spec) Locate(path string) (c *Component, key string, err error) {
	parts := strings.Split(strings.TrimSpace(path), ".")
	key = strings.ReplaceAll(strings.ToLower(parts[len(parts)-1]), "_", "-")
	section := catalog.SectionByKey(strings.ToLower(parts[0]))
	switch {
	case strings.TrimSpace(path) == "":
		return nil, "", errors.New("the path is empty; write PATH=VALUE, with no space around the =")
	case len(parts) == 1:
		if err := s.checkTopLevel(parts[0], key); err != nil {
			return nil, "", err
		}
		return s.Project, key, nil
	case len(parts) == 2 && section != nil && section.Single:
		return s.In(section)[0], key, nil
	case len(parts) == 2 && s.Find(parts[0]) != nil:
		return nil, "", fmt.Errorf("%q lacks its section; write %s", path, s.Find(parts[0]).Path(key))
	case section == nil:
		return nil, "", fmt.Errorf("%q starts with no section of the manifest; %s", path, names.Hint(parts[0], SectionKeys()))
	case len(parts) != 3 || section.Single:
		return nil, "", fmt.Errorf("%q is not a path; write process.SETTING or SECTION.NAME.SETTING", path)
	}
	c, err = s.Lookup(section, parts[1])
	return c, key, err
}

// checkTopLevel rejects a one-word path that is an environment variable's name or a component's key, and lists the paths
// that may be meant. Any other word is left for Validate, which suggests the nearest key.
func (s *Spec) checkTopLevel(word, key string) error {
	if s.Project.Named(key) || catalog.Project.Setting(key) != nil {
		return nil
	}
	var meant []string
	for _, c := range s.All() {
		for _, setting := range c.Settings() {
			if c != s.Project && (setting.Key == key || strings.EqualFold(c.Variable(setting.Key), word)) {
				meant = append(meant, c.Path(setting.Key))
			}
		}
	}
	if len(meant) == 0 {
		return nil
	}
	const mostNamed = 4
	return fmt.Errorf("%q is not a path; write %s", word, strings.Join(meant[:min(len(meant), mostNamed)], " or "))
}
