// Package envconfig reads a service's settings from the environment, and rejects any that are invalid or inconsistent.
// It has no defaults: a missing required value is an error.
package envconfig

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"

	"github.com/resgen/resgen/templates/base/budget"
	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/base/setting"
)

// Variable describes one environment variable.
type Variable struct {
	Name     string // PAYMENTS_ATTEMPT_TIMEOUT
	Key      string // attempt-timeout
	Type     setting.Type
	Optional bool
	// NeededWhen is the Key of another variable of the same component. If it isn't empty, this variable is required only
	// when the other variable is set and, if the other is numeric, is greater than Above.
	NeededWhen string
	Above      float64
	Help       string
}

// Describe says what a valid value looks like, to complete the phrase "give ...".
func (v Variable) Describe() string {
	if v.Type == setting.Secret && v.Key == setting.KeyURL {
		return "an address"
	}
	return v.Type.Describe()
}

// Component is the process, or one client, broker or consumer, with its variables.
type Component struct {
	Section, Name, Kind string
	Prefix              string // starts the name of each variable, as in PAYMENTS_; the env tags of Into give the rest
	Choices             map[string]string
	Variables           []Variable
	Rules               []budget.Rule // checked in addition to the rules that apply to every service
	Into                any           // a pointer to the struct to fill; only the fields in Variables are set, and EnvPrefix, to Prefix
}

// Error lists everything that is wrong with a configuration.
type Error struct{ Problems []Problem }

// Problem is one invalid variable, or one violation of a validation rule between variables.
type Problem struct {
	Variables []string // the variables involved
	Rule      string   // the id of the violated rule; empty if a variable is invalid by itself
	Text      string   // the cause and the fix
}

func (e *Error) Error() string {
	text := "the environment's settings can't be used:"
	for _, problem := range e.Problems {
		text += "\n  " + problem.Text
	}
	return text
}

type loader struct {
	environ  map[string]string
	problems []Problem
	warnings []string
}

func (l *loader) reject(variable, format string, args ...any) {
	l.problems = append(l.problems, Problem{Variables: []string{variable}, Text: variable + ": " + fmt.Sprintf(format, args...)})
}

// Load fills each component's struct, and then custom, the user's own settings. custom is nil, or a pointer to a struct
// with the tags of github.com/caarlos0/env, the tag secret:"true" on each secret, and optionally a method Validate() error.
//
// The error is an *Error. Warnings are problems that the service can run with. Secrets are registered with package redact.
func Load(environ map[string]string, components []Component, custom any) (warnings []string, err error) {
	l := loader{environ: environ}
	var values []budget.Component
	var rules []budget.Rule
	names := map[budget.Ref]string{}
	for _, c := range components {
		values, rules = append(values, l.loadComponent(c)), append(rules, c.Rules...)
		for _, v := range c.Variables {
			names[budget.Ref{Section: c.Section, Name: c.Name, Key: v.Key}] = v.Name
		}
	}
	if custom != nil {
		l.loadCustom(custom)
	}

	reported := map[string]bool{} // avoids duplicates, since components of the same kind list the same rules
	for _, finding := range budget.Check(values, func(ref budget.Ref) string { return names[ref] }, rules...) {
		problem := Problem{Text: finding.String(), Rule: finding.Rule}
		for _, ref := range finding.Settings {
			problem.Variables = append(problem.Variables, names[ref])
		}
		switch {
		case reported[problem.Text]:
		case finding.Warning:
			l.warnings = append(l.warnings, problem.Text)
		default:
			l.problems = append(l.problems, problem)
		}
		reported[problem.Text] = true
	}
	if len(l.problems) > 0 {
		return l.warnings, &Error{Problems: l.problems}
	}
	return l.warnings, nil
}

// Require makes the optional variables named in list, one on each line, required. It returns the components.
func Require(list string, components []Component) []Component {
	for _, c := range components {
		for i, v := range c.Variables {
			c.Variables[i].Optional = v.Optional && !slices.Contains(strings.Fields(list), v.Name)
		}
	}
	return components
}

// Missing lists the required variables that are blank. Setting one can make others required.
func Missing(environ map[string]string, components []Component) (missing []Variable) {
	for _, c := range components {
		for _, v := range c.Variables {
			if required, _ := c.requires(v, environ); required && strings.TrimSpace(environ[v.Name]) == "" {
				missing = append(missing, v)
			}
		}
	}
	return missing
}

// requires reports whether v must be set. If that is because of another variable, it returns a clause that says so.
func (c Component) requires(v Variable, environ map[string]string) (required bool, because string) {
	for _, other := range c.Variables {
		if v.NeededWhen != "" && other.Key == v.NeededWhen {
			value, err := other.Type.Parse(environ[other.Name])
			return err == nil && (!other.Type.IsNumber() || value.Number > v.Above), ", and the value of " + other.Name + " calls for it"
		}
	}
	return v.NeededWhen == "" && !v.Optional, ""
}

// quoted matches a value in quotes. A shell needs them in an env file, but Docker passes them on as part of the value.
var quoted = regexp.MustCompile(`^"(.*)"$|^'(.*)'$`)

// loadComponent fills the component's struct, and returns its valid values for the rules to check.
func (l *loader) loadComponent(c Component) budget.Component {
	values := budget.Component{Section: c.Section, Name: c.Name, Kind: c.Kind, Numbers: map[string]float64{}, Choices: map[string]string{}}
	maps.Copy(values.Choices, c.Choices)
	fields := taggedFields(reflect.ValueOf(c.Into), withUnderscore(c.Prefix), "")
	if into := reflect.Indirect(reflect.ValueOf(c.Into)); into.Kind() == reflect.Struct && into.FieldByName("EnvPrefix").Kind() == reflect.String {
		into.FieldByName("EnvPrefix").SetString(withUnderscore(c.Prefix))
	}
	for _, v := range c.Variables {
		text := l.environ[v.Name]
		if v.Type == setting.Secret {
			redact.Add(text)
		}
		at := slices.IndexFunc(fields, func(f field) bool { return f.variable == v.Name && f.value.CanSet() })
		if at < 0 {
			l.reject(v.Name, "has no field in %T, so it would be ignored; add one with its env tag", c.Into)
		}
		if strings.TrimSpace(text) == "" {
			if required, because := c.requires(v, l.environ); required {
				l.reject(v.Name, "is not set%s; give %s", because, strings.TrimSuffix(v.Describe()+". "+v.Help, ". "))
			}
			continue
		}
		value, err := v.Type.Parse(text)
		if v.Type == setting.Text {
			value.Text = quoted.ReplaceAllString(value.Text, "$1$2")
		}
		if err == nil && at >= 0 {
			err = fields[at].set(v.Type, value)
		}
		switch {
		case err != nil:
			l.reject(v.Name, "%v", redact.Error(err))
		case v.Type.IsNumber():
			values.Numbers[v.Key] = value.Number
		case v.Type == setting.Name || v.Type == setting.Bool: // some rules need these, such as a broker's rule for queue names
			values.Choices[v.Key] = value.Text
		}
	}
	return values
}

// field is a struct field that has an env tag.
type field struct {
	variable string
	secret   string // the secret tag of the field, or else of an enclosing struct
	value    reflect.Value
}

// taggedFields lists the fields in and below v, under the variable names that package env gives them.
func taggedFields(v reflect.Value, prefix, secret string) (fields []field) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			fields = append(fields, taggedFields(v.Index(i), fmt.Sprintf("%s%d_", withUnderscore(prefix), i), secret)...)
		}
	case reflect.Struct:
		for declared, value := range v.Fields() {
			name, _, _ := strings.Cut(declared.Tag.Get("env"), ",")
			secret := cmp.Or(declared.Tag.Get("secret"), secret)
			if name != "" && name != "-" {
				fields = append(fields, field{prefix + name, secret, value})
			}
			if name != "-" && declared.IsExported() {
				fields = append(fields, taggedFields(value, prefix+declared.Tag.Get("envPrefix"), secret)...)
			}
		}
	}
	return fields
}

func withUnderscore(prefix string) string {
	if prefix == "" {
		return ""
	}
	return strings.TrimSuffix(prefix, "_") + "_"
}

func (f field) set(as setting.Type, value setting.Value) error {
	switch unmarshaler, ok := f.value.Addr().Interface().(encoding.TextUnmarshaler); {
	case ok:
		return unmarshaler.UnmarshalText([]byte(value.Text))
	case f.value.Kind() == reflect.String:
		f.value.SetString(value.Text)
	case f.value.Kind() == reflect.Bool && as == setting.Bool:
		f.value.SetBool(value.Text == "true")
	case f.value.CanFloat() && as.IsNumber():
		f.value.SetFloat(value.Number)
	case f.value.CanInt() && as.IsNumber() && !f.value.OverflowInt(int64(value.Number)):
		f.value.SetInt(int64(value.Number))
	default:
		return fmt.Errorf("doesn't fit its field, of type %s", f.value.Type())
	}
	return nil
}

// loadCustom fills the user's own settings struct. Any of its values may be a secret, so the problems that it reports quote none.
func (l *loader) loadCustom(custom any) {
	environ, read := map[string]string{}, map[string]string{} // environ is never nil, which would mean the real environment
	for name, value := range l.environ {
		environ[name] = strings.TrimSuffix(value, "\r") // left by an env file with CRLF line ends
	}
	var names []string
	problemsBefore := len(l.problems)
	unparsed, others := parse(custom, env.Options{Environment: environ, OnSet: func(name string, value any, _ bool) {
		read[name], _ = value.(string)
		names = append(names, name)
	}})
	for _, f := range taggedFields(reflect.ValueOf(custom), "", "") {
		l.registerSecret(f, read[f.variable])
	}
	for _, err := range others {
		l.rejectEnvError(err)
	}

	// A parse error names the field, not the variable. To find the variable, blank each in turn and see which error goes away.
	for i := 0; i < len(names) && len(unparsed) > 0; i++ {
		environ[names[i]] = ""
		remaining, _ := parse(custom, env.Options{Environment: environ})
		if len(remaining) < len(unparsed) {
			gone := 0
			for gone < len(remaining) && remaining[gone].Error() == unparsed[gone].Error() {
				gone++
			}
			l.reject(names[i], "can't be read as %s; give a value of that type", unparsed[gone].Type)
		}
		unparsed = remaining
	}
	for _, err := range unparsed {
		l.problems = append(l.problems, Problem{Text: "the envDefault of field " + err.Name + " can't be read as " + err.Type.String() + "; correct the tag"})
	}
	if validator, ok := custom.(interface{ Validate() error }); ok && len(l.problems) == problemsBefore {
		if err := validator.Validate(); err != nil {
			l.problems = append(l.problems, Problem{Text: redact.String(err.Error())})
		}
	}
}

func parse(into any, options env.Options) (unparsed []env.ParseError, others []error) {
	all, _ := errors.AsType[env.AggregateError](env.ParseWithOptions(into, options)) // env returns no other type
	for _, err := range all.Errors {
		if parseErr, ok := errors.AsType[env.ParseError](err); ok {
			unparsed = append(unparsed, parseErr)
		} else {
			others = append(others, err)
		}
	}
	return unparsed, others
}

func (l *loader) rejectEnvError(err error) {
	if unset, ok := errors.AsType[env.VarIsNotSetError](err); ok {
		l.reject(unset.Key, "is not set; give it a value")
	} else if empty, ok := errors.AsType[env.EmptyVarError](err); ok {
		l.reject(empty.Key, "is empty or not set; give it a value")
	} else if file, ok := errors.AsType[env.LoadFileContentError](err); ok {
		if pathErr, ok := errors.AsType[*fs.PathError](file.Err); ok {
			file.Err = pathErr.Err // the "path" may be the secret itself, put there by mistake
		}
		l.reject(file.Key, "names a file that can't be read (%v); give the path of a readable one", file.Err)
	} else {
		l.problems = append(l.problems, Problem{Text: err.Error()}) // a mistake in the struct, so it quotes no value
	}
}

// These patterns guess whether a field that has no secret tag holds a secret.
var (
	secretName = regexp.MustCompile(`(^|_)(PASSWORD|PASS|SECRET|TOKEN|KEY|CREDENTIALS?|URL|URI|DSN|CONNECTION_STRING)(_FILE)?$`)
	// A variable ending in _KEY may hold a column or topic name. It is treated as not secret if its value is one or two
	// ordinary words, and its name doesn't suggest a credential.
	ordinaryWords  = regexp.MustCompile(`^[a-z]{1,10}(([._-][a-z]|[A-Z])[a-z]{1,9})?$`)
	credentialName = regexp.MustCompile(`API|APP|ACCESS|ACCOUNT|ADMIN|AUTH|CRYPT|HMAC|JWT|LICEN|MASTER|PASS|PRIVATE|SECRET|SESSION|SIGN|TOKEN`)
)

// registerSecret has package redact mask the value if the field is a secret. It adds a warning if it has to guess from the name.
func (l *loader) registerSecret(f field, value string) {
	const declare = `; add the tag secret:"true" or secret:"false" to its field`
	switch {
	case !f.value.CanSet():
		l.reject(f.variable, "its field is unexported, so it would be ignored; start the field's name with a capital letter")
	case !slices.Contains([]string{"", "true", "false"}, f.secret):
		l.reject(f.variable, `its field has the tag secret:%q; write secret:"true" or secret:"false"`, f.secret)
	case f.secret == "true" && f.value.Kind() == reflect.Slice: // an error may quote a single item
		redact.Add(append(strings.Split(value, ","), value)...)
	case f.secret == "true":
		redact.Add(value)
	case f.secret == "false" || value == "" || f.value.Kind() == reflect.Bool || !secretName.MatchString(f.variable):
	case strings.HasSuffix(f.variable, "_KEY") && ordinaryWords.MatchString(value) && !credentialName.MatchString(f.variable):
		l.warnings = append(l.warnings, f.variable+" is not masked in the log, because its value doesn't look like a secret"+declare)
	default:
		redact.Add(value)
		l.warnings = append(l.warnings, f.variable+" is masked in the log, because its name suggests a secret"+declare)
	}
}
