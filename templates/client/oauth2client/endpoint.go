package oauth2client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/resgen/resgen/templates/base/redact"
	"github.com/resgen/resgen/templates/base/tlsfiles"
	"github.com/resgen/resgen/templates/client/clientauth"
	"github.com/resgen/resgen/templates/client/guard"
)

// endpoint is an OAuth2 token endpoint. No error in this file quotes its URL or its response, since either may hold a secret.
type endpoint struct {
	config *clientcredentials.Config
	tls    *tls.Config
	// These are prefixes of environment variables, for error messages. prefix is for the token URL and the credentials.
	// sharedPrefix is for the variables that the primary address and a fallback endpoint share, such as SCOPES.
	prefix, sharedPrefix string
}

func newEndpoint(s clientauth.OAuth2, files tlsfiles.Files, prefix, sharedPrefix string) (*endpoint, error) {
	address, err := url.Parse(strings.TrimSpace(s.TokenURL))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || address.User != nil {
		return nil, fmt.Errorf("%sTOKEN_URL must start with https:// or http:// and a host, and have no username", prefix)
	}
	if s.ClientID == "" || s.ClientSecret == "" {
		return nil, fmt.Errorf("%sCLIENT_ID and %[1]sCLIENT_SECRET must both be set", prefix)
	}
	params, err := url.ParseQuery(s.TokenParams)
	for name, values := range params {
		if values[0] == "" || name == "scope" || name == "client_id" || name == "client_secret" {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%sTOKEN_PARAMS must be NAME=VALUE pairs with & between; scope, client_id and client_secret have variables of their own",
			sharedPrefix)
	}
	config, err := tlsConfig(files, sharedPrefix)
	if err != nil {
		return nil, err
	}
	// The second value is the id and secret as x/oauth2 encodes them in the Authorization header.
	redact.Add(s.ClientSecret, base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(s.ClientID)+":"+url.QueryEscape(s.ClientSecret))))
	return &endpoint{prefix: prefix, sharedPrefix: sharedPrefix, tls: config, config: &clientcredentials.Config{
		TokenURL: address.String(), ClientID: s.ClientID, ClientSecret: s.ClientSecret, EndpointParams: params,
		Scopes: strings.FieldsFunc(s.Scopes, func(r rune) bool { return r == ' ' || r == ',' }),
	}}, nil
}

// tlsConfig trusts the dependency's CA as well as the system's roots, since a private API often has a public issuer of tokens.
func tlsConfig(files tlsfiles.Files, prefix string) (*tls.Config, error) {
	config, err := files.ConfigFor(prefix)
	if err != nil || files.CAFile == "" {
		return config, err
	}
	if roots, err := x509.SystemCertPool(); err == nil {
		if pem, err := os.ReadFile(files.CAFile); err == nil && roots.AppendCertsFromPEM(pem) {
			config.RootCAs = roots
		}
	}
	return config, nil
}

// request makes one attempt to get a token. It wraps its error to tell the guard whether to retry: guard.Broken is not retried.
func (e *endpoint) request(ctx context.Context) (*oauth2.Token, error) {
	// Token requests are minutes apart, so the connection isn't kept alive.
	sent := &attemptTransport{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: e.tls, DisableKeepAlives: true}}
	if deadline, ok := ctx.Deadline(); ok { // net/http keeps connecting after the request has ended
		sent.DialContext, sent.TLSHandshakeTimeout = (&net.Dialer{Deadline: deadline}).DialContext, time.Until(deadline)
	}
	// A redirect would hand the client secret to another address.
	client := &http.Client{Transport: sent, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := e.config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil && !strings.ContainsFunc(token.Type()+token.AccessToken, func(r rune) bool { return r < ' ' || r > '~' }):
		return token, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, guard.Transient(fmt.Errorf("no answer in time; if the endpoint is only slow, raise %sTOKEN_TIMEOUT", e.sharedPrefix))
	case sent.failure != nil:
		return nil, classifyTransport(sent.failure)
	case refused:
		return nil, e.classifyRefusal(refusal)
	default:
		return nil, guard.Transient(fmt.Errorf("the answer was cut short or holds no access token; check %sTOKEN_URL", e.prefix))
	}
}

// attemptTransport sends the requests of one attempt. Until it has had a token, x/oauth2 follows any failure with a
// second request that has the credentials in the body instead of a header. That helps only if the credentials were
// refused, so in other cases attemptTransport repeats the first result without sending anything.
type attemptTransport struct {
	*http.Transport
	failure error          // why the last request got no response
	last    *http.Response // its body has been read
}

func (x *attemptTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if x.failure == nil && (x.last == nil || mayRefuseCredentials(x.last.StatusCode)) {
		x.last, x.failure = x.Transport.RoundTrip(req)
		return x.last, x.failure
	}
	_ = req.Body.Close() // it is in memory
	if x.failure != nil {
		return nil, x.failure
	}
	return &http.Response{StatusCode: x.last.StatusCode, Header: x.last.Header, Body: http.NoBody}, nil
}

func mayRefuseCredentials(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden
}

func classifyTransport(err error) error {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New("looking up the host: " + lookup.Err)
	} else if op, ok := errors.AsType[*net.OpError](err); ok {
		err = fmt.Errorf("%s: %w", op.Op, op.Err)
	}
	if badCertificate || notTLS {
		return guard.Broken(err)
	}
	return guard.Transient(err)
}

// remedy returns advice for an error code of RFC 6749, section 5.2, or RFC 8707. An unknown code isn't quoted.
func (e *endpoint) remedy(code string) string {
	switch code {
	case "invalid_client", "invalid_grant", "unauthorized_client", "access_denied":
		return fmt.Sprintf(", %s; check %sCLIENT_ID and %[2]sCLIENT_SECRET, and what that client is granted", code, e.prefix)
	case "invalid_scope", "invalid_request", "invalid_target":
		return fmt.Sprintf(", %s; check %sSCOPES and %[2]sTOKEN_PARAMS", code, e.sharedPrefix)
	}
	return fmt.Sprintf("; check %sTOKEN_URL, %[1]sCLIENT_ID and %[1]sCLIENT_SECRET", e.prefix)
}

// classifyRefusal makes every error response from the token endpoint count against the breaker. Without a token the
// dependency can't be called at all, so consumers must pause.
func (e *endpoint) classifyRefusal(refusal *oauth2.RetrieveError) error {
	status := refusal.Response.StatusCode
	text := strings.TrimSpace(fmt.Sprintf("status %d %s", status, http.StatusText(status)))
	if err := guard.ByStatus(errors.New(text), status, retryAfter(refusal.Response.Header)); guard.Classified(err) {
		return err
	}
	return guard.Broken(errors.New(text + e.remedy(refusal.ErrorCode)))
}

// retryAfter reads the header of RFC 9110, section 10.2.3. It is zero if absent or malformed.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if date, err := http.ParseTime(text); err == nil {
		return max(0, time.Until(date))
	}
	seconds, _ := strconv.ParseUint(text, 10, 31) // on overflow it is the largest value, which is decades
	return time.Duration(seconds) * time.Second
}
