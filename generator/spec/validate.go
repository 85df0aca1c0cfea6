package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/names"
	"github.com/resgen/resgen/templates/base/setting"
)

// Problem is something wrong with the user's input.
type Problem struct {
	At   Origin
	Path string // the setting, if the problem is with one
	// Message gives the cause and the remedy.
	Message string
	// Rule and Warning are set for a broken validation rule.
	Rule    string
	Warning bool
	// Environment is set if the problem is in one environment only.
	Environment string
}

func (p Problem) String() string {
	parts := []string{p.At.String(), p.Path, p.Message}
	if p.Rule != "" || strings.Contains(p.At.Flag, p.Path) {
		parts[1] = "" // the message or the flag names it already
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Problems is every problem found in one pass. As an error it means that input was invalid.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// MaxProblems is the most bad values that Validate reports. Each one costs a search for a likely typo.
const MaxProblems = 200

// Validate reports values that are malformed, and settings that are unknown or don't apply. It doesn't report missing
// settings (see Missing), or check timeouts and limits against each other (see Budget).
func (s *Spec) Validate() Problems {
	var problems Problems
	for _, c := range s.All() {
		for _, key := range c.GivenKeys() {
			if err := c.Check(key, c.values[key].Text); err != nil {
				problems = append(problems, Problem{At: c.values[key].At, Path: c.Path(key), Message: err.Error()})
			}
			if len(problems) == MaxProblems {
				return append(problems, Problem{At: c.values[key].At, Message: fmt.Sprintf(
					"checking stopped here, after %d problems; fix those, and run this again", MaxProblems)})
			}
		}
	}
	return slices.Concat(problems, s.nameCollisions(), s.undeployable(), s.unreachableWebhooks(), s.unservedRoutes(), s.validateEnvironments())
}

// Check returns an error if text isn't a valid value for the setting key.
func (c *Component) Check(key, text string) error {
	s := c.Setting(key)
	switch {
	case s == nil:
		return c.whyInapplicable(key)
	case s.Place == catalog.Environment:
		return fmt.Errorf("belongs to the deployment, not the manifest; remove it, and set %s in .env or the environment", c.Variable(key))
	}
	parsed, err := s.Parse(text)
	switch {
	case err != nil && s.Type.IsNumber() && strings.EqualFold(strings.TrimSpace(text), catalog.Deferred):
		return fmt.Errorf("is not a variable of the process, so it can't be left to deploy time; give %s", s.Type.Describe())
	case err != nil && s.Type.IsNumber() && s.Optional && slices.Contains(wordsForOff, strings.ToLower(strings.TrimSpace(text))):
		return fmt.Errorf("%q doesn't turn it off; leave the setting out, or run \"resgen set --unset %s\"", text, c.Path(key))
	case err != nil:
		return err
	case key == setting.KeyRateLimitStore:
		return cmp.Or(c.checkLink(s.Link, strings.TrimSpace(text)), c.checkRateLimitStore(text))
	case s.Link != nil:
		return c.checkLink(s.Link, strings.TrimSpace(text))
	case s.Place == catalog.Variable && parsed.Text == catalog.Deferred:
		return c.checkDeferrable(s)
	case c.isAboutDocument(key):
		return c.checkWithDocument(key, text)
	case key == setting.KeyDaprAppID:
		return c.checkDaprTarget(parsed.Text)
	}
	return nil
}

// wordsForOff are the values that users try in order to turn off an optional numeric setting.
var wordsForOff = []string{"0", "0s", "off", "none", "false"}

func (c *Component) checkLink(link *catalog.Link, name string) error {
	var kinds []string
	for _, kind := range link.Kinds() {
		kinds = append(kinds, kind.Name)
	}
	section := catalog.SectionByKey(link.Section)
	var suitable []string
	for _, other := range c.spec.In(section) {
		if other != c && (other.Kind() == nil || slices.Contains(kinds, other.Kind().Name)) {
			suitable = append(suitable, other.Name)
		}
	}
	target, err := c.spec.Lookup(section, name)
	switch {
	case err != nil && len(suitable) == 0:
		return fmt.Errorf("there is no %s %q; add it under %s, or pass %s:%s to create it",
			link.Noun, name, section.Key, name, strings.Join(kinds, "|"))
	case err != nil:
		return fmt.Errorf("there is no %s %q; %s", section.Noun, name, names.Hint(name, suitable))
	case target.Kind() != nil && !slices.Contains(kinds, target.Kind().Name):
		return fmt.Errorf("%s is of kind %s, which can't be a %s; name one of kind %s",
			target, target.Kind().Name, link.Noun, strings.Join(kinds, " or "))
	}
	return nil
}
