//resgen:optional Fallback StaleStore Stale FallbackURL FallbackCredentials

package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/client/guard"
	"github.com/resgen/resgen/templates/client/stale"
)

// DegradedHeader is set on each response that came from a fallback, and its value is the kind of fallback. Code that
// never sees the response can get the same information from guard.Watch.
const DegradedHeader = "X-Degraded"

// FallbackFunc returns a response when the dependency has failed. To let the call fail, it returns failure as its error.
type FallbackFunc func(req *http.Request, failure *guard.Error) (*http.Response, error)

// SetFallback sets the fallback function of a client that has fallback: custom in resgen.yaml. Call it before the
// first request. On any other client it logs an error, since the function would never be called.
func (c *Client) SetFallback(f FallbackFunc) {
	if c.guard.AcceptsCustomFallback(c.spec.Fallback) {
		c.fallback.custom = f
	}
}

// fallbacks holds a client's fallback: a cache of earlier responses, a second endpoint or a function. At most one field is set.
type fallbacks struct {
	stale    *stale.Cache
	endpoint *Client
	custom   FallbackFunc
}

func newFallbacks(c *Client) (_ *fallbacks, err error) {
	f, spec, s := new(fallbacks), c.spec, c.settings
	switch spec.Fallback {
	case guard.Stale:
		f.stale = stale.New(s.Stale, spec.StaleStore, spec.Service, spec.Name, s.TLS.Certificate())
	case guard.Endpoint:
		second := c.guard.ForEndpoint()
		//resgen:with mesh.go
		spec.DaprAppID = ""
		s.Settings, s.URL, s.Credentials, s.HealthPath = second.Settings(), s.FallbackURL, s.FallbackCredentials, ""
		s.EnvPrefix += "FALLBACK_"
		if f.endpoint, err = newClient(spec, s, second, c.pool.TLSClientConfig); err != nil {
			return nil, err
		}
	case guard.Custom:
	default:
		return nil, fmt.Errorf("its fallback %q is unknown; use guard.Stale, guard.Endpoint or guard.Custom", spec.Fallback)
	}
	return f, nil
}

func (f *fallbacks) close(ctx context.Context) {
	if f.endpoint != nil {
		f.endpoint.pool.CloseIdleConnections()
	}
	f.stale.Close(ctx)
}

// JSONResponse returns a 200 response with body encoded as JSON, for a FallbackFunc to return.
func JSONResponse(body any) (*http.Response, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encoding the fallback's answer: %w", err)
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(encoded)),
	}, nil
}

// apply returns the error for the caller, given err, the call's result. After a success or a 4xx it updates the stale
// cache. After a failure it tries the fallback, which replaces c's response.
func (f *fallbacks) apply(c *call, req *http.Request, accept func(*call) error, err error) error {
	client := c.client
	if c.response != nil && c.response.StatusCode >= http.StatusBadRequest && c.response.StatusCode < http.StatusInternalServerError {
		f.forget(c)
		return err
	}
	if err == nil {
		f.keep(c)
		return nil
	}
	return client.guard.FallBack(req.Context(), err, client.spec.Fallback, func(ctx context.Context, failure *guard.Error) (age time.Duration, err error) {
		switch {
		case f.endpoint != nil:
			return 0, f.fromEndpoint(ctx, c, req, accept, failure)
		case f.stale != nil:
			age, err = f.fromStale(ctx, c, failure)
		default:
			err = f.fromCustom(c, req.WithContext(ctx), failure)
		}
		if err != nil || accept == nil {
			return age, err
		}
		if err = accept(c); guard.Classified(err) {
			return age, fmt.Errorf("%w; then its fallback: %s", failure, err.Error()) // not %w, which would keep its classification
		}
		return age, err
	})
}

// setResponse replaces the call's response with the fallback's.
func setResponse(c *call, status int, header http.Header, body []byte) {
	if header == nil {
		header = http.Header{}
	}
	header.Set(DegradedHeader, string(c.client.spec.Fallback))
	c.received, c.response = body, &http.Response{
		StatusCode: status, Status: fmt.Sprintf("%d %s", status, http.StatusText(status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: header, ContentLength: int64(len(body)),
	}
}

func (f *fallbacks) fromCustom(c *call, req *http.Request, failure *guard.Error) error {
	if f.custom == nil {
		return failure
	}
	req.Body = io.NopCloser(bytes.NewReader(c.body))
	resp, err := f.custom(req, failure)
	if err != nil || resp == nil {
		return cmp.Or(err, error(failure))
	}
	var body []byte
	if resp.Body != nil {
		defer func() { _ = resp.Body.Close() }()
		if body, err = io.ReadAll(resp.Body); err != nil {
			return fmt.Errorf("%w; then reading the fallback's answer: %w", failure, err)
		}
	}
	setResponse(c, cmp.Or(resp.StatusCode, http.StatusOK), resp.Header.Clone(), body)
	return nil
}

func (f *fallbacks) fromEndpoint(ctx context.Context, c *call, req *http.Request, accept func(*call) error, failure *guard.Error) error {
	target, underBase := relativeTo(c.client.base, keepEscapes(req.URL))
	isIdempotent := c.repeatable && !c.keyed
	if !underBase || !failure.MayMove(ctx, isIdempotent) || !isIdempotent && hasOwnKey(c, req) {
		return failure
	}
	target.RawQuery = withoutBaseQuery(c.client.base, target.RawQuery)
	// Build it from the caller's request, since c.request holds the primary address's credentials.
	second, err := f.endpoint.newCall(&http.Request{Method: req.Method, URL: target, Header: req.Header})
	if err != nil {
		return failure
	}
	second.body = c.body
	if second.claimKey(ctx, false) != nil {
		return failure
	}
	send := func(ctx context.Context) error { return second.doGuarded(ctx, accept) }
	//resgen:with oauth2.go
	send = second.withToken(false, send)
	err = failure.OrEndpoint(send(ctx))
	if second.response != nil {
		second.response.Header.Set(DegradedHeader, string(guard.Endpoint))
	}
	if _, answered := errors.AsType[*StatusError](failure); !answered || !errors.Is(err, failure) {
		c.response, c.received = second.response, second.received
	}
	return err
}

func hasOwnKey(c *call, req *http.Request) bool {
	for name := range req.Header {
		if c.isKeyHeader(name) {
			return true
		}
	}
	return false
}

// withoutBaseQuery removes the base URL's query parameters from a query. They may be credentials for the primary
// address, and a caller's URL can contain them if it came from a next-page link.
func withoutBaseQuery(b base, query string) string {
	own, _ := url.ParseQuery(b.query) // it still returns the pairs that are valid
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		value, _ = url.QueryUnescape(value)
		return slices.Contains(own[name], value)
	}), "&")
}

// relativeTo copies the part of a request's URL that lies under the base, if it does.
func relativeTo(b base, u *url.URL) (_ *url.URL, under bool) {
	if u.Host == "" {
		return new(*u), true
	}
	rest, under := strings.CutPrefix(u.EscapedPath(), strings.TrimSuffix(b.url.EscapedPath(), "/"))
	path, err := url.PathUnescape(rest)
	return &url.URL{Path: path, RawPath: rest, RawQuery: u.RawQuery},
		under && err == nil && sameOrigin(u, b.url) && (rest == "" || rest[0] == '/')
}

func (f *fallbacks) mayBeStale(c *call) bool {
	return f.stale != nil && c.request.Method == http.MethodGet
}

func (f *fallbacks) staleKey(c *call) stale.Key {
	return f.stale.Key(c.request.Header, c.request.URL.String(), c.request.Host, string(c.body))
}

// keep caches a response for the stale fallback. The entry is the header, as one line of JSON, followed by the body.
func (f *fallbacks) keep(c *call) {
	if !f.mayBeStale(c) || c.response.StatusCode == http.StatusNotModified {
		return
	}
	header := c.response.Header.Clone()
	if c.response.StatusCode != http.StatusOK || noStore(header) || noStore(c.request.Header) || header.Get(DegradedHeader) != "" {
		f.stale.Forget(f.staleKey(c))
		return
	}
	header.Del("Set-Cookie")
	encoded, _ := json.Marshal(header) // strings always encode
	f.stale.Keep(f.staleKey(c), append(append(encoded, '\n'), c.received...))
}

// forget removes the cached response after a 4xx, which means that the resource is gone or that this caller may no longer see it.
func (f *fallbacks) forget(c *call) {
	if status := c.response.StatusCode; f.mayBeStale(c) && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
		f.stale.Forget(f.staleKey(c))
	}
}

// noStore follows RFC 9111, sections 5.2.1.5 and 5.2.2.5.
func noStore(header http.Header) bool {
	return strings.Contains(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")), "no-store")
}

func (f *fallbacks) fromStale(ctx context.Context, c *call, failure *guard.Error) (time.Duration, error) {
	if !f.mayBeStale(c) {
		return 0, failure
	}
	kept, age, found := f.stale.Recall(ctx, f.staleKey(c))
	encoded, body, _ := bytes.Cut(kept, []byte("\n"))
	var header http.Header
	if !found || json.Unmarshal(encoded, &header) != nil {
		return 0, failure
	}
	setResponse(c, http.StatusOK, header, body)
	c.response.Header.Set("Age", strconv.Itoa(int(age.Seconds())))
	return age, nil
}
