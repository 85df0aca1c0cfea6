//resgen:optional Operations

package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/client/guard"
)

// RetrySafety says whether an operation may be sent again after a transient error.
type RetrySafety string

// The kinds of retry safety, from the most cautious.
const (
	RetryNever      RetrySafety = "never"
	RetryWithKey    RetrySafety = "key"        // every attempt has the same idempotency key
	RetryIdempotent RetrySafety = "idempotent" // it has the same effect however often it is sent
)

// OperationRule is the retry safety of one operation of an OpenAPI document.
type OperationRule struct {
	Name, Method string
	Path         string // a template, such as /charges/{id}
	Retry        RetrySafety
	KeyHeader    string // with RetryWithKey
}

// OperationTable finds a request's operation by its method and path. It is the value of Spec.Operations.
type OperationTable struct {
	routes []route // the most specific first, as a server tries them
}

type route struct {
	OperationRule
	pattern *regexp.Regexp // of the escaped path
	literal int            // the length of the path template without its parameters
}

var pathParameter = regexp.MustCompile(`\{[^}]*\}`)

// NewOperationTable returns a table of the operations. If two have the same method and path pattern, the more
// cautious RetrySafety applies to both.
func NewOperationTable(operations ...OperationRule) *OperationTable {
	table := new(OperationTable)
	for _, o := range operations {
		path := o.Path[:strings.IndexAny(o.Path+"?", "?#")] // some OpenAPI documents add a query or fragment to tell operations apart
		parts := pathParameter.Split(path, -1)
		literal := len(strings.Join(parts, ""))
		for i, part := range parts {
			parts[i] = regexp.QuoteMeta(notInPath.ReplaceAllStringFunc(part, url.PathEscape))
		}
		table.routes = append(table.routes, route{o, regexp.MustCompile("^" + strings.Join(parts, "[^/]+") + "$"), literal})
	}
	caution := []RetrySafety{RetryNever, RetryWithKey, RetryIdempotent}
	slices.SortStableFunc(table.routes, func(a, b route) int {
		return cmp.Or(b.literal-a.literal, slices.Index(caution, a.Retry)-slices.Index(caution, b.Retry))
	})
	return table
}

// All lists the operations.
func (t *OperationTable) All() (operations []OperationRule) {
	for _, r := range t.routes {
		operations = append(operations, r.OperationRule)
	}
	return operations
}

// Find returns the operation of a method and an escaped path, which is relative to the base URL.
func (t *OperationTable) Find(method, path string) (_ OperationRule, found bool) {
	for _, r := range t.routes {
		if r.Method == method && r.pattern.MatchString(path) {
			return r.OperationRule, true
		}
	}
	return OperationRule{}, false
}

// apply sets whether a call is retried and has an idempotency key, from its operation. If the table has no such
// operation, the call keeps the defaults for its HTTP method.
func (t *OperationTable) apply(c *call) {
	base := c.client.base
	path, under := base.pathWithoutBase(c.request.URL)
	o, found := t.Find(c.request.Method, path)
	if !found || !under || !sameOrigin(c.request.URL, base.url) {
		return
	}
	c.repeatable, c.keyed = o.Retry != RetryNever, o.Retry == RetryWithKey
	if c.keyed {
		c.keyHeader = strings.ToLower(o.KeyHeader)
	}
	if !c.repeatable && safe(c.request.Method) {
		c.request.Body = io.NopCloser(emptyBody{}) // net/http would resend a GET with no body after a dropped connection
	}
}

type emptyBody struct{}

func (emptyBody) Read([]byte) (int, error) { return 0, io.EOF }

// RequestEditor changes a request before it is sent, such as to add a header that the OpenAPI document doesn't declare.
type RequestEditor = func(ctx context.Context, req *http.Request) error

// CallOperation sends a request that oapi-codegen's code built for the path template, and has parse read the response.
//
// As with Client.JSON, any status but 2xx is an error in which errors.As finds a *StatusError. For an application
// error such as a 404, the parsed response is returned too. If the dependency failed, the response is nil.
func CallOperation[Response any](ctx context.Context, c *Client, template string, req *http.Request, editors []RequestEditor,
	parse func(*http.Response) (*Response, error),
) (response *Response, err error) {
	req = req.WithContext(ctx)
	if strings.Contains(template, "#") {
		req.URL.Fragment = ""
	}
	if err := c.checkPath(req, template); err != nil {
		closeBody(req)
		return nil, err
	}
	for _, edit := range editors {
		if err := edit(ctx, req); err != nil {
			closeBody(req)
			return nil, err
		}
	}
	req.Header.Del("Accept-Encoding") // net/http asks for gzip itself, and decompresses only if the header was its own
	_, err = c.run(req, func(call *call) (err error) {
		response, err = parse(call.forParser(req, true)) //nolint:bodyclose // the body is in memory
		if refusal := call.statusError(); refusal != nil {
			if err != nil { // report the status even if the body can't be decoded
				response, _ = parse(call.forParser(req, false)) //nolint:bodyclose // the body is in memory
			}
			return fmt.Errorf("%s: %w", c.spec.Name, refusal)
		}
		if err != nil {
			return guard.Unusable(call.describe(fmt.Errorf("decoding the response: %w", err)))
		}
		return nil
	})
	if guard.IsFailure(err) {
		return nil, err
	}
	return response, err
}

// checkPath returns an error if a path parameter has made the URL match another operation, or none. net/url has
// already resolved any "..".
func (c *Client) checkPath(req *http.Request, template string) error {
	shape := func(path string) string {
		return pathParameter.ReplaceAllString(path[:strings.IndexAny(path+"?", "?#")], "{}")
	}
	if table := c.spec.Operations; table != nil {
		if o, found := table.Find(req.Method, req.URL.EscapedPath()); found && (o.Path == template || shape(o.Path) == shape(template)) {
			return nil
		}
	}
	return fmt.Errorf(`%s: %s %s was not sent: a path parameter is empty, "." or "..", or makes it another operation's path`, c.spec.Name, req.Method, template)
}

// forParser copies the response. With no Content-Type, oapi-codegen's parsers keep the body and don't decode it.
func (c *call) forParser(req *http.Request, decode bool) *http.Response {
	resp, body := *c.response, c.received
	if strings.Contains(resp.Header.Get("Content-Type"), "json") {
		body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	}
	mayBeEmpty := req.Method != http.MethodGet || resp.StatusCode != http.StatusOK
	if !decode || mayBeEmpty && len(bytes.TrimSpace(body)) == 0 {
		resp.Header = resp.Header.Clone()
		resp.Header.Del("Content-Type")
	}
	resp.Request, resp.Body = req, io.NopCloser(bytes.NewReader(body))
	return &resp
}
