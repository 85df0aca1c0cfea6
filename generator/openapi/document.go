// Package openapi reads a dependency's OpenAPI document. It decides which of its operations are safe to retry, and
// has oapi-codegen write their Go types. It reads no disk or network, and needs no go command.
package openapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/oapi-codegen/oapi-codegen/v2/pkg/codegen"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Document is a valid OpenAPI 3.0 or 3.1 document. It is safe for concurrent use.
type Document struct {
	// Data is the file as it was read.
	Data []byte

	text       []byte // in UTF-8, with LF line ends
	operations []declaredOperation
}

// declaredOperation is an operation as the document declares it, before resgen has decided whether it is safe to retry.
type declaredOperation struct {
	Operation
	id      string
	headers []header
}

type header struct {
	name string
	// whyNoUUID says why the header can't hold the client's idempotency keys, which are UUIDs. It is empty if it can.
	whyNoUUID string
}

// Parse reads a document in YAML or JSON. Its errors complete a sentence that starts with the file's name.
func Parse(data []byte) (_ *Document, err error) {
	defer recoverAsError(&err)
	text, _, err := transform.Bytes(encodings.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, fmt.Errorf("can't be read as text (%w); save it as UTF-8", err)
	}
	d := &Document{Data: data, text: bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))}
	root, err := d.load()
	if err != nil {
		return nil, err
	}
	if d.operations = listOperations(root); len(d.operations) == 0 {
		return nil, errors.New("has no operations under paths; give the document of the API that the service calls")
	}
	return d, nil
}

// IsJSON reports whether the document is JSON, and not YAML.
func (d *Document) IsJSON() bool { return bytes.HasPrefix(bytes.TrimSpace(d.text), []byte("{")) }

var supportedVersion = regexp.MustCompile(`^3\.[01](\.\d+.*)?$`)

// load parses the document anew each time, since oapi-codegen modifies its input.
func (d *Document) load() (*openapi3.T, error) {
	var outside *url.URL
	loader := openapi3.NewLoader()
	loader.IsExternalRefsAllowed = true // so that the function below, which reads nothing, sees the reference
	loader.ReadFromURIFunc = func(_ *openapi3.Loader, target *url.URL) ([]byte, error) {
		outside = cmp.Or(outside, target)
		return nil, errors.ErrUnsupported
	}
	root, err := loader.LoadFromData(d.text)
	if err == nil && outside == nil && supportedVersion.MatchString(root.OpenAPI) {
		return root, nil
	}
	if err := d.checkVersion(); err != nil {
		return nil, err
	}
	if outside != nil {
		return nil, d.refuseReference(outside)
	}
	return nil, fmt.Errorf("is not valid OpenAPI (%s); correct it, or ask its publisher to", oneLine(err))
}

// checkVersion reports a missing or unsupported OpenAPI version. It parses the text again, so call it only after loading has failed.
func (d *Document) checkVersion() error {
	var top map[string]yaml.Node
	if err := yaml.Unmarshal(d.text, &top); err != nil {
		return fmt.Errorf("is not a YAML or JSON document (%s); give the API's OpenAPI file", oneLine(err))
	}
	switch version := top["openapi"]; {
	case top["swagger"].Value != "":
		return errors.New("is Swagger 2, and resgen reads OpenAPI 3.0 and 3.1; convert it, as with \"npx swagger2openapi FILE -o NEW\"")
	case version.Value == "":
		return errors.New("has no \"openapi\" field, so it isn't an OpenAPI document; give the API's OpenAPI 3.0 or 3.1 file")
	case !supportedVersion.MatchString(version.Value):
		return fmt.Errorf("is OpenAPI %q, and resgen reads 3.0 and 3.1; give a document in one of those", version.Value)
	case version.ShortTag() != "!!str":
		return fmt.Errorf("has a number as its version on line %d; write it as \"%s.0\"", version.Line, version.Value)
	}
	return nil
}

func (d *Document) refuseReference(target *url.URL) error {
	what, where := "another file", ""
	if target.Host != "" {
		what = "a remote document"
	}
	shown := url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path} // the rest may hold a credential
	mention := regexp.MustCompile(`\$ref["']?\s*:\s*\S*` + regexp.QuoteMeta(target.Path))
	if found := mention.FindIndex(d.text); found != nil {
		where = fmt.Sprintf(" on line %d", 1+bytes.Count(d.text[:found[0]], []byte("\n")))
	}
	return fmt.Errorf("refers to %s%s, %s, and resgen reads one file and fetches nothing; bundle them, as with \"npx @redocly/cli bundle FILE -o NEW\"",
		what, where, &shown)
}

// recoverAsError turns a panic into an error. The OpenAPI libraries panic on some documents.
func recoverAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("has something that the OpenAPI libraries can't handle (%v); check it with an OpenAPI linter", cause)
	}
}

func oneLine(err error) string {
	const maxLength = 400
	text := []rune(Printable(fmt.Sprint(err)))
	if len(text) > maxLength {
		return string(text[:maxLength]) + "..."
	}
	return string(text)
}

// Printable puts text from the document on one line and removes unprintable characters, for use in a comment or a terminal.
func Printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
}

// listOperations returns the operations, sorted by path and then by method, each with a unique Go name.
func listOperations(root *openapi3.T) (all []declaredOperation) {
	taken := map[string]bool{}
	paths := root.Paths.Map()
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if paths[path] == nil {
			continue
		}
		operations := paths[path].Operations()
		for _, method := range slices.Sorted(maps.Keys(operations)) {
			o := operations[method]
			base := methodName(cmp.Or(o.OperationID, strings.ToLower(method)+" "+path))
			name := base
			for n := 2; taken[fold(name)]; n++ {
				name = base + strconv.Itoa(n)
			}
			taken[fold(name)] = true
			found := declaredOperation{id: o.OperationID, Operation: Operation{Name: name, Method: method, Path: path, Summary: Printable(o.Summary), Deprecated: o.Deprecated}}
			for _, p := range parametersOf(paths[path], o) {
				if p.Value.In == openapi3.ParameterInHeader {
					found.headers = append(found.headers, header{name: p.Value.Name, whyNoUUID: whyNoUUID(p.Value.Schema)})
				}
			}
			all = append(all, found)
		}
	}
	return all
}

// parametersOf lists the parameters that an operation inherits from its path and doesn't override, followed by its own.
func parametersOf(item *openapi3.PathItem, o *openapi3.Operation) openapi3.Parameters {
	inherited := slices.DeleteFunc(slices.Clone(item.Parameters), func(p *openapi3.ParameterRef) bool {
		return slices.ContainsFunc(o.Parameters, func(own *openapi3.ParameterRef) bool {
			return own.Value.In == p.Value.In &&
				(own.Value.Name == p.Value.Name || p.Value.In == openapi3.ParameterInHeader && strings.EqualFold(own.Value.Name, p.Value.Name))
		})
	})
	return append(inherited, o.Parameters...)
}

func whyNoUUID(ref *openapi3.SchemaRef) string {
	const sample = "0f8fad5b-d9cb-869f-a165-70867728950e"
	if ref == nil || ref.Value == nil {
		return ""
	}
	schema := ref.Value
	pattern, err := regexp.Compile(schema.Pattern) // a pattern that Go can't compile is ignored
	switch {
	case len(schema.Type.Slice()) > 0 && !schema.Type.Includes(openapi3.TypeString):
		return "is not a string"
	case schema.MaxLength != nil && *schema.MaxLength < uint64(len(sample)):
		return fmt.Sprintf("takes only %d characters", *schema.MaxLength)
	case err == nil && !pattern.MatchString(sample):
		return "has a pattern that no UUID fits"
	}
	return ""
}

// ClientNames are the exported names that a generated HTTP client already has, so an operation's method can't use them.
var ClientNames = strings.Fields(`BaseURL Check Client Close Do DoJSON Guard HTTPClient JSON Keyed NewJSONRequest OAuth2Tokens RoundTrip SetFallback Spec Stream`)

// methodName returns an operation's name in Go.
func methodName(text string) string {
	name := exportedName(text)
	if slices.Contains(ClientNames, name) {
		return name + "Operation"
	}
	return name
}

// exportedName returns an exported Go name that oapi-codegen won't change. Like oapi-codegen, it puts N before a leading digit.
func exportedName(text string) string {
	name := codegen.ToCamelCase(strings.Join(words(text), " "))
	if name == "" || !unicode.IsUpper([]rune(name)[0]) {
		return "N" + name
	}
	return name
}

// fold normalizes a name, so that createCharge, create_charge and CreateCharge compare equal.
func fold(name string) string { return strings.ToLower(strings.Join(words(name), "")) }

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
