package envfile

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/resgen/resgen/generator/catalog"
	"github.com/resgen/resgen/generator/lazyregexp"
	"github.com/resgen/resgen/generator/spec"
	"github.com/resgen/resgen/templates/base/setting"
)

// Overlay returns the spec as the process would see it if the files, in order, overrode the generated service.env. An invalid or
// missing value is marked as set at deploy time (catalog.Deferred), so that no validation rule or chart uses it.
func Overlay(manifest *spec.Spec, files []File) (*spec.Spec, spec.Problems) {
	return apply(manifest, files, false)
}

// OverlayDeployed is like Overlay, for the files that a deployment platform loads. It treats a blank value as passed to the process.
// The files may be empty, and needn't supply the values that are set at deploy time, since a pipeline or a secret store may do that.
func OverlayDeployed(manifest *spec.Spec, files []File) (*spec.Spec, spec.Problems) {
	return apply(manifest, files, true)
}

func apply(manifest *spec.Spec, files []File, deployed bool) (*spec.Spec, spec.Problems) {
	if len(files) == 0 {
		return manifest, nil
	}
	o := overlay{
		spec: manifest.Clone(), deployed: deployed,
		settings: map[string]spec.Question{}, given: map[string]assignment{},
	}
	for _, c := range o.spec.All() {
		for _, s := range c.Settings() {
			// Skip the project's and the deployments' settings. A variable with so common a name as NAME is unlikely to refer to one.
			if c != o.spec.Project && c.Section != catalog.Deploy {
				o.settings[c.Variable(s.Key)] = spec.Question{Component: c, Setting: s}
			}
		}
	}
	for _, file := range files {
		maps.Copy(o.given, file.values)
		if !deployed && !slices.ContainsFunc(slices.Collect(maps.Keys(file.values)), func(name string) bool { return o.settings[name].Setting != nil }) {
			o.warn(spec.Origin{File: file.Name}, "sets none of the service's variables; check that it is the right file, against service.env")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.given)) {
		o.apply(name, o.given[name].Value)
	}
	o.reportUnset(files[len(files)-1].Name)
	slices.SortStableFunc(o.problems, func(a, b spec.Problem) int {
		return cmp.Or(strings.Compare(a.At.File, b.At.File), a.At.Line-b.At.Line)
	})
	return o.spec, o.problems
}

type overlay struct {
	spec     *spec.Spec
	settings map[string]spec.Question // by variable
	given    map[string]assignment
	deployed bool
	problems spec.Problems
}

func (o *overlay) warn(at spec.Origin, format string, args ...any) {
	o.problems = append(o.problems, spec.Problem{At: at, Rule: Ignored, Warning: true, Message: fmt.Sprintf(format, args...)})
}

func (o *overlay) report(rule string, q spec.Question, at spec.Origin, format string, args ...any) {
	o.problems = append(o.problems, spec.Problem{At: at, Path: q.Path(), Rule: rule, Message: fmt.Sprintf(format, args...)})
}

func (o *overlay) apply(name string, value spec.Value) {
	q, known := o.settings[name]
	if !known {
		if meant := o.nearest(name); meant != "" {
			o.warn(value.At, "the service doesn't read %s; did you mean %s?", name, meant)
		}
		return
	}
	before := q.Component.Text(q.Setting.Key)
	switch {
	case q.Setting.Place == catalog.Environment:
		if !o.given[name].computed {
			o.checkAddress(q, name, value)
		}
	case !q.Component.Reads(q.Setting):
		o.warn(value.At, "the service doesn't read %s; set %s in the manifest instead", name, q.Path())
	case o.given[name].computed:
		q.Component.Set(q.Setting.Key, spec.Value{Text: catalog.Deferred})
	case value.Text == "" && o.deployed:
		o.clear(q, name, value)
	case value.Text == "" && before != "" && before != catalog.Deferred:
		o.warn(value.At, "%s is blank, so the manifest's %s was used here, but Docker and Kubernetes would pass the blank on; "+
			"remove the line, or give it a value", name, before)
	case value.Text == "":
	default:
		o.set(q, name, value)
	}
}

// clear applies a blank value, which turns an optional setting off. Any other setting is marked as missing, for reportUnset.
func (o *overlay) clear(q spec.Question, name string, value spec.Value) {
	before := q.Component.Text(q.Setting.Key)
	if !q.Setting.Optional || q.Setting.TurnsOn || q.Setting.Default != "" || before == catalog.Deferred {
		q.Component.Set(q.Setting.Key, spec.Value{Text: catalog.Deferred, At: value.At})
	} else if before != "" {
		q.Component.Unset(q.Setting.Key)
		o.warn(value.At, "%s is blank, which turns off the manifest's %s; remove the line, unless you meant that", name, q.Path())
	}
}

// checkAddress validates a variable that only the deployment sets, such as a URL or a secret. No validation rule needs its value,
// so the spec doesn't keep it.
func (o *overlay) checkAddress(q spec.Question, name string, value spec.Value) {
	var level slog.Level
	switch _, err := q.Setting.Type.Parse(value.Text); {
	case value.Text == "": // a blank secret is only a placeholder for what the user or a secret store will supply
		if o.deployed && !q.Setting.Optional && q.Setting.Type != setting.Secret {
			o.report(Unset, q, value.At, "%s is blank, so the service wouldn't start; give %s", name, expectedValue(q.Setting))
		}
	case err != nil:
		o.report(Invalid, q, value.At, "%s can't be used; give %s", name, expectedValue(q.Setting))
	case q.Component == o.spec.Process && q.Setting.Key == setting.KeyLogLevel &&
		level.UnmarshalText([]byte(strings.Replace(strings.ToLower(Unquote(value.Text)), "warning", "warn", 1))) != nil:
		o.report(Invalid, q, value.At, "%s is not a log level; give debug, info, warn or error", name)
	case q.Setting.Group == catalog.Addresses || q.Setting.Key == setting.KeyFallbackURL:
		form := q.Setting
		if form.Key == setting.KeyFallbackURL {
			form = q.Component.Setting(setting.KeyURL)
		}
		if form.Check == nil {
			break
		}
		if err := form.Check(strings.TrimSpace(Unquote(value.Text))); err != nil {
			o.report(Invalid, q, value.At, "%s %v, so the service couldn't use it; give %s", name, err, form.Help)
		}
	}
}

var quotedText = lazyregexp.New(`^"(.*)"$|^'(.*)'$`)

// Unquote drops one pair of quotes around free text, as the process does.
func Unquote(text string) string { return quotedText.ReplaceAllString(text, "$1$2") }

func (o *overlay) set(q spec.Question, name string, value spec.Value) {
	if q.Setting.Type == setting.Text {
		value.Text = Unquote(value.Text)
	}
	parsed, err := q.Setting.Parse(value.Text)
	if err == nil && parsed.Text != catalog.Deferred {
		if parsed.Text != q.Component.Text(q.Setting.Key) {
			q.Component.Set(q.Setting.Key, value)
		}
		return
	}
	// Don't show the value. A parse error for a number quotes it twice: before the wrapped cause, and after that cause's semicolon.
	cause := "can't be used"
	if wrapped := errors.Unwrap(err); wrapped != nil && q.Setting.Type.IsNumber() {
		cause, _, _ = strings.Cut(wrapped.Error(), ";")
	}
	if o.deployed && (Unquote(value.Text) != value.Text || strings.Contains(value.Text, "#")) {
		cause = "has quotes or a trailing comment, which this platform passes on as part of the value"
	}
	o.report(Invalid, q, value.At, "%s %s; give %s", name, cause, expectedValue(q.Setting))
	q.Component.Set(q.Setting.Key, spec.Value{Text: catalog.Deferred, At: value.At})
}

func expectedValue(s *catalog.Setting) string {
	if len(s.Choices) > 0 {
		return "one of " + strings.Join(s.ChoiceValues(), ", ")
	}
	return s.Type.Describe()
}

// nearest returns the service's variable that name is probably a typo of, or "". The match must be close, since the file also
// holds the user's own variables.
func (o *overlay) nearest(name string) string {
	const lettersPerEdit, mostEdits = 8, 2
	typed := strings.ToUpper(strings.NewReplacer(".", "_", " ", "_").Replace(name))
	best, least := "", min(len(typed)/lettersPerEdit, mostEdits)+1
	for _, variable := range slices.Sorted(maps.Keys(o.settings)) {
		q := o.settings[variable]
		if _, alsoSet := o.given[variable]; alsoSet || !q.Component.Reads(q.Setting) || q.Setting.Place == catalog.Environment && typed != variable {
			continue
		}
		if distance := levenshtein.ComputeDistance(typed, variable); distance < least {
			best, least = variable, distance
		}
	}
	return best
}

// reportUnset reports the missing variables that would stop the process from starting, apart from addresses and secrets.
func (o *overlay) reportUnset(file string) {
	for _, q := range o.spec.Missing() { // for example the backoff settings, if the files have turned retries on
		cause, _ := q.Component.Given(q.Setting.NeededWhen)
		q.Component.Set(q.Setting.Key, spec.Value{Text: catalog.Deferred, At: cause.At})
	}
	for _, c := range o.spec.All() {
		for _, key := range c.Deferred() {
			given, s := o.given[c.Variable(key)].Value, c.Setting(key)
			if given.Text != "" || s.NeededWhen != "" && c.Text(s.NeededWhen) == catalog.Deferred {
				continue // the value is invalid, or the one that it depends on is unknown
			}
			if o.deployed {
				// Report it only if the files caused it: they set it to a blank, or set another value that makes it required.
				if given, _ = c.Given(key); !o.isFromFiles(given.At) {
					continue
				}
			}
			o.report(Unset, spec.Question{Component: c, Setting: s}, cmp.Or(given.At, spec.Origin{File: file}),
				"%s is not set, so the service wouldn't start; give %s", c.Variable(key), expectedValue(s))
		}
	}
}

func (o *overlay) isFromFiles(at spec.Origin) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.given)), func(a assignment) bool { return a.At == at })
}
