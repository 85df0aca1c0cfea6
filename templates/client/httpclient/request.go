package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/resgen/resgen/templates/client/guard"
)

// The names are in lower case on purpose. When net/http finds either in its canonical spelling, it treats a POST as
// repeatable and resends it by itself, uncounted and with no backoff, for every pooled connection that drops.
const (
	keyHeader       = "idempotency-key"
	legacyKeyHeader = "x-idempotency-key"
)

// Do sends req with the client's timeouts, retries and breaker. A relative URL is put under the base URL. The body is read into memory.
//
// As with net/http, a status is not an error: when the retries run out, Do returns the last 429 or 5xx. There are two
// exceptions. A 4xx is returned as guard.ErrOutcomeUnknown if an earlier attempt may have taken effect and so caused
// it. And in a message handler, a response after which the breaker is open is an error, so that the consumer pauses.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	call, err := c.run(req, nil)
	if err != nil {
		status, answered := errors.AsType[*StatusError](err)
		_, outage := guard.Outage(err)
		if !answered || call == nil || call.response == nil || req.Context().Err() != nil || outage && guard.InWork(req.Context()) ||
			status.StatusCode < http.StatusInternalServerError && errors.Is(err, guard.ErrOutcomeUnknown) {
			return nil, err
		}
	}
	resp := call.response
	resp.Request = req // the one that was sent holds the base URL's credentials
	call.reader.Reset(call.received)
	resp.Body = &call.reader
	return resp, nil
}

// RoundTrip is Do, for an SDK that takes a transport.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) { return c.Do(req) }

// run makes the call. accept may be nil. It is called, within the attempt, for a response that isn't a failure.
func (c *Client) run(req *http.Request, accept func(*call) error) (*call, error) {
	ctx := req.Context()
	call, err := c.newCall(req)
	if err != nil {
		closeBody(req)
		return nil, err
	}
	if req.Body != nil && req.Body != http.NoBody {
		reading, cancel := context.WithTimeout(ctx, c.settings.TotalTimeout)
		defer cancel()
		if call.body, err = c.readBody(reading, req); err != nil {
			return nil, err
		}
		if !guard.InWork(ctx) { // reading counts against total-timeout, but a message handler must keep its own deadline
			ctx = reading
		}
	}
	if err = call.claimKey(ctx, false); err != nil {
		return nil, err
	}
	send := func(ctx context.Context) error { return call.doGuarded(ctx, accept) }
	//resgen:with oauth2.go
	send = call.withToken(false, send)
	if err = send(ctx); err != nil || call.response.StatusCode >= http.StatusBadRequest {
		call.claim.Release()
	}
	//resgen:with fallback.go
	if c.fallback != nil {
		err = c.fallback.apply(call, req, accept, err)
	}
	return call, err
}

func (c *call) doGuarded(ctx context.Context, accept func(*call) error) error {
	//resgen:with hedge.go
	if c.client.settings.HedgeDelay > 0 && safe(c.request.Method) && c.repeatable {
		return c.hedged(ctx, accept)
	}
	return c.client.guard.Do(ctx, c.guardCall(), func(ctx context.Context) error {
		if err := c.attempt(ctx); err != nil || accept == nil {
			return err
		}
		return accept(c)
	})
}

func (c *call) guardCall() guard.Call {
	call := guard.Call{Repeatable: c.repeatable, Write: !safe(c.request.Method), Claim: c.claim}
	//resgen:with peer.go
	call.Operation, call.Peer = operationOf(c.request.Method), peer{c}
	return call
}

// newCall works out the URL and the headers, which must be the same on every attempt. It changes nothing in req.
func (c *Client) newCall(req *http.Request) (*call, error) {
	target, err := c.base.resolve(req.URL)
	if err != nil {
		return nil, fmt.Errorf("%s: the request's URL %w", c.spec.Name, err)
	}
	call := &call{client: c, keyHeader: strings.ToLower(cmp.Or(c.spec.KeyHeader, keyHeader)), request: http.Request{
		Method: cmp.Or(req.Method, http.MethodGet), URL: target, Host: req.Host, Close: req.Close,
		Header: make(http.Header, len(req.Header)),
	}}
	call.repeatable, call.keyed = c.spec.Keyed || idempotent(call.request.Method), c.spec.Keyed && !idempotent(call.request.Method)
	//resgen:with operations.go
	if c.spec.Operations != nil {
		c.spec.Operations.apply(call)
	}
	header := call.request.Header
	maps.Copy(header, req.Header)
	for name, values := range req.Header {
		if call.isKeyHeader(name) {
			delete(header, name)
			if strings.TrimSpace(strings.Join(values, "")) != "" {
				header[strings.ToLower(name)] = values
			}
		}
	}

	user := target.User
	if sameOrigin(target, c.base.url) {
		call.request.URL, user = c.base.withQuery(target), cmp.Or(user, c.base.user)
		//resgen:with auth.go
		if c.auth.Name != "" && header.Get(c.auth.Name) == "" {
			header.Set(c.auth.Name, c.auth.Value)
		}
		//resgen:with mesh.go
		if c.spec.DaprAppID != "" {
			header.Set(daprHeader, c.spec.DaprAppID)
		}
	}
	if user != nil && header.Get("Authorization") == "" {
		password, _ := user.Password()
		call.request.SetBasicAuth(user.Username(), password)
	}
	return call, nil
}

func (c *call) isKeyHeader(name string) bool {
	return strings.EqualFold(name, c.keyHeader) || strings.EqualFold(name, keyHeader) || strings.EqualFold(name, legacyKeyHeader)
}

// claimKey gives the request its idempotency key, unless it has one, and checks that no other request has used it.
func (c *call) claimKey(ctx context.Context, streamed bool) (err error) {
	client, header, u := c.client, c.request.Header, c.request.URL
	if c.repeatable && !c.keyed {
		return nil
	}
	own := header[c.keyHeader]
	if own == nil && !c.keyed {
		if own = slices.Concat(header[keyHeader], header[legacyKeyHeader]); own == nil { //nolint:staticcheck // newCall stores these in lower case
			return nil
		}
	}
	// Headers are left out: a signature, a date or a token may differ when the same call is repeated.
	effect := guard.Effect{Key: strings.Join(own, ","), Body: c.body, Opaque: streamed}
	effect.Target = c.request.Method + " " + u.Host + u.EscapedPath() + "?" + u.Query().Encode()
	if _, params, _ := mime.ParseMediaType(header.Get("Content-Type")); params["boundary"] != "" {
		effect.Body = bytes.ReplaceAll(c.body, []byte("--"+params["boundary"]), nil) // the multipart boundary is random
	}
	if c.claim, err = client.guard.ClaimKey(ctx, effect); err != nil {
		return fmt.Errorf("%s: %w", client.spec.Name, c.describe(err))
	}
	if own == nil {
		header[c.keyHeader] = []string{c.claim.Key}
	}
	return nil
}

// readBody closes the body. It gives up when ctx ends, even on a reader that blocks.
func (c *Client) readBody(ctx context.Context, req *http.Request) ([]byte, error) {
	type result struct {
		body []byte
		err  error
	}
	done, source := make(chan result, 1), req.Body
	go func() {
		body, err := io.ReadAll(source)
		done <- result{body, err}
	}()
	select {
	case read := <-done:
		closeBody(req)
		if read.err != nil {
			return nil, fmt.Errorf("%s: reading the request's body: %w", c.spec.Name, read.err)
		}
		if req.ContentLength > 0 && req.ContentLength != int64(len(read.body)) {
			return nil, fmt.Errorf("%s: the request's body has %d bytes and its ContentLength is %d; "+
				"a request that was sent before needs a new body", c.spec.Name, len(read.body), req.ContentLength)
		}
		return read.body, nil
	case <-ctx.Done():
		go func() { _ = source.Close() }() // some bodies, an inbound request's among them, don't close during a read
		reason := ctx.Err()
		if errors.Is(reason, context.DeadlineExceeded) {
			reason = guard.ErrTimeout
		}
		return nil, &guard.Error{Dependency: c.spec.Name, Reason: reason, Cause: errors.New("still reading the request's body")}
	}
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close() // it was only read
	}
}

// safe and idempotent follow RFC 9110, section 9.2.
func safe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

func idempotent(method string) bool {
	return safe(method) || method == http.MethodPut || method == http.MethodDelete
}

// JSON sends in to a path under the base URL, and decodes a 2xx response into out. Either may be nil.
// The path may have a query; escape the values in it with url.PathEscape and url.QueryEscape.
// Any other status is an error in which errors.As finds a *StatusError.
func (c *Client) JSON(ctx context.Context, method, path string, in, out any) error {
	req, err := c.NewJSONRequest(ctx, method, path, in)
	if err != nil {
		return err
	}
	return c.DoJSON(req, out)
}

// NewJSONRequest builds the request that JSON would send, so that the caller can add headers and pass it to DoJSON.
func (c *Client) NewJSONRequest(ctx context.Context, method, path string, in any) (*http.Request, error) {
	target, err := parsePath(path)
	if err != nil {
		return nil, fmt.Errorf("%s: the path %w", c.spec.Name, err)
	}
	if target.Host != "" && !sameOrigin(target, c.base.url) {
		return nil, fmt.Errorf("%s: the path names another host; give a path under the base URL", c.spec.Name)
	}
	var body []byte
	switch in.(type) {
	case nil:
	case []byte, *bytes.Buffer, *bytes.Reader, *strings.Reader: // these would encode as base64 or as {}
		err = fmt.Errorf("a %T can't be sent as JSON; pass encoded JSON as a json.RawMessage, or call Do", in)
	default:
		body, err = json.Marshal(in)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: encoding the request: %w", c.spec.Name, err)
	}
	req, err := http.NewRequestWithContext(ctx, method, "", bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.spec.Name, err)
	}
	req.URL, req.Host = target, target.Host
	req.Header.Set("Accept", "application/json")
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, nil
}

// DoJSON sends req and decodes the response as the JSON method does. After an empty response, out is unchanged.
// An empty 200 in response to a GET is an error.
func (c *Client) DoJSON(req *http.Request, out any) error {
	// Validate out now. Finding this mistake after the call would report a failure for a write that had succeeded.
	if target := reflect.ValueOf(out); out != nil && (target.Kind() != reflect.Pointer || target.IsNil()) {
		closeBody(req)
		return fmt.Errorf("%s: can't decode a response into %T; pass a pointer to a value, or nil", c.spec.Name, out)
	}
	if encoding := req.Header.Get("Accept-Encoding"); encoding != "" && encoding != "identity" {
		// net/http asks for gzip itself, and decompresses only if the header was its own.
		req = req.Clone(req.Context())
		req.Header.Del("Accept-Encoding")
	}
	_, err := c.run(req, func(call *call) error {
		if err := call.statusError(); err != nil {
			return fmt.Errorf("%s: %w", c.spec.Name, err)
		}
		// RFC 8259, section 8.1, lets a reader ignore a byte order mark, and some servers send one.
		body := bytes.TrimSpace(bytes.TrimPrefix(call.received, []byte("\uFEFF")))
		if out == nil || len(body) == 0 && (call.request.Method != http.MethodGet || call.response.StatusCode != http.StatusOK) {
			return nil
		}
		if err := json.Unmarshal(body, out); err != nil {
			return guard.Unusable(call.describe(fmt.Errorf("decoding the response: %w", err)))
		}
		return nil
	})
	return err
}
