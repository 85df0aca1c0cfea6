package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/client/guard"
)

// maxRedirects is the limit of net/http's own client.
const maxRedirects = 10

// call holds one request, which is the same on every attempt, and the latest attempt's response.
type call struct {
	client  *Client
	request http.Request // without a context, and with a body only if that is streamed
	body    []byte
	claim   *guard.Claim // nil if the request has no idempotency key

	repeatable, keyed bool   // repeatable: it may be retried; keyed: it needs an idempotency key
	keyHeader         string // in lower case

	response *http.Response // nil if none came
	received []byte
	reader   memoryBody // reads received, as the body of the response that the caller gets

	//resgen:with guard/observer.go
	traceHeaders []string // of the latest attempt
}

type memoryBody struct{ bytes.Reader }

func (*memoryBody) Close() error { return nil }

// attempt sends the request and reads the whole response. Redirects are followed here, so that all the hops share one
// deadline, one bulkhead slot and one idempotency key.
func (c *call) attempt(ctx context.Context) error {
	//resgen:with guard/observer.go
	c.traceHeaders = c.client.guard.Headers(ctx)
	if err := c.follow(ctx); err != nil {
		return err
	}
	if err := c.receive(); err != nil {
		return err
	}
	return c.classifyStatus(c.statusError())
}

// follow follows redirects until it has the final response's headers, and leaves its body open.
func (c *call) follow(ctx context.Context) error {
	target := c.request.URL
	for range maxRedirects {
		if err := c.send(ctx, target); err != nil {
			return err
		}
		if target = c.redirect(target); target == nil {
			return nil
		}
		if err := c.receive(); err != nil {
			return err
		}
	}
	return guard.Unusable(c.describe(fmt.Errorf("stopped after %d redirects", maxRedirects)))
}

func (c *call) send(ctx context.Context, target *url.URL) error {
	c.response, c.received = nil, nil
	req := c.request.WithContext(ctx)
	req.URL = target
	//resgen:with guard/observer.go
	if len(c.traceHeaders) > 0 {
		req.Header = req.Header.Clone()
		for pair := range slices.Chunk(c.traceHeaders, 2) {
			req.Header.Set(pair[0], pair[1])
		}
	}
	if len(c.body) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(c.body)), int64(len(c.body))
		// GetBody lets net/http resend a request that never reached the server. It would also resend a safe method after a dropped
		// connection and, on HTTP/2 (https only), any request after a protocol error. The server may have acted on those requests.
		if !safe(req.Method) && (c.repeatable || target.Scheme == "http") {
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(c.body)), nil }
		}
	}
	resp, err := c.client.pool.RoundTrip(req) // receive closes the body
	if err != nil {
		return classifyTransport(c.describe(withoutAddress(err)), err)
	}
	c.response = resp
	if resp.StatusCode == http.StatusSwitchingProtocols {
		_ = resp.Body.Close()
		// The body of a 101 is the raw connection, which no deadline would interrupt.
		return guard.Unusable(c.describe(errors.New("the client can't switch protocols")))
	}
	return nil
}

// receive reads the response's body and closes it.
func (c *call) receive() (err error) {
	resp := c.response
	defer func() { _ = resp.Body.Close() }()
	if resp.Body == http.NoBody || c.request.Method == http.MethodHead {
		return nil
	}

	limit := c.client.settings.MaxResponseSize
	if resp.ContentLength <= limit {
		if c.received, err = readAll(resp, limit+1); err != nil {
			err = fmt.Errorf("reading the body of a %d: %w", resp.StatusCode, withoutAddress(err))
			return guard.ByStatus(c.describe(err), http.StatusBadGateway, retryAfter(resp.Header)) // a cut-off body is treated like a 502
		}
	}
	if resp.ContentLength > limit || int64(len(c.received)) > limit {
		err := c.describe(fmt.Errorf("%w: a %d of more than %d bytes", ErrTooLarge, resp.StatusCode, limit))
		// An oversized error page, such as a proxy's 503, is still classified by its status.
		return cmp.Or(c.classifyStatus(err), guard.Unusable(err))
	}
	return nil
}

// readAll reads a body of a declared length into exactly that much memory, and at most limit bytes of any other.
func readAll(resp *http.Response, limit int64) ([]byte, error) {
	if resp.ContentLength <= 0 {
		return io.ReadAll(io.LimitReader(resp.Body, limit))
	}
	body := make([]byte, resp.ContentLength)
	n, err := io.ReadFull(resp.Body, body)
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body) // on HTTP/2, trailers or a failure may follow
	}
	return body[:n], err
}

// redirect returns the next URL, or nil if the response is final. It doesn't follow a redirect to another origin,
// which would get the caller's credentials, or one that turns a POST into a GET, which would look like a success.
func (c *call) redirect(from *url.URL) *url.URL {
	if c.request.Body != nil { // a streamed body can't be sent again
		return nil
	}
	switch c.response.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		if !safe(c.request.Method) {
			return nil
		}
	default:
		return nil
	}
	location, err := url.Parse(c.response.Header.Get("Location"))
	if err != nil || *location == (url.URL{}) {
		return nil
	}
	to := from.ResolveReference(keepEscapes(location))
	if !sameOrigin(from, to) {
		return nil
	}
	if base := c.client.base; sameOrigin(to, base.url) {
		return base.withQuery(to)
	}
	return to
}

func (c *call) describe(err error) error {
	path, _ := c.client.base.pathWithoutBase(c.request.URL)
	return fmt.Errorf("%s %s: %w", c.request.Method, path, err)
}

// ErrTooLarge means that a response's body, once decompressed, was longer than the client's limit.
var ErrTooLarge = errors.New("the response exceeds max-response-size")

// StatusError is a response whose status isn't 2xx. Its text leaves out the headers and the body, which may hold secrets.
type StatusError struct {
	StatusCode int
	Header     http.Header
	Body       []byte
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", e.StatusCode, http.StatusText(e.StatusCode)))
}

// statusError returns nil for a 2xx.
func (c *call) statusError() error {
	status := c.response.StatusCode
	if status >= http.StatusOK && status < http.StatusMultipleChoices {
		return nil
	}
	return c.describe(&StatusError{StatusCode: status, Header: c.response.Header, Body: c.received})
}

// withoutAddress takes the host out of a network error's text. The dependency's name identifies it.
func withoutAddress(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return redact.WithText("looking up the host: "+lookup.Err, err)
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return redact.WithText("tls: the certificate is for another host", err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return redact.WithText(op.Op+": "+withoutAddress(op.Err).Error(), err)
	}
	return err
}

// classifyStatus wraps err to tell the guard how to treat the status. It returns nil for a success or an application error, like 404.
func (c *call) classifyStatus(err error) error {
	if err == nil {
		return nil
	}
	wait := retryAfter(c.response.Header)
	if c.response.StatusCode == http.StatusConflict {
		if c.response.Header.Get("Retry-After") != "" {
			wait = max(wait, time.Nanosecond) // "Retry-After: 0" also asks for a retry
		}
		err = c.claim.Conflict(err, wait)
	}
	if err = guard.ByStatus(err, c.response.StatusCode, wait); !guard.Classified(err) {
		return nil
	}
	return err
}

// classifyTransport wraps err according to cause, the error from net/http when no response came. Only guard.Transient is retried.
func classifyTransport(err, cause error) error {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](cause)
	_, notTLS := errors.AsType[tls.RecordHeaderError](cause)
	op, _ := errors.AsType[*net.OpError](cause)
	// crypto/tls gives a peer's alert no exported type. Any alert but an internal error rejects our TLS setup.
	refusedByPeer := op != nil && op.Op == "remote error" && op.Err.Error() != "tls: internal error"
	switch {
	case badCertificate || notTLS || refusedByPeer:
		return guard.Broken(err)
	case strings.HasPrefix(cause.Error(), "net/http: invalid "):
		// A header or a method that can't be sent is the caller's mistake. This error has no type either.
		return guard.Neutral(err)
	default:
		return guard.Transient(err)
	}
}

// longestRetryAfter is decades, and leaves room for sums that would overflow a time.Duration.
const longestRetryAfter = time.Duration(math.MaxInt64 / 4)

// retryAfter reads the header of RFC 9110, section 10.2.3. It is zero if absent or malformed, so the backoff applies.
func retryAfter(header http.Header) time.Duration {
	var wait time.Duration
	for _, text := range header.Values("Retry-After") {
		if seconds, err := strconv.ParseFloat(text, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && seconds > 0 {
			wait = max(wait, time.Duration(min(seconds, longestRetryAfter.Seconds())*float64(time.Second))) // a unit conversion
		} else if date, err := http.ParseTime(text); err == nil {
			wait = max(wait, time.Until(date))
			// The date is on the dependency's clock, which may be behind the local one.
			if theirNow, err := http.ParseTime(header.Get("Date")); err == nil {
				wait = max(wait, date.Sub(theirNow))
			}
		}
	}
	return min(wait, longestRetryAfter)
}
