package openapi

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/resgen/resgen/generator/names"
)

// Safety says whether an operation may be sent again after a transient error.
type Safety string

// The values, as resgen.yaml spells them. Idempotent may be retried as it is, Key only with an idempotency key, and Never not at all.
const (
	Idempotent Safety = "idempotent"
	Key        Safety = "key"
	Never      Safety = "never"
)

// standardKeyHeader is the name in the IETF draft. With or without the prefix X-, it is taken as an idempotency key in any document.
const standardKeyHeader = "Idempotency-Key"

// Choices are the settings in resgen.yaml that apply to a document. Any may be empty.
type Choices struct {
	// KeyHeader is another name to accept for the idempotency key's header.
	KeyHeader string
	// Operations lists the operations to generate, and Overrides lists OPERATION=SAFETY pairs. Both are separated by commas.
	Operations, Overrides string
}

// Operation describes one operation of the API, and whether it is safe to retry.
type Operation struct {
	Name   string `json:"name"` // in Go
	Method string `json:"method"`
	Path   string `json:"path"`
	Safety Safety `json:"retry_safety"`
	// KeyHeader is set if Safety is Key.
	KeyHeader string `json:"key_header,omitempty"`
	Reason    string `json:"reason"`

	Summary    string `json:"-"`
	Deprecated bool   `json:"-"`
}

// Table returns the operations that c selects, each with its Safety. c must have passed the Check methods.
func (d *Document) Table(c Choices) (table []Operation) {
	overrides, _ := parseOverrides(c.Overrides)
	for _, o := range d.chosen(c) {
		row := o.Operation
		row.Safety, row.Reason = o.defaultSafety(c)
		for _, override := range slices.Backward(overrides) {
			if d.applies(override, o) {
				row.Safety, row.Reason = override.safety, "retry-safety says so"
				if !override.isMethod() {
					break // an operation's own override wins over its method's
				}
			}
		}
		if row.Safety == Key {
			row.KeyHeader = cmp.Or(o.keyHeader(c).name, c.KeyHeader, standardKeyHeader)
		}
		table = append(table, row)
	}
	return table
}

// defaultSafety decides from the HTTP method (RFC 9110, section 9.2) and the operation's own headers. It
// ignores other operations' headers.
func (o declaredOperation) defaultSafety(c Choices) (safety Safety, reason string) {
	switch key := o.keyHeader(c); {
	case slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}, o.Method):
		return Idempotent, "its method only reads"
	case key.name != "" && key.whyNoUUID == "":
		return Key, "it declares " + key.name
	case o.Method == http.MethodPut || o.Method == http.MethodDelete:
		return Idempotent, "its method is idempotent"
	case key.name != "":
		return Never, fmt.Sprintf("keys are UUIDs, and its %s %s", key.name, key.whyNoUUID)
	}
	return Never, "it declares no idempotency header"
}

func (o declaredOperation) keyHeader(c Choices) header {
	return cmp.Or(o.header(c.KeyHeader), o.header(standardKeyHeader), o.header("X-"+standardKeyHeader))
}

// header returns the operation's header with this name, or zero if it declares none.
func (o declaredOperation) header(name string) header {
	for _, h := range o.headers {
		if name != "" && strings.EqualFold(h.name, name) {
			return h
		}
	}
	return header{}
}

func (d *Document) chosen(c Choices) []declaredOperation {
	wanted := map[string]bool{}
	for _, name := range items(c.Operations) {
		wanted[d.find(name).Name] = true
	}
	return slices.DeleteFunc(slices.Clone(d.operations), func(o declaredOperation) bool { return len(wanted) > 0 && !wanted[o.Name] })
}

// find looks up an operation by its operationId or Go name. The result has an empty Name if there is no such operation.
func (d *Document) find(name string) declaredOperation {
	folded := fold(name)
	for _, matches := range []func(declaredOperation) bool{
		func(o declaredOperation) bool { return o.Name == name },
		func(o declaredOperation) bool { return o.id == name },
		func(o declaredOperation) bool { return strings.EqualFold(o.Name, folded) },
	} {
		if i := slices.IndexFunc(d.operations, matches); i >= 0 {
			return d.operations[i]
		}
	}
	return declaredOperation{}
}

func items(list string) (all []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}

// override is one item of the setting retry-safety. Its target is an operation, or an HTTP method in upper case.
type override struct {
	target string
	safety Safety
}

func (o override) isMethod() bool {
	return slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, o.target)
}

func (d *Document) applies(override override, o declaredOperation) bool {
	if override.isMethod() {
		return o.Method == override.target
	}
	return o.Name == d.find(override.target).Name
}

// parseOverrides reads the setting retry-safety.
func parseOverrides(list string) (overrides []override, err error) {
	for _, item := range items(list) {
		target, value, _ := strings.Cut(item, "=")
		o := override{strings.TrimSpace(target), Safety(strings.ToLower(strings.TrimSpace(value)))}
		if o.target == "" || !slices.Contains([]Safety{Idempotent, Key, Never}, o.safety) {
			return nil, fmt.Errorf("%q is not an override; write OPERATION=%s, OPERATION=%s or OPERATION=%s, with commas between", item, Idempotent, Key, Never)
		}
		overrides = append(overrides, o)
	}
	return overrides, nil
}

// CheckOperations reports a name that the document lacks.
func (d *Document) CheckOperations(c Choices) error {
	for _, name := range items(c.Operations) {
		if err := d.checkName(name); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) checkName(name string) error {
	if d.find(name).Name != "" {
		return nil
	}
	var known []string
	for _, o := range d.operations {
		known = append(known, o.Name)
	}
	hint := "give its operationId, or its name in the table that resgen prints"
	if nearest, found := names.Nearest(name, known); found {
		hint = fmt.Sprintf("did you mean %q?", nearest)
	}
	return fmt.Errorf("the document has no operation %q; %s", name, hint)
}

// CheckOverrides reports an override that would have no effect.
func (d *Document) CheckOverrides(c Choices) error {
	overrides, err := parseOverrides(c.Overrides)
	chosen, seen := d.chosen(c), map[string]bool{}
	for _, override := range overrides {
		target := override.target
		if !override.isMethod() {
			if err := d.checkName(target); err != nil {
				return err
			}
			target = d.find(target).Name
		}
		switch {
		case !slices.ContainsFunc(chosen, func(o declaredOperation) bool { return d.applies(override, o) }):
			return fmt.Errorf("%s is not among the client's operations; add it to the setting operations, or remove its override", target)
		case seen[target]:
			return fmt.Errorf("%s has two overrides; keep one of them", target)
		}
		seen[target] = true
	}
	return err
}

// CheckKeyHeader reports a header that no operation would send.
func (d *Document) CheckKeyHeader(c Choices) error {
	isDeclared := slices.ContainsFunc(d.operations, func(o declaredOperation) bool { return o.header(c.KeyHeader).name != "" })
	if isDeclared || slices.ContainsFunc(d.Table(c), func(row Operation) bool { return row.KeyHeader == c.KeyHeader }) {
		return nil
	}
	remedy := "correct the name"
	if likely := d.LikelyKeyHeaders(c); len(likely) > 0 {
		remedy = "did you mean " + strings.Join(likely, " or ") + "? Correct the name"
	}
	return fmt.Errorf("no operation declares the header %s; %s, or say which operations take it, as in retry-safety: POST=key", c.KeyHeader, remedy)
}

var suggestsKey = regexp.MustCompile(`(?i)^[\w-]*(idempoten|request-?id|request-?key|dedup|client-?token)[\w-]*$`)

// LikelyKeyHeaders lists the headers whose names suggest an idempotency key, on operations that by default are never retried. They are
// only hints for the user, since a request id is just as often used only for tracing.
func (d *Document) LikelyKeyHeaders(c Choices) (likely []string) {
	for _, o := range d.chosen(c) {
		if safety, _ := o.defaultSafety(c); safety != Never || o.keyHeader(c).name != "" {
			continue
		}
		for _, h := range o.headers {
			if suggestsKey.MatchString(h.name) && !slices.ContainsFunc(likely, func(name string) bool { return strings.EqualFold(name, h.name) }) {
				likely = append(likely, h.name)
			}
		}
	}
	return likely
}
